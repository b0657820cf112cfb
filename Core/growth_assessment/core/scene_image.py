"""What a DICOM export takes from an image of a scene. None of it refers to a node."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from growth_assessment.core.geometry import Array
from growth_assessment.core.scan import Scan


@dataclass(frozen=True, eq=False)
class ToothSegment:
    """One tooth of a segmentation, as corrected.

    Attributes:
        number: The FDI number.
        mask: The boolean mask.
        algorithm_type: DICOM's term for how the mask was made.
        model: The name of the model that segmented the scan.
        color: The display color, as 8-bit RGB.
        description: Its origin and review status, as one or more sentences.
    """

    number: int
    mask: Scan
    algorithm_type: Literal["AUTOMATIC", "SEMIAUTOMATIC", "MANUAL"]
    model: str
    color: tuple[int, int, int]
    description: str


@dataclass(frozen=True, eq=False)
class SceneImage:
    """A film or scan, with the data that identifies its DICOM source.

    A scene stores no path or UID, so the source is recognized by its content.

    Attributes:
        name: The name of the volume node.
        patient_digests: The digests of its DICOM patient; empty if it was not read from DICOM.
        shape: (rows, columns) of a film, or (slices, rows, columns) of a scan.
        sample: A film's pixels, or a subsample of a scan whose matrix leads to the node's IJK.
            None for a film that is derived from a scan.
        ijk_to_file: For a scan, the matrices that may lead from its IJK to its file's RAS.
        teeth: For a scan, its segments. Each mask's matrix leads to the node's IJK.
    """

    name: str
    patient_digests: Sequence[Mapping[str, str]]
    shape: tuple[int, ...]
    sample: Array | Scan | None
    ijk_to_file: Sequence[Array] = ()
    teeth: Sequence[ToothSegment] = ()
