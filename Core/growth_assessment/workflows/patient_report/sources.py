"""The images and series of a scene that have results, and reading those results as corrected."""

import hashlib
from collections.abc import Iterator, Mapping
from functools import partial

from growth_assessment.core.job_spec import InputKind
from growth_assessment.core.report import ReportEntry, try_read_result
from growth_assessment.core.scene_adapter import SceneAdapter
from growth_assessment.mrml.bundles import list_nodes
from growth_assessment.mrml.film_node import FilmNode
from growth_assessment.mrml.film_overlay import read_manual_fits
from growth_assessment.mrml.image_node import ImageNode
from growth_assessment.mrml.nodes import Node, Scene
from growth_assessment.mrml.patient_identity import (
    get_linked_films,
    get_patient_digests,
    get_patient_key,
)
from growth_assessment.workflows.patient_report.notices import get_age_warnings
from growth_assessment.workflows.scene_inputs import list_scene_inputs


class ResultSource:
    """A film, scan or series with results. Nothing is measured until `read_entries` is called."""

    def __init__(self, node: Node, kind: InputKind, adapters: Mapping[str, SceneAdapter]) -> None:
        """Take `adapters` by job name, for one or more jobs that have a result on `node`."""
        self.node = node
        self.kind = kind
        self.adapters = adapters
        self._first_adapter = next(iter(adapters.values()))
        self.name = self._first_adapter.get_name(node)
        self.patient = self._first_adapter.read_patient(node)

    def list_report_packages(self) -> list[str]:
        """Return the pip requirements of its sections, besides those of every report."""
        adapters = self.adapters.values()
        return [package for adapter in adapters for package in adapter.report_packages]

    def read_entries(self) -> Iterator[ReportEntry]:
        """Yield one entry per job, with its result or the reason that it has none."""
        pixels = self._first_adapter.copy_pixels(self.node)
        patient_digests = get_patient_digests(self.node)
        fits = {} if pixels is None else read_manual_fits(FilmNode(self.node))
        slab = None if pixels is None else FilmNode(self.node).get_slab()
        for job, adapter in self.adapters.items():
            result = try_read_result(partial(adapter.read_result, self.node))
            yield ReportEntry(
                job,
                self.name,
                self.patient,
                result,
                pixels,
                patient_digests,
                review_reasons=get_age_warnings(self.node, self.patient.age_years),
                manual_fits=fits,
                slab=slab,
            )

    def compute_content_digests(self) -> set[str]:
        """Return digests that identify the image, or each film of the series."""
        content_keys = self._first_adapter.list_content_keys(self.node)
        return {hashlib.sha256(key).hexdigest()[:16] for key in content_keys}

    def is_linked_to(self, node: Node) -> bool:
        """Return whether `node` is this source, has its patient, or is in its series."""
        if node is self.node:
            return True
        if (key := get_patient_key(node)) and key == get_patient_key(self.node):
            return True
        patient_digests = get_patient_digests(node)
        if patient_digests and patient_digests == get_patient_digests(self.node):
            return True
        return any(
            {self.node, node} <= {series_node, *get_linked_films(series_node)}
            for series_node in list_nodes(node.GetScene())
        )


def list_sources(scene: Scene) -> list[ResultSource]:
    """Return the inputs in `scene` that hold a result of any job."""
    sources = []
    for scene_input in list_scene_inputs(scene):
        node = scene_input.node
        if scene_input.kind is not InputKind.SERIES:
            ImageNode(node).sync_child_transforms()
        adapters = {
            job: adapter
            for job, adapter in scene_input.adapters.items()
            if adapter.has_result(node)
        }
        if adapters:
            sources.append(ResultSource(node, scene_input.kind, adapters))
    return sources
