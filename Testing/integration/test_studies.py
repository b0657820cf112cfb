"""Each module's loop: corrected scenes, `train`, `evaluate`, and the new model in the panel."""

import math
import pickle
import shlex
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from growth_assessment.cli.arguments import parse_arguments
from growth_assessment.cli.main import main
from growth_assessment.core.calibration import Calibration
from growth_assessment.core.film import Film
from growth_assessment.core.point_names import LANDMARKS, VERTEBRA_POINTS
from growth_assessment.core.scan import Scan
from growth_assessment.core.tracing import Landmark, Proposal, Tracing
from growth_assessment.datasets.mean_head import load_mean_points
from growth_assessment.io.model_directory import open_model, read_model
from growth_assessment.worker.process import Worker
from support.files import read_rows
from support.model_cards import assert_card_keys, assert_shipped_tensor_names
from support.paths import REPOSITORY


@pytest.fixture(autouse=True)
def offline_worker(monkeypatch):
    """Jobs are answered in this process, so that torch starts once. Nothing may be downloaded."""

    def run(self, request):
        return pickle.loads(pickle.dumps(request)).execute()

    monkeypatch.setattr(Worker, "run", run)
    monkeypatch.setattr(Worker, "prepare", lambda *_: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_: pytest.fail("A download"))


@pytest.fixture
def study(desktop, tmp_path):
    return Study(desktop, tmp_path)


class Study:
    def __init__(self, desktop, directory):
        self._desktop, self._directory = desktop, directory
        self.scenes, self.model = directory / "scenes", directory / "model"

    def save_scenes(self, count, fill):
        from growth_assessment.mrml.bundles import create_private_scene, save_scene

        for number in range(count):
            with create_private_scene() as scene:
                fill(scene, number)
                save_scene(scene, self.scenes / f"Müller {number}.mrb")

    def train(self, task, *options):
        assert main(["train", task, str(self.scenes), "-o", str(self.model), *options]) == 0
        assert "ller" not in (self.model / "card.json").read_text(encoding="utf-8")
        return read_model(self.model)

    def evaluate(self, task, *options):
        output_directory = self._directory / "scores"
        tokens = [task, self.scenes, "-o", output_directory, "--model", self.model, *options]
        assert main(["evaluate", *map(str, tokens)]) == 0
        assert (output_directory / "report.pdf").exists()
        return output_directory

    def open_logic(self, module):
        logic = self._desktop.open_module(module).logic
        logic.getParameterNode().SetParameter("Model", str(self.model))
        return logic


def add_varied_film(scene, sample, number):
    from growth_assessment.mrml.film_node import add_film

    noise = np.random.default_rng(number).integers(0, 4, sample.shape, np.uint8)
    film = Film(np.minimum(sample, 250) + noise, Calibration(0.2, "typed", 1.0))
    return add_film(scene, film, "film", 0.2)


def test_corrected_tracings_fine_tune_the_landmark_network_to_a_new_convention(
    study, sample, detector
):
    import slicer

    from growth_assessment.features.landmarks.scene.nodes import CephNodes

    corrected_go = load_mean_points()["Go"][0], load_mean_points()["Go"][1] - 20  # 4 mm higher

    def add_corrected_film(scene, number):
        landmarks = {
            n: Landmark.from_proposal(Proposal((load_mean_points()[n],), None, False))
            for n in LANDMARKS
        }
        landmarks["Go"] = replace(landmarks["Go"], pixel=corrected_go)
        CephNodes(add_varied_film(scene, sample, number)).apply_tracing(
            Tracing(landmarks, "a model")
        )

    study.save_scenes(4, add_corrected_film)
    model = study.train("landmarks", "--fine-tune", "--effort", "0.08", "--test-share", "0.25")
    assert_card_keys(model, "started_from", "unrefined", "label_sd_mm")
    assert_shipped_tensor_names(model)
    errors = read_rows(study.evaluate("landmarks", "--split", "test") / "errors.csv")
    (error_mm,) = [float(row["error_mm"]) for row in errors if row["landmark"] == "Go"]
    shipped_error_mm = math.dist(detector.trace_film(sample).points["Go"], corrected_go) * 0.2
    assert error_mm < shipped_error_mm - 0.5

    traced = study.open_logic("CephLandmarks").detect(add_varied_film(slicer.mrmlScene, sample, 9))
    assert traced.tracing.model.startswith(model.name)
    assert math.dist(traced.tracing.points["Go"], corrected_go) * 0.2 < shipped_error_mm - 0.5


