"""Every key that release 0b4ccec stored is still written, and its files still open whole.

Never regenerate `format-1-jobs.tar.xz`: a failure here means that users' files would break.
"""

import json
import shutil
import tarfile
from contextlib import contextmanager

import pytest

from growth_assessment.features.canine.training.network_training import (
    TRAINERS,
    create_network,
    save_canine_model,
)
from growth_assessment.features.maxilla.architectures import GROUP_NORM_DESIGN
from growth_assessment.io.model_directory import SHIPPED_MODELS
from support.files import read_result
from support.format_scenario import (
    CORRECTED_NASION_PIXEL,
    JOB_INPUTS,
    run_job,
    run_task,
    write_edited_scenes,
    write_labelling_directory,
)
from support.paths import FIXTURES
from support.stored_keys import list_directory_keys, list_file_keys


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    directory = tmp_path_factory.mktemp("released")
    for name, destination in (("jobs", directory), ("models", directory / "models")):
        with tarfile.open(FIXTURES / f"format-1-{name}.tar.xz") as archive:
            archive.extractall(destination, filter="data")
    return directory


@pytest.fixture(scope="module")
def current_results(released, tmp_path_factory):
    directory = tmp_path_factory.mktemp("current")
    for job in JOB_INPUTS:
        run_job(job, released / "inputs", directory, released / "models")
    return directory


@contextmanager
def open_volume(path):
    from growth_assessment.mrml.bundles import create_private_scene, open_scene
    from growth_assessment.mrml.image_node import list_images

    with create_private_scene() as scene:
        open_scene(scene, path)
        (volume,) = list_images(scene)
        yield volume


def list_missing_keys(released_directory, current_directory):
    released_keys = list_directory_keys(released_directory)
    assert released_keys
    return sorted(released_keys - list_directory_keys(current_directory))


@pytest.mark.parametrize("job", JOB_INPUTS)
def test_job_writes_every_released_file_and_key(job, released, current_results):
    assert list_missing_keys(released / "results" / job, current_results / job) == []


def test_edited_scenes_have_every_released_key(released, current_results, tmp_path):
    write_edited_scenes(current_results, tmp_path)
    assert list_missing_keys(released / "edited", tmp_path) == []


def test_labelling_directory_has_every_released_key(released, tmp_path):
    write_labelling_directory(released / "inputs", tmp_path / "labels")
    assert list_missing_keys(released / "labelling", tmp_path / "labels") == []


def test_shipped_models_have_every_released_card_key_and_tensor_name(released, tmp_path):
    keys_by_file = json.loads((released / "model-keys.json").read_text())
    expected = {(file, key) for file, keys in keys_by_file.items() for key in keys}
    assert ("canine/weights.safetensors", "locator.head.weight") in expected
    # The shipped canine model has another design, so the released design is checked by itself.
    networks = {name: create_network(GROUP_NORM_DESIGN, name, None, 0) for name in TRAINERS}
    save_canine_model(tmp_path / "canine", GROUP_NORM_DESIGN, {}, networks)
    tensor_keys = {key for key in list_directory_keys(tmp_path) if key[0].endswith(".safetensors")}
    actual = list_directory_keys(SHIPPED_MODELS) | tensor_keys
    assert sorted(expected - actual) == []


def test_scene_key_listing_includes_references_json_fields_and_segments(released):
    keys = list_file_keys(released / "edited" / "canine.mrb")
    assert "Volume reference GrowthAssessment.Teeth" in keys
    assert "Segmentation attribute GrowthAssessment.Proposals/13/is_accepted" in keys
    assert "segment FDI13" in keys


def test_released_film_scene_opens_with_its_edits(released):
    from growth_assessment.features.cvm.scene.nodes import CvmNodes
    from growth_assessment.features.landmarks.scene.nodes import CephNodes
    from growth_assessment.mrml.film_node import FilmNode

    with open_volume(released / "edited" / "cvm.mrb") as volume:
        traced, neck = (
            CephNodes(FilmNode(volume)).read_traced_film(),
            CvmNodes(FilmNode(volume)).read_neck(),
        )
    assert (traced.calibration.mm_per_pixel, traced.calibration.enlargement) == (0.5, 1.08)
    assert (traced.patient.age_years, traced.patient.sex) == (12.5, "female")
    assert traced.tracing.landmarks["N"].origin == "corrected"
    assert traced.tracing.points["N"] == pytest.approx(CORRECTED_NASION_PIXEL, abs=0.01)
    assert (neck.method, neck.clinician_stage) == ("kernel", 4)
    expected = read_result(released / "results" / "cvm" / "sample")["image_probabilities"]
    assert neck.image.probabilities == pytest.approx(expected, abs=1e-6)


