"""The MidpalatalFusion panel, used as a clinician would.

Most tests put a phantom's true region in the locator's place, so that they test the panel.
"""

import functools
from dataclasses import replace

import numpy as np
import pytest

from growth_assessment.core.head_orientation import HeadOrientation
from growth_assessment.core.scan import Scan, apply_affine, create_affine
from growth_assessment.features.suture.prediction import SuturePrediction
from growth_assessment.features.suture.region import SutureRegion, parse_region_points
from growth_assessment.features.suture.report import suture_text
from growth_assessment.features.suture.requests import (
    ClassifySutureRequest,
    LocatedSuture,
    LocateSutureRequest,
)
from growth_assessment.features.suture.result import assess_suture
from growth_assessment.io.model_directory import save_small_model
from growth_assessment.io.scan_files import read_scan
from growth_assessment.io.tables import Row
from support.files import read_pdf_text, read_rows
from support.molars import create_molar_points
from support.palates import POINTS
from support.panel_actions import (
    add_parent_transform,
    click_button,
    load_scan,
    reopen_scene,
    wait_for_exports,
)
from support.paths import FIXTURES
from support.scan_panels import (
    RIGID_TRANSFORM,
    create_palate_phantom,
    get_suture_nodes,
    wait_for_live_update,
)
from support.workers import ScriptedWorker

DETECTED_REGION = SutureRegion(POINTS, POINTS, model="model one")
LATERAL_OFFSET = np.array([2.0, 0, 0])


@functools.cache
def create_true_assessment():
    return assess_suture(create_palate_phantom(), DETECTED_REGION)


def create_prediction(points):
    heatmap, fractions = np.outer(np.arange(13) < 6, [0, 1, 1, 0]).tolist(), {"A": 0.25, "B": 0.75}
    return SuturePrediction(
        "model two", "stage", fractions, heatmap, "Trained on phantoms.", points
    )


class SutureWorker(ScriptedWorker):
    """Answers with `region`, or keeps the job running while that is None."""

    region = DETECTED_REGION

    def create_response(self, request):
        if isinstance(request, ClassifySutureRequest):
            return create_prediction(request.region.to_json()["points"])
        if isinstance(request, LocateSutureRequest):
            return LocatedSuture(self.region, HeadOrientation()) if self.region else None
        return super().create_response(request)


@pytest.fixture
def panel(desktop, monkeypatch, tmp_path):
    """The panel with the phantom loaded."""
    monkeypatch.setattr("growth_assessment.gui.logic.Worker", lambda: SutureWorker(tmp_path))
    panel = desktop.open_module("MidpalatalFusion")
    load_scan(desktop, panel, tmp_path / "Müller 患者.nrrd", create_palate_phantom())
    return panel


@pytest.fixture
def assessed_panel(desktop, panel):
    click_button(desktop, panel, panel.ui.applyButton)
    return panel


def read_table_rows(table):
    return [
        [table.item(row, column).text() for column in range(table.columnCount)]
        for row in range(table.rowCount)
    ]


def read_displayed_metrics(panel):
    return read_table_rows(panel.ui.textureTable) + read_table_rows(panel.ui.densityTable)


def compute_expected_metrics(assessment, origin):
    both = suture_text.build_texture_rows(assessment) + suture_text.build_density_rows(assessment)
    return [[*row[:2], origin] for row in both]


def select_item(desktop, panel, box, text):
    box.currentIndex = next(i for i in range(box.count) if text in box.itemText(i))
    wait_for_live_update(desktop, panel)


def get_scene_image(panel, name):
    import slicer

    from growth_assessment.mrml.image_node import ImageNode
    from growth_assessment.mrml.scan_node import get_local_to_world

    node = get_suture_nodes(panel).results.get_volume(name)
    ijk_to_world = get_local_to_world(node) @ ImageNode(node).get_ijk_to_local()
    return Scan(slicer.util.arrayFromVolume(node), ijk_to_world)


def move_point(desktop, panel, name, step):
    points = get_suture_nodes(panel).points
    points.node.SetNthControlPointPositionWorld(
        points.ensure_point_index(name), points.get_placed_points()[name] + step
    )
    wait_for_live_update(desktop, panel)


def drag_box(desktop, panel, text, centre, step):
    """Drag the ROI by its center handle."""
    select_item(desktop, panel, panel.ui.partBox, text)
    desktop.drag_in_view(centre, centre + step)
    wait_for_live_update(desktop, panel)


