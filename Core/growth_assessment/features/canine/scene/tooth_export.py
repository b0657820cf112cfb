"""The teeth of a scene as the segments of a DICOM Segmentation."""

from typing import Literal

from growth_assessment.core.scene_image import ToothSegment
from growth_assessment.features.canine.report.tooth_colors import get_tooth_color
from growth_assessment.features.canine.scene.nodes import (
    ACCEPTED,
    AUTOMATIC,
    CORRECTED,
    MANUAL,
    CanineNodes,
)

_ORIGINS: dict[str, tuple[Literal["AUTOMATIC", "SEMIAUTOMATIC", "MANUAL"], str]] = {
    AUTOMATIC: ("AUTOMATIC", "Segmented by a model, and not checked by a user."),
    ACCEPTED: ("AUTOMATIC", "Segmented by a model, and checked by a user."),
    CORRECTED: ("SEMIAUTOMATIC", "Segmented by a model, and corrected by a user."),
    MANUAL: ("MANUAL", "Drawn by a user."),
}


def read_tooth_segments(nodes: CanineNodes) -> list[ToothSegment]:
    """Return every tooth that has a mask, in world coordinates, with its review reasons."""
    measured = nodes.read_canines()
    segments = []
    for number, tooth in measured.teeth.by_number.items():
        algorithm_type, origin_text = _ORIGINS[measured.origins[number]]
        review_reasons = (measured.assessment.canines.get(number) or tooth).review_reasons
        segments.append(
            ToothSegment(
                number,
                tooth.mask,
                algorithm_type,
                measured.teeth.model,
                get_tooth_color(number),
                " ".join([origin_text, *review_reasons]),
            )
        )
    return segments
