"""The Widget class of the MidpalatalFusion module."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import slicer
from slicer.i18n import tr as _

from growth_assessment.core.errors import InputError
from growth_assessment.core.patient import Patient
from growth_assessment.features.suture.report import strip_images, suture_text
from growth_assessment.features.suture.report.stage_drawings import draw_stage_strip
from growth_assessment.features.suture.requests import LocatedSuture
from growth_assessment.features.suture.result import SutureAssessment
from growth_assessment.features.suture.scene.nodes import SutureNodes
from growth_assessment.features.suture.scene.result_nodes import HEADER, IMAGES
from growth_assessment.features.suture.stages import STAGES, describe_published_meaning
from growth_assessment.features.suture.texture import SETTINGS_TEXT
from growth_assessment.gui import forms, packages, views
from growth_assessment.gui.exports import write_in_background
from growth_assessment.gui.forms import show_image
from growth_assessment.gui.scan_panel import ScanPanel
from growth_assessment.mrml.nodes import Node, list_referenced_nodes
from growth_assessment.mrml.scan_node import ScanNode
from MidpalatalFusionLib.correction_form import CorrectionForm
from MidpalatalFusionLib.live import LiveAssessment
from MidpalatalFusionLib.logic import MidpalatalFusionLogic
from MidpalatalFusionLib.planning_form import PlanningForm
from MidpalatalFusionLib.point_placement import PointPlacement
from MidpalatalFusionLib.region_views import (
    align_views_to_region,
    align_views_to_slice,
    set_foreground_volume,
)

# Stored values, in the order of the combo boxes' items.
_STAGES = (None, *STAGES)
_LAYERS = (None, *IMAGES)
_STAGE_PIXELS = 150


class MidpalatalFusionWidget(ScanPanel):
    """The panel that locates the midpalatal suture, and shows and records its maturation."""

    job = "suture"
    main_button = _("Find the suture"), _("You are asked before your points are replaced")
    logic: MidpalatalFusionLogic

    def setup(self) -> None:
        """Build the panel and connect its widgets."""
        self.set_up_panel(MidpalatalFusionLogic())
        ui = self.ui
        self.live = LiveAssessment(self.schedule_refresh)
        self._has_texture = False
        self._is_prediction_pending = False
        self._is_slice_view_pending = False
        placement = PointPlacement()
        self.corrections = CorrectionForm(ui, self.run_on_image, placement)
        self.planning = PlanningForm(ui, self.run_on_image, placement)
        stage_labels = [f"{stage}. {description}" for stage, description in STAGES.items()]
        ui.stageBox.addItems([_("Not recorded"), *stage_labels])
        ui.layerBox.addItems([_("The scan alone"), *IMAGES.values()])
        ui.settingsLabel.text = SETTINGS_TEXT
        ui.ratioLabel.text = suture_text.RATIO_NOTE
        for label in (ui.fusedPicture, ui.flattenedPicture, ui.heatPicture):
            label.setFixedHeight(strip_images.HEIGHT_PIXELS)
        self.add_export(ui.pdfButton, ".pdf", self._write_pdf)
        edits: list[tuple[forms.Widget, str, Callable[[ScanNode], object]]] = [
            (ui.stageBox, "currentIndexChanged(int)", self._record_stage),
            (ui.ageBox, "valueChanged(double)", self._apply_patient),
            (ui.sexBox, "currentIndexChanged(int)", self._apply_patient),
            (ui.densityButton, "clicked()", partial(self._show_chart, "density")),
            (ui.widthButton, "clicked()", partial(self._show_chart, "width")),
            (
                ui.textureButton,
                "clicked()",
                lambda _scan: packages.ensure_installed(packages.TEXTURE),
            ),
            (ui.sliceButton, "clicked()", self._show_palatal_slice),
            (ui.classifyButton, "clicked()", self._classify_suture),
        ]
        for widget, signal, action in edits:
            forms.connect_signal(widget, signal, partial(self.run_on_image, action))
        forms.connect_signal(ui.layerBox, "currentIndexChanged(int)", self.schedule_refresh)

    def exit(self) -> None:
        """Remove the foreground volume when the user leaves the module."""
        ScanPanel.exit(self)
        set_foreground_volume(None)

    def cleanup(self) -> None:
        """Release the panel's resources and discard the cached assessment."""
        ScanPanel.cleanup(self)
        self.live.clear_cache()

    @property
    def is_measuring(self) -> bool:
        """Whether the displayed assessment is stale."""
        return self.live.is_stale

    def stop_tools(self) -> None:
        """Stop point placement and cancel a pending prediction."""
        self.corrections.stop_correction()
        self._is_prediction_pending = False

    def get_watched_nodes(self, scan: ScanNode) -> list[Node | None]:
        """Return the region's points and ROIs."""
        return SutureNodes(scan).list_markups()

    def run_job(self, scan: ScanNode) -> None:
        """Start locating the suture region in `scan`."""

        def confirm_replacement(names: list[str]) -> bool:
            question = _("You have changed {names}. Replace yours with the new points?")
            return forms.ask_confirmation(question.format(names=", ".join(names)))

        def apply_region(located: LocatedSuture) -> None:
            self.stop_tools()
            self.live.clear_cache()
            self.logic.apply_region(scan, located, confirm_replacement)
            self.show_in_view(scan)
            self.schedule_refresh()
            self._is_prediction_pending = self.logic.has_classifier  # runs after the assessment

        self.run_request(scan, self.logic.create_region_request(scan), apply_region)

    def accept_displayed_result(self, scan: ScanNode) -> None:
        """Require a stage, an age or an edited point. A prediction never becomes a label."""
        nodes = SutureNodes(scan)
        if not (nodes.stage or nodes.patient.age_years or nodes.list_user_edited_points()):
            raise InputError(_("Record the suture's stage first. Next leaves the case for later."))

    def _classify_suture(self, scan: ScanNode) -> None:
        if self.can_run():
            self._request_prediction(scan, self.live.compute_assessment(SutureNodes(scan)))

    def _request_prediction(self, scan: ScanNode, assessment: SutureAssessment) -> None:
        request = self.logic.create_prediction_request(assessment)
        self.run_request(scan, request, partial(self.logic.apply_prediction, scan))

    def _record_stage(self, scan: ScanNode) -> None:
        SutureNodes(scan).stage = _STAGES[self.ui.stageBox.currentIndex]

    def _apply_patient(self, scan: ScanNode) -> None:
        sex = forms.SEX_BOX_VALUES[self.ui.sexBox.currentIndex]
        SutureNodes(scan).patient = Patient(self.ui.ageBox.value or None, sex)

    def _show_palatal_slice(self, _scan: ScanNode) -> None:
        self.ui.layerBox.currentIndex = _LAYERS.index(None)
        self._is_slice_view_pending = True
        self.schedule_refresh()

    def _show_chart(self, name: str, scan: ScanNode) -> None:
        slicer.modules.plots.logic().ShowChartInLayout(SutureNodes(scan).results.get_chart(name))

    def _write_pdf(self, scan: ScanNode, path: Path) -> None:
        if packages.ensure_installed(packages.TEXTURE):
            write_in_background(
                self.logic.create_pdf_export(scan, self.live.compute_assessment(SutureNodes(scan))),
                path,
            )

    def show_in_view(self, scan: ScanNode) -> None:
        """Display `scan` with the slice views aligned to the region and, once known, its slice."""
        nodes = SutureNodes(scan)
        visible_nodes = nodes.points.node, nodes.planning.node, nodes.roi.node
        views.show_scan(
            scan,
            hidden=[node for node in list_referenced_nodes(scan.node) if node not in visible_nodes],
        )
        align_views_to_region(nodes)
        self._is_slice_view_pending = bool(nodes.points.get_placed_points())

    def update_widgets(self, scan: ScanNode | None) -> None:
        """Poll the assessment of `scan`, and update the widgets and derived nodes."""
        ui = self.ui
        nodes = SutureNodes(scan) if scan else None
        assessment = None
        notes = []
        self._has_texture = not packages.find_missing_requirements(packages.TEXTURE)
        if nodes and nodes.points.node:
            try:
                assessment = self.live.poll_assessment(nodes, self._has_texture)
                notes = assessment.warnings if assessment else []
            except InputError as error:
                notes = [str(error)]
        if not (nodes and nodes.points.node) or (notes and not assessment):
            self.live.clear_cache()
        for widget in (
            ui.slicePicture,
            ui.flattenedPicture,
            ui.planningResults,
            ui.densityTable,
            ui.modelSection,
        ):
            widget.enabled = not self.live.is_stale
        layer = None if self.corrections.is_on_sample else _LAYERS[ui.layerBox.currentIndex]
        if nodes and assessment and self.live.is_stale:
            self._update_forms(nodes)
            if layer:
                nodes.results.draw_image(assessment, layer)
            self._show_fusion(assessment)
            return
        self.enable_exports(assessment is not None)
        for widget in (ui.textureSection, ui.densitySection, ui.modelSection):
            widget.visible = not self.is_blind
        ui.densityButton.enabled = ui.widthButton.enabled = not self.is_blind
        if nodes and assessment:
            self._show_assessment(nodes, assessment)
        elif nodes and not self.live.is_stale:
            nodes.clear_results()
        ui.resultFrame.visible = assessment is not None
        forms.show_notes(ui.headlineLabel, [_format_headline(assessment)] if assessment else [])
        forms.show_notes(ui.warningsLabel, notes)
        self._update_forms(nodes)
        if self.is_entered:
            volume = nodes.results.get_volume(layer) if nodes and layer else None
            set_foreground_volume(volume, 0.5 if layer == "heat" else 1.0)

    def _update_forms(self, nodes: SutureNodes | None) -> None:
        self.corrections.update_widgets(nodes)
        self.planning.update_widgets(nodes)

    def _show_assessment(self, nodes: SutureNodes, assessment: SutureAssessment) -> None:
        ui = self.ui
        if self.is_blind:  # the measurements would reveal the stage
            for name in IMAGES:
                nodes.results.draw_image(assessment, name)
        else:
            nodes.update_nodes(assessment, self._has_texture)
        ui.textureButton.visible = not self._has_texture
        show_image(ui.flattenedPicture, strip_images.render_flattened_view(assessment))
        forms.show_rows(
            ui.densityTable,
            HEADER,
            [] if self.is_blind else suture_text.build_density_rows(assessment),
        )
        self._show_fusion(assessment)
        assert self.live.planning_images
        self.planning.show_assessment(assessment, self.live.planning_images)
        if self._is_slice_view_pending and self.is_entered:
            self._is_slice_view_pending = False
            align_views_to_slice(assessment.palatal_slice)
        self._show_recorded_values(nodes)
        self._show_prediction(assessment, nodes.prediction is not None)
        is_requested = self._is_prediction_pending
        self._is_prediction_pending = False
        if is_requested and assessment.is_classifiable:
            self._request_prediction(nodes.scan, assessment)

    def _show_fusion(self, assessment: SutureAssessment) -> None:
        show_image(self.ui.fusedPicture, strip_images.render_merged_images(assessment))
        rows = (
            suture_text.build_texture_rows(assessment)
            if self._has_texture and not self.is_blind
            else []
        )
        forms.show_rows(self.ui.textureTable, HEADER, rows)

    def _show_recorded_values(self, nodes: SutureNodes) -> None:
        ui = self.ui
        patient = nodes.patient
        show_image(ui.stagePicture, draw_stage_strip(nodes.stage, _STAGE_PIXELS))
        # The published ages could bias a blinded reading.
        stage = None if self.is_blind else nodes.stage
        forms.show_notes(ui.meaningLabel, [describe_published_meaning(stage)] if stage else [])
        forms.set_without_signals(ui.stageBox, "currentIndex", _STAGES.index(nodes.stage))
        forms.set_without_signals(ui.ageBox, "value", round(patient.age_years or 0, 2))
        forms.set_without_signals(
            ui.sexBox, "currentIndex", forms.SEX_BOX_VALUES.index(patient.sex)
        )

    def _show_prediction(self, assessment: SutureAssessment, has_stored_prediction: bool) -> None:
        ui = self.ui
        prediction = assessment.prediction
        if prediction:
            notes = [
                prediction.headline,
                prediction.basis,
                _("Model: {name}").format(name=prediction.model),
            ]
        elif has_stored_prediction:
            notes = [_("The region has changed since the model read it.")]
        elif self.logic.models:
            notes = []
        else:
            notes = [_("None is shipped. Choose yours under Advanced.")]
        forms.show_notes(ui.opinionLabel, notes)
        header = (prediction.target.title() if prediction else "", _("Probability"))
        forms.show_rows(ui.probabilityTable, header, suture_text.build_probability_rows(assessment))
        show_image(ui.heatPicture, strip_images.render_grad_cam(assessment))
        ui.classifyButton.visible = bool(self.logic.models)
        ui.classifyButton.enabled = ui.applyButton.enabled


def _format_headline(assessment: SutureAssessment) -> str:
    region = assessment.region
    sentences = []
    if not assessment.cut_ends:
        sentences.append(_("The suture is {length:.0f} mm long.").format(length=region.suture_mm))
    if not region.changed:
        sentences.append(_("The region is automatic."))
    elif set(region.changed) >= set(region.points):
        sentences.append(_("Set by hand: every point."))
    else:
        sentences.append(_("Set by hand: {names}.").format(names=", ".join(region.changed)))
    return " ".join(sentences)
