"""Finding a patient's images, and the age and sex at each."""

import shutil
import zipfile
from datetime import date

import numpy as np
import pytest
from PIL import Image, ImageOps

from growth_assessment.core.errors import InputError
from growth_assessment.core.job_spec import InputKind
from growth_assessment.core.letterhead import Letterhead
from growth_assessment.core.patient import Patient
from growth_assessment.datasets.mean_head import MEAN_FILM
from growth_assessment.workflows.assessment.ages import ImageDates, resolve_ages
from growth_assessment.workflows.assessment.inputs import needs_derived_film, read_patient_input
from growth_assessment.workflows.assessment.settings import AssessmentSettings
from support.files import write_dicom
from support.scan_writers import create_noise_scan, write_nifti, write_series

BORN = {"PatientBirthDate": "20120101"}


def create_film_dates(study_date="", age="", **fields):
    return ImageDates.from_header(
        InputKind.FILM, {"StudyDate": study_date, "PatientAge": age, **fields}
    )


def write_film(path, seed=0, **tags):
    path.parent.mkdir(parents=True, exist_ok=True)
    return write_dicom(path, np.random.default_rng(seed).integers(0, 255, (8, 8)), **tags)


def read_input(directory, **settings):
    return read_patient_input(directory, AssessmentSettings(directory / "out", **settings))


UNDATED_SCAN = ImageDates(InputKind.SCAN)


@pytest.mark.parametrize(
    ("images", "typed_age", "expected"),
    [
        ([create_film_dates("20230702", "011Y", **BORN)], None, [11.5]),
        ([create_film_dates(age="011Y", **BORN)], None, [11]),
        ([create_film_dates(age="138M")], None, [11.5]),
        ([create_film_dates("20230702", "011Y", PatientBirthDate="19000101")], None, [11]),
        ([create_film_dates("20230702", "000Y", PatientBirthDate="20230702")], None, [None]),
        ([create_film_dates("20221399", "eleven", **BORN)], None, [None]),
        # Another image's birth date applies, but its age does not date an undated image.
        ([create_film_dates("20220101", **BORN), create_film_dates("20240101")], None, [10, 12]),
        ([create_film_dates("20220101", **BORN), UNDATED_SCAN], None, [10, None]),
        # The dates give the interval, which whole years would misstate.
        (
            [create_film_dates("20220101", "010Y"), create_film_dates("20230702", "011Y")],
            None,
            [10, 11.5],
        ),
        # A typed age is that at the latest image.
        (
            [create_film_dates("20220101", **BORN), create_film_dates("20230702", **BORN)],
            13,
            [11.5, 13],
        ),
        ([create_film_dates(age="009Y"), create_film_dates(age="011Y")], 12, [10, 12]),
        ([create_film_dates(), UNDATED_SCAN], 12, [12, 12]),
        ([create_film_dates("20220101"), UNDATED_SCAN], 12, [12, 12]),
        ([create_film_dates(), create_film_dates(), UNDATED_SCAN], 12, [None, None, 12]),
        (
            [create_film_dates("20220101"), create_film_dates("20240101"), UNDATED_SCAN],
            12,
            [10, 12, None],
        ),
        ([create_film_dates("20100101"), create_film_dates("20240101")], 12, [None, 12]),
    ],
)
def test_ages(images, typed_age, expected):
    ages = resolve_ages(images, typed_age)
    assert [age.years for age in ages] == pytest.approx(expected, abs=0.01)
    if typed_age:
        assert [bool(age.warning) for age in ages] == [years is None for years in expected]


def test_whole_years_are_not_exact_and_a_contradiction_is_flagged():
    assert not resolve_ages([create_film_dates(age="011Y")], None)[0].is_exact
    (age,) = resolve_ages([create_film_dates("20230702", "014Y", **BORN)], None)
    assert "PatientAge is 14" in age.warning


