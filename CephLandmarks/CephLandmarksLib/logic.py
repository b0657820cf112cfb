"""The logic of the CephLandmarks module."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import slicer
from slicer.i18n import tr as _

from growth_assessment.core.errors import InputError
from growth_assessment.core.exports import Export
from growth_assessment.core.point_names import LANDMARKS, VERTEBRA_POINTS, normalize_point_name
from growth_assessment.core.tracing import Tracing
from growth_assessment.datasets.truncation import unset_truncated_landmarks
from growth_assessment.features.landmarks.custom_measures import read_custom_measures
from growth_assessment.features.landmarks.outputs import OUTPUT_WRITERS, TracedImage
from growth_assessment.features.landmarks.report import finding_text
from growth_assessment.features.landmarks.requests import LoadDetectorRequest, TraceFilmRequest
from growth_assessment.features.landmarks.result import TracedFilm
from growth_assessment.features.landmarks.scene.nodes import CephNodes
from growth_assessment.features.landmarks.selection import NO_ANALYSES, list_analysis_names
from growth_assessment.gui import packages
from growth_assessment.gui.film_logic import FilmLogic
from growth_assessment.io.model_directory import read_model
from growth_assessment.io.tables import write_table
from growth_assessment.mrml.film_node import FilmNode, list_films
from growth_assessment.reporting.case_outputs import create_overlay_export, create_report_export

TEMPLATES = "templates"


class CephLandmarksLogic(FilmLogic):
    """Traces a film of the scene, and exports its current state.

    Example:
        logic = CephLandmarksLogic()
        traced = logic.detect(logic.load_film(Path("film.dcm")))
        traced.measurements["ANB"].value
    """

    job = "landmarks"

    @property
    def detector(self) -> str | None:
        """TEMPLATES, or None to use the selected model, which defaults to the network."""
        return None if self.models else self.getParameterNode().GetParameter("Detector") or None

    @detector.setter
    def detector(self, detector: str | None) -> None:
        self.getParameterNode().SetParameter("Detector", detector or "")

    @property
    def uses_templates(self) -> bool:
        """Whether the template detector traces, instead of the network."""
        tasks = [read_model(Path(directory)).card["task"] for directory in self.models]
        return TEMPLATES in (self.detector, *tasks)

    @property
    def batch_options(self) -> dict[str, str]:
        options = {"detector": self.detector} if self.detector else {}
        if films := list_films(slicer.mrmlScene):
            selection = CephNodes(FilmNode(films[0])).selection
            if selection.names is not None:
                options["analyses"] = ",".join(selection.names) or NO_ANALYSES
        if table_path := self.getParameterNode().GetParameter("MeasuresTable"):
            options["measures"] = table_path
        return options

    def create_warm_up_request(self) -> LoadDetectorRequest:
        return LoadDetectorRequest(self.models, self.detector)

    @property
    def requirements(self) -> str:
        return packages.TEMPLATES if self.uses_templates else super().requirements

    def detect(self, film: FilmNode) -> TracedFilm:
        """Trace `film`, preserving user edits, and return its points and measurements."""
        self.apply_tracing(film, self.worker.run(self.create_trace_request(film)))
        return CephNodes(film).read_traced_film()

    def create_trace_request(self, film: FilmNode) -> TraceFilmRequest:
        """Return the request that traces `film` with the selected detector."""
        return TraceFilmRequest(self.get_model_input(film), self.models, self.detector)

    def apply_tracing(self, film: FilmNode, tracing: Tracing) -> None:
        """Write a model's tracing to the scene, preserving user edits."""
        tracing = unset_truncated_landmarks(tracing, film.calibration.derivation)
        CephNodes(film).apply_tracing(tracing)

    def define_landmark(self, film: FilmNode, name: str, definition: str) -> str:
        """Define a custom landmark for every film, and return its normalized name."""
        name = normalize_point_name(name)
        if not name:
            raise InputError(_("A landmark needs a name."))
        if name in (*LANDMARKS, *VERTEBRA_POINTS):
            message = _("{name} is a built-in landmark. Choose another name.")
            raise InputError(message.format(name=name))
        self.custom_landmarks |= {name: definition.strip()}
        CephNodes(film).points.define_landmarks(self.custom_landmarks)
        return name

    def select_analyses(self, film: FilmNode, names: Sequence[str]) -> None:
        """Show only the built-in analyses `names`, on every film of the scene."""
        nodes = CephNodes(film)
        has_all = set(names) == set(list_analysis_names())
        nodes.selection = replace(nodes.selection, names=None if has_all else tuple(names))

    def load_measures(self, film: FilmNode, path: Path) -> None:
        """Replace the user's measures by those of the table at `path`, on every film."""
        nodes = CephNodes(film)
        point_names = [*self.custom_landmarks, *nodes.points.read_tracing().landmarks]
        measures = read_custom_measures(path, point_names)
        nodes.selection = replace(nodes.selection, custom_measures=measures)
        self.getParameterNode().SetParameter("MeasuresTable", str(path))

    def remove_measures(self, film: FilmNode) -> None:
        """Remove the user's measures from every film."""
        nodes = CephNodes(film)
        nodes.selection = replace(nodes.selection, custom_measures=())
        self.getParameterNode().SetParameter("MeasuresTable", "")

    def create_pdf_export(self, film: FilmNode) -> Export:
        """Return the export of the PDF report."""
        return create_report_export(OUTPUT_WRITERS, film.node.GetName(), _read_traced_image(film))

    def create_image_export(self, film: FilmNode) -> Export:
        """Return the export of the overlay image."""
        return create_overlay_export(OUTPUT_WRITERS, _read_traced_image(film))

    def write_pdf(self, film: FilmNode, path: Path) -> None:
        """Write the PDF report to `path`."""
        self.create_pdf_export(film)(path)

    def write_image(self, film: FilmNode, path: Path) -> None:
        """Write the overlay image to `path`."""
        self.create_image_export(film)(path)

    def write_measurements(self, film: FilmNode, path: Path) -> None:
        """Write the measurements to `path` as a table."""
        write_table(path, finding_text.build_finding_rows(CephNodes(film).read_traced_film()))

    def write_points_table(self, film: FilmNode, path: Path) -> None:
        """Write the landmark coordinates to `path` as a table."""
        tracing = CephNodes(film).points.read_tracing()
        write_table(path, finding_text.build_landmark_rows(film.node.GetName(), tracing))


def _read_traced_image(film: FilmNode) -> TracedImage:
    return TracedImage(film.get_pixels(), CephNodes(film).read_traced_film())
