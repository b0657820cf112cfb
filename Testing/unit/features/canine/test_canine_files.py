from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from growth_assessment.core.masks import compute_volume_mm3
from growth_assessment.core.scan import Scan, create_affine
from growth_assessment.core.surfaces import create_smooth_surface
from growth_assessment.datasets.case_inputs import ScanInput
from growth_assessment.features.canine import pipeline
from growth_assessment.features.canine.inference import loaders
from growth_assessment.features.canine.report.rendering import render_teeth_views
from growth_assessment.features.canine.report.tooth_colors import get_tooth_color
from growth_assessment.features.canine.requests import SegmentTeethRequest
from growth_assessment.features.canine.result import assess_canines
from growth_assessment.features.canine.teeth import Teeth, Tooth, read_teeth
from growth_assessment.io.files import read_json
from growth_assessment.io.scan_files import read_scan, write_scan
from growth_assessment.io.stl_files import write_stl
from growth_assessment.reporting.scan_images import create_montage
from support.commands import run_pipeline
from support.files import read_pdf_text
from support.tooth_phantoms import (
    compute_arch_position,
    create_jaw_phantom,
    create_label_map,
    create_phantom_scan,
    create_tooth_mask,
    create_voxel_grid,
    reorder_axes,
)

SHEARED = create_affine(
    np.array([[0.3, 0.03, 0], [0, 0.3, 0.05], [0, 0, -0.6]]), np.array([0, 0, 40])
)
ORDER = (2, 0, 1), (-1, 1, 1)


def create_speckled_mask():
    mask = create_tooth_mask(compute_arch_position(13))
    return Scan(
        mask.voxels ^ (np.random.default_rng(0).random(mask.voxels.shape) < 0.01), mask.ijk_to_ras
    )


MASKS = {
    "fine": lambda: create_tooth_mask(
        compute_arch_position(13), [1, 1, 2], voxel_grid=create_voxel_grid(0.2)
    ),
    "coarse": lambda: create_tooth_mask(
        compute_arch_position(13), [1, 1, 2], voxel_grid=create_voxel_grid(1.0)
    ),
    "flipped": lambda: reorder_axes(create_tooth_mask(compute_arch_position(13)), *ORDER),
    "sheared": lambda: create_tooth_mask(
        compute_arch_position(13), voxel_grid=Scan(np.zeros((90, 120, 120), bool), SHEARED)
    ),
    "cut by the edge": lambda: create_tooth_mask(compute_arch_position(13, height_mm=34)),
    "speckled": create_speckled_mask,
}


@pytest.mark.parametrize("name", MASKS)
def test_surface_is_closed_has_outward_normals_and_preserves_volume_and_position(name):
    mask = MASKS[name]()
    surface = create_smooth_surface(mask)
    # As in an STL file, where corners are known by their 32-bit coordinates alone.
    corners = np.unique(surface.points.astype(np.float32), axis=0, return_inverse=True)[1]
    edges = corners[surface.triangles][:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2).tolist()
    counts = Counter(map(tuple, edges))
    assert all(count == 1 and counts[end, start] == 1 for (start, end), count in counts.items())
    assert surface.volume_mm3 == pytest.approx(compute_volume_mm3(mask), rel=0.02)
    for extreme in (np.min, np.max):
        expected = extreme(mask.get_voxel_centers(), axis=0)
        assert extreme(surface.points, axis=0) == pytest.approx(expected, abs=0.8)


def test_the_surface_has_no_voxel_steps():
    direction = np.array([2, 1, 2]) / 3
    surface = create_smooth_surface(create_tooth_mask(np.zeros(3), direction, ((0, 20), (4, 4))))
    along = surface.points @ direction
    radii = np.linalg.norm(np.cross(surface.points, direction), axis=1)[abs(along - 10) < 7]
    assert radii.mean() == pytest.approx(4, abs=0.03)
    assert radii.std() < 0.03  # the steps of 0.4 mm voxels give 0.09


def test_slicer_loads_the_stl_at_the_mask_position(desktop, tmp_path):
    import slicer
    import vtk

    mask, path = MASKS["flipped"](), tmp_path / "Dr. Müller 患者 [1].stl"
    write_stl(path, mask)
    model, storage = slicer.vtkMRMLModelNode(), slicer.vtkMRMLModelStorageNode()
    storage.SetFileName(str(path))
    assert storage.ReadData(model)
    assert model.GetPolyData().GetCenter() == pytest.approx(
        compute_arch_position(13, height_mm=13), abs=0.5
    )
    mass = vtk.vtkMassProperties(input_data=model.GetPolyData())
    assert mass.GetVolume() == pytest.approx(compute_volume_mm3(mask), rel=0.02)


def find_tooth_columns(image, number):
    """Return the image columns that contain the tooth's hue, at any shade."""
    pixels, colour = np.array(image, float), np.array(get_tooth_color(number))
    lengths = np.linalg.norm(pixels, axis=-1)
    return np.nonzero(
        (pixels @ colour / np.linalg.norm(colour) > 0.999 * lengths) & (lengths > 90)
    )[1]


