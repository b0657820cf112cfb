"""The lateral projection and the midsagittal slab of a scan, on one pixel grid.

`pixel_to_ras` maps (x, y, mm to the patient's right) to RAS, and `shape` is (rows, columns).
"""

from collections.abc import Callable
from itertools import product

import numpy as np
from PIL import Image
from scipy import ndimage

from growth_assessment.core.geometry import Array
from growth_assessment.core.scan import Scan, create_affine
from growth_assessment.features.maxilla.normalization import NormalizedVolume
from growth_assessment.features.maxilla.projection.field_of_view import subsample_scan

PIXEL_MM = 0.25
SLAB_MM = 12.0
_MAX_INTENSITY = 4.5  # normalized; metal would otherwise dominate the window
_MIN_TISSUE_INTENSITY = 0.6
_BONE_THRESHOLD = 1.1  # times the median intensity of tissue
_BONE_GAIN = 6  # of the intensity above the threshold; soft tissue otherwise hides N and ANS
_SAMPLE_STEPS_MM = np.array([1.0, 0.5, 0.5])  # along i, j and k; finer voxels are skipped
_CHUNK_SLICE_COUNT = 32
_PHASE_COUNT = 4  # a slice's shift is rounded to this fraction of a voxel
_SLAB_STEP_MM = 1.5
_TILE_PIXELS = 64
_MAX_VALUE = 4095


def render_projection(
    volume: NormalizedVolume, pixel_to_ras: Array, shape: tuple[int, int]
) -> Array:
    """Return the parallel projection, with the contrast of a processed digital cephalogram."""
    scan = subsample_scan(volume.scan, _SAMPLE_STEPS_MM)
    samples = volume.normalize_values(scan.voxels[::8, ::8, ::4])
    bone_threshold = _BONE_THRESHOLD * float(np.median(samples[samples > _MIN_TISSUE_INTENSITY]))

    def compute_attenuation(values: Array) -> Array:
        intensities = volume.normalize_values(values).clip(0, _MAX_INTENSITY)
        bone_intensities = intensities * _BONE_GAIN - bone_threshold * (_BONE_GAIN - 1)
        return np.asarray(np.maximum(intensities, bone_intensities))

    return _enhance_contrast(integrate_rays(scan, compute_attenuation, pixel_to_ras, shape))


def integrate_rays(
    scan: Scan,
    compute_attenuation: Callable[[Array], Array],
    pixel_to_ras: Array,
    shape: tuple[int, int],
) -> Array:
    """Sum the attenuation along rays near the i axis of `scan`, by shear-warp factorization.

    Each sagittal slice is shifted so that the rays become parallel to that axis. The sum is then
    resampled once, so no ray is interpolated.
    """
    pixel_to_ijk = np.linalg.inv(scan.ijk_to_ras) @ pixel_to_ras
    shear = pixel_to_ijk[[2, 1], 2] / pixel_to_ijk[0, 2]  # (k, j) for each step in i
    height, width, slice_count = scan.voxels.shape
    shifts = -np.outer(np.arange(slice_count), shear)
    origin = np.floor(shifts.min(axis=0))
    rounded_shifts = ((shifts - origin) * _PHASE_COUNT).round().astype(int)
    offsets, phases = np.divmod(rounded_shifts, _PHASE_COUNT)
    sum_shape = offsets.max(axis=0) + scan.voxels.shape[:2] + 1
    sums = np.zeros((_PHASE_COUNT, _PHASE_COUNT, *sum_shape), np.float32)
    for start in range(0, slice_count, _CHUNK_SLICE_COUNT):
        chunk = np.ascontiguousarray(scan.voxels[:, :, start : start + _CHUNK_SLICE_COUNT])
        for index, values in enumerate(chunk.transpose(2, 0, 1), start):
            row, column = offsets[index]
            phase_sum = sums[*phases[index]]
            phase_sum[row : row + height, column : column + width] += compute_attenuation(values)
    total = _merge_phases(_merge_phases(sums, axis=-2), axis=-1)
    # The ray through (i, j, k) meets the first slice at (k, j) - i * shear.
    to_sum = (pixel_to_ijk[[2, 1]] - np.outer(shear, pixel_to_ijk[0]))[:, [0, 1, 3]]
    to_sum[:, 2] -= origin
    return _warp_image(total, to_sum[::-1], shape)


def _merge_phases(sums: Array, axis: int) -> Array:
    """Sum over the first axis, with each phase shifted by its fraction of a voxel along `axis`."""
    fractions = np.arange(_PHASE_COUNT, dtype=np.float32) / _PHASE_COUNT
    carried = np.tensordot(fractions, sums, 1)
    return np.asarray(sums.sum(axis=0) - carried + np.roll(carried, 1, axis))


def _warp_image(image: Array, to_image: Array, shape: tuple[int, int]) -> Array:
    """Resample `image` bicubically. The 2x3 `to_image` maps an output (x, y) to its (x, y)."""
    matrix = to_image.copy()
    matrix[:, 2] += 0.5 - matrix[:, :2].sum(axis=1) / 2  # Pillow counts from a pixel's corner
    warped = Image.fromarray(image).transform(
        shape[::-1], Image.Transform.AFFINE, matrix.ravel().tolist(), Image.Resampling.BICUBIC
    )
    return np.asarray(warped)


def _blur_image(image: Array, sigma_mm: float) -> Array:
    """Approximate a Gaussian filter by three box filters, whose cost does not depend on sigma."""
    size = int(sigma_mm / PIXEL_MM) * 2 + 1
    for _ in range(3):
        image = ndimage.uniform_filter(image, size, mode="nearest")
    return image


def _enhance_contrast(thickness: Array) -> Array:
    """Brighten the soft-tissue profile and amplify detail, as a cephalostat's software does."""
    relative = thickness.clip(0) / np.quantile(thickness[::4, ::4], 0.995)
    image = np.sqrt(relative + 0.02)
    image = image + 0.7 * (image - _blur_image(image, 8)) + 1.5 * (image - _blur_image(image, 1.5))
    return _quantize_image(image, 0.0, 1.35)


def _quantize_image(image: Array, black: float, white: float) -> Array:
    fractions = ((image - black) / (white - black)).clip(0, 1)
    return np.asarray((fractions * _MAX_VALUE).round().astype(np.uint16))


def render_slab(volume: NormalizedVolume, pixel_to_ras: Array, shape: tuple[int, int]) -> Array:
    """Return the mean of the `SLAB_MM` around the plane of `pixel_to_ras`, windowed for bone."""
    sample_count = round(SLAB_MM / _SLAB_STEP_MM) + 1
    grid = pixel_to_ras @ create_affine(
        np.diag([2, 2, _SLAB_STEP_MM]), np.array([0, 0, -SLAB_MM / 2])
    )
    mean = np.zeros((shape[0] // 2 + 1, shape[1] // 2 + 1), np.float32)
    # In a tilted scan, the bounding box of the whole slab would hold most of the volume.
    for row, column in product(*(range(0, side, _TILE_PIXELS) for side in mean.shape)):
        tile = mean[row : row + _TILE_PIXELS, column : column + _TILE_PIXELS]
        tile_grid = grid @ create_affine(np.eye(3), np.array([column, row, 0]))
        samples = volume.sample_on_grid(tile_grid, (sample_count, *tile.shape))
        tile[:] = np.minimum(samples, _MAX_INTENSITY).mean(axis=0)
    return _quantize_image(_warp_image(mean, np.eye(2, 3) / 2, shape), 0.5, 3.0)
