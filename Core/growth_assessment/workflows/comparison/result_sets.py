"""Reading the RESULTS arguments of `compare` as result sets."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from growth_assessment.core.annotations import ResultSet
from growth_assessment.core.errors import InputError
from growth_assessment.io.tables import find_table, is_table, sanitize_file_name
from growth_assessment.workflows.comparison.cohort_tables import read_cohort_sets
from growth_assessment.workflows.comparison.job_results import read_job_set


def read_result_sets(paths: Sequence[Path]) -> list[ResultSet]:
    """Read two or more result sets from `paths`.

    A job's output directory gives its corrected results. If it is the only path, or is given
    twice, it also gives its automatic results.
    """
    resolved_paths = [path.resolve() for path in paths]
    result_sets: list[ResultSet] = []
    for index, path in enumerate(resolved_paths):
        name = _choose_set_name(path, resolved_paths)
        repeat_count = resolved_paths[:index].count(path)
        is_job_output = (path / "results.csv").is_file()
        if not path.exists():
            raise InputError(f"'{paths[index]}' does not exist.")
        if repeat_count > (1 if is_job_output else 0):
            raise InputError(f"'{paths[index]}' is given twice.")
        if is_job_output:
            if repeat_count == 0:
                result_sets.append(read_job_set(path, name, with_corrections=True))
            if repeat_count == 1 or len(resolved_paths) == 1:
                result_sets.append(_read_automatic_set(path, name, result_sets))
        else:
            # Two tables in one directory would agree perfectly if both took its landmarks.csv.
            table_directories = [other.parent for other in resolved_paths if other.is_file()]
            is_only_table = table_directories.count(path.parent) == 1
            result_sets += _read_labelled_sets(path, name, is_only_table)
    result_sets = [
        result_set for result_set in result_sets if _is_comparable(result_set, result_sets)
    ]
    _check_sets(result_sets)
    _number_duplicate_names(result_sets)
    return result_sets


def _is_comparable(result_set: ResultSet, result_sets: Sequence[ResultSet]) -> bool:
    """Return whether there is another set, besides the raters that `result_set` averages."""
    return any(
        other is not result_set and not result_set.is_mean_of(other) for other in result_sets
    )


def _check_sets(result_sets: Sequence[ResultSet]) -> None:
    if len(result_sets) < 2:
        raise InputError("Give two or more sets of results, or a cohort with several raters.")
    for result_set in result_sets:
        if not result_set.annotations:
            cause = next(iter(result_set.problems.values()), "It lists no case.")
            raise InputError(f"'{result_set.name}' holds no result. {cause}")


def _read_automatic_set(
    output_directory: Path, name: str, result_sets: Sequence[ResultSet]
) -> ResultSet:
    if not any(result_set.name == f"{name} corrected" for result_set in result_sets):
        raise InputError(
            f"Nobody has corrected a scene in '{name}', so it is only one set. Give another too."
        )
    return read_job_set(output_directory, name, with_corrections=False)


def _read_labelled_sets(path: Path, name: str, is_only_table: bool) -> list[ResultSet]:
    """Read a cohort's table, a labelling directory or a directory of scenes."""
    if path.is_file() and is_table(path):
        if path.name == "results.csv":
            raise InputError("Give the folder that holds results.csv, not the file.")
        return read_cohort_sets(path, name, with_points=is_only_table or path.stem == "cases")
    is_labelling = (path / "labels.csv").is_file() or (path / "labelling.json").is_file()
    if is_labelling or any(path.rglob("[!.]*.mrb")):
        from growth_assessment.workflows.comparison.scenes import read_labelling_set, read_scene_set

        return [read_labelling_set(path, name) if is_labelling else read_scene_set(path, name)]
    if (table := find_table(path, "cases")).is_file():
        return read_cohort_sets(table, name, with_points=True)
    raise InputError(
        f"'{path.name}' is not a job's OUT folder, a cohort's table or a folder of scenes."
    )


def _choose_set_name(path: Path, paths: Sequence[Path]) -> str:
    """Return the fewest trailing components of `path` that distinguish it from other `paths`."""
    components = _get_name_components(path)
    other_components = [other for other in map(_get_name_components, paths) if other != components]
    count = 1
    while any(other[-count:] == components[-count:] for other in other_components):
        count += 1
    return sanitize_file_name("/".join(components[-count:]))


def _get_name_components(path: Path) -> tuple[str, ...]:
    if not is_table(path):
        return path.parts
    return path.parent.parts if path.stem == "cases" else path.with_suffix("").parts


def _number_duplicate_names(result_sets: Sequence[ResultSet]) -> None:
    name_counts = Counter(result_set.name for result_set in result_sets)
    for number, result_set in enumerate(result_sets, start=1):
        if name_counts[result_set.name] > 1:
            result_set.name += f" #{number}"
