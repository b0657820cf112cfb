"""Dentitions: each tooth's shape in its local frame, and that frame's pose in the jaw.

A tooth's frame has its origin at the tip, with u distal, v buccal and w towards the apex. The jaw's
has its origin at the upper incisal edges, with x right, y anterior and z superior.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage

from growth_assessment.core.geometry import Array
from growth_assessment.core.jaw_anatomy import JawPlanes, Plane
from growth_assessment.core.scan import Scan, apply_affine, create_affine

_STEP_MM = 0.5
SHAPE_BOX_MM = np.array([[-11.0, -11.0, -5.0], [11.0, 11.0, 37.0]])
_U, _V, _W = (np.arange(low, high + 0.1, _STEP_MM) for low, high in SHAPE_BOX_MM.T)
LOCAL_POINTS = np.stack(np.meshgrid(_W, _V, _U, indexing="ij")[::-1], axis=-1)

# One row for each tooth, from the central incisor to the second molar.
# In mm: crown length, root length, mesiodistal and buccolingual crown width, and the same widths
# at the neck. In degrees: rotation about the vertical axis, inclination and angulation.
_UPPER_DIMENSIONS = (
    (10.5, 13, 8.5, 7, 6.5, 6.2, 8, 26, 3),
    (9, 13, 6.5, 6, 4.8, 5.5, 28, 25, 6),
    (10, 17, 7.5, 8, 5.5, 7.3, 50, 15, 9),
    (8.5, 13, 7, 9, 5, 8, 68, 6, 3),
    (8, 13, 6.8, 9, 5, 8, 72, 6, 2),
    (7.5, 13, 10, 11, 8, 10, 77, 8, 0),
    (7, 12, 9, 11, 7, 10, 85, 10, 0),
)
_LOWER_DIMENSIONS = (
    (9, 12.5, 5, 6, 3.5, 5.3, 6, 20, 0),
    (9.5, 14, 5.5, 6.5, 4, 5.8, 20, 18, 2),
    (11, 16, 7, 7.5, 5.5, 7, 42, 10, 6),
    (8.5, 14, 7, 7.5, 5, 6.5, 62, 0, 5),
    (8, 14.5, 7, 8, 5, 7, 66, -8, 7),
    (7.5, 14, 11, 10.5, 9, 9, 72, -15, 10),
    (7, 13, 10.5, 10, 8, 9, 78, -20, 14),
)


@dataclass(frozen=True, eq=False)
class ToothShape:
    """A tooth's shape, as distance fields over `SHAPE_BOX_MM` in its local frame."""

    fields_mm: Array  # [2, w, v, u]: signed distance to the surface; distance to the root's core
    length_mm: float
    crown_mm: float


type Dentition = Mapping[int, tuple[ToothShape, Array]]  # by FDI number, with its frame


def is_upper(number: int) -> bool:
    """Return whether the FDI `number` is a maxillary tooth."""
    return number // 10 in (1, 2, 5, 6, 9)  # supernumerary teeth are numbered from 91


def get_side_sign(number: int) -> int:
    """Return 1 for a tooth on the patient's right, and -1 for one on the left."""
    return 1 if number // 10 in (1, 4, 5, 8) else -1


def _get_standard_dimensions(number: int) -> tuple[float, ...]:
    return (_UPPER_DIMENSIONS if is_upper(number) else _LOWER_DIMENSIONS)[number % 10 - 1]


def _create_tooth_shape(mask: Array, number: int) -> ToothShape:
    """Convert a tooth's `mask` in its local frame to distance fields."""
    in_plane_structure = ndimage.generate_binary_structure(2, 1)
    mask = ndimage.binary_fill_holes(
        mask, in_plane_structure, axes=(1, 2)
    )  # some labels exclude the pulp
    depth = -ndimage.distance_transform_edt(~mask)
    # The nearest outside voxel is at most one voxel beyond the mask's bounding box.
    box = tuple(slice(max(indices.min() - 1, 0), indices.max() + 2) for indices in mask.nonzero())
    depth[box] += ndimage.distance_transform_edt(mask[box])
    depth = ndimage.gaussian_filter((depth - np.sign(depth) / 2) * _STEP_MM, 0.8) + 0.04
    core_distance = ndimage.maximum_filter(depth, (1, 9, 9)) - depth
    length_mm = float(_W[(depth > 0).any(axis=(1, 2))].max())
    crown, root = _get_standard_dimensions(number)[:2]
    fields = np.stack([-depth, core_distance]).astype(np.float32)
    return ToothShape(fields, length_mm, (crown + length_mm * crown / (crown + root)) / 2)


