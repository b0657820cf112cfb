"""One patient's images, each with its name, age, sex and calibration."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from growth_assessment.core.errors import InputError
from growth_assessment.core.job_spec import InputKind
from growth_assessment.core.patient import Patient
from growth_assessment.datasets.case_inputs import FilmInput, parse_patient
from growth_assessment.datasets.cohort import Case
from growth_assessment.io.output_manifest import generate_numbered_names
from growth_assessment.io.patient_digest import read_header_fields
from growth_assessment.io.tables import Row
from growth_assessment.workflows.assessment.ages import (
    AGE_KEYWORDS,
    ImageAge,
    ImageDates,
    resolve_ages,
)
from growth_assessment.workflows.assessment.revisions import CorrectedScene
from growth_assessment.workflows.assessment.settings import AssessmentSettings
from growth_assessment.workflows.batch.output_directory import sanitize_directory_name
from growth_assessment.workflows.batch.planning import compute_digest
from growth_assessment.workflows.batch.source import InputSource
from growth_assessment.workflows.discovery.patients import PatientFiles, find_patient_files

_MAX_FILM_AGE_YEARS = 0.5  # an older film does not show the maturity at the scan
_SCAN_KEYWORDS = ("SeriesInstanceUID", "StudyDate", "Rows", "Columns", "NumberOfFrames")
_DICOM_SEXES = {"F": "female", "M": "male"}


@dataclass(frozen=True)
class PatientImage:
    """A film or scan of a patient.

    Attributes:
        name: Its name in the scene and the report, and that of its directories. It is unique.
        relative_path: Its path in the patient's directory, without the patient's details.
        row: Its row of `cases.csv`, if the directory has one.
        film_input: The input of the jobs on a film; None for a scan.
        key: A digest that identifies the image across runs; empty if it is unreadable. That of a
            DICOM scan is independent of the other files in its directory or archive.
        copy_warning: The warning about a copy of the image that has another date.
    """

    kind: InputKind
    name: str
    relative_path: str
    source: InputSource
    row: Row
    dates: ImageDates
    film_input: FilmInput | None
    key: str
    age: ImageAge = field(default_factory=ImageAge)
    sex: str | None = None
    copy_warning: str = ""

    @property
    def patient(self) -> Patient:
        """The age and sex at this image."""
        return Patient(self.age.years, self.sex)

    @property
    def review_reasons(self) -> list[str]:
        """The warnings about the age, for the report."""
        return list(filter(None, [self.age.warning, self.copy_warning]))

    def describe_copy(self) -> str:
        """Return the reason that a copy of this image is passed over."""
        return f"The file is a copy of '{self.relative_path}'."


@dataclass(frozen=True)
class PatientInput:
    """The images of one patient, films first.

    Attributes:
        skipped: Each path that is passed over, with the reason.
        notes: Warnings about the patient's results as a whole.
        corrected_scenes: The scenes whose corrections carry over, in order of precedence.
    """

    images: Sequence[PatientImage]
    skipped: Sequence[tuple[str, str]]
    notes: Sequence[str] = ()
    corrected_scenes: Sequence[CorrectedScene] = ()


def read_patient_input(directory: Path, settings: AssessmentSettings) -> PatientInput:
    """Find the images in `directory`, and read their headers. Raise InputError if refused."""
    files = find_patient_files(directory, settings.output_directory)
    images: list[PatientImage] = []
    header_sexes = set()
    for kind in (InputKind.FILM, InputKind.SCAN):
        for case in files.cases[kind]:
            source = InputSource(case.image, case.series)
            header = _read_header(kind, case)
            key = _compute_image_key(kind, source, header)
            if original := _find_original(kind, key, images):
                files.skipped[case.image] = original.describe_copy()
                continue
            header_sexes.add(_DICOM_SEXES.get(header.get("PatientSex", "").strip().upper()))
            film_input = None
            if kind is InputKind.FILM:
                film_input = FilmInput.from_case(case, settings.mm_per_pixel, settings.enlargement)
            name = _choose_name(files, kind, case, images)
            dates = ImageDates.from_header(kind, header, settings.letterhead.birth_date)
            relative_path = files.format_path(case.image)
            images.append(
                PatientImage(kind, name, relative_path, source, case.row, dates, film_input, key)
            )
    sex = _resolve_sex(settings.patient.sex, images, header_sexes)
    images = [replace(image, sex=sex) for image in assign_ages(images, settings.typed_age_years)]
    skipped = [(files.format_path(path), reason) for path, reason in files.skipped.items()]
    return PatientInput(images, skipped)


def assign_ages(
    images: Sequence[PatientImage], typed_age_years: float | None
) -> list[PatientImage]:
    """Return `images` with their ages: that of the row, or else from `resolve_ages`."""
    ages = resolve_ages([image.dates for image in images], typed_age_years)
    dated_images = []
    for image, age in zip(images, ages, strict=True):
        row_age_years = parse_patient(image.row).age_years
        dated_images.append(
            replace(image, age=ImageAge(row_age_years, is_exact=True) if row_age_years else age)
        )
    return dated_images


def needs_derived_film(scan: PatientImage, films: Sequence[PatientImage]) -> bool:
    """Return whether there is no film, or `scan` is known to be of a later visit than any."""
    return all(
        film.age.years and scan.age.years and scan.age.years - film.age.years > _MAX_FILM_AGE_YEARS
        for film in films
    )


def _compute_image_key(kind: InputKind, source: InputSource, header: Mapping[str, str]) -> str:
    if kind is InputKind.SCAN and header.get("SeriesInstanceUID"):
        return compute_digest([header[keyword] for keyword in _SCAN_KEYWORDS])
    return source.content_digest or ""


def _find_original(
    kind: InputKind, key: str, images: Sequence[PatientImage]
) -> PatientImage | None:
    return next((image for image in images if key and (image.kind, image.key) == (kind, key)), None)


def _read_header(kind: InputKind, case: Case) -> Mapping[str, str]:
    keywords = ["PatientSex", *AGE_KEYWORDS, *_SCAN_KEYWORDS]
    with suppress(InputError, OSError):  # the image's reader reports these
        return read_header_fields(case.image, keywords, case.series, kind is InputKind.FILM)
    return {}


def _choose_name(
    files: PatientFiles, kind: InputKind, case: Case, images: Sequence[PatientImage]
) -> str:
    """Return the file's name, or the image's kind if that name holds a detail of the patient."""
    base_name = case.name if files.hide_details(case.name) == case.name else kind.value
    used_names = {image.name.casefold() for image in images}
    names = generate_numbered_names(sanitize_directory_name(base_name))
    return next(name for name in names if name.casefold() not in used_names)


def _resolve_sex(
    typed_sex: str | None, images: Sequence[PatientImage], header_sexes: set[str | None]
) -> str | None:
    if typed_sex:
        return typed_sex
    row_sexes = {parse_patient(image.row).sex for image in images}
    sexes = (row_sexes - {None}) or (header_sexes - {None})
    if len(sexes) > 1:
        raise InputError(
            "The images are marked both female and male, so they may be of two patients. "
            "If they are of one, give the sex."
        )
    return next(iter(sexes), None)
