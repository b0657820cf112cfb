"""The data that a patient report takes from a scene, and the section that a job builds from it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from growth_assessment.core.errors import InputError
from growth_assessment.core.geometry import Array
from growth_assessment.core.patient import Patient

# Transforms from an earlier film's pixels to this film's, by that film's digest and the region.
type ManualFits = Mapping[tuple[str, str], Array]


@dataclass(frozen=True)
class NoResult:
    """A result that could not be computed, with the reason."""

    reason: str


@dataclass(frozen=True)
class DeferredResult:
    """A result that is too slow to compute in the GUI process."""

    compute_result: Callable[[], Any]


def try_read_result(read_result: Callable[[], Any]) -> Any:
    """Return the value of `read_result`, or a NoResult if it raises InputError."""
    try:
        return read_result()
    except InputError as error:
        return NoResult(str(error))


@dataclass(frozen=True, eq=False)
class ReportEntry:
    """One job's result for one image or series.

    Attributes:
        job: The job's name.
        name: The name of the image or series.
        patient: The age and sex recorded on it.
        result: The value of the job's `SceneAdapter.read_result`, or a NoResult.
        pixels: A film's intensities. None for other inputs, and for points without a film.
        patient_digests: One digest of the patient's identity for each DICOM image.
        review_reasons: Warnings in addition to the result's.
        manual_fits: The superimpositions on this film that a user has adjusted or confirmed.
        slab: The midsagittal slab of a derived film, on the grid of `pixels`.
    """

    job: str
    name: str
    patient: Patient
    result: Any
    pixels: Array | None = None
    patient_digests: Sequence[Any] = ()
    review_reasons: Sequence[str] = ()
    manual_fits: ManualFits = field(default_factory=dict)
    slab: Array | None = None

    @property
    def neck_pixels(self) -> Array | None:
        """The image on which the vertebrae are staged."""
        return self.pixels if self.slab is None else self.slab

    def has_same_film(self, other: "ReportEntry") -> bool:
        """Return whether both entries are of a film, with equal pixels."""
        if self.pixels is None or other.pixels is None:
            return False
        return self.pixels is other.pixels or np.array_equal(self.pixels, other.pixels)

    def format_source(self) -> str:
        """Return the name of the image or series, with the age if it is recorded."""
        age_years = self.patient.age_years
        return self.name if age_years is None else f"{self.name}, {age_years:.1f} years"


@dataclass(frozen=True)
class ReportFigure:
    """An image or drawing whose size the page layout chooses.

    Attributes:
        create_flowable: Returns a ReportLab flowable within a width and a height in points. The
            layout may call it several times, so it must not render an image.
        aspect_ratio: The preferred width divided by the height.
    """

    create_flowable: Callable[[float, float], Any]
    aspect_ratio: float


@dataclass(frozen=True)
class PlainSummary:
    """A section's part of the page for the patient and family.

    Its text has no technical term and no treatment advice. It words an automatic finding as a
    suggestion, and suits both a child's parents and an adult patient.

    Attributes:
        topic: The heading.
        explanation: What was examined.
        findings: The results, one paragraph each.
        uncertainty: How reliable the findings are.
        figure: An illustration.
    """

    topic: str
    explanation: str
    findings: Sequence[str]
    uncertainty: str
    figure: ReportFigure | None = None


@dataclass(frozen=True)
class ReportSection:
    """One result's parts of a patient report. Each page is a `reporting.page.Page`.

    Attributes:
        label: The heading of its row in the summary, such as the job's title.
        source: The image or series that the row describes.
        headlines: The main findings, one per line.
        details: Further lines in smaller type.
        review_reasons: Warnings, printed below the details.
        detail_page: The clinician's page. Its `technical_details` move to the appendix.
        is_earlier: Whether it is listed after the details, because other results of the same job
            are later or fill the summary.
        figure: The figure of its row.
        plain_summary: Its part of the page for the patient and family.
        referral_pages: Self-contained sheets for another specialist.
        limitations: What was not validated on patients. The first page lists these.
        has_result: False if the section only says why there is no result.
    """

    label: str
    source: str
    headlines: Sequence[str]
    details: Sequence[str] = ()
    review_reasons: Sequence[str] = ()
    detail_page: Any = None
    is_earlier: bool = False
    figure: ReportFigure | None = None
    plain_summary: PlainSummary | None = None
    referral_pages: Sequence[Any] = ()
    limitations: Sequence[str] = ()
    has_result: bool = True


class PatientReportRules(Protocol):
    """The parts of a patient report that depend on several results.

    Attributes:
        job_order: The order of the jobs' sections. Jobs that it omits come last.
    """

    job_order: tuple[str, ...]

    def merge_duplicates(self, entries: Sequence[ReportEntry]) -> list[ReportEntry]:
        """Return one entry for each job and film, where a film is in several scenes."""

    def find_conflicts(self, entry: ReportEntry, entries: Sequence[ReportEntry]) -> list[str]:
        """Return a warning for each way in which `entry` contradicts the other `entries`."""

    def build_change_sections(self, entries: Sequence[ReportEntry]) -> list[ReportSection]:
        """Return the sections on the change between `entries`, of one job and oldest first."""