def _create_tooth_frame(number: int, tip: Array, axis: Array) -> Array:
    """Return the matrix from a tooth's local frame to the jaw's."""
    rotation = np.radians(_get_standard_dimensions(number)[6])
    side = get_side_sign(number)
    buccal = np.array([side * np.sin(rotation), np.cos(rotation), 0.0])
    buccal -= axis * (buccal @ axis)
    buccal /= np.linalg.norm(buccal)
    distal = np.cross(buccal, axis) * side * np.sign(axis[2])
    return create_affine(np.column_stack([distal, buccal, axis]), tip)


def _generate_tooth_mask(number: int, rng: np.random.Generator) -> Array:
    """Generate a tooth's mask from superelliptic cross-sections of textbook dimensions."""
    tooth_position = number % 10
    crown, root, width, depth, neck_width, neck_depth = _get_standard_dimensions(number)[
        :6
    ] * rng.normal(1, 0.04, 6)
    w, v, u = np.ix_(_W, _V, _U)
    levels = np.r_[np.array([-0.02, 0.08, 0.3, 0.7, 1]) * crown, crown + root * np.r_[0.4, 0.8, 1]]
    if tooth_position < 3:  # an incisor
        tip_ratios = (0.8, 0.2)
        third_ratio = 0.45
    elif tooth_position == 3:  # a canine
        tip_ratios = (0.15, 0.15)
        third_ratio = 0.62
    else:
        tip_ratios = (0.6, 0.65)
        third_ratio = 0.92
    taper = np.array([1, rng.uniform(0.8, 0.92), rng.uniform(0.52, 0.68), 0.25])
    widths = np.r_[
        np.array([tip_ratios[0] / 2, tip_ratios[0] + 0.15, 1, 0.9]) * width, neck_width * taper
    ]
    depths = np.r_[
        np.array([tip_ratios[1] / 2, tip_ratios[1] + 0.1, third_ratio, 1]) * depth,
        neck_depth * taper,
    ]
    half_u, half_v = np.interp(w, levels, widths / 2), np.interp(w, levels, depths / 2)
    half_u = half_u * (1 + rng.uniform(0, 0.2) * np.clip(v / half_v, -1, 1))  # broader labially
    furcation = np.clip((w - crown - (3 if tooth_position > 5 else 6)) / 4, 0, 1)
    if (tooth_position > 5 and is_upper(number)) or number % 30 == 14:
        v = abs(v) - furcation * neck_depth * 0.35
        half_v = half_v * (1 - furcation / 2)
    if tooth_position > 5:
        u = abs(u) - furcation * neck_width * 0.3
        half_u = half_u * (1 - furcation / 2)
    power = 2.2 if tooth_position < 6 else 2.8
    fissure = 2 * np.exp(-((v / 1.5) ** 2)) if tooth_position > 3 else 0
    inside = abs(u / half_u) ** power + abs(v / half_v) ** power < 1
    return np.asarray(inside & (w >= fissure) & (w <= levels[-1]))


