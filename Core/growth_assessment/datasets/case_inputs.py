"""The image inputs of a case, which the parent process parses and the worker reads."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from growth_assessment.core.calibration import Calibration
from growth_assessment.core.film import Film
from growth_assessment.core.patient import Patient
from growth_assessment.core.scan import Scan
from growth_assessment.core.shared_results import share_result
from growth_assessment.datasets.cohort import Case, parse_age_years, parse_sex
from growth_assessment.io.film import normalize_film, read_film
from growth_assessment.io.scan_checks import normalize_scan
from growth_assessment.io.tables import Row


@dataclass(frozen=True)
class FilmInput:
    """A film or its file, with its calibration overrides and patient.

    Attributes:
        image: A scan stands for the film derived from it. `RunCaseRequest` makes the replacement.
        is_uncalibrated: Whether to ignore the calibration in the file's header.
    """

    image: "Path | Film | ScanInput"
    is_uncalibrated: bool = False
    mm_per_pixel: float | None = None
    enlargement: float | None = None
    patient: Patient = field(default_factory=Patient)

    @classmethod
    def from_case(
        cls, case: Case, mm_per_pixel: float | None = None, enlargement: float | None = None
    ) -> "FilmInput":
        """Parse the file and calibration of `case`, whose row overrides the other arguments."""
        row_mm_per_pixel = None if case.is_nominal else case.row.get_number("mm_per_pixel")
        return cls(
            image=case.image.absolute(),
            is_uncalibrated=case.is_nominal,
            mm_per_pixel=row_mm_per_pixel or mm_per_pixel,
            enlargement=case.row.get_number("enlargement") or enlargement,
        )

    @share_result
    def read_film(self) -> Film:
        """Read the film, and apply the calibration overrides."""
        assert not isinstance(self.image, ScanInput)
        film = normalize_film(self.image) if isinstance(self.image, Film) else read_film(self.image)
        header = Calibration() if self.is_uncalibrated else film.calibration
        calibration = header.apply_overrides(self.mm_per_pixel, self.enlargement)
        return replace(film, calibration=calibration)


@dataclass(frozen=True)
class ScanInput:
    """A scan or its file or directory, and the series to read if it holds several."""

    image: Path | Scan
    series: str | None = None

    @share_result
    def read_scan(self) -> Scan:
        """Read the scan. This needs isal, which only the worker process is sure to have."""
        if isinstance(self.image, Scan):
            return normalize_scan(self.image)
        from growth_assessment.io.fast_scan_reader import open_scan

        return open_scan(self.image, self.series)


def parse_patient(row: Row) -> Patient:
    """Parse the columns `age` and `sex`."""
    return Patient(parse_age_years(row), parse_sex(row))


def parse_typed_patient(age_years: float | None, sex: str | None) -> Patient:
    """Validate an age and a sex that the user gave as options."""
    cells = {"age": "" if age_years is None else str(age_years), "sex": sex or ""}
    return parse_patient(Row(cells, "The patient"))
