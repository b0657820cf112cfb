"""The case that a rater has open. Only that case's nodes are added, saved or removed."""

from functools import partial
from time import monotonic

from growth_assessment.core.errors import InputError
from growth_assessment.datasets.case_inputs import FilmInput, parse_patient
from growth_assessment.io.files import atomic_write
from growth_assessment.io.patient_digest import read_patient_digests
from growth_assessment.io.scan_files import read_scan
from growth_assessment.mrml.bundles import create_private_scene, open_scene, save_scene
from growth_assessment.mrml.film_node import add_film
from growth_assessment.mrml.image_copies import (
    compute_edit_fingerprint,
    copy_annotations,
    copy_image,
    remove_image,
)
from growth_assessment.mrml.image_node import list_images
from growth_assessment.mrml.nodes import Node, Scene, get_json_attribute, set_json_attribute
from growth_assessment.mrml.patient_identity import set_patient_digests
from growth_assessment.mrml.scan_bundle import TaskRunner, save_scan_bundle
from growth_assessment.mrml.scan_node import add_scan
from growth_assessment.workflows.labelling.directory import LabellingDirectory

_IDLE_TIMEOUT_SECONDS = 300  # inactivity beyond this does not count as labelling time
_DRAFT_NODE_CLASS = "vtkMRMLScriptedModuleNode"


class OpenCase:
    """One case in the scene. A draft saves unaccepted work; only `accept_labels` changes labels."""

    def __init__(
        self, directory: LabellingDirectory, index: int, scene: Scene, run_task: TaskRunner
    ) -> None:
        self._directory = directory
        self._run_task = run_task
        self.case = directory.cases[index]
        is_blind = directory.settings.is_blind
        name = f"Case {index + 1}" if is_blind else self.case.name  # a name may reveal the label
        patient = parse_patient(self.case.row)
        self.seconds = 0.0
        if row := directory.labels.get(self.case.name):
            self.seconds = row.get_number("seconds") or 0.0
            self.node = self._add_accepted_image(scene)
        else:
            self.node = self._add_source_image(scene, name)
            read_digests = partial(read_patient_digests, self.case.image, self.case.series)
            set_patient_digests(self.node, run_task("Loading the case...", read_digests))
            if not is_blind:
                set_json_attribute(self.node, "Patient", patient.to_json())
        try:
            self._restore_draft()
        except InputError:
            self.close()
            raise
        self.node.SetName(name)
        set_json_attribute(self.node, "Blind", True if is_blind else None)
        self._full_image_data = self.node.GetImageData()  # the panel may display only a crop
        self._saved_fingerprint: object = None
        self._timer_start: float | None = None

    @property
    def is_accepted(self) -> bool:
        """Whether `labels.csv` lists the case."""
        return self.case.name in self._directory.labels

    @property
    def has_changed(self) -> bool:
        """Whether the case was edited since it was first displayed or last saved."""
        if self._saved_fingerprint is None:
            return False
        return compute_edit_fingerprint(self.node) != self._saved_fingerprint

    def record_initial_state(self) -> None:
        """Take the first displayed state as unedited, since displaying adjusts the markups."""
        if not self._saved_fingerprint:
            self._saved_fingerprint = compute_edit_fingerprint(self.node)

    def update_timer(self, keep_running: bool) -> None:
        """Add the time since the last call to `seconds`, and restart the timer if `goes_on`."""
        now = monotonic()
        if self._timer_start is not None:
            self.seconds += min(now - self._timer_start, _IDLE_TIMEOUT_SECONDS)
        self._timer_start = now if keep_running else None

    def save_draft(self) -> None:
        """Save the annotations and the labelling time, without the image."""
        self._directory.index_image(self.case)
        with (
            create_private_scene() as scene,
            atomic_write(self._directory.get_draft_path(self.case)) as temporary_path,
        ):
            draft_node = scene.AddNewNodeByClass(_DRAFT_NODE_CLASS)
            copy_annotations(self.node, draft_node)
            set_json_attribute(draft_node, "Seconds", self.seconds)
            visible_path = temporary_path.with_name("draft.mrb")  # Slicer cannot write a dotfile
            save_scene(scene, visible_path)
            visible_path.rename(temporary_path)
        self._saved_fingerprint = compute_edit_fingerprint(self.node)

    def accept_labels(self) -> None:
        """Save the case's scene and then list it, so that a crash never lists a partial scene."""
        path = self._directory.get_scene_path(self.case)
        seconds = self.seconds
        self._run_task("Saving the case...", partial(self._directory.index_image, self.case))
        with create_private_scene() as scene:
            image_copy = copy_image(self.node, scene)
            image_copy.SetAndObserveImageData(self._full_image_data)
            image_copy.SetName(self.case.name)
            set_json_attribute(image_copy, "Blind", None)
            if self._directory.settings.is_film_job:
                save_scene(scene, path)
            else:
                save_scan_bundle([image_copy], path, self._run_task)
        self._directory.record_case(self.case, path, seconds)
        self._saved_fingerprint = compute_edit_fingerprint(self.node)

    def close(self) -> None:
        """Remove the case's nodes from the scene."""
        remove_image(self.node)

    def _add_source_image(self, scene: Scene, name: str) -> Node:
        if self._directory.settings.is_film_job:
            film = self._run_task("Loading the case...", FilmInput.from_case(self.case).read_film)
            return add_film(scene, film, name, film.calibration.mm_per_pixel).node
        scan = self._run_task(
            "Loading the case...", partial(read_scan, self.case.image, self.case.series)
        )
        return add_scan(scene, scan, name).node

    def _add_accepted_image(self, scene: Scene) -> Node:
        path = self._directory.get_scene_path(self.case)
        with create_private_scene() as saved_scene:
            open_scene(saved_scene, path)
            images = list_images(saved_scene)
            if len(images) != 1:
                raise InputError(f"'{path.name}' should hold one image, and has {len(images)}.")
            return copy_image(images[0], scene)

    def _restore_draft(self) -> None:
        if not self._directory.has_draft(self.case):
            return
        with create_private_scene() as scene:
            open_scene(scene, self._directory.get_draft_path(self.case))
            draft_node = scene.GetFirstNodeByClass(_DRAFT_NODE_CLASS)
            self.seconds = get_json_attribute(draft_node, "Seconds")
            set_json_attribute(draft_node, "Seconds", None)
            copy_annotations(draft_node, self.node)