@cache
def generate_dentition(seed: int) -> Dentition:
    """Generate a dentition from textbook dimensions, without patient data."""
    rng = np.random.default_rng(seed)
    teeth = {}
    for right, left, start, up in ((10, 20, (0, 0.5, 0), 1), (40, 30, (0, -2.5, 1), -1)):
        contact = np.array(start, dtype=float)
        for tooth_position in range(1, 8):
            number = right + tooth_position
            rotation, inclination, angulation = np.radians(_get_standard_dimensions(number)[6:])
            distal = np.array([np.cos(rotation), -np.sin(rotation), 0])
            buccal = np.array([np.sin(rotation), np.cos(rotation), 0])
            axis = np.array([0, 0, up]) - np.tan(inclination) * buccal + np.tan(angulation) * distal
            step = distal * _get_standard_dimensions(number)[2]
            frame = _create_tooth_frame(number, contact + step / 2, axis / np.linalg.norm(axis))
            shape = _create_tooth_shape(_generate_tooth_mask(number, rng), number)
            contact = contact + step
            teeth[number] = shape, frame
            teeth[left + tooth_position] = shape, np.diag([-1, 1, 1, 1]) @ frame
    return teeth


def _estimate_tip_and_axis(points: Array, axis: Array) -> tuple[Array, Array]:
    """Estimate a tooth's tip and long axis from its `points`, starting from `axis`."""
    for _ in range(6):
        projections = points @ axis
        low, high = np.percentile(projections, [35, 65])
        axis = points[projections >= high].mean(axis=0) - points[projections <= low].mean(axis=0)
        axis /= np.linalg.norm(axis)
    center = points.mean(axis=0)
    return center + axis * ((points - center) @ axis).min(), axis


def estimate_jaw_frame(points: Mapping[int, Array]) -> Array:
    """Estimate the jaw's frame from the tips of contralateral pairs of upper teeth."""
    pairs = [(n, n + 10) for n in range(11, 17) if n in points and n + 10 in points]
    tips = np.array(
        [[_estimate_tip_and_axis(points[n], np.eye(3)[2])[0] for n in pair] for pair in pairs]
    )
    right = (tips[:, 0] - tips[:, 1]).sum(axis=0)
    center = tips.mean(axis=(0, 1))
    up = np.linalg.svd(tips.reshape(-1, 3) - center)[2][2]
    midline = Plane(center, right / np.linalg.norm(right))
    to_ras = JawPlanes(midline, Plane(center, up * np.sign(up[2]))).to_ras
    to_ras[:3, 3] += to_ras[:3, 1] * ((tips[0].mean(axis=0) - center) @ to_ras[:3, 1])
    return to_ras


def extract_tooth(mask: Scan, number: int, jaw_to_ras: Array) -> tuple[ToothShape, Array]:
    """Return the shape of the tooth `number` in `mask`, and its frame in the jaw."""
    towards_apex = np.array([0.0, 0.0, 1 if is_upper(number) else -1])
    points = apply_affine(np.linalg.inv(jaw_to_ras), mask.get_voxel_centers())
    frame = _create_tooth_frame(number, *_estimate_tip_and_axis(points, towards_apex))
    kji = np.moveaxis(mask.to_ijk(apply_affine(jaw_to_ras @ frame, LOCAL_POINTS)), -1, 0)[::-1]
    fractions = ndimage.map_coordinates(mask.voxels, kji, float, order=1, mode="grid-constant")
    return _create_tooth_shape(fractions > 0.5, number), frame


def extract_dentition(labels: Scan) -> Dentition:
    """Extract a dentition from a label map of FDI numbers, in which a pulp adds 100.

    Missing teeth are taken from `generate_dentition`.
    """
    masks = {n: labels.voxels % 100 == n for n in generate_dentition(0)}
    points = {n: Scan(mask, labels.ijk_to_ras).get_voxel_centers() for n, mask in masks.items()}
    min_volume_mm3 = {n: 500 if n % 10 > 5 else 150 for n in points}
    points = {
        n: tooth_points
        for n, tooth_points in points.items()
        if len(tooth_points) * labels.voxel_mm3 > min_volume_mm3[n]
    }
    to_ras = estimate_jaw_frame(points)
    teeth = {n: extract_tooth(Scan(masks[n], labels.ijk_to_ras), n, to_ras) for n in points}
    lower_frames = [frame for number, (_, frame) in teeth.items() if not is_upper(number)]
    gap_mm = 1 - np.median([frame[2, 3] for frame in lower_frames] or [0])
    for frame in lower_frames:  # the mouth may have been open
        frame[2, 3] += gap_mm
    return {**generate_dentition(0), **teeth}
