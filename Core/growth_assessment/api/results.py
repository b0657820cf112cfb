"""The results that the API returns, and their conversion from `result.json`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from growth_assessment.core.scan import Scan
from growth_assessment.core.tracing import Tracing
from growth_assessment.io import scan_files


@dataclass(frozen=True, eq=False)
class Result:
    """The base of every result.

    Attributes:
        content: The command line's `result.json`, without the key `case`.
        warnings: The messages to show beside the values.
    """

    content: dict[str, Any] = field(repr=False)
    warnings: list[str]


@dataclass(frozen=True, eq=False)
class LandmarkResult(Result):
    """The result of `detect_landmarks`.

    Attributes:
        tracing: `tracing.points` has each landmark's (x, y) in the pixels of `Film.pixels`, and
            `tracing.flagged_names` lists the landmarks that need review.
        measurements: Each angle, length and ratio by name; None if it cannot be reported.
        flagged_measurements: The names of the measurements that need review.
        diagnosis: The diagnosis in words. An asterisk marks what depends on a flagged landmark.
        ruler_mm_per_pixel: The pixel size that the film's ruler gives, if it could be read.
    """

    tracing: Tracing = field(repr=False)
    measurements: dict[str, float | None]
    flagged_measurements: list[str]
    diagnosis: str | None
    ruler_mm_per_pixel: float | None


@dataclass(frozen=True, eq=False)
class CvmResult(Result):
    """The result of `classify_cvm_stage`.

    Attributes:
        stage: The cervical vertebral maturation stage, from 1 to 6.
        stage_probabilities: The probabilities of stages 1 to 6.
        phase: "pre-pubertal", "pubertal" or "post-pubertal".
        needs_review: Whether a clinician must check the stage; `warnings` gives the reasons.
    """

    stage: int
    stage_probabilities: list[float]
    phase: str
    needs_review: bool


@dataclass(frozen=True, eq=False)
class GrowthResult(Result):
    """The result of `assess_growth`. The peak's values are None if the series shows no peak.

    Attributes:
        peak_age_years: The age at the fastest mandibular growth.
        peak_rate_mm_per_year: The growth rate of Co-Pog at the peak.
        is_peak_certain: Whether the peak, and so each film's phase, exceeds measurement error.
        summary: The finding as a sentence.
    """

    peak_age_years: float | None
    peak_rate_mm_per_year: float | None
    is_peak_certain: bool | None
    summary: str


@dataclass(frozen=True, eq=False)
class CanineResult(Result):
    """The result of `segment_canines`.

    Attributes:
        canines: For the FDI numbers 13 and 23, the tooth's measurements with its `review` flag
            and `review_reasons`, or None if it was not found.
        label_map: The values 13, 23 and 0, on the grid of the input scan.
    """

    canines: dict[int, dict[str, Any] | None]
    label_map: Scan = field(repr=False)


@dataclass(frozen=True, eq=False)
class SutureResult(Result):
    """The result of `assess_suture`.

    Attributes:
        texture: The gray-level co-occurrence features by name.
        density_ratio: The midpalatal suture density ratio, or None if it cannot be measured.
        needs_review: Whether a clinician must check the region; `warnings` gives the reasons.
    """

    texture: dict[str, float | None]
    density_ratio: float | None
    needs_review: bool


@dataclass(frozen=True, eq=False)
class PatientResult(Result):
    """The result of `assess_patient`. `content` lists the images, and how each job ended.

    Attributes:
        status: "ok"; "failed" if a job failed; "unchanged" if the files were already current; or
            "kept" if a user has edited one, so that none was replaced.
        scene_path: The scene with every image and editable result.
        report_path: The patient report.
        dicom_paths: The DICOM files for the PACS, if they were requested.
        results: Each job's `result.json`, by job name and then by image name.
    """

    status: str
    scene_path: Path
    report_path: Path
    dicom_paths: list[Path]
    results: dict[str, dict[str, dict[str, Any]]] = field(repr=False)


def create_landmark_result(content: dict[str, Any], _directory: Path) -> LandmarkResult:
    """Return the result whose `result.json` is `content`."""
    measurements = content["measurements"]
    return LandmarkResult(
        content,
        content["warnings"],
        tracing=Tracing.from_json(content),
        measurements={name: entry["value"] for name, entry in measurements.items()},
        flagged_measurements=[name for name, entry in measurements.items() if entry["review"]],
        diagnosis=content["diagnosis"]["summary"],
        ruler_mm_per_pixel=content["ruler"]["mm_per_pixel"] if content["ruler"] else None,
    )


def create_cvm_result(content: dict[str, Any], _directory: Path) -> CvmResult:
    """Return the result whose `result.json` is `content`."""
    return CvmResult(
        content,
        content["warnings"],
        stage=content["stage"],
        stage_probabilities=content["stage_probabilities"],
        phase=content["phase"],
        needs_review=content["review"],
    )


def create_growth_result(content: dict[str, Any], _directory: Path) -> GrowthResult:
    """Return the result whose `result.json` is `content`."""
    return GrowthResult(
        content,
        content["warnings"],
        peak_age_years=content["peak_age_years"],
        peak_rate_mm_per_year=content["peak_rate_mm_per_year"],
        is_peak_certain=content["phases_certain"],
        summary=content["summary"],
    )


def create_canine_result(content: dict[str, Any], directory: Path) -> CanineResult:
    """Return the result whose `result.json` is `content`."""
    return CanineResult(
        content,
        content["warnings"],
        canines={int(number): canine for number, canine in content["canines"].items()},
        label_map=scan_files.read_scan(directory / "canines.nrrd"),
    )


def create_suture_result(content: dict[str, Any], _directory: Path) -> SutureResult:
    """Return the result whose `result.json` is `content`."""
    return SutureResult(
        content,
        content["warnings"],
        texture=content["texture"],
        density_ratio=content["density"]["ratio"],
        needs_review=content["review"],
    )
