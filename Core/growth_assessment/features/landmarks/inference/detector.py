"""The network landmark detector: head localization, detection and per-point refinement."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np

from growth_assessment.core.errors import WrongImageError
from growth_assessment.core.geometry import Array, get_scale
from growth_assessment.core.image_pyramid import ImagePyramid
from growth_assessment.core.perspective import check_perspective
from growth_assessment.core.shared_results import share_result
from growth_assessment.core.tracing import Tracing
from growth_assessment.datasets.cohort import stack_points
from growth_assessment.datasets.mean_head import complete_tracing
from growth_assessment.features.landmarks.inference.head_localizer import (
    Head,
    detect_head_in_region,
    find_head,
)
from growth_assessment.features.landmarks.models import (
    FRAME_POINTS,
    HEAD_LOCALIZER,
    LANDMARK_NETWORK,
    REFINER,
    resolve_convention,
)
from growth_assessment.features.landmarks.second_head import check_single_head
from growth_assessment.inference.confidence import ConfidenceCalibration, KeypointDetections
from growth_assessment.inference.heatmaps import (
    KeypointEstimates,
    combine_estimates,
    decode_heatmaps,
    predict_heatmaps,
)
from growth_assessment.inference.session import open_session
from growth_assessment.io.model_directory import Model

_PASS_WEIGHTS = (0.2, 0.35, 0.45)  # first pass, second pass, refinement
_MIN_PRESENT_FRACTION = 0.6
_MAX_MEDIAN_RADIAL_STD_MM = 5.0  # typical head: 1.2; malformed head: 3; other images: about 20
_MAX_MM_PER_PIXEL = 0.9
_MIN_SECOND_FILM_MM = 70


class LandmarkDetector:
    """Traces lateral cephalograms with the three networks of a `landmarks` model.

    Args:
        model: The opened model directory.
        convention: The training cohort whose landmark definitions to follow. The default is the
            model's first.

    Example:
        `LandmarkDetector(open_model("landmarks")).trace_film(read_film(path).pixels)`
    """

    def __init__(self, model: Model, convention: str | None = None) -> None:
        self._model = model
        labels = model.card["labels"]
        self.convention = resolve_convention(model, convention)
        self.name = f"{model.name} {self.convention}"
        self._channel_indices = [
            index
            for index, (label_convention, _) in enumerate(labels)
            if label_convention == self.convention
        ]
        self.names: list[str] = [labels[index][1] for index in self._channel_indices]
        unrefined_names = model.card.get("unrefined", [])
        self._refined_indices = np.flatnonzero([name not in unrefined_names for name in self.names])
        label_sds_mm = [model.card.get("label_sd_mm", {}).get(name, 0) for name in self.names]
        self._label_covariances = np.square(label_sds_mm)[:, None, None] * np.eye(2)
        self._mean_tracing = model.card["mean_tracing"]
        self._frame_points = stack_points(
            {name: self._mean_tracing[name] for name in FRAME_POINTS}, self.names
        )
        weights = model.load_weights()
        self._head_localizer = open_session(
            HEAD_LOCALIZER.architecture, weights, HEAD_LOCALIZER.name
        )
        self._landmark_network = open_session(
            LANDMARK_NETWORK.architecture, weights, LANDMARK_NETWORK.name, self._channel_indices
        )
        self._refiner = open_session(
            REFINER.architecture, weights, REFINER.name, self._channel_indices
        )

    def trace_film(self, pixels: Array) -> Tracing:
        """Detect all landmarks; raise InputError unless `pixels` is one lateral cephalogram."""
        return self.trace_head(self.find_single_head(pixels))

    def locate_head(self, pixels: Array) -> Head:
        """Find the most probable head in `pixels`, without validating the image."""
        return find_head(self._head_localizer, ImagePyramid.from_film(pixels), self._mean_tracing)

    @share_result
    def find_single_head(self, pixels: Array) -> Head:
        """Find the head, and reject an image with perspective distortion or a second head."""
        with ThreadPoolExecutor(1) as executor:
            perspective_future = executor.submit(check_perspective, pixels)
            head = self.locate_head(pixels)
            perspective_future.result()
        contains_head = partial(self._contains_head, head)
        check_single_head(
            head.film, head.frame, contains_head, _MIN_SECOND_FILM_MM, head.is_reliable
        )
        return head

    def _contains_head(self, first_head: Head, region: ImagePyramid) -> bool:
        """Screen `region` with the localizer, then confirm with the slower landmark network."""
        if not detect_head_in_region(self._head_localizer, first_head, region):
            return False
        logits = self._predict_logits(find_head(self._head_localizer, region, self._mean_tracing))
        return _is_lateral_film(
            decode_heatmaps(logits).apply_transform(LANDMARK_NETWORK.get_view_to_head())
        )

    @share_result
    def trace_head(self, head: Head) -> Tracing:
        """Detect the landmarks of a located `head`, with calibrated error ellipses."""
        confidence = ConfidenceCalibration.from_json(
            self._model.card["confidence"][self.convention]
        )
        proposals = dict(
            zip(self.names, confidence.create_proposals(self.detect_keypoints(head)), strict=True)
        )
        return complete_tracing(proposals, self.name)

    def detect_keypoints(self, head: Head) -> KeypointDetections:
        """Return uncalibrated detections, combined from two passes and a refinement.

        The second pass runs in a head frame that is refitted to the first.
        """
        to_head = LANDMARK_NETWORK.get_view_to_head()
        first_pass = decode_heatmaps(self._predict_logits(head)).apply_transform(to_head)
        centered_head = head.refit_frame(first_pass, self._frame_points)
        first_pass = first_pass.apply_transform(np.linalg.inv(centered_head.frame) @ head.frame)
        logits = self._predict_logits(centered_head)
        second_pass = decode_heatmaps(logits).apply_transform(to_head)
        _check_is_lateral_film(second_pass, centered_head)
        # The patch of the first pass may exclude a point that is on the film.
        first_pass = replace(first_pass, presence=second_pass.presence)
        estimates = combine_estimates(
            [first_pass, second_pass, self._refine_estimates(centered_head, second_pass)],
            _PASS_WEIGHTS,
        )
        estimates = replace(estimates, covariances=estimates.covariances + self._label_covariances)
        return KeypointDetections.from_estimates(
            estimates, logits, to_head, centered_head.film, centered_head.frame
        )

    def _predict_logits(self, head: Head) -> Array:
        patch = head.film.resample_patch(
            head.frame @ LANDMARK_NETWORK.get_view_to_head(), LANDMARK_NETWORK.size_pixels
        )
        return np.asarray(predict_heatmaps(self._landmark_network, [patch])[0])

    def _refine_estimates(
        self, head: Head, coarse_estimates: KeypointEstimates
    ) -> KeypointEstimates:
        """Refine each estimate, except the card's `unrefined`, on a patch centered on it."""
        indices = self._refined_indices
        patches = [
            head.film.resample_patch(
                head.frame @ REFINER.get_view_to_head(point), REFINER.size_pixels
            )
            for point in coarse_estimates.points[indices]
        ]
        offsets = decode_heatmaps(
            predict_heatmaps(self._refiner, patches)[np.arange(len(indices)), indices]
        ).apply_transform(REFINER.get_view_to_head())
        points = coarse_estimates.points.copy()
        points[indices] += offsets.points
        covariances = coarse_estimates.covariances.copy()
        covariances[indices] = offsets.covariances
        return KeypointEstimates(points, covariances, coarse_estimates.presence)


def _is_lateral_film(estimates: KeypointEstimates) -> bool:
    is_present = estimates.presence > 0.5
    if is_present.mean() < _MIN_PRESENT_FRACTION:
        return False
    return bool(np.median(estimates.radial_stds[is_present]) <= _MAX_MEDIAN_RADIAL_STD_MM)


def _check_is_lateral_film(estimates: KeypointEstimates, head: Head) -> None:
    if not _is_lateral_film(estimates):
        raise WrongImageError("The image is not a lateral cephalogram, or shows too little of one.")
    if 1 / get_scale(head.frame) > _MAX_MM_PER_PIXEL:
        raise WrongImageError(
            "The head has too few pixels to trace. Export the film at its full size."
        )