def test_recorded_stages_train_a_classifier_that_the_maturity_panel_uses(study, sample):
    import slicer

    from growth_assessment.features.cvm.scene.nodes import CvmNodes

    def add_staged_film(scene, number):
        nodes = CvmNodes(add_varied_film(scene, sample, number))
        nodes.points.write_tracing(
            Tracing.from_manual_points({n: load_mean_points()[n] for n in VERTEBRA_POINTS})
        )
        nodes.write_choices("shape", (1, 3, 5)[number % 3])

    study.save_scenes(7, add_staged_film)
    small = "--architecture", "small-cnn", "--effort", "0.01"
    model = study.train("cvm", "--phases", *small, "--test-share", "0.3")
    assert_card_keys(model)
    (prediction,) = read_rows(study.evaluate("cvm", "--split", "test") / "answers.csv")
    assert prediction["reference_phase"] == "pre-pubertal"  # the only class that can spare a person

    maturity = study.open_logic("CVMStaging").stage(add_varied_film(slicer.mrmlScene, sample, 9))
    assert maturity.image.model == model.name
    assert maturity.image.predicts_phases


def test_corrected_masks_fine_tune_both_canine_networks(study):
    import slicer

    from growth_assessment.core.masks import crop_to_mask
    from growth_assessment.features.canine.scene.nodes import CanineNodes
    from growth_assessment.mrml.scan_node import add_scan
    from growth_assessment.simulation.scans import simulate_sample

    head = simulate_sample()
    masks = {n: crop_to_mask(Scan(head.teeth.voxels == n, head.teeth.ijk_to_ras)) for n in (13, 23)}
    study.save_scenes(
        1, lambda s, _: CanineNodes(add_scan(s, head.scan, "a")).segments.write_masks(masks)
    )
    tuned, shipped = study.train("canine", "--effort", "0.005"), open_model("canine")
    for name in ("locator.head.weight", "tooth.head.weight"):
        assert 0 < abs(tuned.load_weights()[name] - shipped.load_weights()[name]).max() < 0.01
    assert_card_keys(tuned, "started_from")
    assert_shipped_tensor_names(tuned)
    assert tuned.card["started_from"] == shipped.name
    rows = read_rows(study.evaluate("canine") / "canines.csv")
    assert [float(row["dice"]) > 0.8 for row in rows] == [True, True]

    measured = study.open_logic("CanineSegmentation").segment(
        add_scan(slicer.mrmlScene, head.scan, "a")
    )
    assert measured.teeth.model == tuned.name
    assert len(measured.assessment.detected_canines) == 2


def test_recorded_suture_stages_train_a_classifier_that_the_panel_uses(study, monkeypatch):
    import slicer

    from growth_assessment.features.suture.scene.nodes import SutureNodes
    from growth_assessment.features.suture.training import classifier_training as training
    from growth_assessment.mrml.scan_node import add_scan
    from support.palates import REGION, create_palate_scan

    def add_palate(scene, number):
        scan = create_palate_scan(1.2, 11.0 * (number % 5 - 2), 0.6)
        noise = np.random.default_rng(number).integers(-20, 20, scan.voxels.shape, np.int16)
        nodes = SutureNodes(add_scan(scene, Scan(scan.voxels + noise, scan.ijk_to_ras), "scan"))
        nodes.apply_region(REGION)
        nodes.stage = "ABCDE"[number % 5]
        return nodes.scan

    small = training.TrainingConfig(
        "resnet14", 24, 8, learning_rates=(3e-3,), weight_decays=(1e-4,)
    )
    monkeypatch.setattr(training, "train_suture", partial(training.train_suture, config=small))
    study.save_scenes(20, add_palate)
    model = study.train("suture", "--target", "stage")
    assert_card_keys(model)
    auc = read_rows(study.evaluate("suture", "--split", "test") / "summary.csv")[0]
    assert (auc["figure"], auc["people"]) == ("mean_auc", "5")
    assert float(auc["value"]) > 0.8

    logic = study.open_logic("MidpalatalFusion")
    open_, fused = (logic.assess(add_palate(slicer.mrmlScene, n)).prediction for n in (20, 24))
    assert open_.model == model.name
    assert open_.probabilities["A"] > fused.probabilities["A"]


def test_every_command_in_the_studies_guide_parses():
    guide = (REPOSITORY / "docs" / "research.md").read_text(encoding="utf-8")
    lines = [
        shlex.split(line, comments=True)[1:]
        for line in guide.splitlines()
        if line.startswith("growth-assess")
    ]
    commands = {parse_arguments(tokens).command for tokens in lines}
    assert commands >= {"train", "evaluate", "compare", "knowledge-sets"}
