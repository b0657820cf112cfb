"""The DICOM export's files, for every form of source, as independent tools read them."""

import itertools
import shutil
from dataclasses import replace

import numpy as np
import pydicom
import pytest
from pydicom import uid
from scipy.spatial.transform import Rotation

from growth_assessment.core.errors import InputError
from growth_assessment.core.masks import crop_to_mask
from growth_assessment.core.scan import Scan, create_affine
from growth_assessment.core.scene_image import SceneImage, ToothSegment
from growth_assessment.io.dicom.segmentation import get_tooth_code
from growth_assessment.io.film import read_film
from growth_assessment.io.patient_digest import read_patient_digests
from growth_assessment.io.scan_files import read_scan
from growth_assessment.workflows.dicom_export.files import write_dicom_files
from support import dicom_checks
from support.dicom_checks import create_study_tags, get_value, parse_dataset
from support.files import write_dicom
from support.scan_writers import (
    create_noise_scan,
    generate_axis_orders,
    write_multi_frame,
    write_nifti,
    write_series,
)

PDF = b"%PDF-1.4\n% an odd number of bytes\n%%EOF"
# The intensity of a voxel names its tooth, so that a mask can be checked against any encoding.
INTENSITIES = {13: 3113, 23: 3123, 53: 3153}


def create_scan(seed=0):
    scan = create_noise_scan((15, 13, 11), seed=seed)  # a frame is not a whole number of bytes
    scan.voxels[2:6, 3:5, 2:5] = scan.voxels[5, 5, 2] = INTENSITIES[13]
    scan.voxels[4:9, 6:10, 9:11] = INTENSITIES[23]
    scan.voxels[9, 2, 3:7] = INTENSITIES[53]
    return scan


def create_scan_image(source):
    """Return the image of a scene that holds a crop of `source`, with its slices reversed."""
    scan = read_scan(source)
    to_scan = create_affine(np.diag([1, 1, -1]), np.array([1, 1, scan.size[2] - 2]))
    voxels = scan.voxels[-2:0:-1, 1:-1, 1:-1]
    teeth = [
        ToothSegment(
            number, crop_to_mask(Scan(voxels == value, np.eye(4))), "AUTOMATIC", "m", (9, 9, 9), "."
        )
        for number, value in INTENSITIES.items()
    ]
    digests = read_patient_digests(source)
    sample = Scan(voxels, np.eye(4))
    return SceneImage("scan", digests, voxels.shape, sample, [scan.ijk_to_ras @ to_scan], teeth)


def write_film(path, seed=0, **tags):
    pixels = np.random.default_rng(seed).integers(0, 256, (300, 260)).astype(np.uint8)
    path.parent.mkdir(exist_ok=True)
    write_dicom(path, pixels, **create_study_tags(**tags))
    return SceneImage(path.stem, read_patient_digests(path), pixels.shape, read_film(path).pixels)


def export_files(tmp_path, images, *sources):
    (tmp_path / "report.pdf").write_bytes(PDF)
    return write_dicom_files(tmp_path / "report.pdf", images, sources, tmp_path / "out")


def assert_overlays_source(path, source_directory):
    """Assert that each frame marks exactly its tooth's pixels in the frame that it refers to."""
    headers = {
        item.SOPInstanceUID: item for item in map(pydicom.dcmread, source_directory.iterdir())
    }
    voxel_counts = dict.fromkeys(INTENSITIES, 0)
    frames = dicom_checks.read_segmentation_frames(path, path.parent / "raw")
    for number, instance_uid, frame_number, position, mask in frames:
        header = headers[instance_uid]
        pixels = header.pixel_array.reshape(-1, header.Rows, header.Columns)[frame_number - 1]
        assert np.array_equal(mask, pixels == INTENSITIES[number])
        voxel_counts[number] += mask.sum()
        if groups := header.get("PerFrameFunctionalGroupsSequence"):
            assert (
                position == groups[frame_number - 1].PlanePositionSequence[0].ImagePositionPatient
            )
        elif header.pixel_array.ndim == 2:
            assert position == header.ImagePositionPatient
    assert voxel_counts == {13: 25, 23: 40, 53: 4}


