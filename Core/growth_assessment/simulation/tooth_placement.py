"""Random sampling of a patient's teeth: their presence, poses, eruption and restorations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from growth_assessment.core.geometry import Array
from growth_assessment.core.scan import apply_affine, create_affine
from growth_assessment.simulation.dentitions import Dentition, ToothShape, get_side_sign, is_upper

IMPACTIONS = ("palatal", "buccal", "horizontal")


@dataclass(frozen=True, eq=False)
class PlacedTooth:
    """A tooth shape with its pose in the jaw, its development and its restorations."""

    shape: ToothShape
    frame: Array  # from the shape's millimetres to the jaw's
    root_fraction: float = 1.0  # below 1 the apex is open
    follicle_mm: float = 0.0  # 0 once erupted
    restoration: str = ""  # "filling", "crown", "root filling" or "implant"
    has_bracket: bool = False

    def get_axis_points(self, fractions: Array | float) -> Array:
        """Return points on the long axis, at `fractions` from 0 (tip) to 1 (apex)."""
        return apply_affine(self.frame, np.multiply.outer(fractions, [0, 0, self.shape.length_mm]))

    def apply_shift(self, shift_mm: Array) -> "PlacedTooth":
        """Return a copy translated by `shift_mm` in the jaw's frame."""
        return replace(self, frame=create_affine(np.eye(3), shift_mm) @ self.frame)

    def perturb_pose(
        self, rng: Generator, scale: Array | float = 1.0, jitter: float = 1
    ) -> "PlacedTooth":
        """Return a copy scaled by `scale`, with a random rotation, shift and size change.

        `jitter` multiplies the standard deviations of the rotation and the shift.
        """
        rotation = Rotation.from_rotvec(rng.normal(0, [3, 3, 8]) * jitter, degrees=True).as_matrix()
        shift = rng.normal(0, [0.25, 0.5, 0.35]) * jitter
        return replace(
            self, frame=self.frame @ create_affine(rotation * scale * rng.normal(1, 0.04, 3), shift)
        )


@dataclass(frozen=True)
class Mouth:
    """A patient's teeth, the sockets of both arches and the jaw opening."""

    teeth: dict[int, PlacedTooth]  # by FDI number
    sockets: dict[int, PlacedTooth]  # the complete arches, which shape the alveolar bone
    opening_mm: float


def _sample_arches(rng: Generator, dentitions: Sequence[Dentition]) -> dict[int, PlacedTooth]:
    """Sample both arches: the poses of one dentition, resized, with shapes from any."""
    stretch = rng.uniform([0.86, 0.86, 1], [1.08, 1.06, 1])
    size = rng.uniform(0.88, 1.04)
    scale = size * rng.uniform([0.92, 0.9, 0.92], [1.04, 1.06, 1.1])
    flare_degrees = rng.uniform(-16, 12, 2)
    crowding = rng.uniform(0.4, 1.5)
    teeth = {}
    lower_shift = rng.normal([0, -0.5, 0.5], [1, 2.5, 1])
    for number, (_, frame) in dentitions[int(rng.integers(len(dentitions)))].items():
        shape = dentitions[int(rng.integers(len(dentitions)))][number][0]
        flare = flare_degrees[int(is_upper(number))] * max(0, 1 - (number % 10 - 1) / 4)
        axes = frame[:3, :3] @ Rotation.from_euler("x", flare, degrees=True).as_matrix()
        tip = frame[:3, 3] * stretch + (0 if is_upper(number) else lower_shift)
        teeth[number] = PlacedTooth(shape, create_affine(axes, tip)).perturb_pose(
            rng, scale, crowding
        )
    return teeth