def test_3d_image_shows_the_right_canine_on_the_left_except_in_the_posterior_view():
    image = create_montage([list(render_teeth_views(create_jaw_phantom()).values())])
    pane = image.width / 3
    for number, halves in ((13, {0, 2, 5}), (23, {1, 3, 4})):
        assert set((find_tooth_columns(image, number) // (pane / 2)).tolist()) == halves


@pytest.fixture
def run_case(tmp_path, monkeypatch):
    """Run the job on a scan with permuted axes, with fixed teeth in place of the networks."""

    def run_with_teeth(teeth, outputs=("overlay", "report", "mesh"), name="case"):
        write_scan(tmp_path / "scan.nrrd", reorder_axes(create_phantom_scan(teeth), *ORDER))
        stored = {
            number: replace(tooth, mask=reorder_axes(tooth.mask, *ORDER))
            for number, tooth in teeth.by_number.items()
        }
        fake_segmenter = SimpleNamespace(segment_teeth=lambda *_: replace(teeth, by_number=stored))
        monkeypatch.setattr(pipeline, "load_segmenter", lambda *_: fake_segmenter)
        scan, directory = ScanInput(tmp_path / "scan.nrrd"), tmp_path / "out"
        return run_pipeline("canine", scan, directory, outputs, name), directory

    return run_with_teeth


def read_page_text(path, page_count=2):
    return " ".join(read_pdf_text(path, page_count).split())


def test_a_case_writes_masks_on_the_inputs_grid_and_a_page_with_measures_and_basis(run_case):
    teeth = create_jaw_phantom(
        {13: create_tooth_mask(compute_arch_position(13, 30, 15.8, height_mm=11), [0.3, -0.3, 1])}
    )
    row, output_directory = run_case(teeth, name="<b>=1+1")
    written, expected = (
        read_scan(output_directory / "canines.nrrd"),
        reorder_axes(create_label_map(teeth), *ORDER),
    )
    assert written.ijk_to_ras == pytest.approx(expected.ijk_to_ras)
    assert np.array_equal(written.voxels, expected.voxels * np.isin(expected.voxels, (13, 23)))
    result = read_json(output_directory / "result.json")
    assert (result["basis"], result["format_version"]) == (teeth.basis, 1)
    assert [result["canines"][number]["review"] for number in ("13", "23")] == [True, False]
    assert (row["position_13"], row["sector_13"], row["erupted_23"]) == ("palatal", 3, True)
    assert (
        assess_canines(read_teeth(output_directory, result)).to_json()["canines"]
        == result["canines"]
    )
    text = read_page_text(output_directory / "report.pdf")
    for expected_text in (
        "<b>=1+1",
        teeth.basis,
        "It is unerupted",
        "(check this)",
        f"{row['volume_mm3_13']:.0f} mm³",
    ):
        assert expected_text in text
    assert {path.name for path in output_directory.glob("*.stl")} == {
        "canine-13.stl",
        "canine-23.stl",
    }


def test_the_overlays_outline_lies_on_the_tooths_border(run_case):
    _, output_directory = run_case(create_jaw_phantom(), ["overlay"])
    image = np.array(Image.open(output_directory / "overlay.png"))
    middle_row = image[170, :380]  # of the first pane, 2 mm nearer the apex than its centre
    outline = np.flatnonzero((middle_row == get_tooth_color(13)).all(axis=1))
    assert np.ptp(outline) / 10 == pytest.approx(2 * (4 - 3 * 6 / 17), abs=0.5)
    intensities = middle_row[:, 1].astype(int)
    assert intensities[outline.min() + 7] > 150 > intensities[outline.min() - 7]
    assert not (output_directory / "report.pdf").exists()


@pytest.mark.parametrize(
    "teeth", [create_jaw_phantom({13: None}), Teeth({}, None, "none", "A basis.")]
)
def test_undetected_canine_is_reported_in_every_output(run_case, teeth):
    row, output_directory = run_case(teeth)
    assert read_json(output_directory / "result.json")["canines"]["13"] is None
    assert "Right canine (13) not found: check the scan" in row["message"]
    page_count = 2 if teeth.by_number else 1  # The planning page needs a canine.
    text = read_page_text(output_directory / "report.pdf", page_count)
    assert "not found: check the scan" in text
    assert 13 not in read_scan(output_directory / "canines.nrrd").voxels
    assert not (output_directory / "canine-13.stl").exists()
    assert set(
        read_teeth(output_directory, read_json(output_directory / "result.json")).by_number
    ) == set(teeth.by_number)


def test_panel_request_passes_clicks_and_returns_masks_and_review_reasons(tmp_path, monkeypatch):
    def segment_teeth(scan, near):
        return replace(
            create_jaw_phantom(),
            by_number={23: Tooth(create_tooth_mask(near[0], voxel_grid=scan), ("A doubt.",))},
        )

    segmenter = SimpleNamespace(segment_teeth=segment_teeth)
    monkeypatch.setattr(loaders, "load_segmenter", lambda *_: segmenter)
    request = SegmentTeethRequest(create_voxel_grid(), [np.array([-9.0, 5, 3])], [], None)
    tooth = request.execute().by_number[23]
    assert tooth.review_reasons == ("A doubt.",)
    assert tooth.mask.get_voxel_centers() == pytest.approx(
        create_tooth_mask(np.array([-9, 5, 3])).get_voxel_centers()
    )
