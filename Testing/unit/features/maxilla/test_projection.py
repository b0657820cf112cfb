"""The geometry of a derived film, on phantoms."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from growth_assessment.core.errors import InputError
from growth_assessment.core.jaw_anatomy import Plane
from growth_assessment.core.scan import Scan, apply_affine, create_affine
from growth_assessment.core.scan_sampling import compute_grid_points, create_centered_grid
from growth_assessment.features.maxilla.normalization import resample_volume
from growth_assessment.features.maxilla.projection.derivation import derive_film
from growth_assessment.features.maxilla.projection.field_of_view import FieldOfView
from growth_assessment.features.maxilla.projection.midline import SymmetryFitter
from growth_assessment.features.maxilla.projection.rendering import integrate_rays
from support.scan_writers import create_noise_scan

SHAPE = (48, 48, 48)
GRID = create_centered_grid(2 * np.eye(3), np.zeros(3), SHAPE)
BOX_MM = np.array([[-35] * 3, [35] * 3])


def create_pose(angles_degrees, origin=(0, 0, 0)):
    rotation = Rotation.from_euler("xyz", angles_degrees, degrees=True).as_matrix()
    return create_affine(rotation, np.array(origin, float))


@pytest.mark.parametrize("angles_degrees", [(0, 0, 0), (20, 0, 0), (0, -20, 0), (15, 20, -20)])
def test_a_bead_projects_to_its_own_pixel_at_any_tilt(angles_degrees):
    bead = np.array([11.0, -4.3, 6.1])
    grid = create_centered_grid(np.diag([1.0, 0.8, 0.6]), np.zeros(3), SHAPE)
    offsets = np.moveaxis(compute_grid_points(grid, SHAPE), 0, -1) - bead
    scan = Scan(np.exp(-(offsets**2).sum(axis=-1) / 4).astype(np.float32), grid)
    film_axes = np.array([[0, 0, 1], [0.25, 0, 0], [0, -0.25, 0]])
    pixel_to_ras = create_pose(angles_degrees) @ create_affine(film_axes, np.array([0, -20, 20]))

    image = integrate_rays(scan, np.asarray, pixel_to_ras, (160, 160))

    expected = apply_affine(np.linalg.inv(pixel_to_ras), bead)[:2]
    assert ndimage.center_of_mass(image)[::-1] == pytest.approx(expected, abs=0.3)


def refine_midline(voxels, pose):
    posed = resample_volume(Scan(voxels, pose @ GRID), GRID, SHAPE)
    fitter = SymmetryFitter(Scan(posed, GRID), Scan(np.ones(SHAPE, bool), GRID))
    return fitter.refine_plane(Plane(np.zeros(3), np.eye(3)[0]), np.eye(4), BOX_MM)


def test_the_plane_of_symmetry_is_found_and_an_asymmetric_volume_has_none():
    texture = 1 + 3 * ndimage.gaussian_filter(np.random.default_rng(0).normal(size=SHAPE), 2)
    pose = create_pose((0, 4, -5), origin=(7, 0, 0))

    plane = refine_midline((texture + texture[..., ::-1]) / 2, pose)

    assert np.degrees(np.arccos(plane.normal @ pose[:3, 0])) < 0.3
    assert abs(plane.compute_distance_mm(pose[:3, 3])) < 0.2
    assert refine_midline(texture, pose) is None


def test_a_cylindrical_field_is_shorter_beside_the_midline():
    right, anterior, _ = compute_grid_points(GRID, SHAPE)
    field = FieldOfView.from_scan(Scan(1 * (np.hypot(right, anterior) < 45), GRID), 0)

    depths_mm = [np.ptp(field.compute_section(np.eye(4), offset)[:, 0]) for offset in (0, 36)]

    assert depths_mm == pytest.approx([90, 54], abs=5)
    assert len(field.compute_section(np.eye(4), 60)) == 0


def test_a_small_field_is_refused_with_its_size():
    with pytest.raises(InputError, match="too small for a cephalogram: 80 by 80 mm"):
        derive_film(create_noise_scan((80, 80, 50), (1, 1, 1)))