def _close_gap(teeth: dict[int, PlacedTooth], gap: int, fraction: float) -> None:
    """Move the teeth distal to the tooth number `gap` mesially, by `fraction` of 7 mm."""
    for number in range(gap // 10 * 10 + 7, gap, -1):
        step = teeth[number - 1].get_axis_points(0.2) - teeth[number].get_axis_points(0.2)
        teeth[number] = teeth[number].apply_shift(step / np.linalg.norm(step) * 7 * fraction)


def _create_unerupted_tooth(rng: Generator, tooth: PlacedTooth, depth_mm: float) -> PlacedTooth:
    axis = tooth.frame[:3, 2] / np.linalg.norm(tooth.frame[:3, 2])
    root_fraction = float(np.clip(1.15 - depth_mm / 18 + rng.normal(0, 0.12), 0.1, 1))
    submerged = tooth.perturb_pose(rng, jitter=2).apply_shift(axis * depth_mm)
    follicle_mm = rng.uniform(0.4, 1.8)
    return replace(
        submerged, root_fraction=root_fraction, follicle_mm=follicle_mm if depth_mm > 5 else 0.0
    )


def create_primary_tooth(rng: Generator, tooth: PlacedTooth) -> PlacedTooth:
    """Return a primary tooth in the position of `tooth`, with a partly resorbed root."""
    resized = tooth.perturb_pose(rng, rng.uniform([0.75, 0.65, 0.58], [0.92, 0.85, 0.72]))
    return replace(resized, root_fraction=rng.uniform(0.2, 1))


def create_impacted_canine(
    rng: Generator,
    canine: PlacedTooth,
    side: int,
    pose: str,
    other_teeth: Sequence[PlacedTooth],
    front_mm: float,
) -> PlacedTooth:
    """Sample an impacted pose that is inside the jaw and at most touches adjacent roots.

    This is rejection sampling, with a tolerance that grows with each attempt.
    """
    outward = np.array([side, 1, 1])
    length_mm = canine.shape.length_mm
    roots = np.concatenate(
        [tooth.get_axis_points(np.linspace(0.1, 0.85, 8)) for tooth in other_teeth]
    )
    for attempt in range(200):
        if pose == "palatal":
            tip = rng.uniform([1, -17, 3], [14, -5, 17])
            direction = rng.uniform([0, -1.1, 1], [1.2, 0, 1])
        elif pose == "buccal":
            tip = rng.uniform([7, -9, 4], [21, 3, 20])
            direction = rng.uniform([-0.4, -0.9, 1], [0.7, -0.1, 1])
        else:
            tip = rng.uniform([0, -16, 14], [15, -2, 26])
            direction = rng.uniform([0.1, -1, -0.1], [1, -0.3, 0.5])
        axis = direction * outward / np.linalg.norm(direction)
        line = tip * outward + np.outer(np.linspace(0.1, 0.85, 8) * length_mm, axis)
        x, y, z = line[4:].T
        protrusion_mm = np.maximum(
            y + 0.014 * x**2 - front_mm, np.minimum(9 - abs(x), z - 25)
        ).max()
        if max(protrusion_mm, 5.6 - cdist(line, roots).min()) < attempt / 70:
            break
    rotation = Rotation.align_vectors(axis, canine.frame[:3, 2])[0]
    rotation = Rotation.from_rotvec(axis * rng.normal(0, 0.7)) * rotation
    return replace(
        canine,
        frame=create_affine(rotation.as_matrix() @ canine.frame[:3, :3], tip * outward),
        root_fraction=min(1, rng.uniform(0.5, 1.6)),
        follicle_mm=0.3 + rng.exponential(0.9),
    )


def _vary_quadrant(
    rng: Generator, teeth: dict[int, PlacedTooth], quadrant: int, immaturity: float
) -> None:
    """Randomly add a third molar and primary teeth, delay eruption and remove teeth."""
    if rng.random() < 0.4 and not immaturity:
        third_molar = (
            teeth[quadrant + 7].perturb_pose(rng, 0.9, 2).apply_shift(np.array([0, -9.0, 0]))
        )
        teeth[quadrant + 8] = _create_unerupted_tooth(rng, third_molar, rng.uniform(0, 13))
    for tooth_position in (4, 5, 7):
        depth_mm = immaturity * rng.uniform(7, 15)
        if depth_mm > 5 or rng.random() < 0.03:
            if tooth_position < 7:
                first_molar = replace(
                    teeth[quadrant + tooth_position], shape=teeth[quadrant + 6].shape
                )
                teeth[quadrant + 40 + tooth_position] = create_primary_tooth(rng, first_molar)
            teeth[quadrant + tooth_position] = _create_unerupted_tooth(
                rng, teeth[quadrant + tooth_position], max(depth_mm, 9)
            )
    for tooth_position in (1, 2, 4, 5, 6, 7):
        if rng.random() < 0.035:
            del teeth[quadrant + tooth_position]


def _place_canine(
    rng: Generator,
    teeth: dict[int, PlacedTooth],
    number: int,
    pose: str,
    has_space: bool,
    front_mm: float,
) -> None:
    if pose == "erupted":
        return
    canine = teeth.pop(number)
    if has_space and rng.random() < 0.65:
        teeth[number + 40] = create_primary_tooth(rng, canine)
    if pose == "erupting":
        teeth[number] = _create_unerupted_tooth(
            rng, canine, rng.uniform(10 if number + 40 in teeth else 2, 18)
        )
    elif pose in IMPACTIONS:
        other_teeth = list(teeth.values())
        teeth[number] = create_impacted_canine(
            rng, canine, get_side_sign(number), pose, other_teeth, front_mm
        )


def _add_restorations(rng: Generator, teeth: dict[int, PlacedTooth]) -> dict[int, PlacedTooth]:
    has_braces = rng.random() < 0.35
    caries_rate = rng.choice([0, 0, 0.1, 0.4])
    for number, tooth in teeth.items():
        is_posterior = number % 10 > 3
        probability = 2 * caries_rate if is_posterior else caries_rate
        restoration = ""
        if not tooth.follicle_mm and rng.random() < probability:
            restoration = str(rng.choice(["filling", "filling", "crown", "root filling"]))
        has_bracket = has_braces and rng.random() < (0.2 if tooth.follicle_mm else 0.95)
        teeth[number] = replace(tooth, restoration=restoration, has_bracket=has_bracket)
    return teeth


def sample_mouth(
    rng: Generator,
    dentitions: Sequence[Dentition],
    canines: Sequence[str],
    has_teeth: bool,
    arches: dict[int, PlacedTooth] | None = None,
) -> Mouth:
    """Sample a patient's teeth.

    `canines` has the poses of 13 and 23: "erupted", "erupting", "missing" or one of `IMPACTIONS`.
    `arches` are the 28 erupted teeth to start from; by default they are sampled from `dentitions`.
    """
    sockets = dict(arches or _sample_arches(rng, dentitions))
    has_space = {}
    opening_mm = rng.choice([0, rng.uniform(0, 10)])
    for number, pose in zip((13, 23), canines, strict=True):
        has_space[number] = pose == "erupted" or rng.random() < 0.65
        if not has_space[number]:
            _close_gap(sockets, number, rng.uniform(0.3, 1))
    is_child = "erupting" in canines or ("erupted" not in canines and rng.random() < 0.3)
    immaturity = rng.uniform(0.2, 1)  # sampled for an adult too, to keep the random sequence
    if not is_child:
        immaturity = 0.0
    extracted = []
    if not is_child and rng.random() < 0.15:
        extracted = [15, 25, 35, 45]
    elif rng.random() < 0.08:
        extracted = [int(rng.choice([12, 22]))]
    for number in extracted:
        _close_gap(sockets, number, rng.uniform(0.6, 1))
    for number in [n for n in sockets if not is_upper(n)]:
        sockets[number] = sockets[number].apply_shift(np.array([0, 0, -opening_mm]))
    teeth = dict(sockets)
    for number in (12, 22):
        if rng.random() < 0.1:  # a peg lateral
            teeth[number] = teeth[number].perturb_pose(rng, np.array([0.7, 0.8, 0.85]))
    for quadrant in (10, 20, 30, 40):
        _vary_quadrant(rng, teeth, quadrant, immaturity)
    teeth = {number: tooth for number, tooth in teeth.items() if number not in extracted}
    for number, pose in zip((13, 23), canines, strict=True):
        _place_canine(
            rng, teeth, number, pose, has_space[number], sockets[11].get_axis_points(0.85)[1]
        )
    if rng.random() < 0.15:  # a mesiodens
        mesiodens = sockets[12].perturb_pose(rng, np.array([0.8, 0.8, 0.6]), jitter=12)
        position = rng.uniform([-6, -18, 13], [6, -12, 21])
        teeth[91] = replace(
            mesiodens.apply_shift(position - mesiodens.get_axis_points(0.5)), follicle_mm=0.5
        )
    if not has_teeth:
        teeth = {n: tooth for n, tooth in teeth.items() if n // 10 in (3, 4) and rng.random() < 0.4}
    return Mouth(_add_restorations(rng, teeth), sockets, opening_mm)
