"""Validation of the API's arguments, and their conversion to the jobs' inputs."""

import os
from collections.abc import Sequence
from pathlib import Path

from growth_assessment.core.calibration import PIXEL_SIZE_RANGE_MM, Calibration
from growth_assessment.core.errors import InputError
from growth_assessment.core.film import Film
from growth_assessment.core.scan import Scan
from growth_assessment.datasets.case_inputs import FilmInput, ScanInput, parse_typed_patient
from growth_assessment.workflows.discovery.film_inputs import is_scan_path

type StrPath = str | os.PathLike[str]


def list_paths(paths: Sequence[StrPath], parameter_name: str = "models") -> list[Path]:
    """Return `paths` as a list, or raise InputError if it is a single path."""
    if isinstance(paths, str | os.PathLike):
        raise InputError(f"{parameter_name} must be a list of paths, not a single path.")
    return [Path(path) for path in paths]


def check_calibration(mm_per_pixel: float | None, enlargement: float | None) -> None:
    """Raise InputError if a value is outside its range."""
    minimum, maximum = PIXEL_SIZE_RANGE_MM
    if mm_per_pixel is not None and not minimum <= mm_per_pixel <= maximum:
        raise InputError(f"mm_per_pixel must be from {minimum} to {maximum}, not {mm_per_pixel}.")
    Calibration(enlargement=enlargement)  # its constructor validates the range


def create_film_input(
    film: Film | Scan | StrPath,
    mm_per_pixel: float | None = None,
    enlargement: float | None = None,
    age_years: float | None = None,
    sex: str | None = None,
) -> FilmInput:
    """Return the input of a film job. A scan stands for the film that is derived from it."""
    check_calibration(mm_per_pixel, enlargement)
    image: Film | Path | ScanInput
    if isinstance(film, Film):
        image = film
    elif isinstance(film, Scan) or is_scan_path(Path(film)):
        image = create_scan_input(film)
    else:
        image = Path(film).absolute()
    return FilmInput(
        image,
        mm_per_pixel=None if mm_per_pixel is None else float(mm_per_pixel),
        enlargement=None if enlargement is None else float(enlargement),
        patient=parse_typed_patient(age_years, sex),
    )


def create_scan_input(scan: Scan | StrPath) -> ScanInput:
    """Return the input of a scan job."""
    return ScanInput(scan if isinstance(scan, Scan) else Path(scan).absolute())
