"""The form that guides the placement of molar points and miniscrew sites, and shows the results."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from PIL.Image import Image
from slicer.i18n import tr as _

from growth_assessment.core.errors import InputError
from growth_assessment.core.geometry import Array
from growth_assessment.core.scan import apply_affine
from growth_assessment.features.suture.report import planning_images, suture_text
from growth_assessment.features.suture.result import PLANNING_POINTS, SutureAssessment
from growth_assessment.features.suture.scene.nodes import SUTURE_VIEW_MM, SutureNodes
from growth_assessment.features.suture.thickness import SITES
from growth_assessment.features.suture.transverse import MOLAR_POINTS
from growth_assessment.gui import forms, views
from growth_assessment.mrml.scan_node import ScanNode
from MidpalatalFusionLib.point_placement import PointPlacement
from MidpalatalFusionLib.region_views import align_views_to_region

_IMAGE_WIDTH_PIXELS = 400
_SECTION_PIXELS_PER_MM = 5
_TOOTH_VIEW_MM = 60
_MOLAR_VIEW_MM = 90
_MOLAR_VIEW_CENTER_MM = (0, -3, -18)  # in the region's frame, near the upper first molars


@dataclass(frozen=True)
class PlanningImages:
    """The form's images of one assessment. `site_sections` is None if no site is placed."""

    palatal_slice: Image
    thickness_map: Image
    site_sections: Image | None


def render_planning_images(assessment: SutureAssessment) -> PlanningImages:
    """Render the form's images. It accesses neither MRML nor Qt, so it can run on a thread."""
    return PlanningImages(
        planning_images.render_palatal_slice(assessment, _IMAGE_WIDTH_PIXELS),
        planning_images.render_thickness_map(assessment, _IMAGE_WIDTH_PIXELS),
        planning_images.render_site_sections(assessment, _SECTION_PIXELS_PER_MM, 3),
    )


class PlanningForm:
    """The controls and results of the bone thickness and the molars' measures."""

    def __init__(
        self,
        ui: forms.Widget,
        run_on_scan: Callable[[Callable[[ScanNode], object]], None],
        placement: PointPlacement,
    ) -> None:
        self._ui = ui
        self._placement = placement
        self._listed_names: list[str] = []
        self._shown_assessment: SutureAssessment | None = None
        self._pending_centers: dict[str, Array] = {}  # of the molars that the views have not shown
        ui.thicknessLabel.text = suture_text.THICKNESS_NOTE
        ui.transverseLabel.text = suture_text.TRANSVERSE_NOTE
        for widget, signal, action in (
            (ui.siteButton, "clicked()", self._place_site),
            (ui.molarsButton, "clicked()", self._place_molar_points),
            (ui.skipButton, "clicked()", lambda _scan: placement.skip_point()),
            (ui.showPointButton, "clicked()", self._center_on_point),
            (ui.removePointButton, "clicked()", self._remove_point),
        ):
            forms.connect_signal(widget, signal, partial(run_on_scan, action))

    def update_widgets(self, nodes: SutureNodes | None) -> None:
        """Update the instruction, and the list of placed points."""
        ui = self._ui
        name = self._placement.current_name
        instructions = []
        if name in PLANNING_POINTS:
            instructions = [_("Click in a slice view: {point}").format(point=PLANNING_POINTS[name])]
        if name in MOLAR_POINTS and name[-2:] in self._pending_centers:
            views.center_slices(self._pending_centers.pop(name[-2:]), _TOOTH_VIEW_MM)
        forms.show_notes(ui.placingLabel, instructions)
        ui.skipButton.visible = bool(instructions)
        names = list(nodes.planning.get_placed_points()) if nodes else []
        if names != self._listed_names:
            self._listed_names = names
            ui.pointBox.clear()
            ui.pointBox.addItems(names)
        for widget in (ui.pointBox, ui.showPointButton, ui.removePointButton):
            widget.visible = bool(names)
        ui.molarsButton.enabled = not set(MOLAR_POINTS) <= set(names)

    def show_assessment(self, assessment: SutureAssessment, images: PlanningImages) -> None:
        """Show the values of `assessment`, and its `images`."""
        if assessment is self._shown_assessment:
            return
        self._shown_assessment = assessment
        ui = self._ui
        forms.show_image(ui.slicePicture, images.palatal_slice)
        forms.show_image(ui.thicknessPicture, images.thickness_map)
        forms.show_image(ui.sitesPicture, images.site_sections)
        forms.show_notes(ui.sliceLabel, suture_text.list_slice_notes(assessment))
        rows = suture_text.build_planning_rows(assessment)
        forms.show_rows(ui.planningTable, (_("Measure"), _("Value")), rows)
        forms.show_notes(ui.reasonsLabel, suture_text.list_planning_reasons(assessment))

    def _place_site(self, scan: ScanNode) -> None:
        points = SutureNodes(scan).planning
        placed = points.get_placed_points()
        if not (free_names := [name for name in SITES if name not in placed]):
            raise InputError(_("Every site is placed. Drag one, or remove one first."))
        self._placement.start_placing(points, free_names[:1])

    def _place_molar_points(self, scan: ScanNode) -> None:
        nodes = SutureNodes(scan)
        placed = nodes.planning.get_placed_points()
        region = nodes.resolve_region()
        self._pending_centers = dict(region.molar_centers)
        if not placed.keys() & MOLAR_POINTS.keys():
            align_views_to_region(nodes)
            center = apply_affine(region.to_ras, np.array(_MOLAR_VIEW_CENTER_MM))
            views.center_slices(center, _MOLAR_VIEW_MM)
        names = [name for name in MOLAR_POINTS if name not in placed]
        self._placement.start_placing(nodes.planning, names)

    def _center_on_point(self, scan: ScanNode) -> None:
        point = SutureNodes(scan).planning.get_placed_points()[self._ui.pointBox.currentText]
        views.center_slices(point, SUTURE_VIEW_MM)

    def _remove_point(self, scan: ScanNode) -> None:
        self._placement.stop_placing()
        SutureNodes(scan).planning.unset_point(self._ui.pointBox.currentText)
