"""Reading a job's output directory as a result set."""

from pathlib import Path

from growth_assessment import registry
from growth_assessment.core.annotations import Annotations, ResultSet
from growth_assessment.core.errors import InputError
from growth_assessment.core.scene_adapter import LabelPolicy
from growth_assessment.io.files import read_json
from growth_assessment.io.output_manifest import OutputManifest
from growth_assessment.io.tables import read_table
from growth_assessment.workflows.batch.case_directory import CaseDirectory


def read_job_set(output_directory: Path, name: str, with_corrections: bool) -> ResultSet:
    """Read the results in `output_directory`.

    Args:
        output_directory: The directory that holds the job's `results.csv`.
        name: The set's name.
        with_corrections: Whether a scene that a user has saved replaces the job's result.
    """
    table = OutputManifest(output_directory).get_latest_path("results.csv")
    result_set = ResultSet(name, "a job's results", files=[table])
    corrected_count = 0
    for row in read_table(table, ["case", "status", "folder"]):
        case = row.get_text("case")
        case_directory = output_directory / row.get_text("folder")
        if row.get_text("status") == "failed" or not (case_directory / "result.json").is_file():
            result_set.add_case(case, f"The job gave no result. {row.get_text('message')}".strip())
            continue
        try:
            edited_files = CaseDirectory(case_directory).list_edited_files()
            if with_corrections and (scene := CaseDirectory(case_directory).find_corrected_scene()):
                from growth_assessment.workflows.comparison.scenes import read_scene_annotations

                annotations = read_scene_annotations(scene, result_set, LabelPolicy.DISPLAYED)
                corrected_count += 1
            else:
                annotations = _read_automatic_result(case_directory, edited_files, result_set)
            result_set.add_case(case, annotations | Annotations(person=row.get_text("person")))
        except InputError as error:
            result_set.add_case(case, str(error))
    if corrected_count:
        _mark_corrected(result_set, corrected_count)
    return result_set


def _mark_corrected(result_set: ResultSet, corrected_count: int) -> None:
    result_set.name += " corrected"
    result_set.kind = "a job's results, as corrected since"
    result_set.notes.append(f"A person has saved {corrected_count} of its scenes.")
    if unedited_count := len(result_set.annotations) - corrected_count:
        result_set.notes.append(
            f"The other {unedited_count} count as accepted. If nobody has checked them, they "
            "overstate the agreement with the automatic results."
        )


def _read_automatic_result(
    case_directory: Path, edited_files: list[str], result_set: ResultSet
) -> Annotations:
    """Return the annotations that the job wrote, and add their files to `result_set`."""
    result_path = case_directory / "result.json"
    result_set.files.append(result_path)
    try:
        result = read_json(result_path)
        reader = registry.load_annotation_reader(result["job"])
        for file_name in reader.result_files:
            if file_name in edited_files:
                raise InputError(f"{file_name} was edited, so the job's result is no longer there.")
            if (case_directory / file_name).exists():
                result_set.files.append(case_directory / file_name)
        return reader.read_result(result, case_directory)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError("Its result.json is damaged.") from None
