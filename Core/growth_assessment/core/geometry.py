"""Plane geometry. Points are rows of (x, y), NaN when unset; transforms are 3x3 matrices."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Point = tuple[float, float]
MIRROR = np.diag([-1.0, 1.0, 1.0])


def transform_points(transform: Array, points: Array) -> Array:
    """Apply a 3x3 affine `transform` to `points` of shape (..., 2)."""
    return np.asarray(points @ transform[:2, :2].T + transform[:2, 2])


def create_similarity(
    scale: float = 1.0, rotation_degrees: float = 0.0, shift: Array | Point = (0.0, 0.0)
) -> Array:
    """Return the matrix that scales and rotates about the origin, and then translates."""
    angle = np.radians(rotation_degrees)
    cos = scale * np.cos(angle)
    sin = scale * np.sin(angle)
    return np.array([[cos, -sin, shift[0]], [sin, cos, shift[1]], [0.0, 0.0, 1.0]])


def center_transform(transform: Array, size: int) -> Array:
    """Return `transform` with its origin moved to the center of an image `size` pixels square."""
    center = np.full(2, (size - 1) / 2)
    return np.asarray(
        create_similarity(shift=center) @ transform @ create_similarity(shift=-center)
    )


def get_scale(transform: Array) -> float:
    """Return the geometric mean of the scale factors of `transform`."""
    return float(np.sqrt(abs(np.linalg.det(transform[:2, :2]))))


def normalize_vectors(vectors: Array) -> Array:
    """Scale the vectors along the last axis to unit length. A zero vector stays zero."""
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12))


def is_set(points: Array) -> Array:
    """Return for each point whether both of its coordinates are finite."""
    return np.asarray(np.isfinite(points).all(axis=-1))


def fit_similarity(source: Array, target: Array, weights: Array | None = None) -> Array:
    """Fit a similarity transform from `source` to `target` by weighted least squares.

    Only the points that are set in both are used. The fit treats (x, y) as a complex number.
    """
    valid_mask = is_set(source) & is_set(target)
    valid_weights = None if weights is None else weights[valid_mask]
    source_complex = source[valid_mask] @ (1, 1j)
    target_complex = target[valid_mask] @ (1, 1j)
    source_center = np.average(source_complex, weights=valid_weights)
    target_center = np.average(target_complex, weights=valid_weights)
    source_complex = source_complex - source_center
    target_complex = target_complex - target_center
    factor = np.average(target_complex * source_complex.conj(), weights=valid_weights)
    factor /= np.average(abs(source_complex) ** 2, weights=valid_weights)
    shift = target_center - factor * source_center
    return create_similarity(
        abs(factor), float(np.angle(factor, deg=True)), (shift.real, shift.imag)
    )


def align_shape(shape: Array, reference: Array) -> Array:
    """Return `shape` after its least-squares similarity fit to `reference`."""
    return transform_points(fit_similarity(shape, reference), shape)


def compute_mean_shape(shapes: Array) -> Array:
    """Return the Procrustes mean of `shapes`, an array of (cases, points, 2).

    The mean is centered, has unit size and keeps the average rotation of `shapes`.
    """
    centered = shapes - np.nanmean(shapes, axis=1, keepdims=True)
    sizes = np.sqrt(np.nanmean(centered**2, axis=(1, 2), keepdims=True))
    mean = np.nanmean(centered / sizes, axis=0)
    for _ in range(3):
        mean = np.nanmean([align_shape(shape, mean) for shape in shapes], axis=0)
    return np.asarray(mean / np.sqrt(np.mean(mean**2)))
