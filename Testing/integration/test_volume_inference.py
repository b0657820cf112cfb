"""The NumPy code of the scan jobs agrees with torch and MONAI, and runs without them."""

import os
import subprocess
import sys
import tarfile

import numpy as np
import pytest
import torch
from scipy import ndimage
from scipy.spatial.transform import Rotation

from growth_assessment.core.jaw_anatomy import JawPlanes, Plane
from growth_assessment.core.scan import Scan, create_affine
from growth_assessment.core.scan_sampling import compute_grid_points
from growth_assessment.features.canine.inference.axis_prompt import encode_prompt
from growth_assessment.features.canine.training.tooth_training import (
    encode_prompts,
    sample_tooth_patches,
)
from growth_assessment.features.maxilla.normalization import resample_volume, standardize_intensity
from growth_assessment.features.maxilla.training.examples import Example, standardize_patches
from growth_assessment.features.maxilla.training.localizer_training import sample_windows
from growth_assessment.inference.architecture import LOCATOR_UNET, TOOTH_UNET
from growth_assessment.statistics.segmentation import compute_segmentation_metrics
from growth_assessment.training.monai_parts import (
    compute_dice,
    compute_hausdorff_distance,
    compute_iou,
)
from growth_assessment.training.volumes import (
    apply_affines,
    compute_sampling_matrix,
    create_grid_points,
    sample_volumes,
)
from support.files import read_rows
from support.paths import FIXTURES


def test_inference_resamples_as_training_does_also_beyond_the_border():
    voxels = np.random.default_rng(0).random((6, 7, 8), np.float32)
    scan = Scan(voxels, create_affine(np.diag([0.5, -0.6, 0.7]), np.array([1.0, 2.0, 3.0])))
    axes = Rotation.from_euler("xyz", [0.2, 0.3, 0.4]).as_matrix() * 0.5
    grid, shape = create_affine(axes, np.array([0.0, -3.0, 2.0])), (9, 10, 11)
    ras = create_grid_points(grid[None], shape)
    coordinates = apply_affines(compute_sampling_matrix(scan.ijk_to_ras, voxels.shape)[None], ras)
    expected = sample_volumes([torch.from_numpy(voxels)], coordinates)[0].numpy()
    assert 0.1 < (expected == 0).mean() < 0.9
    np.testing.assert_allclose(resample_volume(scan, grid, shape), expected, atol=1e-5)
    points = compute_grid_points(grid, shape)
    np.testing.assert_allclose(points, ras[0].numpy(), atol=1e-5)


def test_window_without_tissue_is_standardized_to_zero():
    assert not standardize_intensity(np.zeros((4, 4, 4), np.float32)).any()


def test_segmentation_metrics_equal_those_of_monai():
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(2, 16, 18, 20)), 2)
    masks = np.pad(noise > np.median(noise), [(0, 0), (1, 1), (1, 1), (1, 1)])
    masks[1] = np.roll(masks[1], 3, axis=2)
    grid = np.diag([0.3, 0.4, 0.5, 1])
    metrics = compute_segmentation_metrics(Scan(masks[0], grid), Scan(masks[1], grid))
    pair = torch.from_numpy(np.pad(masks, [(0, 0), (1, 1), (1, 1), (1, 1)]))[:, None, None]
    hd95_mm = compute_hausdorff_distance(*pair, True, percentile=95, spacing=[0.5, 0.4, 0.3])
    expected = [compute_dice(*pair).item(), compute_iou(*pair).item(), hd95_mm.item()]
    assert [metrics.dice, metrics.iou, metrics.hd95_mm] == pytest.approx(expected, rel=1e-5)