def test_the_segmentation_overlays_a_series_in_any_axis_order(tmp_path):
    for index, scan in enumerate(itertools.islice(generate_axis_orders(create_scan()), 0, 48, 7)):
        source = tmp_path / f"source-{index}"
        write_series(source, scan, **create_study_tags())
        _, teeth = export_files(tmp_path, [create_scan_image(source)], source).paths
        assert_overlays_source(teeth, source)


def write_oblique_series(directory, scan, **tags):
    rotation = create_affine(Rotation.from_euler("xyz", [20, -35, 9], True).as_matrix(), np.ones(3))
    write_series(directory, Scan(scan.voxels, rotation @ scan.ijk_to_ras), **tags)


def write_tilted_series(directory, scan, **tags):
    scan.ijk_to_ras[1, 2] = 0.1
    write_series(directory, scan, **tags)


def write_series_without_frame_of_reference(directory, scan, **tags):
    del tags["FrameOfReferenceUID"]
    write_series(directory, scan, **tags)


MULTI_FRAME_CLASS = uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage
WRITERS = {
    "compressed": lambda path, scan, **tags: write_series(path, scan, 1, uid.RLELossless, **tags),
    "oblique": write_oblique_series,
    "tilted gantry": write_tilted_series,
    "no frame of reference": write_series_without_frame_of_reference,
    "enhanced": lambda path, scan, **tags: write_multi_frame(path / "scan", scan, **tags),
    "legacy multi-frame": lambda path, scan, **tags: write_multi_frame(
        path / "scan", scan, is_enhanced=False, SOPClassUID=MULTI_FRAME_CLASS, **tags
    ),
}


@pytest.mark.parametrize("form", WRITERS)
def test_both_files_are_conformant_and_belong_to_the_source_study(form, tmp_path):
    source, tags = tmp_path / "source", create_study_tags()
    WRITERS[form](source, create_scan(), **tags)
    report, teeth = export_files(tmp_path, [create_scan_image(source)], source).paths
    dicom_checks.assert_conformant(report, "EncapsulatedPDF")
    dicom_checks.assert_conformant(teeth, "Segmentation")
    assert dicom_checks.list_entity_errors(report, teeth, next(source.iterdir())) == []
    assert_overlays_source(teeth, source)
    dataset = parse_dataset(teeth)
    assert get_value(dataset, "StudyInstanceUID") == tags["StudyInstanceUID"]
    assert get_value(dataset, "FrameOfReferenceUID") == (
        None if form == "no frame of reference" else tags["FrameOfReferenceUID"]
    )
    (series,) = dicom_checks.list_items(dataset, "ReferencedSeriesSequence")
    assert get_value(series, "SeriesInstanceUID") == tags["SeriesInstanceUID"]
    dicom_checks.run_tool("dcm2pdf", report, tmp_path / "extracted.pdf")
    assert (tmp_path / "extracted.pdf").read_bytes() == PDF


@pytest.mark.parametrize(
    ("character_set", "name"),
    [
        ("ISO_IR 192", "ทดสอบ^परीक्षण"),
        ("ISO_IR 144", "Тест^Образец"),
        ("ISO_IR 127", "اختبار^عينة"),
        ("GB18030", "Ce^Shi=测^试"),
        (["", "ISO 2022 IR 149"], "Si^Heom=試^驗=시^험"),
    ],
)
def test_names_in_any_script_are_copied(character_set, name, tmp_path):
    text = name.split("=")[-1].replace("^", " ")
    tags = {"SpecificCharacterSet": character_set, "PatientName": name, "StudyDescription": text}
    write_series(source := tmp_path / "source", create_scan(), **create_study_tags(**tags))
    for path in export_files(tmp_path, [create_scan_image(source)], source).paths:
        dataset = parse_dataset(path)
        assert get_value(dataset, "PatientName") == name
        assert get_value(dataset, "StudyDescription") == text


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_nonstandard_patient_values_keep_their_bytes_and_are_not_logged(tmp_path, caplog):
    name = "시^험".encode("euc-kr")  # with no SpecificCharacterSet
    tags = create_study_tags(PatientName=name, PatientSex="Female", PatientBirthDate="2.3.2014")
    write_series(source := tmp_path / "source", create_scan(), **tags)
    image = create_scan_image(source)
    caplog.clear()
    for path in export_files(tmp_path, [image], source).paths:
        assert all(value in path.read_bytes() for value in (name, b"Female", b"2.3.2014"))
    assert caplog.records == []