def test_main_button_shows_aligned_images_metrics_and_plots(desktop, assessed_panel):
    import slicer

    ui = assessed_panel.ui
    assert read_displayed_metrics(assessed_panel) == compute_expected_metrics(
        create_true_assessment(), "automatic"
    )
    assert ui.headlineLabel.text == "The suture is 44 mm long. The region is automatic."
    assert "too coarse for the texture" in ui.warningsLabel.text
    assert "None is shipped" in ui.opinionLabel.text
    assert ui.applyButton.mapTo(assessed_panel.parent, ui.applyButton.rect.bottomLeft()).y() < 200
    for name, image in create_true_assessment().images.items():
        assert (get_scene_image(assessed_panel, name).voxels == image.voxels).all()
        assert get_scene_image(assessed_panel, name).ijk_to_ras == pytest.approx(image.ijk_to_ras)

    red_view = slicer.app.layoutManager().sliceWidget("Red").mrmlSliceNode()
    slice_to_ras = slicer.util.arrayFromVTKMatrix(red_view.GetSliceToRAS())
    expected_plane = create_true_assessment().palatal_slice.to_ras
    assert slice_to_ras[:3, 2:] == pytest.approx(expected_plane[:3, 2:], abs=1e-3)
    assert ui.slicePicture.visible
    plain = desktop.capture_red_view()
    select_item(desktop, assessed_panel, ui.layerBox, "Sharpened")
    _, columns = np.nonzero((plain != desktop.capture_red_view()).any(axis=-1))
    assert np.ptp(columns) / len(plain) * 66 == pytest.approx(15, abs=0.5)

    click_button(desktop, assessed_panel, ui.widthButton)
    view = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLPlotViewNode")
    curve = view.GetPlotChartNode().GetPlotSeriesNode()
    widths = slicer.util.arrayFromTableColumn(curve.GetTableNode(), curve.GetYColumnName())
    assert np.nanmedian(widths) == pytest.approx(1.2, abs=0.2)


def test_guided_placement_centers_the_views_on_each_detected_molar(desktop, assessed_panel):
    import slicer

    panel, ui = assessed_panel, assessed_panel.ui
    centers = {"16": np.array([23.0, -4, -14]), "26": np.array([-22.0, -5, -13])}
    nodes = get_suture_nodes(panel)
    nodes.apply_region(replace(nodes.resolve_region(), molar_centers=centers))
    red_view = slicer.app.layoutManager().sliceWidget("Red").mrmlSliceNode()
    click_button(desktop, panel, ui.molarsButton)
    for center in centers.values():
        slice_to_ras = slicer.util.arrayFromVTKMatrix(red_view.GetSliceToRAS())
        assert slice_to_ras[:3, 3] == pytest.approx(center, abs=0.01)
        for _ in ("furcation", "fossa"):
            click_button(desktop, panel, ui.skipButton)


def test_guided_points_give_measures_that_follow_edits(desktop, assessed_panel, tmp_path):
    from growth_assessment.gui import views

    panel, ui = assessed_panel, assessed_panel.ui

    def click_point(point):
        views.center_slices(point, 20)
        desktop.click_in_view(point)
        wait_for_live_update(desktop, panel)

    def read_values():
        return {label: text.rstrip(" m°") for label, text in read_table_rows(ui.planningTable)}

    click_button(desktop, panel, ui.molarsButton)
    for name, point in create_molar_points().items():
        assert f"({name[-2:]})" in ui.placingLabel.text
        if name.endswith("26") or name == "fossa_46":
            click_button(desktop, panel, ui.skipButton)
        else:
            click_point(point)
    assert not ui.placingLabel.visible
    click_button(desktop, panel, ui.siteButton)
    click_point(np.array([5, -4, 2.0]))
    expected = {
        "bone at screw_1": 4,
        "mandibular width": 48,
        "inclination of 16": 8,
        "inclination of 36": -20,
    }
    assert {label: float(text) for label, text in read_values().items()} == pytest.approx(
        expected, abs=0.3
    )

    points = get_suture_nodes(panel).planning
    points.place_points({"furcation_46": np.array([22, -4, -32.0])})
    desktop.drag_in_view(np.array([5, -4, 2.0]), np.array([0, -4, 2.0]))
    wait_for_live_update(desktop, panel)
    assert float(read_values()["mandibular width"]) == pytest.approx(46, abs=0.15)
    assert read_values()["bone at screw_1"] == "not measured"  # the open suture
    assert "No thickness at screw_1" in ui.reasonsLabel.text

    select_item(desktop, panel, ui.stageBox, "C. ")
    edited = read_values()
    reopen_scene(desktop, panel, tmp_path / "scene.mrb")
    assert read_values() == edited
    assert "Angelieri et al." in ui.meaningLabel.text
    click_button(desktop, panel, ui.pdfButton, str(tmp_path / "a.pdf"))
    wait_for_exports(desktop)
    text = read_pdf_text(tmp_path / "a.pdf", 2)
    assert f"mandibular width {edited['mandibular width']} mm" in text
    assert "last stage before fusion" in text
    select_item(desktop, panel, ui.pointBox, "furcation_46")
    click_button(desktop, panel, ui.removePointButton)
    assert "mandibular width" not in read_values()


