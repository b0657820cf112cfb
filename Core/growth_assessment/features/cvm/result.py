"""The skeletal maturity result, which fuses the point and image predictions."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from growth_assessment.core.errors import InputError
from growth_assessment.core.film_derivation import DERIVED_NOTICE, FilmDerivation
from growth_assessment.core.geometry import Array
from growth_assessment.core.point_names import VERTEBRA_POINTS
from growth_assessment.core.probabilities import format_probability
from growth_assessment.core.tracing import Tracing
from growth_assessment.features.cvm.image_prediction import ImagePrediction
from growth_assessment.features.cvm.morphometry import RATIO_LABELS, VERTEBRAE
from growth_assessment.features.cvm.point_classifiers import (
    DEFAULT_METHOD,
    PointStageClassifiers,
    PointStaging,
    get_validation_error,
)
from growth_assessment.features.cvm.stages import (
    AGE_LIMITS_YEARS,
    PHASES,
    STAGES,
    STAGES_BEFORE_PEAK,
    TIMING,
    get_phase,
    sum_phase_probabilities,
)
from growth_assessment.io.model_directory import Model

STAGE_PHASE_BASIS = "derived from CVM stages, not from measured growth"
_SLAB_NOTICE = "The vertebrae are staged on a midsagittal slab, by models trained on films."
_MAX_FLAGGED_FRACTION = 1 / 3  # of the placed vertebra points
_MIN_PEAK_SIDE_PROBABILITY = 0.8


@dataclass(frozen=True)
class StagedNeck:
    """The inputs of staging. Only the vertebra points of `tracing` affect the stage."""

    tracing: Tracing
    image: ImagePrediction | None = None
    method: str = DEFAULT_METHOD
    clinician_stage: int | None = None
    derivation: FilmDerivation | None = None  # a result stores it in its calibration

    @property
    def vertebrae(self) -> Tracing:
        """The tracing, restricted to the vertebra points."""
        landmarks = self.tracing.landmarks
        return Tracing(
            {name: landmarks[name] for name in VERTEBRA_POINTS if name in landmarks},
            self.tracing.model,
        )

    def extract_face_tracing(self, model: str | None) -> Tracing:
        """Return the tracing without the vertebra points, attributed to `model`."""
        landmarks = self.tracing.landmarks
        return Tracing(
            {name: landmark for name, landmark in landmarks.items() if name not in VERTEBRA_POINTS},
            model,
        )

    def to_json(self) -> dict[str, Any]:
        """Serialize the staging inputs, as stored in `result.json`."""
        return {
            "method": self.method,
            "clinician_stage": self.clinician_stage,
            "image": self.image.to_json() if self.image else None,
            **self.tracing.to_json(),
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "StagedNeck":
        """Deserialize the output of `to_json`."""
        image = ImagePrediction.from_json(stored["image"]) if stored["image"] else None
        return cls(Tracing.from_json(stored), image, stored["method"], stored["clinician_stage"])


@dataclass(frozen=True)
class Maturity:
    """The CVM stage and pubertal phase of one film, with their probabilities."""

    neck: StagedNeck
    point_staging: PointStaging | None  # None while the automatic points are impossible
    image: ImagePrediction | None  # `neck.image`, or None if its crop is invalid
    probabilities: Array
    points_model: str
    age_years: float | None = None  # It affects only the warnings.

    @property
    def is_derived(self) -> bool:
        """Whether the film is derived from a scan."""
        return self.neck.derivation is not None

    @property
    def ratios(self) -> Mapping[str, float | None]:
        """The seven CVM ratios, with None for each that could not be measured."""
        return self.point_staging.ratios if self.point_staging else dict.fromkeys(RATIO_LABELS)

    @property
    def automatic_stage(self) -> int:
        """The most probable stage."""
        return STAGES[int(self.probabilities.argmax())]

    @property
    def stage(self) -> int:
        """The clinician's stage if one is recorded, and otherwise the automatic stage."""
        return self.neck.clinician_stage or self.automatic_stage

    @property
    def phase(self) -> str:
        """The pubertal phase, from an image model of phases or else from the stage."""
        if prediction := self._get_phase_prediction():
            return PHASES[int(prediction.probabilities.argmax())]
        return get_phase(self.stage)

    @property
    def phase_basis(self) -> str:
        """A description of the labels that define the phase."""
        prediction = self._get_phase_prediction()
        return prediction.phase_basis if prediction else STAGE_PHASE_BASIS

    def _get_phase_prediction(self) -> ImagePrediction | None:
        """Return the image prediction if it predicts phases and no clinician overrides it."""
        if self.image and self.image.predicts_phases and not self.neck.clinician_stage:
            return self.image
        return None

    @property
    def before_peak_probability(self) -> float:
        """The total probability of CS1 to CS3."""
        return float(self.probabilities[: len(STAGES_BEFORE_PEAK)].sum())

    @property
    def is_side_of_peak_clear(self) -> bool:
        """Whether the automatic stage's side of the peak has a probability of at least 0.8."""
        before_peak = self.before_peak_probability
        side_probability = (
            before_peak if self.automatic_stage in STAGES_BEFORE_PEAK else 1 - before_peak
        )
        return side_probability >= _MIN_PEAK_SIDE_PROBABILITY

    @property
    def timing(self) -> str:
        """A description of the time until or since the growth peak."""
        before_peak = self.before_peak_probability
        if self.neck.clinician_stage or self.is_side_of_peak_clear:
            return TIMING[self.stage]
        return (
            "The film does not settle whether the growth peak is ahead "
            f"({format_probability(before_peak)}) or past. "
            f"At CS{self.stage}: {TIMING[self.stage][0].lower()}{TIMING[self.stage][1:]}"
        )

    @property
    def headline(self) -> str:
        """The stage, its probability and the phase, in one line."""
        if self.neck.clinician_stage:
            return f"CS{self.stage}, {self.phase} (recorded by the clinician)"
        likelihood = f"{format_probability(self.probabilities.max())} likely"
        basis = "" if self.point_staging else ", from the image alone"
        return f"CS{self.stage} ({likelihood}{basis}), {self.phase}"

    @property
    def warnings(self) -> list[str]:
        """Messages about an unclear side of the peak, an improbable age and unsound input.

        Doubt between adjacent stages on one side of the peak is usual, and is no warning.
        """
        messages = (
            self._describe_peak_doubt(),
            self._describe_disagreement(),
            self._describe_age(),
        )
        return [*self._list_input_warnings(), *filter(None, messages)]

    def _list_input_warnings(self) -> list[str]:
        warnings = []
        if derivation := self.neck.derivation:
            warnings += [f"{DERIVED_NOTICE} {_SLAB_NOTICE}", *derivation.review_reasons]
        vertebrae = self.neck.vertebrae
        if self.point_staging is None:
            reason = get_validation_error(vertebrae.points)
            warnings.append(f"{reason} Until they are corrected, only the image counts.")
        unset_names = [name for name in VERTEBRA_POINTS if name not in vertebrae.points]
        if unset_names and self.point_staging:
            measured_vertebrae = self.point_staging.measured_vertebrae
            basis = (
                "what is left"
                if measured_vertebrae == VERTEBRAE
                else " and ".join(measured_vertebrae) + " only"
            )
            warnings.append(f"The stage rests on {basis}. Not placed: {', '.join(unset_names)}.")
        flagged_names = [name for name in vertebrae.flagged_names if name in vertebrae.points]
        if len(flagged_names) > _MAX_FLAGGED_FRACTION * len(vertebrae.points):
            warnings.append(f"Check these points: {', '.join(flagged_names)}.")
        if self.neck.image and not self.image:
            warnings.append("The neck crop does not frame C2 to C4, so only the points count.")
        return warnings

    def _describe_peak_doubt(self) -> str | None:
        if self.is_side_of_peak_clear:
            return None
        probability_text = format_probability(self.before_peak_probability)
        return f"CS1 to CS3, before the peak, are together {probability_text} likely."

    def _describe_disagreement(self) -> str | None:
        """Report points and image on opposite sides of the peak or, for a phase model, phases."""
        if self.image is None or self.point_staging is None:
            return None
        points_stage = self.point_staging.stage
        index = int(self.image.probabilities.argmax())
        if self.image.predicts_phases:
            image_label = PHASES[index]
            is_consistent = PHASES[index] == get_phase(points_stage)
        else:
            image_label = f"CS{STAGES[index]}"
            is_consistent = (STAGES[index] in STAGES_BEFORE_PEAK) == (
                points_stage in STAGES_BEFORE_PEAK
            )
        return (
            None
            if is_consistent
            else f"The points suggest CS{points_stage}, and the image {image_label}."
        )

    def _describe_age(self) -> str | None:
        min_years, max_years = AGE_LIMITS_YEARS[self.stage]
        if self.age_years is None or min_years <= self.age_years <= max_years:
            return None
        return (
            f"CS{self.stage} is unusual at {self.age_years:.1f} years. "
            "Check the age and the points before using the timing."
        )

    def to_json(self) -> dict[str, Any]:
        """Serialize the result for `result.json`."""
        return {
            "warnings": self.warnings,
            "stage": self.stage,
            "automatic_stage": self.automatic_stage,
            "stage_probabilities": _to_rounded_list(self.probabilities),
            "phase": self.phase,
            "phase_basis": self.phase_basis,
            "phase_probabilities": _to_rounded_list(sum_phase_probabilities(self.probabilities)),
            "before_peak_probability": round(self.before_peak_probability, 6),
            "timing": self.timing,
            "review": bool(self.warnings),
            "rests_on": self.point_staging.measured_vertebrae if self.point_staging else (),
            "ratios": {
                name: None if value is None else round(value, 4)
                for name, value in self.ratios.items()
            },
            "points_probabilities": _to_rounded_list(self.point_staging.probabilities)
            if self.point_staging
            else None,
            "image_probabilities": _to_rounded_list(self.image.probabilities)
            if self.image
            else None,
            "points_model": self.points_model,
            **self.neck.to_json(),
        }


