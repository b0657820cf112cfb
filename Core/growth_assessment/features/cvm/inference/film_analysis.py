"""Analysis of the neck on a real film, or on the midsagittal slab of a derived one."""

from dataclasses import replace

from growth_assessment.core.errors import InputError
from growth_assessment.core.film import Film
from growth_assessment.core.image_pyramid import ImagePyramid
from growth_assessment.core.point_names import VERTEBRA_POINTS
from growth_assessment.core.tracing import Tracing
from growth_assessment.datasets.truncation import unset_truncated_landmarks
from growth_assessment.features.cvm.inference.neck_analyzer import NeckAnalyzer
from growth_assessment.features.cvm.neck_crop import NeckCrop
from growth_assessment.features.cvm.result import StagedNeck


def analyze_film_neck(
    analyzer: NeckAnalyzer,
    film: Film,
    face: Tracing | None = None,
    earlier: Tracing | None = None,
    crop: NeckCrop | None = None,
) -> StagedNeck:
    """Return the neck of `film`. The optional arguments are those of `analyze_neck`.

    Raises:
        InputError: `film` is derived from a scan that does not contain C2 to C4 whole.
    """
    head = analyzer.landmarks.find_single_head(film.pixels)
    derivation = film.calibration.derivation
    if derivation is None:
        return analyzer.analyze_neck(head, face, earlier, crop)
    # The face is traced on the projection, before the slab replaces it.
    face = analyzer.landmarks.trace_head(head).merge_user_edits(face or Tracing())
    if film.slab is not None:
        head = replace(head, film=ImagePyramid.from_film(film.slab))
    neck = analyzer.analyze_neck(head, face, earlier, crop)
    tracing = unset_truncated_landmarks(neck.tracing, derivation)
    if missing := sorted({name[:2] for name in VERTEBRA_POINTS if name not in tracing.points}):
        raise InputError(
            f"The scan does not show {' and '.join(missing)} whole, so it has no stage. Staging "
            "needs a field of view that reaches below C4."
        )
    return replace(neck, tracing=tracing, derivation=derivation)
