"""Calibration of a keypoint network's uncertainty into confidence ellipses and review flags."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from growth_assessment.core.errors import InputError
from growth_assessment.core.geometry import Array, get_scale, is_set, transform_points
from growth_assessment.core.image_pyramid import ImagePyramid
from growth_assessment.core.tracing import (
    Ellipse,
    Proposal,
    compute_calibration_factor,
    compute_squared_mahalanobis,
    round_point,
)
from growth_assessment.inference.heatmaps import KeypointEstimates, find_secondary_peaks

_MIN_PRESENCE = 0.5  # a landmark with a lower presence probability stays unset
_CONFIDENT_PRESENCE = 0.97  # a landmark with a lower presence probability is flagged
_MIN_SECONDARY_PEAK_FRACTION = 0.02


@dataclass(frozen=True)
class KeypointDetections:
    """Keypoint estimates in a job's normalized space, with the transform to film pixels."""

    estimates: KeypointEstimates
    secondary_peaks: Array  # (points, 2, 2): two alternative positions for each point
    secondary_peak_fractions: Array
    to_film: Array

    @classmethod
    def from_estimates(
        cls,
        estimates: KeypointEstimates,
        logits: Array,
        view_to_space: Array,
        pyramid: ImagePyramid,
        to_film: Array,
    ) -> "KeypointDetections":
        """Add the secondary peaks of one view's `logits` to `estimates`.

        A point outside the film gets a presence of 0, whatever its heatmap shows.
        """
        view_points = transform_points(np.linalg.inv(view_to_space), estimates.points)
        peaks, peak_fractions = find_secondary_peaks(logits, view_points, 2)
        is_inside_film = (
            pyramid.compute_distance_outside(transform_points(to_film, estimates.points)) < 0
        )
        estimates = replace(estimates, presence=estimates.presence * is_inside_film)
        return cls(estimates, transform_points(view_to_space, peaks), peak_fractions, to_film)


@dataclass(frozen=True)
class ConfidenceCalibration:
    """The parameters that convert heatmap variance to ellipses and review flags.

    Attributes:
        covariance_factor: The multiplier that gives the ellipses 95% coverage.
        review_std_mm: The radial standard deviation above which a landmark is flagged.
        always_flagged_indices: The landmarks that failed validation and are always flagged.
        usual_stds_mm: Each landmark's median radial standard deviation, or 0. A landmark is flagged
            only above it too, so that one which is diffuse on every film is not always flagged.
    """

    covariance_factor: float
    review_std_mm: float
    always_flagged_indices: Sequence[int] = ()
    usual_stds_mm: Sequence[float] = ()

    @classmethod
    def fit(
        cls,
        detections: Sequence[KeypointDetections],
        reference_points: Sequence[Array],
        flagged_fraction: float,
        tolerance_mm: float,
        trusted: Sequence[bool] | bool = False,
    ) -> "ConfidenceCalibration":
        """Fit the calibration on held-out films.

        Args:
            detections: The network's output for each film.
            reference_points: Each film's labels in pixels, with NaN for an unlabelled landmark.
            flagged_fraction: The fraction of landmarks to flag. More are flagged if more have a
                calibrated standard deviation above `tolerance_mm`.
            tolerance_mm: The largest acceptable error. A landmark that exceeds it on most films is
                always flagged.
            trusted: For each landmark, or for all, whether it is exempt from that last rule.
        """
        distances = []
        radial_stds = []
        within_tolerance = []
        for detection, reference in zip(detections, reference_points, strict=True):
            film_estimates = detection.estimates.apply_transform(detection.to_film)
            valid_mask = is_set(reference) & (film_estimates.presence >= _MIN_PRESENCE)
            errors = (reference - film_estimates.points)[valid_mask]
            distances.append(
                compute_squared_mahalanobis(errors, film_estimates.covariances[valid_mask])
            )
            radial_stds.append(detection.estimates.radial_stds[valid_mask])
            errors_mm = np.linalg.norm(reference - film_estimates.points, axis=1) / get_scale(
                detection.to_film
            )
            within_tolerance.append(valid_mask & (errors_mm <= tolerance_mm))
        if not len(np.concatenate(distances)):
            raise InputError("The trained network detects no landmark. Train for longer.")
        factor = compute_calibration_factor(np.concatenate(distances))
        max_std_mm = np.quantile(np.concatenate(radial_stds), 1 - flagged_fraction)
        max_std_mm = min(max_std_mm, tolerance_mm / np.sqrt(factor))
        label_counts = np.sum([is_set(reference) for reference in reference_points], axis=0)
        is_reliable = (
            np.sum(within_tolerance, axis=0) >= np.maximum(label_counts / 2, 1)
        ) | trusted
        unreliable_indices = np.flatnonzero(~is_reliable).tolist()
        return cls(round(factor, 3), round(float(max_std_mm), 3), unreliable_indices)

    def create_proposals(self, detection: KeypointDetections) -> list[Proposal]:
        """Return one proposal in film pixels for each landmark of `detection`."""
        film_estimates = detection.estimates.apply_transform(detection.to_film)
        secondary_peaks = transform_points(detection.to_film, detection.secondary_peaks)
        max_stds_mm = np.maximum(self.review_std_mm, self.usual_stds_mm or 0)
        needs_review = (detection.estimates.radial_stds > max_stds_mm) | (
            film_estimates.presence < _CONFIDENT_PRESENCE
        )
        needs_review[list(self.always_flagged_indices)] = True
        proposals = []
        for index, point in enumerate(film_estimates.points):
            alternatives = secondary_peaks[
                index, detection.secondary_peak_fractions[index] > _MIN_SECONDARY_PEAK_FRACTION
            ]
            proposal = Proposal(
                tuple(round_point(candidate) for candidate in (point, *alternatives)),
                Ellipse.from_covariance(film_estimates.covariances[index] * self.covariance_factor),
                bool(needs_review[index]),
            )
            proposals.append(
                proposal if film_estimates.presence[index] >= _MIN_PRESENCE else Proposal()
            )
        return proposals

    def to_json(self) -> dict[str, Any]:
        """Serialize to the format stored under `confidence` in a model card."""
        return {
            "covariance_factor": self.covariance_factor,
            "review_spread_mm": self.review_std_mm,
            "always_doubtful": list(self.always_flagged_indices),
            **({"usual_spreads_mm": list(self.usual_stds_mm)} if self.usual_stds_mm else {}),
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "ConfidenceCalibration":
        """Deserialize the output of `to_json`. Its lists are optional."""
        return cls(
            stored["covariance_factor"],
            stored["review_spread_mm"],
            stored.get("always_doubtful", ()),
            stored.get("usual_spreads_mm", ()),
        )