def test_films_and_scans_are_found_and_the_rest_has_a_reason(tmp_path):
    tags = {"PatientID": "77031", "PatientSex": "F", **BORN}
    write_film(tmp_path / "2022/ZWEISTEIN_77031_2012-01-01.dcm", StudyDate="20220101", **tags)
    write_film(tmp_path / "2022/face.dcm", 1, Modality="XC", **tags)
    write_series(tmp_path / "cbct/ST0", create_noise_scan(), StudyDate="20240101", **tags)
    write_nifti(tmp_path / "other.nii.gz", create_noise_scan())
    with Image.open(MEAN_FILM) as film:
        tinted = ImageOps.colorize(film.convert("L"), "black", "white", "steelblue")
    for name in ("blue.jpg", "copy.jpg"):
        tinted.save(tmp_path / name)
    tinted.resize((64, 64)).save(tmp_path / "icon.png")
    colors = np.random.default_rng(0).integers(0, 255, (6, 6, 3), np.uint8)
    Image.fromarray(colors).resize((400, 400)).save(tmp_path / "smile.jpg")
    (tmp_path / "Hermine.txt").write_text("notes")
    write_film(tmp_path / "out/other-patient.dcm", PatientID="1234")

    patient_input = read_input(tmp_path)
    images = [(image.kind, image.name, image.sex) for image in patient_input.images]
    assert images == [
        ("film", "film", "female"),
        ("film", "blue", "female"),
        ("scan", "cbct", "female"),
        ("scan", "other", "female"),
    ]
    ages = [image.age.years for image in patient_input.images]
    assert ages == pytest.approx([10, None, 12, None], abs=0.01)
    assert dict(patient_input.skipped) == {
        "2022/face.dcm": "The image is a photograph.",
        "smile.jpg": "The image is a photograph.",
        "icon.png": "The image is too small to be a film: 64x64 pixels.",
        "copy.jpg": "The file is a copy of 'blue.jpg'.",
        "x.txt": "The file is neither a film nor a scan.",
    }


def test_each_study_of_an_export_gives_its_largest_scan(tmp_path):
    (tmp_path / "DICOMDIR").touch()
    fine = create_noise_scan((20, 20, 20), (0.1, 0.1, 0.1))
    write_series(tmp_path / "A", fine, 1, StudyDate="20220101", **BORN)
    write_series(tmp_path / "B", create_noise_scan(), 2, StudyDate="20220101", **BORN)
    write_series(tmp_path / "C", fine, 3, StudyDate="20240101", **BORN)
    patient_input = read_input(tmp_path)
    scans = [(image.source.series, round(image.age.years)) for image in patient_input.images]
    assert scans == [("2", 10), ("3", 12)]
    assert patient_input.skipped[0][1].startswith("Series 1:")


def test_only_a_scan_without_a_recent_film_gives_a_film(tmp_path):
    write_film(tmp_path / "a.dcm", StudyDate="20220101", **BORN)
    write_film(tmp_path / "b.dcm", 1, StudyDate="20231101", **BORN)
    write_film(tmp_path / "c.dcm", 2)
    write_series(tmp_path / "cbct", create_noise_scan(), StudyDate="20240101", **BORN)
    old, recent, undated, scan = read_input(tmp_path).images
    film_lists = [], [old], [old, recent], [undated]
    assert [needs_derived_film(scan, films) for films in film_lists] == [True, True, False, False]


def test_a_dicomdir_of_films_is_no_scan(tmp_path):
    (tmp_path / "DICOMDIR").touch()
    write_film(tmp_path / "IMAGES/IM0")
    assert [image.kind for image in read_input(tmp_path).images] == ["film"]


@pytest.mark.parametrize("location", ["film", "one slice", "photograph", "zip"])
def test_another_dicom_patient_anywhere_is_refused(tmp_path, location):
    other = {"PatientID": "2222", "PatientName": "Dreistein^Otto"}
    write_series(tmp_path / "cbct", create_noise_scan(), PatientID="1111")
    if location == "one slice":
        write_series(tmp_path / "cbct", create_noise_scan((14, 12, 1)), 2, **other)
    else:
        modality = "XC" if location == "photograph" else "DX"
        path = write_film(tmp_path / "films/a.dcm", Modality=modality, **other)
    if location == "zip":
        with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
            archive.write(path, "a.dcm")
        path.unlink()
    with pytest.raises(InputError, match="different patients") as error:
        read_input(tmp_path)
    assert "stein" not in str(error.value)


def test_typed_values_win_over_headers(tmp_path):
    write_film(tmp_path / "a.dcm", PatientSex="F", StudyDate="20220101", **BORN)
    write_film(tmp_path / "b.dcm", 1, PatientSex="M", StudyDate="20230101", **BORN)
    with pytest.raises(InputError, match="both female and male"):
        read_input(tmp_path)
    (tmp_path / "cases.csv").write_text("image,age,mm_per_pixel\na.dcm,9.25,0.15\n")
    first, second = read_input(tmp_path, patient=Patient(14, "male"), mm_per_pixel=0.1).images
    assert (first.patient, first.film_input.mm_per_pixel) == (Patient(9.25, "male"), 0.15)
    assert (second.patient, second.film_input.mm_per_pixel) == (Patient(14, "male"), 0.1)
    (tmp_path / "cases.csv").write_text("image,age\nmissing.dcm,9\n")
    with pytest.raises(InputError, match="not a film or scan of this directory"):
        read_input(tmp_path)