def test_scan_commands_run_without_torch_and_reproduce_the_released_masks(tmp_path):
    """The reference mask is what release 0b4ccec segmented with torch in float32."""
    for name, destination in (("jobs", tmp_path), ("models", tmp_path / "models")):
        with tarfile.open(FIXTURES / f"format-1-{name}.tar.xz") as archive:
            archive.extractall(destination, filter="data")
    (stub_directory := tmp_path / "stubs").mkdir()
    for package in ("torch", "monai"):
        (stub_directory / f"{package}.py").write_text("raise ModuleNotFoundError(name=__name__)")
    search_path = os.pathsep.join([str(stub_directory), *sys.path])

    def run_command(*arguments):
        script = "import sys; from growth_assessment.cli.main import main\n"
        script += "sys.exit(main(sys.argv[1:]))"
        environment = os.environ | {"PYTHONPATH": search_path}
        command = [sys.executable, "-c", script, *arguments]
        subprocess.run(command, cwd=tmp_path, env=environment, check=True)

    (tmp_path / "cases.csv").write_text(
        "case,image,mask\nsample,inputs/scan.nrrd,results/canine/sample/canines.nrrd\n"
    )
    released = ["--model", str(FIXTURES / "format-1-canine-model")]
    run_command("evaluate", "canine", "cases.csv", *released, "-o", "evaluation")
    rows = read_rows(tmp_path / "evaluation" / "canines.csv")
    assert [float(row["dice"]) for row in rows] == pytest.approx([1, 1], abs=0.005)

    run_command("suture", "inputs/scans.csv", "--model", "models/suture", *released, "-o", "suture")
    (row,) = read_rows(tmp_path / "suture" / "results.csv")
    (expected,) = read_rows(tmp_path / "results" / "suture" / "results.csv")
    assert float(row["p_17-23"]) == pytest.approx(float(expected["p_17-23"]), abs=0.002)


def test_training_samples_have_the_shape_and_type_of_the_network_inputs():
    labels = torch.zeros(60, 60, 60, dtype=torch.uint8)
    labels[15:45, 24:36, 24:36] = 13
    planes = JawPlanes(Plane(np.zeros(3), np.eye(3)[0]), Plane(np.zeros(3), np.eye(3)[2]))
    example = Example(
        1 + labels.half() / 10, labels, create_affine(np.eye(3), np.full(3, -30)), planes
    )
    for sample_batch, architecture in (
        (sample_windows, LOCATOR_UNET),
        (sample_tooth_patches, TOOTH_UNET),
    ):
        inputs = sample_batch(np.random.default_rng(0), [example] * 2)[0]
        assert (inputs.shape, inputs.dtype) == ((2, *architecture.input_shape), torch.float32)
        assert inputs.isfinite().all()
        assert inputs.std() > 0.1


def test_training_encodes_the_inputs_as_inference_does():
    rng = np.random.default_rng(0)
    patches = rng.exponential([[[[1]]], [[[3]]]], (2, 6, 8, 10)).astype(np.float32)
    expected = [standardize_intensity(patch) for patch in patches]
    np.testing.assert_allclose(standardize_patches(torch.from_numpy(patches)), expected, atol=1e-5)
    prompts = rng.normal(0, 3, (2, 2, 3))
    prompts[1, 1] = prompts[1, 0]  # a click
    ras = rng.normal(0, 4, (2, 3, 4, 5, 6)).astype(np.float32)
    expected = [encode_prompt(*pair) for pair in zip(prompts, ras, strict=True)]
    np.testing.assert_allclose(encode_prompts(prompts, torch.from_numpy(ras)), expected, atol=1e-5)


def test_planar_unet_equals_the_3d_unet(monkeypatch):
    from growth_assessment.training.planar_unet import PlanarUNet
    from growth_assessment.training.unet import UNet

    monkeypatch.setenv("GROWTH_ASSESSMENT_FLOAT32", "1")
    torch.manual_seed(0)
    unet, planar = UNet(2, 3).requires_grad_(False), PlanarUNet(2, 3).requires_grad_(False)
    for parameter in unet.parameters():
        parameter += 0.1 * torch.randn_like(parameter)  # group norms start as the identity
    planar.load_state_dict(unet.state_dict())
    volumes = torch.randn(1, 2, 16, 24, 32)
    torch.testing.assert_close(planar(volumes), unet(volumes), atol=1e-3, rtol=0)
