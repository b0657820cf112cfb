"""Exporting a directory of saved scenes as a cohort, so that corrections serve as labels."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from growth_assessment import registry
from growth_assessment.core.annotations import Annotations
from growth_assessment.core.errors import InputError
from growth_assessment.core.job_spec import InputKind, JobSpec
from growth_assessment.core.scene_adapter import LabelPolicy
from growth_assessment.datasets.validation import EXCLUDED_CASES_TABLE
from growth_assessment.io.scan_files import write_scan
from growth_assessment.io.tables import sanitize_file_name, write_table
from growth_assessment.mrml.bundles import create_private_scene, open_scene
from growth_assessment.mrml.film_node import FilmNode
from growth_assessment.mrml.nodes import Node
from growth_assessment.mrml.scan_node import ScanNode
from growth_assessment.workflows.labelling.directory import read_labels

type Row = dict[str, object]

_LABELLING_FILES = ("labels.csv", "labelling.json")
# The scene holds the image, and another rater's labels must not be attributed to this rater.
_SOURCE_COLUMNS = ("image", "mask", "series", "stage", "phase")


@dataclass(frozen=True)
class _ExportedImage:
    """The values of an exported image in `cases.csv`, and its rows in `landmarks.csv`."""

    values: Row
    point_rows: Sequence[Row] = ()


def export_scenes(
    scene_directory: Path,
    output_directory: Path,
    task: str,
    on_scene: Callable[[int, int], None] | None = None,
) -> Path:
    """Write the labelled images, their labels and `cases.csv`, and return the table's path.

    Only what a user corrected, accepted or recorded is a label. A scene counts as one person,
    unless `labels.csv` names the person.

    Args:
        scene_directory: The directory to search for scenes, recursively.
        output_directory: The directory to create.
        task: The training task whose labels are exported.
        on_scene: Called before each scene with the counts of finished scenes and of all scenes.
    """
    output_directory.mkdir(parents=True)
    spec = registry.get_job_spec(registry.get_task_job(task))
    label_description = registry.load_annotation_reader(spec.name).label_description
    unlabelled_reason = f"It does not hold {label_description} by a person."
    case_rows: list[Row] = []
    point_rows: list[Row] = []
    excluded_rows: list[Row] = []
    scenes = list(_list_scenes(scene_directory))
    for index, (path, name, listed_values) in enumerate(scenes):
        if on_scene:
            on_scene(index, len(scenes))
        try:
            if listed_values is None:
                raise InputError("Its labelling is not finished.")
            images = _export_scene(path, spec, output_directory / str(index))
            if not images:
                raise InputError(unlabelled_reason)
        except InputError as error:
            excluded_rows.append({"case": name, "reason": str(error)})
            continue
        for number, image in images.items():
            case = name if listed_values and number == 1 else f"{name} {number}"
            case_rows.append({"person": name, **listed_values, **image.values, "case": case})
            rater = listed_values.get("rater")
            point_rows += [{"case": case, "rater": rater, **row} for row in image.point_rows]
    if not case_rows:
        message = f"No scene in '{scene_directory.name}' holds {label_description} by a person."
        reasons = [row["reason"] for row in excluded_rows if row["reason"] != unlabelled_reason]
        raise InputError(f"{message} {reasons[0]}" if reasons else message)
    for table_name, rows in (
        ("cases.csv", case_rows),
        ("landmarks.csv", point_rows),
        (EXCLUDED_CASES_TABLE, excluded_rows),
    ):
        if rows:
            write_table(output_directory / table_name, rows)
    return output_directory / "cases.csv"


def _list_scenes(directory: Path) -> Iterator[tuple[Path, str, Row | None]]:
    """Yield each scene's path, case name and values in `labels.csv`.

    The values are empty for a scene outside a labelling directory, and None for one that such a
    directory does not list.
    """

    def get_relative_name(path: Path) -> str:
        return sanitize_file_name(path.relative_to(directory).as_posix())

    unlisted_paths = set(directory.rglob("[!.]*.mrb"))
    labelling_directories = {
        path.parent for name in _LABELLING_FILES for path in directory.rglob(name)
    }
    for labelling_directory in sorted(labelling_directories):
        is_root = labelling_directory == directory
        for case, row in read_labels(labelling_directory).items():
            path = labelling_directory / row.get_text("scene")
            unlisted_paths.discard(path)
            values: Row = {
                column: cell
                for column, cell in row.cells.items()
                if cell and column not in _SOURCE_COLUMNS
            }
            name = case if is_root else f"{get_relative_name(labelling_directory)}/{case}"
            yield path, name, {"person": case, **values}
    for path in sorted(unlisted_paths):
        is_unfinished = path.parent in labelling_directories
        yield path, get_relative_name(path.with_suffix("")), None if is_unfinished else {}


def _export_scene(path: Path, spec: JobSpec, path_stem: Path) -> dict[int, _ExportedImage]:
    """Export the labelled images of a scene, and return them by their 1-based number in it."""
    images = {}
    with create_private_scene() as scene:
        open_scene(scene, path)
        nodes = registry.load_scene_adapter(spec.name).list_input_nodes(scene)
        for number, node in enumerate(nodes, start=1):
            image_stem = path_stem.with_name(f"{path_stem.name}-{number}")
            if image := _export_image(node, spec, image_stem):
                images[number] = image
    return images


def _export_image(node: Node, spec: JobSpec, path_stem: Path) -> _ExportedImage | None:
    """Write the image and its label files. Return None, and write nothing, if it has no label."""
    labels_by_job = {
        job: registry.load_scene_adapter(job).read_annotations(node, LabelPolicy.TRAINING)
        for job in _list_exported_jobs(spec)
    }
    if all(labels.is_empty for labels in labels_by_job.values()):
        return None
    point_rows = []
    if spec.input_kind is InputKind.FILM:
        image_path = path_stem.with_suffix(".tif")
        Image.fromarray(FilmNode(node).get_pixels()).save(image_path)
        for labels in labels_by_job.values():
            point_rows += _build_point_rows(labels)
    else:
        image_path = path_stem.with_suffix(".nrrd")
        write_scan(image_path, ScanNode(node).get_scan())
    values: Row = {"image": image_path.name}
    for job, labels in labels_by_job.items():
        values |= registry.load_annotation_reader(job).write_cohort_labels(labels, path_stem)
    present_values = {column: value for column, value in values.items() if value is not None}
    return _ExportedImage(present_values, point_rows)


def _list_exported_jobs(spec: JobSpec) -> list[str]:
    """Return the jobs whose labels are exported. All trainable film jobs share one cohort."""
    if spec.input_kind is not InputKind.FILM:
        return [spec.name]
    return [
        other.name
        for other in registry.list_job_specs()
        if other.input_kind is InputKind.FILM and other.training_tasks
    ]


def _build_point_rows(labels: Annotations) -> list[Row]:
    return [
        {"landmark": name, "x": x, "y": y, "certainty": labels.point_certainties.get(name)}
        for name, (x, y) in labels.points.items()
    ]
