"""The Widget class of the CephLandmarks module."""

from contextlib import suppress
from functools import partial
from itertools import groupby

from PIL.Image import Image
from slicer.i18n import tr as _

from CephLandmarksLib.analysis_chooser import AnalysisChooser
from CephLandmarksLib.logic import TEMPLATES, CephLandmarksLogic
from CephLandmarksLib.superimposition_form import SuperimpositionForm
from CephLandmarksLib.tracing_view import TracingView
from growth_assessment.core.errors import InputError
from growth_assessment.core.geometry import Point
from growth_assessment.core.point_names import LANDMARKS
from growth_assessment.core.tracing import Tracing
from growth_assessment.datasets.cohort import Case
from growth_assessment.features.landmarks.report import finding_text
from growth_assessment.features.landmarks.report.overlay import render_definition_image
from growth_assessment.features.landmarks.result import Finding, TracedFilm
from growth_assessment.features.landmarks.review_order import sort_flagged_names
from growth_assessment.features.landmarks.scene.face_region import compute_face_region
from growth_assessment.features.landmarks.scene.nodes import CephNodes
from growth_assessment.gui import forms, views
from growth_assessment.gui.film_panel import FilmPanel
from growth_assessment.mrml.film_node import FilmNode
from growth_assessment.mrml.nodes import Node
from growth_assessment.mrml.point_list import PointList


