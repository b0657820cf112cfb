"""The Widget class of the CVMStaging module."""

import math
from contextlib import suppress
from functools import partial

from PIL.Image import Image
from slicer.i18n import tr as _

from CVMStagingLib.blinding import MaskedFilm, get_blind_window
from CVMStagingLib.logic import CVMStagingLogic
from CVMStagingLib.series_form import SeriesForm
from growth_assessment.core.errors import InputError
from growth_assessment.core.geometry import Point
from growth_assessment.core.image_pyramid import ImagePyramid
from growth_assessment.core.tracing import Tracing, round_point
from growth_assessment.datasets.cohort import Case
from growth_assessment.features.cvm.point_classifiers import METHODS
from growth_assessment.features.cvm.report import maturity_text
from growth_assessment.features.cvm.report.overlay import render_grad_cam
from growth_assessment.features.cvm.requests import NeckAnalysis
from growth_assessment.features.cvm.result import Maturity, StagedNeck
from growth_assessment.features.cvm.scene.nodes import CvmNodes
from growth_assessment.features.landmarks.report.overlay import render_definition_image
from growth_assessment.features.landmarks.scene.nodes import CephNodes
from growth_assessment.gui import forms, packages, views
from growth_assessment.gui.film_panel import FilmPanel
from growth_assessment.gui.forms import show_image
from growth_assessment.mrml.film_node import FilmNode
from growth_assessment.mrml.nodes import Node
from growth_assessment.mrml.point_list import PointList

_CROP_DEBOUNCE_MS = 400