def test_fusion_updates_during_a_drag_and_other_results_are_debounced(
    desktop, assessed_panel, monkeypatch
):
    from MidpalatalFusionLib import live

    whole_runs, before = [], read_displayed_metrics(assessed_panel)
    monkeypatch.setattr(
        live, "assess_suture", lambda *all: whole_runs.append(1) or assess_suture(*all)
    )
    select_item(desktop, assessed_panel, assessed_panel.ui.layerBox, "Plain mean")
    select_item(desktop, assessed_panel, assessed_panel.ui.partBox, "Point: anterior")
    assessed_panel.live._timer.interval = 600_000
    desktop.drag_in_view(POINTS["anterior"], POINTS["anterior"] + LATERAL_OFFSET)
    desktop.wait_until(lambda: not assessed_panel._refresh_timer.active)
    region = get_suture_nodes(assessed_panel).resolve_region()
    assert region.points["anterior"] == pytest.approx(POINTS["anterior"] + LATERAL_OFFSET, abs=0.15)
    expected_value = assess_suture(create_palate_phantom(), region)
    difference = get_scene_image(
        assessed_panel, "mean"
    ).voxels - expected_value.fusion.mean.voxels.astype(int)
    assert abs(difference).max() <= 1
    assert read_table_rows(assessed_panel.ui.textureTable)[1][1] != before[1][1]
    assert not (
        whole_runs
        or assessed_panel.ui.densityTable.enabled
        or assessed_panel.ui.flattenedPicture.enabled
    )

    assessed_panel.live._timer.interval = 0
    wait_for_live_update(desktop, assessed_panel)
    assert (len(whole_runs), assessed_panel.ui.densityTable.enabled) == (1, True)
    assert read_displayed_metrics(assessed_panel) == compute_expected_metrics(
        expected_value, "corrected"
    )
    assert assessed_panel.ui.headlineLabel.text.endswith("Set by hand: anterior.")


def test_the_points_follow_the_roi_and_only_its_height_can_change(desktop, assessed_panel):
    drag_box(
        desktop, assessed_panel, "The whole region", DETECTED_REGION.box.center, LATERAL_OFFSET
    )
    shifted = get_suture_nodes(assessed_panel).resolve_region()
    for name, point in shifted.points.items():
        assert point == pytest.approx(POINTS[name] + LATERAL_OFFSET, abs=0.15)

    roi = get_suture_nodes(assessed_panel).roi.node
    roi.SetSize(25, 60, 12)
    roi.SetCenter(shifted.box.center + np.array([0, 0, 1]))
    wait_for_live_update(desktop, assessed_panel)
    raised = get_suture_nodes(assessed_panel).resolve_region()
    assert (raised.bottom_mm, raised.top_mm) == pytest.approx((-4, 8))
    assert raised.points["anterior"] == pytest.approx(shifted.points["anterior"])
    roi.SetSize(15, 60, 0.2)
    wait_for_live_update(desktop, assessed_panel)
    assert roi.GetSize() == pytest.approx((15, 60, 12))


