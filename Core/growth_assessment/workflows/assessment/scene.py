"""The private scene that gathers one patient's results. This module imports Slicer."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from growth_assessment import registry
from growth_assessment.core.errors import InputError
from growth_assessment.core.job_spec import InputKind
from growth_assessment.core.report import ReportEntry
from growth_assessment.core.scene_image import SceneImage
from growth_assessment.io.files import read_json
from growth_assessment.io.patient_digest import read_patient_digests
from growth_assessment.mrml.film_node import is_film
from growth_assessment.mrml.image_node import ImageNode, list_images
from growth_assessment.mrml.nodes import Node, Scene, set_json_attribute
from growth_assessment.mrml.patient_identity import (
    set_image_key,
    set_patient_digests,
    set_patient_key,
)
from growth_assessment.mrml.scan_bundle import save_scan_bundle
from growth_assessment.workflows.assessment.ages import ImageAge
from growth_assessment.workflows.assessment.inputs import PatientImage
from growth_assessment.workflows.assessment.outcomes import OK, JobOutcome
from growth_assessment.workflows.assessment.scene_corrections import (
    load_corrected_images,
    merge_calibration,
    merge_patient,
    record_assessed_values,
)
from growth_assessment.workflows.batch.case_request import write_result
from growth_assessment.workflows.dicom_export.scene_images import read_scene_images
from growth_assessment.workflows.patient_report.notices import (
    JobNotice,
    append_notices,
    read_notice_entries,
    set_age_warnings,
    set_job_notices,
)
from growth_assessment.workflows.patient_report.sources import list_sources


class PatientScene:
    """Adds each job's result to `scene`, with one volume node for each image.

    Args:
        scene: An empty private scene.
        patient_key: The value that links the nodes as one patient's.
    """

    def __init__(self, scene: Scene, patient_key: str) -> None:
        self._scene = scene
        self._patient_key = patient_key
        self._images: dict[Node, PatientImage] = {}
        self._corrected_nodes: list[Node] = []
        self._calibrated_nodes: list[Node] = []

    def add_corrected_images(
        self, path: Path, images: Sequence[PatientImage]
    ) -> list[PatientImage]:
        """Add those of `images` that the scene at `path` has and this one lacks, and return them.

        Raises:
            InputError: The scene at `path` is damaged.
        """
        added_keys = {image.key for image in self._images.values()}
        images_by_key = {image.key: image for image in images if image.key not in added_keys}
        keys_by_node = load_corrected_images(self._scene, path, images_by_key)
        for node, key in keys_by_node.items():
            image = images_by_key[key]
            if any(node.GetName() == other.name for other in images if other.key != key):
                node.SetName(image.name)  # a job finds its image's node by name
            patient = merge_patient(node, image.patient)
            if patient.age_years != image.age.years:
                age = ImageAge(patient.age_years, is_exact=patient.age_years is not None)
                image = replace(image, age=age, copy_warning="")
            self._register_image(node, image)
            self._corrected_nodes.append(node)
        return [image for key, image in images_by_key.items() if key in keys_by_node.values()]

    def add_result(self, job: str, image: PatientImage, directory: Path) -> None:
        """Add the result that `job` wrote to `directory`, unless its image is a corrected one."""
        result = read_json(directory / "result.json")
        adapter = registry.load_scene_adapter(job)
        node = self._find_node(image, adapter.list_input_nodes(self._scene))
        if node in self._corrected_nodes:
            # As on a new film, the first job sets the scale.
            if is_film(node) and "calibration" in result and node not in self._calibrated_nodes:
                self._calibrated_nodes.append(node)
                merge_calibration(node, result["calibration"])
            return
        adapter.write_result(self._scene, result, directory)
        for node in list_images(self._scene):
            if node not in self._images:
                set_json_attribute(node, "Patient", image.patient.to_json())
                record_assessed_values(node)
                self._register_image(node, image)

    def _register_image(self, node: Node, image: PatientImage) -> None:
        self._images[node] = image
        assert image.source.path
        set_patient_digests(node, read_patient_digests(image.source.path, image.source.series))
        set_patient_key(node, self._patient_key)
        set_image_key(node, image.key)
        set_age_warnings(node, image.age.years, image.review_reasons)

    def _find_node(self, image: PatientImage, nodes: Sequence[Node]) -> Node | None:
        return next((node for node in nodes if self._images[node].name == image.name), None)

    def list_dated_films(self) -> list[Node]:
        """Return one film for each exact age. Real and derived films are not mixed."""
        images = self._images
        films = [node for node in images if is_film(node) and images[node].age.is_exact]
        real_films = [node for node in films if images[node].kind is InputKind.FILM]
        return list({images[node].age.years: node for node in real_films or films}.values())

    def add_series(self, job: str, name: str, films: Sequence[Node], directory: Path) -> None:
        """Run the series job `job` on `films`, and write its result.json to `directory`."""
        adapter = registry.load_scene_adapter(job)
        result = adapter.write_series(name, films)
        for node in adapter.list_input_nodes(self._scene):
            set_patient_key(node, self._patient_key)
        write_result(directory, job, name, result.content)

    def store_notices(self, outcomes: Sequence[JobOutcome]) -> None:
        """Store why a job of `outcomes` has no result: on its image, or else on every image."""
        notices: dict[Node, list[JobNotice]] = {node: [] for node in self._images}
        for outcome in outcomes:
            adapter = registry.load_scene_adapter(outcome.job)
            image, node = outcome.image, None
            if image:
                node = self._find_node(image, [*adapter.list_input_nodes(self._scene), *notices])
            if outcome.status != OK:
                reason = outcome.format_stored_reason()
            elif node in self._corrected_nodes and not adapter.has_result(node):
                reason = "The corrected scene lacks this result. Run the job in its panel."
            else:
                continue
            if node:
                notices[node].append(JobNotice(outcome.job, reason))
                continue
            notice = JobNotice(
                outcome.job, reason, outcome.name, image.age.years if image else None
            )
            for node_notices in notices.values():
                node_notices.append(notice)
        for node, node_notices in notices.items():
            set_job_notices(node, node_notices)

    def read_entries(
        self, outcomes: Sequence[JobOutcome], deferred_entries: Sequence[ReportEntry]
    ) -> list[ReportEntry]:
        """Return the entries that `report` will read, once `deferred_entries` are in the scene."""
        self.store_notices(outcomes)
        sources = list_sources(self._scene)
        entries = [entry for source in sources for entry in source.read_entries()]
        notices = [entry for node in self._images for entry in read_notice_entries(node)]
        return append_notices([*entries, *deferred_entries], notices)

    def read_images(self) -> list[SceneImage]:
        """Return the films and scans, for the DICOM export."""
        return read_scene_images(list_sources(self._scene))

    def save_bundle(self, path: Path) -> None:
        """Save the scene to `path`. The nodes lose their voxels, so this is the last call."""
        if not self._images:
            raise InputError("No result could be added to it.")
        ImageNode(next(iter(self._images))).show_only_annotations()  # the image in the Red view
        save_scan_bundle(list(self._images), path, lambda _message, task: task())