class CVMStagingWidget(FilmPanel):
    """The panel that stages cervical vertebral maturation and analyses growth series."""

    job = "cvm"
    main_button = _("Find the stage"), _("Points that you placed or accepted are kept")
    logic: CVMStagingLogic

    def setup(self) -> None:
        """Build the panel and connect its widgets."""
        self.set_up_panel(CVMStagingLogic())
        ui, logic = self.ui, self.logic
        self._rendered_prediction: object = None
        self._classified_crop: object = None
        self._crop_timer = forms.create_timer(_CROP_DEBOUNCE_MS, self._classify_crop, True)
        self.series = SeriesForm(
            self.resourcePath("UI/CVMStagingSeries.ui"), ui.seriesSection, self
        )
        ui.methodBox.addItems(list(METHODS.values()))
        self.add_background_export(ui.pdfButton, ".pdf", logic.create_pdf_export)
        self.add_background_export(ui.pictureButton, ".png", logic.create_image_export)
        for box in (ui.methodBox, ui.clinicianBox):
            forms.connect_signal(
                box,
                "currentIndexChanged(int)",
                partial(self.run_on_image, self._apply_stage_choices),
            )

    def cleanup(self) -> None:
        """Stop the crop timer and release the panel's resources."""
        self._crop_timer.stop()
        FilmPanel.cleanup(self)

    def get_point_list(self, film: FilmNode) -> PointList:
        """Return the vertebral landmarks of `film`."""
        return CvmNodes(film).points

    def read_face_points(self, film: FilmNode) -> dict[str, Point]:
        """Return the placed cephalometric landmarks of `film`."""
        return CephNodes(film).points.read_tracing().points

    def render_definition_image(self, name: str) -> Image | None:
        """Return the landmark `name` marked on the mean cephalogram."""
        return render_definition_image(name)

    def get_watched_nodes(self, film: FilmNode) -> list[Node | None]:
        """Return the neck crop node."""
        return [CvmNodes(film).crop_node]

    def run_job(self, film: FilmNode) -> None:
        """Start vertebra detection and staging on `film`."""
        self.runner.start_job(
            self.logic.create_neck_request(film), partial(self._apply_neck_analysis, film)
        )

    def _apply_neck_analysis(self, film: FilmNode, analysis: NeckAnalysis) -> None:
        self.logic.apply_neck(film, analysis)
        self.show_in_view(film)

    def begin_case(self, film: FilmNode, case: Case) -> None:
        """Display the case, masked outside C2 to C4 if it is labelled blind."""
        masked_film = MaskedFilm(film) if film.is_blind and not case.is_neck_crop else None
        FilmPanel.begin_case(self, film, case)
        if masked_film and get_blind_window(film) is None:
            if not self.can_run():
                raise InputError(
                    _("The film stays hidden, since the model is needed to locate C2 to C4.")
                )
            request = masked_film.create_window_request(self.logic)
            self.runner.start_job(request, partial(self._apply_blind_window, film, masked_film))

    def _apply_blind_window(
        self, film: FilmNode, masked_film: MaskedFilm, analysis: NeckAnalysis
    ) -> None:
        masked_film.apply_window(analysis)
        self.show_in_view(film)

    def accept_displayed_result(self, film: FilmNode) -> None:
        """Accept the unflagged points and, unless the film is blind, the predicted stage."""
        nodes = CvmNodes(film)
        neck = nodes.read_neck()
        if not film.is_blind and not neck.clinician_stage:
            with suppress(InputError):  # `update_widgets` displays the error
                nodes.write_choices(neck.method, self.logic.read_maturity(film).stage)
        FilmPanel.accept_displayed_result(self, film)

    def show_in_view(self, film: FilmNode) -> None:
        """Zoom the Red view to the neck, and hide the cephalometric tracing."""
        views.show_film(film, hidden=CephNodes(film).drawn_nodes, background=film.slab_node)
        if (window := get_blind_window(film)) is not None:
            views.zoom_to_point(
                film, round_point(window.mean(axis=0)), math.dist(window[0], window[2])
            )
        elif crop := CvmNodes(film).read_crop():
            views.zoom_to_point(film, crop.center, 2.3 * math.hypot(*crop.inferior_vector))

    def update_widgets(self, film: FilmNode | None) -> None:
        """Recompute the stage of `film`, and update the widgets and derived nodes."""
        ui = self.ui
        neck = CvmNodes(film).read_neck() if film else StagedNeck(Tracing())
        maturity = None
        notes = []
        if film and film.is_blind:
            CvmNodes(film).update_nodes(neck.tracing, None)
        elif film and CvmNodes(film).points.node:
            try:
                maturity = self.logic.read_maturity(film)
                notes = maturity.warnings
            except InputError as error:
                notes = [str(error)]
            CvmNodes(film).update_nodes(neck.tracing, maturity)
            if neck.image is None and CvmNodes(film).read_crop():
                notes.append(_("The neck crop has moved, so only the points count for now."))
                self._crop_timer.start()
        forms.show_notes(ui.warningsLabel, notes)
        forms.set_without_signals(ui.methodBox, "currentIndex", list(METHODS).index(neck.method))
        forms.set_without_signals(ui.clinicianBox, "currentIndex", neck.clinician_stage or 0)
        ui.methodBox.enabled = ui.clinicianBox.enabled = film is not None
        ui.reasonsSection.visible = ui.seriesSection.visible = not self.is_blind
        self.enable_exports(maturity is not None)
        self._show_maturity(maturity)
        self._show_grad_cam(film, maturity)
        self.series.update_widgets()

    def _show_maturity(self, maturity: Maturity | None) -> None:
        ui = self.ui
        forms.show_notes(ui.headlineLabel, [maturity.headline] if maturity else [])
        forms.show_notes(ui.timingLabel, [maturity.timing] if maturity else [])
        description = [maturity_text.describe_vertebrae(maturity)] if maturity else []
        forms.show_notes(ui.descriptionLabel, description)
        forms.show_notes(ui.basisLabel, [maturity_text.format_basis(maturity)] if maturity else [])
        probability_rows = maturity_text.build_probability_rows(maturity) if maturity else []
        forms.show_rows(ui.probabilityTable, maturity_text.STAGE_HEADER, probability_rows)
        ratio_rows = maturity_text.build_ratio_rows(maturity) if maturity else []
        forms.show_rows(ui.ratioTable, [_("Ratio"), _("Value")], ratio_rows)

    def _show_grad_cam(self, film: FilmNode | None, maturity: Maturity | None) -> None:
        prediction = maturity.image if maturity else None
        if (
            prediction is None or prediction != self._rendered_prediction
        ):  # rendering on each refresh slows dragging
            self._rendered_prediction = prediction
            image = (
                render_grad_cam(ImagePyramid.from_film(film.get_neck_pixels()), prediction, 180)
                if film and prediction
                else None
            )
            show_image(self.ui.heatPicture, image)

    def _apply_stage_choices(self, film: FilmNode) -> None:
        method = list(METHODS)[self.ui.methodBox.currentIndex]
        CvmNodes(film).write_choices(method, self.ui.clinicianBox.currentIndex or None)

    def _classify_crop(self) -> None:
        """Classify each crop position once, so a failed or cancelled job is not retried."""
        film = self.film
        crop = CvmNodes(film).read_crop() if film else None
        can_classify = not self.runner.is_running and packages.has_network_packages()
        if film and crop and crop != self._classified_crop and can_classify:
            self._classified_crop = crop
            request = self.logic.create_classify_request(film, crop)
            self.runner.start_job(request, partial(self.logic.apply_prediction, film, crop))