class CephLandmarksWidget(FilmPanel):
    """The panel that detects landmarks and shows the cephalometric analysis."""

    job = "landmarks"
    main_button = _("Detect landmarks"), _("Points that you placed or accepted are kept")
    logic: CephLandmarksLogic

    def setup(self) -> None:
        """Build the panel and connect its widgets."""
        self.set_up_panel(CephLandmarksLogic())
        ui, logic = self.ui, self.logic
        self.add_form("CephLandmarksAdvanced", ui.advancedSection)
        self.analysis_chooser = AnalysisChooser(ui, logic, self.run_on_image)
        self.superimposition = SuperimpositionForm(self)
        self.tracing_view = TracingView(ui, self.run_on_image)
        self.add_background_export(ui.pdfButton, ".pdf", logic.create_pdf_export)
        self.add_background_export(ui.pictureButton, ".png", logic.create_image_export)
        self.add_export(ui.csvButton, ".csv", logic.write_measurements)
        self.add_export(ui.pointsCsvButton, ".csv", logic.write_points_table)
        forms.connect_click(
            ui.occlusalBox, partial(self.run_on_image, self._confirm_occlusal_plane)
        )
        forms.connect_click(ui.newLandmarkButton, partial(self.run_on_image, self._define_landmark))
        forms.connect_signal(ui.detectorBox, "currentIndexChanged(int)", self._choose_detector)

    def cleanup(self) -> None:
        """Stop observing the view, and release the panel's resources."""
        self.tracing_view.cleanup()
        FilmPanel.cleanup(self)

    def show_in_view(self, film: FilmNode) -> None:
        """Display `film`, zoomed to the face once it is traced."""
        views.show_film(film)
        if region := compute_face_region(self.get_point_list(film).read_tracing().points):
            views.zoom_to_point(film, *region)

    def begin_case(self, film: FilmNode, case: Case) -> None:
        """Display the case, and add the custom landmarks to its point list."""
        FilmPanel.begin_case(self, film, case)
        if definitions := self.logic.custom_landmarks:
            self.get_point_list(film).define_landmarks(definitions)

    def get_point_list(self, film: FilmNode) -> PointList:
        """Return the cephalometric landmarks of `film`."""
        return CephNodes(film).points

    def get_review_order(self, film: FilmNode) -> list[str]:
        """Return the flagged landmarks, first those that change a measure most."""
        return sort_flagged_names(self.get_point_list(film).read_tracing())

    def read_face_points(self, film: FilmNode) -> dict[str, Point]:
        """Return the placed cephalometric landmarks of `film`."""
        return CephNodes(film).points.read_tracing().points

    def render_definition_image(self, name: str) -> Image | None:
        """Return the landmark `name` marked on the mean cephalogram."""
        return render_definition_image(name)

    def get_watched_nodes(self, film: FilmNode) -> list[Node | None]:
        """Return the nodes of the occlusal plane and of the curve handles."""
        nodes = CephNodes(film)
        return [nodes.occlusal_node, nodes.anatomy.handles_node]

    def run_job(self, film: FilmNode) -> None:
        """Start landmark detection on `film`."""
        self.runner.start_job(
            self.logic.create_trace_request(film), partial(self._apply_tracing, film)
        )

    def _apply_tracing(self, film: FilmNode, tracing: Tracing) -> None:
        self.logic.apply_tracing(film, tracing)
        if self.is_entered:
            self.show_in_view(film)

    def update_widgets(self, film: FilmNode | None) -> None:
        """Recompute the analysis of `film`, and update the widgets and derived nodes."""
        traced = CephNodes(film).read_traced_film() if film else TracedFilm(Tracing())
        is_traced = bool(traced.tracing.points)
        if film:
            CephNodes(film).update_nodes(traced)
        self.tracing_view.update_widgets(film)
        forms.show_notes(self.ui.warningsLabel, traced.warnings if is_traced else [])
        headlines = [traced.diagnosis.summary, _format_headline(traced.tracing)]
        forms.show_notes(self.ui.headlineLabel, list(filter(None, headlines)) if is_traced else [])
        forms.show_notes(self.ui.diagnosisNotesLabel, traced.diagnosis.notes)
        self.analysis_chooser.show_selection(traced.selection, has_film=film is not None)
        self._show_detector()
        self.superimposition.update_widgets(film)
        self.ui.newLandmarkButton.enabled = film is not None
        self.ui.occlusalBox.enabled = is_traced
        self.ui.occlusalBox.checked = traced.occlusal_line is not None
        self.enable_exports(is_traced)
        coverage = finding_text.describe_norm_coverage(traced)
        forms.show_notes(self.ui.normsLabel, [coverage] if is_traced and coverage else [])
        self._show_analysis(traced.shown_findings if is_traced else [])

    def _show_analysis(self, findings: list[Finding]) -> None:
        lines: list[Finding | str] = []
        for analysis, group in groupby(findings, key=finding_text.format_analysis_title):
            lines += [analysis, *group]
        rows = [
            [line, *[""] * 4]
            if isinstance(line, str)
            else [line.name, *finding_text.format_finding(line)]
            for line in lines
        ]
        table = self.ui.analysisTable
        forms.show_rows(table, ["", _("Value"), "± 95%", _("Norm"), _("Deviation")], rows)
        for row, line in enumerate(lines):
            if isinstance(line, str):
                forms.set_bold(table.item(row, 0))
                continue
            forms.set_warning_color(table.item(row, 1), line.measurement.needs_review)
            forms.set_bold(table.item(row, 4), abs(line.deviation_sd or 0) > 2)
            table.item(row, 3).setToolTip(finding_text.format_norm_source(line))
            table.item(row, 4).setToolTip(line.note)

    def _show_detector(self) -> None:
        box = self.ui.detectorBox
        box.enabled = not self.logic.models
        with suppress(InputError):  # the model path may be partly typed
            forms.set_without_signals(box, "currentIndex", int(self.logic.uses_templates))

    def _choose_detector(self) -> None:
        self.logic.detector = TEMPLATES if self.ui.detectorBox.currentIndex else None

    def _define_landmark(self, film: FilmNode) -> None:
        if name := forms.ask_text(_("The new landmark's short name:")):
            definition = forms.ask_text(_("Its definition, which raters will see:"))
            name = self.logic.define_landmark(film, name, definition)
            self.review.start_review(self.get_point_list(film), [name])

    def _confirm_occlusal_plane(self, film: FilmNode) -> None:
        nodes = CephNodes(film)
        if nodes.occlusal_node:
            nodes.confirm_occlusal_plane(self.ui.occlusalBox.checked)
        else:  # no cusp landmarks, as in a young child: it is drawn posterior to anterior
            views.start_place_mode(nodes.add_occlusal_node())


def _format_headline(tracing: Tracing) -> str:
    custom_names = ", ".join(name for name in tracing.points if name not in LANDMARKS)
    template: str = _("{count} points are placed.")
    if custom_names:
        template = _("{count} points are placed, with {names}.")
    return template.format(count=len(tracing.points), names=custom_names)
