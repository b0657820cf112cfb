"""The planes, teeth and labels of the upper jaw. Coordinates are RAS millimetres."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from growth_assessment.core.geometry import Array
from growth_assessment.core.scan import create_affine

CANINES = (13, 23)
NAMED_TEETH = (11, 12, 13, 14, 15, 21, 22, 23, 24, 25)  # FDI numbers


@dataclass(frozen=True, eq=False)
class Plane:
    """An oriented plane through `point`."""

    point: Array
    normal: Array  # of unit length

    def compute_distance_mm(self, points: Array) -> Array:
        """Return the signed distance of `points`, positive on the side of the normal."""
        return np.asarray((points - self.point) @ self.normal)


@dataclass(frozen=True, eq=False)
class JawPlanes:
    """The midsagittal and occlusal planes, which define the jaw's coordinate system."""

    midline: Plane  # its normal points to the patient's right
    occlusal: Plane  # its normal points up

    @property
    def to_ras(self) -> Array:
        """The 4x4 matrix from the jaw's (right, anterior, superior) axes to RAS.

        The origin lies on both planes.
        """
        right = self.midline.normal
        forward = np.cross(self.occlusal.normal, right)
        forward /= np.linalg.norm(forward)
        normals = np.array([right, self.occlusal.normal, forward])
        points = np.array([self.midline.point, self.occlusal.point, self.occlusal.point])
        origin = np.linalg.solve(normals, (normals * points).sum(axis=1))
        return create_affine(np.column_stack([right, forward, np.cross(right, forward)]), origin)


@dataclass(frozen=True, eq=False)
class Maxilla:
    """The localizer's output. Each structure is an array of voxel centers on its coarse grid."""

    planes: JawPlanes
    teeth: Mapping[int, Array]  # those of NAMED_TEETH that were found
    palate: Array  # the hard palate's bone, as far as the incisors' sockets; it may be empty
    molars: Mapping[int, Array] = field(default_factory=dict)  # only from a detailed localizer


PALATE, MAXILLA, MANDIBLE = 1, 2, 3  # in a label map, where every other value is an FDI number
UNNAMED_TOOTH = 91
ODONTOMAS = (92, 93, 94, 95)
IMPLANTS = (96, 97, 98)
CLASSES = (
    *("background", "central incisor", "lateral incisor", "canine"),
    *("first premolar", "second premolar", "molar", "other upper tooth", "lower tooth", "palate"),
)
CANINE, MOLAR, OTHER_UPPER, LOWER, PALATE_CLASS = 3, 6, 7, 8, 9


# A detailed localizer splits these classes off CLASSES, in which "molar" is then the first molar.
# Each has the class that it belongs to, and its labels.
_SUBCLASSES = {
    "second molar": (MOLAR, (17, 27)),
    "third molar": (MOLAR, (18, 28)),
    "primary canine": (OTHER_UPPER, (53, 63)),
    "primary molar": (OTHER_UPPER, (54, 55, 64, 65)),
    "lower first molar": (LOWER, (46, 36)),
    "implant": (0, IMPLANTS),
    "maxilla": (0, (MAXILLA,)),
    "mandible": (0, (MANDIBLE,)),
}
DETAILED_CLASSES = (*CLASSES, *_SUBCLASSES)
PARENT_CLASS = np.array([*range(len(CLASSES)), *(parent for parent, _ in _SUBCLASSES.values())])


def _get_label_class(label: int) -> int:
    for name, (_, labels) in _SUBCLASSES.items():
        if label in labels:
            return DETAILED_CLASSES.index(name)
    quadrant, tooth_position = divmod(label, 10)
    if quadrant == 0:
        return PALATE_CLASS if label == PALATE else 0
    if quadrant in (1, 2):
        return min(tooth_position, MOLAR)
    return OTHER_UPPER if quadrant in (5, 6, 9) else LOWER


# Both tables refer to DETAILED_CLASSES.
CLASS_OF_LABEL = np.array([_get_label_class(label) for label in range(100)])
LABEL_OF_CLASS = np.array(
    [0, 11, 12, 13, 14, 15, 16, UNNAMED_TOOTH, 41, PALATE]
    + [labels[0] for _, labels in _SUBCLASSES.values()],
    np.uint8,
)