def test_teeth_have_the_codes_of_their_side_and_dentition():
    assert [get_tooth_code(number).value for number in (13, 23, 53, 63, 91)] == [
        *("860767006", "860780009", "30618001", "73937000", "38199008")
    ]
    permanent = [10 * quadrant + position for quadrant in (1, 2) for position in range(1, 9)]
    assert len({get_tooth_code(number).value for number in [*permanent, 91]}) == 17


def test_overlapping_teeth_both_keep_their_voxels(tmp_path):
    write_series(source := tmp_path / "source", create_scan(), **create_study_tags())
    image = create_scan_image(source)
    image = replace(image, teeth=[image.teeth[0], replace(image.teeth[0], number=12)])
    _, teeth = export_files(tmp_path, [image], source).paths
    frames = dicom_checks.read_segmentation_frames(teeth, tmp_path / "raw")
    assert sum(mask.sum() for *_, mask in frames) == 2 * 25
    assert get_value(parse_dataset(teeth), "SegmentsOverlap") == "YES"


def test_the_report_goes_to_the_latest_study_and_the_teeth_to_their_scans(tmp_path):
    source, scan_tags = tmp_path / "source", create_study_tags()
    write_series(source / "scan", create_scan(), **scan_tags)
    write_series(source / "rescan", create_scan(seed=1), **create_study_tags(StudyDate="20290101"))
    images = [create_scan_image(source / "scan")]
    images.append(write_film(source / "film.dcm", StudyDate="20270101", StudyInstanceUID="1.2.3"))
    images.append(write_film(tmp_path / "absent.dcm", seed=1))
    archive = shutil.make_archive(tmp_path / "export", "zip", source)
    files = export_files(tmp_path, images, tmp_path / archive)
    study_uids = [pydicom.dcmread(path).StudyInstanceUID for path in files.paths]
    assert study_uids == ["1.2.3", scan_tags["StudyInstanceUID"]]
    assert len(files.warnings) == 1
    assert "'absent' is not among the DICOM images" in files.warnings[0]


def test_an_export_replaces_its_predecessor_but_not_another_patients_files(tmp_path):
    first = write_film(tmp_path / "first.dcm")
    second = write_film(tmp_path / "second.dcm", seed=1, PatientID="9", PatientName="B")
    names = [
        export_files(tmp_path, [image], tmp_path / f"{image.name}.dcm").paths[0].name
        for image in (first, second, first)
    ]
    assert names == ["patient-report.dcm", "patient-report-2.dcm", "patient-report.dcm"]


def test_a_derived_film_belongs_to_the_patients_only_scan(tmp_path):
    source, tags = tmp_path / "source", create_study_tags()
    write_series(source, create_scan(), 1, **tags)
    film = SceneImage("film", read_patient_digests(source), (9, 9), None)
    (report,) = export_files(tmp_path, [film], source).paths
    assert pydicom.dcmread(report).StudyInstanceUID == tags["StudyInstanceUID"]
    write_series(source, create_scan(seed=1), 2, **create_study_tags())
    with pytest.raises(InputError, match="the study is unknown"):
        export_files(tmp_path, [film], source)


def write_two_copies(path):
    for name in "ab":
        write_series(path / name, create_scan(), **create_study_tags())


WRONG_SOURCES = {
    "does not exist": lambda path: None,
    "holds no DICOM image": lambda path: (
        path.mkdir() or write_nifti(path / "scan.nii", create_scan())
    ),
    "is another patient's": lambda path: write_series(
        path, create_scan(), **create_study_tags(PatientID="9", PatientName="B")
    ),
    "has the pixels of 'scan'": lambda path: write_series(
        path, create_scan(seed=1), **create_study_tags()
    ),
    "has no StudyInstanceUID": lambda path: write_series(
        path, create_scan(), **create_study_tags(StudyInstanceUID="")
    ),
    "in several studies": write_two_copies,
}


@pytest.mark.parametrize("message", WRONG_SOURCES)
def test_a_wrong_source_is_refused_and_nothing_is_written(message, tmp_path):
    write_series(tmp_path / "source", create_scan(), **create_study_tags())
    WRONG_SOURCES[message](tmp_path / "wrong")
    with pytest.raises(InputError, match=message):
        export_files(tmp_path, [create_scan_image(tmp_path / "source")], tmp_path / "wrong")
    assert not (tmp_path / "out").exists()
