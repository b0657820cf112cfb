"""The examples that `train canine` makes from a cohort, and the targets of coarse labels."""

import numpy as np
import torch

from growth_assessment.core.head_orientation import transform_scan
from growth_assessment.core.jaw_anatomy import DETAILED_CLASSES, MOLAR
from growth_assessment.core.scan import Scan
from growth_assessment.datasets.cohort import read_cohort
from growth_assessment.features.canine.training.examples import create_examples
from growth_assessment.features.canine.training.tooth_training import compute_voxel_weights
from growth_assessment.features.maxilla.inference.localizer import load_localizer
from growth_assessment.features.maxilla.training.localizer_training import (
    compute_class_loss,
    select_subclasses,
)
from growth_assessment.io.scan_files import write_scan
from growth_assessment.simulation.scans import simulate_sample


def test_an_inverted_scan_gives_upright_examples_with_the_patients_sides(tmp_path):
    head = simulate_sample()
    canines = Scan(np.isin(head.teeth.voxels, (13, 23)), head.teeth.ijk_to_ras)
    half_roll = np.diag([-1.0, 1.0, -1.0, 1.0])
    write_scan(tmp_path / "scan.nrrd", transform_scan(head.scan, half_roll), compress=False)
    write_scan(tmp_path / "mask.nrrd", transform_scan(canines, half_roll))
    (tmp_path / "cases.csv").write_text("case,image,mask\na,scan.nrrd,mask.nrrd\n")
    (case,) = read_cohort(tmp_path / "cases.csv").cases

    (jaw,), teeth = create_examples(case, load_localizer([]))

    assert jaw.planes.occlusal.normal[2] > 0.95
    for example, number in zip(teeth, (13, 23), strict=True):
        expected = Scan(head.teeth.voxels == number, head.teeth.ijk_to_ras).get_voxel_centers()
        center = example.points_by_tooth[number].mean(axis=0)
        np.testing.assert_allclose(center, expected.mean(axis=0), atol=1.5)


def test_a_coarse_label_is_refined_only_to_one_of_its_own_subclasses():
    logits = torch.zeros(2, len(DETAILED_CLASSES))
    third_molar, implant = map(DETAILED_CLASSES.index, ("third molar", "implant"))
    logits[:, third_molar], logits[:, implant] = 1, 2
    assert select_subclasses(logits, torch.tensor([MOLAR, 0])).tolist() == [third_molar, implant]


def test_the_class_loss_recovers_a_rare_class_that_is_never_predicted():
    classes = torch.zeros(100_000, dtype=torch.long)
    classes[:100] = 1
    logits = torch.tensor([0.0, -15.0]).repeat(len(classes), 1).requires_grad_()
    compute_class_loss(logits, classes, torch.ones(len(classes))).backward()
    assert logits.grad[:, 1].sum() < -0.1


def test_the_loss_weights_a_thin_root_but_not_a_crown_or_the_background():
    targets = torch.zeros(1, 1, 50, 30, 30)
    targets[..., :25, 5:25, 5:25] = 1
    targets[..., 25:45, 14:17, 14:17] = 1
    weights = compute_voxel_weights(targets)[0, 0]
    assert weights[40, 15, 15] > 4
    assert weights[12, 5, 15] == weights[12, 15, 15] == weights[40, 13, 15] == 1