def test_manual_edits_reopen_editable_and_reach_the_pdf_and_a_cohort(
    desktop, assessed_panel, tmp_path
):
    from growth_assessment.workflows.labelling.scene_cohort import export_scenes

    panel, ui = assessed_panel, assessed_panel.ui
    sample = create_true_assessment().density.samples["suture"]
    drag_box(desktop, panel, "sample: suture", sample.center, LATERAL_OFFSET)
    suture, process, _, ratio = read_table_rows(ui.densityTable)
    assert create_true_assessment().density.ratio < 0.3
    assert float(ratio[1]) == pytest.approx(1, abs=0.1)  # it now lies in bone
    assert [suture[2], process[2], ratio[2]] == ["corrected", "automatic", "corrected"]
    move_point(desktop, panel, "posterior", np.array([0, 1.5, 0]))
    select_item(desktop, panel, ui.stageBox, "C. ")
    select_item(desktop, panel, ui.sexBox, "female")
    ui.ageBox.value = 12.5
    edited, points = (
        read_displayed_metrics(panel),
        get_suture_nodes(panel).points.get_placed_points(),
    )

    (tmp_path / "scenes").mkdir()
    reopen_scene(desktop, panel, tmp_path / "scenes" / "one.mrb")
    assert read_displayed_metrics(panel) == edited
    assert (ui.stageBox.currentText[0], ui.ageBox.value) == ("C", 12.5)
    assert ui.headlineLabel.text.endswith("Set by hand: posterior.")
    click_button(desktop, panel, ui.pdfButton, str(tmp_path / "a.pdf"))
    wait_for_exports(desktop)
    for expected_text in ("Recorded stage C", "Female, 12.5 years", edited[1][1], edited[-1][1]):
        assert expected_text in read_pdf_text(tmp_path / "a.pdf", 2)

    for item_text in ("sample: suture", "Point: posterior"):
        select_item(desktop, panel, ui.partBox, item_text)
        click_button(desktop, panel, ui.resetButton)
    wait_for_live_update(desktop, panel)
    assert read_displayed_metrics(panel) == compute_expected_metrics(
        create_true_assessment(), "automatic"
    )

    (row,) = read_rows(export_scenes(tmp_path / "scenes", tmp_path / "cohort", "suture"))
    assert (row["stage"], row["age"], row["sex"]) == ("C", "12.5", "female")
    assert parse_region_points(Row(row))["posterior"] == pytest.approx(
        points["posterior"], abs=1e-3
    )
    assert (
        read_scan(tmp_path / "cohort" / row["image"]).voxels == create_palate_phantom().voxels
    ).all()


def test_rerun_asks_before_replacing_manual_points(desktop, assessed_panel):
    panel, points = assessed_panel, get_suture_nodes(assessed_panel).points
    select_item(desktop, panel, panel.ui.stageBox, "B. ")
    points.node.RemoveNthControlPoint(points.ensure_point_index("apex_11"))
    wait_for_live_update(desktop, panel)
    assert read_displayed_metrics(panel)[0][2] == "corrected"
    move_point(desktop, panel, "anterior", LATERAL_OFFSET)
    panel.logic.worker.region = replace(DETECTED_REGION, model="model two")
    click_button(desktop, panel, panel.ui.applyButton, False)
    assert "anterior, apex_11" in desktop.questions[-1]
    assert get_suture_nodes(panel).list_user_edited_points() == ["anterior", "apex_11"]
    click_button(desktop, panel, panel.ui.applyButton, True)
    assert read_displayed_metrics(panel) == compute_expected_metrics(
        create_true_assessment(), "automatic"
    )
    assert (get_suture_nodes(panel).resolve_region().model, get_suture_nodes(panel).stage) == (
        "model two",
        "B",
    )
    click_button(desktop, panel, panel.ui.applyButton)


def test_two_clicks_give_the_region_with_no_extra_package(desktop, panel):
    from growth_assessment.gui import views

    ui = panel.ui
    desktop.missing_packages.update({"onnxruntime", "scikit-image"})
    click_button(desktop, panel, ui.byHandButton)
    views.center_slices(np.zeros(3), 66)
    for end in ("anterior", "posterior"):
        assert f"Place the suture's {end} end" in ui.warningsLabel.text
        desktop.click_in_view(POINTS[end])
        wait_for_live_update(desktop, panel)
    region = get_suture_nodes(panel).resolve_region()
    assert region.corrected == ["anterior", "posterior"]
    assert region.top_mm == pytest.approx(6, abs=0.6)
    assert "No apex" in ui.warningsLabel.text
    assert (ui.fusedPicture.visible, ui.textureTable.visible) == (True, False)
    assert not (panel.logic.worker.requests or desktop.installed_packages)

    select_item(desktop, panel, ui.partBox, "apex_11")
    click_button(desktop, panel, ui.placeButton)
    views.center_slices(POINTS["apex_11"], 66)
    desktop.click_in_view(POINTS["apex_11"])
    wait_for_live_update(desktop, panel)
    assert get_suture_nodes(panel).resolve_region().bottom_mm == pytest.approx(-4, abs=0.3)
    click_button(desktop, panel, ui.textureButton, True)
    assert (desktop.installed_packages, ui.textureTable.rowCount) == (["scikit-image"], 6)
    click_button(desktop, panel, ui.byHandButton, False)
    assert ui.resultFrame.visible


