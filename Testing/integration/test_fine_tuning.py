"""Fine-tuning the film models, on copies of the sample. Its gain is a benchmark's to measure."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from growth_assessment.core.job_spec import InputKind
from growth_assessment.core.point_names import VERTEBRA_POINTS
from growth_assessment.core.training_options import TrainingOptions
from growth_assessment.datasets.cohort import read_cohort
from growth_assessment.datasets.fingerprints import was_trained_on
from growth_assessment.datasets.mean_head import load_mean_points
from growth_assessment.features.cvm.inference.image_classifier import ImageStageClassifier
from growth_assessment.features.landmarks.inference.detector import LandmarkDetector
from growth_assessment.inference.confidence import ConfidenceCalibration, KeypointDetections
from growth_assessment.inference.heatmaps import KeypointEstimates
from growth_assessment.io.files import read_json
from growth_assessment.io.model_directory import open_model, read_model, save_model
from growth_assessment.io.tables import write_table
from growth_assessment.training import loop, point_training
from growth_assessment.workflows.training_request import create_training_request
from support.model_cards import assert_card_keys, assert_shipped_tensor_names


def write_cohort(directory, sample, count, points):
    """All but the first film show bone dark."""
    directory.mkdir()
    for number in range(count):
        intensities = 255 - sample if number else sample.copy()
        intensities[0, 0] = number
        Image.fromarray(intensities).save(directory / f"{number}.bmp")
    rows = [{"case": n, "image": f"{n}.bmp", "stage": 1 + n % 3 * 2} for n in range(count)]
    write_table(directory / "cases.csv", rows)
    point_rows = [
        {"case": number, "landmark": name, "x": x, "y": y}
        for number in range(count)
        for name, (x, y) in points.items()
    ]
    write_table(directory / "landmarks.csv", point_rows)
    return directory / "cases.csv"


def fine_tune_model(task, table, model_directory, **options):
    options = TrainingOptions(fine_tune=True, **options)
    create_training_request(
        task, [table], model_directory, options, [], SimpleNamespace()
    ).execute()
    return read_model(model_directory)


@pytest.fixture
def sampled_films(monkeypatch):
    """The whole film of each view that a point network is trained on."""
    films, get_film = [], point_training.Example.film.fget

    def record_film(example):
        films.append(get_film(example))
        return films[-1]

    monkeypatch.setattr(point_training.Example, "film", property(record_film))
    return films


def assert_bone_is_bright(films, sample):
    assert films
    for film in films:
        small = Image.fromarray(sample).resize(film.levels[-1].size)
        assert np.corrcoef(np.ravel(film.levels[-1]), np.ravel(small))[0, 1] > 0.5


def test_a_killed_fine_tuning_resumes_and_then_traces_a_new_landmark(
    sample, detector, sampled_films, tmp_path, monkeypatch
):
    (x, y), (far_x, far_y) = load_mean_points()["Me"], load_mean_points()["Ar"]
    points = {"Chin mark": (x - 3, y), "Nowhere": (far_x + 120, far_y + 120)}
    table, model_directory = (
        write_cohort(tmp_path / "clinic", sample, 3, points),
        tmp_path / "model",
    )
    earlier = save_model(model_directory, {"task": "landmarks"}, {"w": np.ones(3, np.float32)})
    steps, get_learning_rate = [], loop.Schedule.get_learning_rate

    def interrupt_once(schedule, step):
        steps.append((schedule.batch, step))
        if len(steps) == 3:  # each of two optimisers asks, so this is the second step
            raise KeyboardInterrupt
        return get_learning_rate(schedule, step)

    monkeypatch.setattr(loop, "_CHECKPOINT_SECONDS", -1)
    monkeypatch.setattr(loop.Schedule, "get_learning_rate", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        fine_tune_model("landmarks", table, model_directory, effort=0.01)
    assert read_model(model_directory) == earlier
    assert earlier.load_weights()["w"].tolist() == [1, 1, 1]

    model = fine_tune_model("landmarks", table, model_directory, effort=0.01)
    assert steps[3] == steps[2]
    state = read_json(tmp_path / "model.training" / "progress.json")
    assert state["stages_done"] == state["stages"]
    assert_bone_is_bright(sampled_films, sample)
    tuned = LandmarkDetector(model).trace_film(sample)
    assert math.dist(tuned.points["Chin mark"], points["Chin mark"]) * 0.2 < 2
    assert tuned.landmarks["Nowhere"].review
    before = detector.trace_film(sample).points
    assert np.mean([math.dist(tuned.points[name], before[name]) for name in before]) * 0.2 < 1
    assert model.card["started_from"] == open_model("landmarks").name
    assert all(was_trained_on(model, case, InputKind.FILM) for case in read_cohort(table).cases)


def compute_weight_changes(model):
    before, after = open_model(model.card["task"]).load_weights(), model.load_weights()
    return {
        n: abs(after[n] - before[n]).max()
        for n in before
        if "running" not in n and "tracked" not in n and after[n].shape == before[n].shape
    }


def test_vertebra_network_is_fine_tuned_from_the_shipped_weights(sample, sampled_films, tmp_path):
    points = {name: load_mean_points()[name] for name in VERTEBRA_POINTS}
    table = write_cohort(tmp_path / "clinic", sample, 4, points)
    model = fine_tune_model("vertebrae", table, tmp_path / "model", effort=0.01)
    assert_card_keys(model)
    assert_shipped_tensor_names(model)
    changed = compute_weight_changes(model)
    assert 0 < changed["neck.head.weight"] <= max(changed.values()) < 0.02
    assert_bone_is_bright(sampled_films, sample)


def test_stage_classifier_is_fine_tuned_to_predict_phases(sample, tmp_path):
    points = {name: load_mean_points()[name] for name in VERTEBRA_POINTS}
    table = write_cohort(tmp_path / "clinic", sample, 6, points)
    model = fine_tune_model("cvm", table, tmp_path / "model", effort=0.01, phases=True)
    assert 0 < max(compute_weight_changes(model).values()) < 0.02
    assert len(model.card["labels"]) == 3
    assert_card_keys(model, "started_from")
    assert_shipped_tensor_names(model)
    ImageStageClassifier(model)


def test_diffuse_landmark_is_flagged_only_above_its_usual_spread():
    covariances = np.array([3.0, 3.0, 5.0, 1.0])[:, None, None] ** 2 * np.eye(2) / 2
    estimates = KeypointEstimates(np.zeros((4, 2)), covariances, np.ones(4))
    detections = KeypointDetections(estimates, np.zeros((4, 2, 2)), np.zeros((4, 2)), np.eye(3))
    stored = ConfidenceCalibration(1, review_std_mm=2, usual_stds_mm=[0, 4, 4, 0.5]).to_json()
    proposals = ConfidenceCalibration.from_json(stored).create_proposals(detections)
    assert [proposal.needs_review for proposal in proposals] == [True, False, True, False]


def test_overconfident_network_has_all_points_flagged():
    def compute_flagged_fraction(error_sd_mm):
        rng = np.random.default_rng(0)
        covariances = rng.uniform(0.2, 0.3, (20, 1, 1)) * np.eye(2)
        estimates = KeypointEstimates(np.zeros((20, 2)), covariances, np.ones(20))
        detections = KeypointDetections(
            estimates, np.zeros((20, 2, 2)), np.zeros((20, 2)), np.eye(3)
        )
        labels = rng.normal(0, error_sd_mm, (8, 20, 2))
        confidence = ConfidenceCalibration.fit(
            [detections] * 8, labels, 0.1, tolerance_mm=2, trusted=True
        )
        return np.mean(
            [proposal.needs_review for proposal in confidence.create_proposals(detections)]
        )

    assert compute_flagged_fraction(0.5) == pytest.approx(0.1, abs=0.05)
    assert compute_flagged_fraction(3) == 1
