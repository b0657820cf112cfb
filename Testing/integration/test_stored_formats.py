"""What an earlier release stored must open whole. Never regenerate a file of `fixtures/`."""

import json

import pytest

from growth_assessment.cli.main import main
from growth_assessment.core.point_names import VERTEBRA_POINTS
from growth_assessment.core.tracing import Landmark, Tracing
from growth_assessment.features.growth.series import Series
from growth_assessment.io.model_directory import read_model
from support.commands import extract_fixture
from support.files import read_result, read_rows
from support.paths import FIXTURES


def test_a_format_1_scene_opens_with_its_points_corrections_and_stage(desktop):
    from growth_assessment.features.landmarks.scene.nodes import CephNodes

    panel = desktop.open_module("CVMStaging")
    desktop.answers.append(str(FIXTURES / "format-1.mrb"))
    panel.picker.openButton.click()
    desktop.check_errors()
    traced, maturity = (
        CephNodes(panel.film).read_traced_film(),
        panel.logic.read_maturity(panel.film),
    )
    assert (traced.patient.age_years, traced.patient.sex) == (12.5, "female")
    assert traced.calibration.mm_per_pixel == 0.5
    landmarks = traced.tracing.landmarks
    assert [landmarks[name].origin for name in ("S", "N", "A")] == [
        "corrected",
        "accepted",
        "automatic",
    ]
    assert (maturity.stage, maturity.neck.method) == (3, "kernel")

    stored = json.loads((FIXTURES / "format-1.result.json").read_text())
    points = traced.tracing.points | maturity.neck.tracing.points
    assert len(points) == 44
    for name, pixel in points.items():
        assert pixel == pytest.approx(stored["landmarks"][name]["pixel"], abs=0.01)
    assert maturity.image.probabilities == pytest.approx(stored["image_probabilities"], abs=1e-6)


def test_format_1_scene_opens_with_its_canines_and_their_edit_status(desktop):
    from growth_assessment.features.canine.scene.nodes import CanineNodes

    desktop.missing_packages.add("onnxruntime")
    panel = desktop.open_module("CanineSegmentation")
    desktop.answers.append(str(FIXTURES / "format-1-canines.mrb"))
    panel.picker.openButton.click()
    desktop.check_errors()
    nodes = CanineNodes(panel.image)
    measured = nodes.read_canines()
    right, left = measured.assessment.detected_canines
    assert list(measured.teeth.by_number) == [11, 12, 13, 14, 21, 22, 23, 24]
    assert [measured.origins[n] for n in (12, 13, 23)] == ["automatic", "accepted", "corrected"]
    assert (right.is_axis_manual, left.is_axis_manual) == (True, False)
    assert (round(right.volume_mm3), round(left.volume_mm3)) == (695, 664)
    assert left.position.d_mm == pytest.approx(8.8, abs=0.5)
    assert "Its border is unsure." in left.review_reasons
    assert nodes.get_clicks()[23] == pytest.approx((-8.3, 9.8, 13.5), abs=0.2)
    assert measured.teeth.model == "model one"


def test_a_batchs_format_1_tracing_opens_with_its_points_and_measures(desktop, tmp_path):
    from growth_assessment.features.landmarks.scene.nodes import CephNodes

    case = extract_fixture("results", tmp_path) / "landmarks" / "film"
    panel = desktop.open_module("CephLandmarks")
    desktop.answers.append(str(case / "scene.mrb"))
    panel.picker.openButton.click()
    desktop.check_errors()
    traced, stored = CephNodes(panel.film).read_traced_film(), read_result(case)
    expected = Tracing.from_json(stored)
    for name in ("Pt", "Cm"):  # newer, so unset
        expected = expected.replace_landmark(name, Landmark())
    assert traced.tracing.to_json() == expected.to_json()
    # Format 1 measured Wits on the proposed functional plane, which now needs confirming.
    assert traced.measurements["Wits"].occlusal_plane == "bisecting"
    panel.ui.occlusalBox.click()
    traced = CephNodes(panel.film).read_traced_film()
    for name, measure in stored["measurements"].items():
        assert traced.measurements[name].value == pytest.approx(measure["value"], abs=0.05)


def test_a_format_1_growth_scene_opens_with_its_series(tmp_path):
    from growth_assessment.features.growth.scene.nodes import list_growth_tables, read_series
    from growth_assessment.mrml.bundles import create_private_scene, open_scene

    case = extract_fixture("results", tmp_path) / "growth" / "simulated-girl"
    with create_private_scene() as scene:
        open_scene(scene, case / "scene.mrb")
        (table,) = list_growth_tables(scene)
        assert read_series(table) == Series.from_json(read_result(case)["series"])


def test_rerun_into_a_format_1_directory_keeps_its_correction_and_metrics(tmp_path):
    output_directory = extract_fixture("results", tmp_path) / "landmarks"
    (before,) = read_rows(output_directory / "results.csv")
    (output_directory / "film" / "scene.mrb").write_text("a person's work")
    assert main(["landmarks", str(tmp_path / "film.jpg"), "-o", str(output_directory)]) == 0
    (after,) = read_rows(output_directory / "results.csv")
    assert after == before | {"status": "kept", "message": after["message"]}
    assert (output_directory / "film" / "scene.mrb").read_text() == "a person's work"


def test_format_1_model_of_each_kind_loads_and_reproduces_its_predictions(sample, tmp_path):
    """The networks' weights repeat 61 numbers, so that they compress well."""
    from growth_assessment.features.canine.inference.loaders import load_segmenter
    from growth_assessment.features.cvm.inference.loaders import load_neck_analyzer
    from growth_assessment.features.cvm.inference.vertebra_detector import MEAN_NECK, NECK
    from growth_assessment.features.cvm.point_classifiers import PointStageClassifiers
    from growth_assessment.features.suture.loaders import load_classifier
    from growth_assessment.inference.classification import open_ensemble
    from growth_assessment.inference.preprocessing import compute_input_channels
    from growth_assessment.inference.session import open_session

    models = {
        path.name: read_model(path) for path in extract_fixture("models", tmp_path).glob("*/")
    }
    directories = [str(model.directory) for model in models.values()]
    assert len(load_neck_analyzer(directories).landmarks.names) == 29
    assert load_segmenter(directories) is not load_segmenter([])
    assert load_classifier(directories) is not None

    inputs = compute_input_channels(sample[None, :896:4, :896:4])
    predictions = {}
    for task in ("cvm", "suture"):
        first_member = open_ensemble(models[task].card, models[task].load_weights())[0]
        predictions[task] = first_member.run(inputs)[0][0]
    neck = open_session(NECK.architecture, models["vertebrae"].load_weights(), "neck")
    predictions["vertebrae"] = neck.run(inputs)[0].std(axis=(0, 2, 3), ddof=1)
    points = dict(zip(VERTEBRA_POINTS, map(tuple, MEAN_NECK), strict=True))
    predictions["shape"] = (
        PointStageClassifiers(models["shape"].load_weights()).predict_stage(points).probabilities
    )
    for task, expected in json.loads((tmp_path / "answers.json").read_text()).items():
        assert predictions[task].tolist() == pytest.approx(expected, rel=1e-3), task