def test_invalid_points_clear_stale_metrics_from_the_scene(desktop, assessed_panel):
    import slicer

    move_point(desktop, assessed_panel, "anterior", np.array([0, -37, 0]))
    assert "7 mm apart" in assessed_panel.ui.warningsLabel.text
    assert not assessed_panel.ui.resultFrame.visible
    for kind in ("Table", "PlotChart", "PlotSeries", "MarkupsROI"):
        assert not slicer.util.getNodesByClass(f"vtkMRML{kind}Node")
    assert slicer.util.getNodesByClass("vtkMRMLVolumeNode") == [assessed_panel.image.node]
    select_item(desktop, assessed_panel, assessed_panel.ui.partBox, "Point: anterior")
    click_button(desktop, assessed_panel, assessed_panel.ui.resetButton)
    assert read_displayed_metrics(assessed_panel) == compute_expected_metrics(
        create_true_assessment(), "automatic"
    )


def test_prediction_is_shown_only_for_its_input_region(desktop, panel, tmp_path):
    ui = panel.ui
    save_small_model(tmp_path / "model", {"task": "suture"}, {"weights": np.zeros(1)})
    panel.model.path.currentPath = str(tmp_path / "model")
    click_button(desktop, panel, ui.applyButton)
    sent = panel.logic.worker.requests[-1].sharpened_image
    assert np.array_equal(sent, create_true_assessment().fusion.sharpened.voxels[0])
    reopen_scene(desktop, panel, tmp_path / "scene.mrb")
    assert read_table_rows(ui.probabilityTable) == [["A", "25%"], ["B", "75%"]]
    assert "Trained on phantoms." in ui.opinionLabel.text
    heatmap = get_scene_image(panel, "heat")
    assert (
        Scan(heatmap.voxels > 128, heatmap.ijk_to_ras).get_voxel_centers()[:, 1].min() > 0
    )  # the front half

    move_point(desktop, panel, "anterior", LATERAL_OFFSET)
    assert "has changed" in ui.opinionLabel.text
    assert not (ui.probabilityTable.visible or get_suture_nodes(panel).results.get_volume("heat"))
    click_button(desktop, panel, ui.classifyButton)
    assert ui.heatPicture.visible
    panel.image.node.SetSpacing(0.55, 0.55, 0.55)
    wait_for_live_update(desktop, panel)
    assert not ui.heatPicture.visible


@pytest.mark.parametrize("transform_time", ["before", "after, and hardened"])
def test_results_align_with_a_transformed_scan(desktop, panel, tmp_path, transform_time):
    if transform_time == "before":
        add_parent_transform(panel.image.node, RIGID_TRANSFORM)
        points = {name: apply_affine(RIGID_TRANSFORM, point) for name, point in POINTS.items()}
        panel.logic.worker.region = SutureRegion(points, points)
    click_button(desktop, panel, panel.ui.applyButton)
    sample = get_suture_nodes(panel).sample_rois["soft_palate"].node
    sample.SetSize(3, 3, 3)
    wait_for_live_update(desktop, panel)
    ratio = float(read_displayed_metrics(panel)[-1][1])
    if transform_time != "before":
        add_parent_transform(panel.image.node, RIGID_TRANSFORM)
        wait_for_live_update(desktop, panel)
        panel.image.node.HardenTransform()
        wait_for_live_update(desktop, panel)
    reopen_scene(desktop, panel, tmp_path / "scene.mrb")
    image, expected = get_scene_image(panel, "mean"), create_true_assessment().fusion.mean
    assert image.ijk_to_ras == pytest.approx(RIGID_TRANSFORM @ expected.ijk_to_ras, abs=1e-3)
    assert abs(image.voxels - expected.voxels.astype(int)).max() <= 1
    assert get_suture_nodes(panel).roi.read_box().to_ras == pytest.approx(
        RIGID_TRANSFORM @ DETECTED_REGION.box.to_ras, abs=1e-3
    )
    assert (
        get_suture_nodes(panel).list_user_edited_points(),
        list(get_suture_nodes(panel).get_manual_samples()),
    ) == (
        [],
        ["soft_palate"],
    )
    assert float(read_displayed_metrics(panel)[-1][1]) == pytest.approx(ratio, abs=0.011)