@pytest.mark.parametrize(
    ("study_date", "image_dates", "typed_age", "expected"),
    [
        ("20240101", [], None, 10),
        ("", [date(2023, 1, 1)], None, 9),
        ("20240101", [date(2023, 1, 1)], None, 9),
        ("", [date(2021, 1, 1), date(2023, 1, 1)], None, None),
        ("20240101", [date(2023, 1, 1)], 13, 13),
    ],
)
def test_typed_dates_win_over_headers(tmp_path, study_date, image_dates, typed_age, expected):
    write_film(tmp_path / "a.dcm", StudyDate=study_date, **BORN)
    letterhead = Letterhead(birth_date=date(2014, 1, 1), image_dates=image_dates)
    (film,) = read_input(tmp_path, letterhead=letterhead, patient=Patient(typed_age)).images
    assert film.age.years == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("film_name", ["A", "Z"])
@pytest.mark.parametrize("scan_ages", [[12], [11, 12]])
def test_each_image_of_a_zip_has_its_own_age(tmp_path, film_name, scan_ages):
    write_film(tmp_path / "export" / film_name, StudyDate="20220101", **BORN)
    for age in scan_ages:
        tags = {"StudyDate": f"{2012 + age}0101", **BORN}
        write_series(tmp_path / "export", create_noise_scan(), age, **tags)
    (directory := tmp_path / "patient").mkdir()
    with zipfile.ZipFile(directory / "export.zip", "w") as archive:
        for path in sorted((tmp_path / "export").iterdir()):
            archive.write(path, path.name)
    assert [round(image.age.years) for image in read_input(directory).images] == [10, *scan_ages]


def test_each_scan_counts_once_and_its_scout_is_no_film(tmp_path):
    write_series(tmp_path, create_noise_scan(), 1, StudyDate="20240101", **BORN)
    write_series(tmp_path / "old", create_noise_scan(), 2, StudyDate="20220101", **BORN)
    shutil.make_archive(tmp_path / "old", "zip", tmp_path / "old")
    write_film(tmp_path / "scout.dcm", ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    patient_input = read_input(tmp_path)
    images = [(image.relative_path, round(image.age.years)) for image in patient_input.images]
    assert images == [(".", 12), ("old", 10)]
    assert dict(patient_input.skipped) == {
        "scout.dcm": "The image is a scan's scout view.",
        "old.zip": "The file is a copy of 'old'.",
    }


def test_a_dicom_export_inside_the_input_does_not_change_its_scan(tmp_path):
    write_series(tmp_path, create_noise_scan())
    expected = read_input(tmp_path).images[0].source.content_digest
    write_film(tmp_path / "out/patient/dicom/patient-report.dcm", Modality="DOC")
    (tmp_path / "out/patient/.written.json").write_text("{}")
    assert read_input(tmp_path).images[0].source.content_digest == expected


@pytest.mark.parametrize(
    ("patient_name", "stem", "expected"),
    [
        ("Müller^Anna", "Muller", "film"),
        ("Müller^Anna", "MUELLER", "film"),
        ("MUELLER^ANNA", "Mu\N{COMBINING DIAERESIS}ller", "film"),
        ("Li^Na", "Li_Na", "film"),
        ("Li^Na", "LiNa2", "film"),
        ("김^민준", "김민준", "film"),
        ("Li^Na", "ceph_010112", "film"),
        ("Li^Na", "Final_Téléradio", "Final_Téléradio"),
    ],
)
def test_a_file_named_after_the_patient_is_renamed(tmp_path, patient_name, stem, expected):
    tags = {"SpecificCharacterSet": "ISO_IR 192", "PatientName": patient_name, **BORN}
    write_film(tmp_path / f"{stem}.dcm", **tags)
    assert read_input(tmp_path).images[0].name == expected


def test_a_table_of_several_people_is_refused(tmp_path):
    write_film(tmp_path / "a.dcm")
    write_film(tmp_path / "b.dcm", 1)
    (tmp_path / "cases.csv").write_text("image,person\na.dcm,p01\nb.dcm,p02\n")
    with pytest.raises(InputError, match="different patients"):
        read_input(tmp_path)


def test_a_cohort_in_one_directory_is_refused(tmp_path):
    for index in range(61):
        (tmp_path / f"{index}.jpg").touch()
    with pytest.raises(InputError, match="61 films"):
        read_input(tmp_path)
