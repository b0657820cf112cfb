"""The API's functions that write files: an assessment, a patient report and a cohort table."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from growth_assessment.api.arguments import StrPath, check_calibration, list_paths
from growth_assessment.api.results import PatientResult
from growth_assessment.core.errors import InputError
from growth_assessment.core.letterhead import Letterhead
from growth_assessment.datasets.case_inputs import parse_typed_patient
from growth_assessment.io import letterhead as letterhead_files
from growth_assessment.io.files import read_json
from growth_assessment.workflows.assessment.settings import REPORT_FILE_NAME, AssessmentSettings
from growth_assessment.workflows.batch.case_directory import SCENE_FILE_NAME
from growth_assessment.workflows.cohort_export import table as cohort_table
from growth_assessment.workflows.cohort_export.table import CohortTable
from growth_assessment.workflows.dicom_export.requests import DICOM_DIRECTORY_NAME


def assess_patient(
    directory: StrPath,
    output_directory: StrPath,
    *,
    age_years: float | None = None,
    sex: str | None = None,
    mm_per_pixel: float | None = None,
    enlargement: float | None = None,
    ruler: str | None = None,
    letterhead: Letterhead | None = None,
    details_from_dicom: bool = False,
    dicom: bool = False,
    models: Sequence[StrPath] = (),
) -> PatientResult:
    """Run every job that applies to one patient's images, and write one scene and one report.

    Args:
        directory: The patient's films and scans, searched with its subdirectories.
        output_directory: Receives `results.csv`, and a subdirectory named after `directory`.
        age_years: The age at the latest image, in place of the DICOM header's.
        sex: "female" or "male", in place of the DICOM header's.
        mm_per_pixel: The pixel size of the films, in place of the DICOM header's.
        enlargement: The radiographic enlargement of the films, such as 1.08.
        ruler: "accept" calibrates each film by its ruler, unless `mm_per_pixel` is given.
        letterhead: The clinic's and the patient's details to print in the report.
        details_from_dicom: Whether to print the patient's name, ID and dates from the DICOM
            headers, where `letterhead` has none.
        dicom: Whether to also write the report and the teeth as DICOM, in the source study.
        models: Model directories to use in place of the shipped ones.

    Returns:
        The paths of the files, and each job's values. A failed job is listed in `warnings`.

    Raises:
        InputError: The directory mixes DICOM patients, or no job gave a result.

    Example:
        >>> result = assess_patient("patient", "out", age_years=12, sex="F", mm_per_pixel=0.2)
        >>> result.report_path.name, list(result.results)
        ('patient-report.pdf', ['landmarks', 'cvm'])
    """
    from growth_assessment.workflows.assessment.batches import create_assessment_batch

    check_calibration(mm_per_pixel, enlargement)
    settings = AssessmentSettings(
        Path(output_directory),
        patient=parse_typed_patient(age_years, sex),
        mm_per_pixel=None if mm_per_pixel is None else float(mm_per_pixel),
        enlargement=None if enlargement is None else float(enlargement),
        models=list_paths(models),
        options={"ruler": ruler},
        letterhead=letterhead or Letterhead(),
        prints_dicom_details=details_from_dicom,
        writes_dicom=dicom,
    )
    (outcome,) = create_assessment_batch([Path(directory)], settings).run_cases()
    if not (outcome.directory / "result.json").exists():
        raise InputError(outcome.message)
    content = read_json(outcome.directory / "result.json")
    del content["case"]
    results: dict[str, dict[str, dict[str, Any]]] = {}
    for entry in content["results"]:
        if entry["directory"]:
            result = read_json(outcome.directory / entry["directory"] / "result.json")
            results.setdefault(entry["job"], {})[entry["name"]] = result
    dicom_directory = outcome.directory / DICOM_DIRECTORY_NAME
    has_current_dicom = dicom and outcome.status != "kept"  # an earlier export lacks the edits
    return PatientResult(
        content,
        content["warnings"],
        status=outcome.status,
        scene_path=outcome.directory / SCENE_FILE_NAME,
        report_path=outcome.directory / REPORT_FILE_NAME,
        dicom_paths=sorted(dicom_directory.glob("*.dcm")) if has_current_dicom else [],
        results=results,
    )


def write_patient_report(
    scenes: Sequence[StrPath],
    output: StrPath,
    *,
    only: Sequence[str] = (),
    letterhead: Letterhead | None = None,
    details_from: Sequence[StrPath] = (),
) -> Path:
    """Write the report of one patient's saved scenes, with their corrections.

    Args:
        scenes: The patient's `.mrb` files.
        output: A directory, or a path that ends in `.pdf`.
        only: The names of the images and series to include; empty for all.
        letterhead: The clinic's and the patient's details to print.
        details_from: DICOM files, directories or zips of the patient. Their name, ID and dates
            are printed where `letterhead` has none.

    Returns:
        The path of the PDF.

    Raises:
        InputError: The scenes or the DICOM files are of several patients, or hold no result.

    Example:
        >>> result = assess_patient("patient", "out", age_years=12, sex="F", mm_per_pixel=0.2)
        >>> letterhead = Letterhead(clinic="Orthodontics", has_signature_line=True)
        >>> write_patient_report([result.scene_path], "signed.pdf", letterhead=letterhead).name
        'signed.pdf'
    """
    from growth_assessment.workflows.patient_report.scenes import report_scenes

    return report_scenes(
        list_paths(scenes, "scenes"),
        Path(output),
        only,
        letterhead=letterhead,
        dicom_paths=list_paths(details_from, "details_from"),
    )


def read_logo(path: StrPath) -> bytes:
    """Read a clinic's logo, for `Letterhead.logo_png`.

    Args:
        path: A PNG, JPEG, TIFF, BMP, GIF or WebP file.

    Returns:
        A PNG of print size.

    Raises:
        InputError: The file is missing, or is not a readable image.

    Example:
        >>> letterhead = Letterhead(logo_png=read_logo("film.jpg"))
    """
    return letterhead_files.read_logo(Path(path))


def export_cohort_table(
    result_directories: Sequence[StrPath], output_directory: StrPath
) -> CohortTable:
    """Write one table of a cohort's results, as corrected, with a row for each visit.

    Args:
        result_directories: Output directories of `assess` and of the single jobs.
        output_directory: Receives `cohort.csv`, `cohort.xlsx`, the codebook and the key.

    Returns:
        The rows, the codebook and the paths. An unreadable result is listed in `warnings`.

    Raises:
        InputError: A directory holds no results, or a patient is marked both female and male.

    Example:
        >>> _ = assess_patient("patient", "out", age_years=12, sex="F", mm_per_pixel=0.2)
        >>> (row,) = export_cohort_table(["out"], "study").rows
        >>> row["age_years"], row["landmarks_status"]
        (12.0, 'automatic')
    """
    directories = list_paths(result_directories, "result_directories")
    return cohort_table.export_cohort_table(directories, Path(output_directory))