def test_second_scan_shows_no_results_of_the_first(desktop, assessed_panel, tmp_path):
    from growth_assessment.gui import views

    first = get_suture_nodes(assessed_panel)
    select_item(desktop, assessed_panel, assessed_panel.ui.stageBox, "E. ")
    load_scan(desktop, assessed_panel, tmp_path / "second.nrrd", create_palate_phantom())
    assert not (
        assessed_panel.ui.resultFrame.visible or views.get_composite_node().GetForegroundVolumeID()
    )
    assert not any(node.GetDisplayVisibility() for node in first.list_markups() if node)
    click_button(desktop, assessed_panel, assessed_panel.ui.applyButton)
    assert (assessed_panel.ui.stageBox.currentIndex, first.stage) == (0, "E")
    desktop.leave_module()
    assert not views.get_composite_node().GetForegroundVolumeID()


def test_scene_closed_during_a_run_receives_no_result(desktop, panel):
    import slicer

    panel.logic.worker.region = None
    panel.ui.applyButton.click()
    desktop.wait_until(lambda: panel.ui.progressFrame.visible)
    slicer.mrmlScene.Clear()
    panel.logic.worker.region = DETECTED_REGION
    wait_for_live_update(desktop, panel)
    assert not (panel.runner.is_running or slicer.util.getNodesByClass("vtkMRMLMarkupsNode"))


def test_batch_scene_of_a_large_flipped_scan_opens_with_the_batch_metrics(
    desktop, panel, tmp_path, monkeypatch
):
    import slicer

    from growth_assessment.core.errors import InputError
    from growth_assessment.io import scene_images
    from growth_assessment.workflows.batch import result_scenes
    from growth_assessment.workflows.labelling.scene_cohort import export_scenes

    scan, pad = create_palate_phantom(), 101
    voxels = np.pad(scan.voxels, ((0, 0), (0, 0), (pad, pad)), "edge")[:, :, ::-1]
    origin = scan.to_ras(np.array([scan.size[0] - 1 + pad, 0, 0]))
    large = Scan(voxels, create_affine(scan.ijk_to_ras[:3, :3] * [-1, 1, 1], origin))
    assessment = assess_suture(
        large, DETECTED_REGION, prediction=create_prediction(DETECTED_REGION.to_json()["points"])
    )
    result = {"job": "suture", "case": "large", "patient": {"age_years": None, "sex": "male"}}
    monkeypatch.setattr(scene_images, "_MAX_VOXEL_COUNT", 1_000_000)
    path = tmp_path / "scene.mrb"
    scene_images.write_scene_palate(tmp_path, large, DETECTED_REGION.box.to_ras)
    result_scenes.write_result_scene(path, result | assessment.to_json())
    slicer.mrmlScene.Clear()
    click_button(desktop, panel, panel.picker.openButton, str(path))
    assert panel.image.node.GetName() == "large (cropped to the jaws)"
    assert read_displayed_metrics(panel) == compute_expected_metrics(assessment, "automatic")
    assert (panel.ui.sexBox.currentText, panel.ui.heatPicture.visible) == ("male", True)
    assert len(slicer.util.getNodesByClass("vtkMRMLMarkupsROINode")) == 4
    with pytest.raises(InputError, match="No scene"):
        export_scenes(tmp_path, tmp_path / "cohort", "suture")


def test_format_1_scene_opens_with_its_region_samples_stage_and_prediction(desktop):
    desktop.missing_packages.add("onnxruntime")
    panel = desktop.open_module("MidpalatalFusion")
    path = FIXTURES / "format-1-suture.mrb"
    click_button(desktop, panel, panel.picker.openButton, str(path))
    assessment = get_suture_nodes(panel).read_assessment()
    region, sample = assessment.region, assessment.density.samples["soft_palate"]
    assert (get_suture_nodes(panel).list_user_edited_points(), region.model) == (
        ["posterior", "apex_21"],
        "model one",
    )
    assert region.points["posterior"] == pytest.approx([0, -21, 0], abs=1e-4)
    assert assessment.density.corrected == ("soft_palate",)
    assert [*sample.center, *sample.size_mm] == pytest.approx([0, -28, -4, 3, 4, 5], abs=1e-4)
    assert (assessment.stage, assessment.prediction.most_probable) == ("C", "B")
    assert get_suture_nodes(panel).patient.format_description() == "Female, 12.5 years"
    assert panel.ui.textureTable.rowCount == 6