def assess_maturity(
    neck: StagedNeck, points_model: Model, age_years: float | None = None
) -> Maturity:
    """Stage the vertebra points, and fuse the result with the image prediction.

    If the detected points are anatomically impossible, only the image prediction is used.

    Raises:
        InputError: The film does not show C2 to C4, or the points cannot be staged.
    """
    landmarks = neck.vertebrae.landmarks
    points = neck.vertebrae.points
    # One or two automatic points are spurious, such as a corner at the film's edge.
    is_empty = len(points) < 3 and all(landmarks[name].origin == "automatic" for name in points)
    if is_empty and any(landmark.proposal for landmark in landmarks.values()):
        raise InputError("The film does not show the vertebrae C2 to C4, so it has no stage.")
    if neck.image and not neck.image.predicts_phases and _has_uncorrected_detection(neck.vertebrae):
        return Maturity(
            neck, None, neck.image, neck.image.probabilities, points_model.name, age_years
        )
    has_automatic_points = any(
        landmarks[name].origin in ("automatic", "accepted") for name in points
    )
    staging = load_point_classifiers(points_model).predict_stage(
        points, neck.method, automatic=has_automatic_points
    )
    image = neck.image if neck.image and neck.image.crop.contains_vertebrae(points) else None
    probabilities = staging.probabilities
    if image and not image.predicts_phases:
        probabilities = image.fuse_with_points(neck.method, probabilities)
    return Maturity(neck, staging, image, probabilities, points_model.name, age_years)


def _has_uncorrected_detection(vertebrae: Tracing) -> bool:
    """Return whether the detector's points were impossible, and the current ones still are."""
    detected_points = {
        name: landmark.proposal.pixel
        for name, landmark in vertebrae.landmarks.items()
        if landmark.proposal and landmark.proposal.pixel
    }
    return bool(
        detected_points
        and get_validation_error(vertebrae.points)
        and get_validation_error(detected_points)
    )


@lru_cache(maxsize=2)
def load_point_classifiers(model: Model) -> PointStageClassifiers:
    """Load the point classifiers of `model`, with caching."""
    return PointStageClassifiers(model.load_weights())


def _to_rounded_list(probabilities: Array) -> list[float]:
    return list(np.round(probabilities, 8).tolist())