def test_released_canine_scene_opens_with_its_edits(released):
    from growth_assessment.features.canine.scene.nodes import CanineNodes
    from growth_assessment.mrml.scan_node import ScanNode

    with open_volume(released / "edited" / "canine.mrb") as volume:
        nodes = CanineNodes(ScanNode(volume))
        measured, clicks = nodes.read_canines(), nodes.get_clicks()
    assert (measured.origins[13], measured.origins[23]) == ("accepted", "automatic")
    assert clicks[23] == pytest.approx((-8, 10, 5), abs=0.01)
    volumes_mm3 = [canine.volume_mm3 for canine in measured.assessment.detected_canines]
    assert volumes_mm3 == pytest.approx([500.04, 584.5], abs=0.01)
    assert measured.teeth.planes is not None


def test_released_suture_scene_opens_with_its_edits(released):
    from growth_assessment.features.suture.scene.nodes import SutureNodes
    from growth_assessment.mrml.scan_node import ScanNode

    with open_volume(released / "edited" / "suture.mrb") as volume:
        nodes = SutureNodes(ScanNode(volume))
        assessment, patient = nodes.read_assessment(), nodes.patient
    assert (assessment.stage, patient.age_years, patient.sex) == ("D", 12.5, "female")
    assert list(assessment.density.corrected) == ["soft_palate"]
    assert assessment.region.points["anterior"] == pytest.approx((-0.393, 8.689, 4.981), abs=0.01)
    assert assessment.prediction.probabilities["17-23"] == pytest.approx(0.2066, abs=1e-4)


def test_released_labelling_directory_resumes_with_its_draft(released, tmp_path):
    from dataclasses import replace

    from growth_assessment.features.cvm.scene.nodes import CvmNodes
    from growth_assessment.mrml.bundles import create_private_scene
    from growth_assessment.mrml.film_node import FilmNode
    from growth_assessment.workflows.labelling.directory import (
        LabellingDirectory,
        read_labelling_settings,
    )
    from growth_assessment.workflows.labelling.open_case import OpenCase

    path = shutil.copytree(released / "labelling", tmp_path / "labels")
    settings = read_labelling_settings(path)
    assert (settings.job, settings.rater, settings.is_blind) == ("cvm", "AB", True)
    assert settings.custom_landmarks == {"Zy": "Zygion"}
    directory = LabellingDirectory(
        path, replace(settings, source=str(released / settings.source)), run_task
    )
    with create_private_scene() as scene:
        case = OpenCase(directory, 0, scene, run_task)
        assert case.is_accepted
        assert case.seconds == 20
        assert CvmNodes(FilmNode(case.node)).read_neck().clinician_stage == 3


def test_panel_attributes_keep_their_released_names(desktop, released):
    """The ruler, the series membership and the blind window are stored by a panel alone."""
    desktop.missing_packages.add("onnxruntime")
    panel = desktop.open_module("CVMStaging")
    desktop.answers.append(str(released / "edited" / "cvm.mrb"))
    panel.picker.openButton.click()
    desktop.wait_until(lambda: panel.calibration.ui.rulerButton.enabled)
    volume = panel.film.node

    panel.calibration.ui.rulerLengthBox.value = 50
    panel.calibration.ui.rulerButton.click()
    ruler = volume.GetNodeReference("GrowthAssessment.Ruler")
    assert json.loads(ruler.GetAttribute("GrowthAssessment.LengthMm")) == 50

    film_table = panel.series.ui.filmTable
    desktop.wait_until(lambda: film_table.rowCount == 1)
    film_table.item(0, 1).setText("13")
    assert volume.GetAttribute("GrowthAssessment.InSeries") == "true"

    from CVMStagingLib.blinding import get_blind_window

    corners = [[10, 20], [30, 20], [30, 60], [10, 60]]
    volume.SetAttribute("GrowthAssessment.Blind", "true")
    volume.SetAttribute("GrowthAssessment.NeckWindow", json.dumps(corners))
    assert get_blind_window(panel.film).tolist() == corners
