"""The images of a canine assessment, each rendered once for all the pages that show it."""

from functools import cached_property

from PIL.Image import Image

from growth_assessment.features.canine.report.overlay import crop_overlay_row, render_canine_overlay
from growth_assessment.features.canine.report.panorama import render_panorama
from growth_assessment.features.canine.report.rendering import render_teeth_views
from growth_assessment.features.canine.report.root_sections import render_root_sections
from growth_assessment.features.canine.report_input import CanineReportInput


class CanineImages:
    """Renders each image of `result` on first use."""

    def __init__(self, result: CanineReportInput, overlay: Image | None = None) -> None:
        """Take the output of `render_canine_overlay` in `overlay`, if it exists already."""
        self.result = result
        self._overlay = overlay

    @cached_property
    def overlay(self) -> Image:
        """A row of slices for each canine."""
        result = self.result
        return self._overlay or render_canine_overlay(result.scan, result.teeth, result.assessment)

    @cached_property
    def views(self) -> dict[str, Image]:
        """The 3D renderings by the keys of `rendering.VIEWPOINTS`; empty without a tooth."""
        return render_teeth_views(self.result.teeth)

    @cached_property
    def panorama(self) -> Image | None:
        """The panorama, or None if the arch is unknown."""
        return render_panorama(self.result.scan, self.result.teeth)

    @cached_property
    def root_sections(self) -> dict[int, list[Image]]:
        """The cross-sections of each root to grade, by FDI number."""
        result = self.result
        return {
            number: render_root_sections(result.scan, result.teeth, canine, number)
            for number, canine in result.assessment.roots_to_grade.items()
        }

    def crop_slices(self, number: int) -> Image:
        """Return the row of `overlay` that shows the canine `number`."""
        return crop_overlay_row(self.overlay, list(self.result.assessment.canines).index(number))
