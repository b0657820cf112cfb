"""Incremental suture assessment: fusion updates during a drag, and the rest after it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from growth_assessment.features.suture.fusion import fuse_region
from growth_assessment.features.suture.result import SutureAssessment, assess_suture
from growth_assessment.features.suture.scene.nodes import SutureNodes
from growth_assessment.gui import forms
from growth_assessment.gui.background import BackgroundTask
from MidpalatalFusionLib.planning_form import PlanningImages, render_planning_images

_DEBOUNCE_MS = 250


class LiveAssessment:
    """Caches the assessment of one scan, and recomputes it in the background after edits."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self._timer = forms.create_timer(_DEBOUNCE_MS, on_change, single_shot=True)
        self._background = BackgroundTask[tuple[SutureAssessment, PlanningImages]](on_change)
        self._cached_assessment: SutureAssessment | None = None
        self.planning_images: PlanningImages | None = None  # of the last complete assessment
        self._scan_key: object = None
        self._geometry_key: object = None

    @property
    def is_stale(self) -> bool:
        """Whether only the region and the fusion of the cached assessment are current."""
        return bool(self._timer.active) or self._background.is_busy

    def poll_assessment(self, nodes: SutureNodes, has_texture: bool) -> SutureAssessment | None:
        """Return the latest assessment, or None until the first one is complete."""
        scan = nodes.scan.get_scan()
        region = nodes.resolve_region()
        samples = nodes.get_manual_samples()
        planning_points = nodes.planning.get_placed_points()
        scan_key = nodes.scan.node.GetImageData().GetMTime(), scan.ijk_to_ras.tolist()
        geometry_key = (
            region.to_json(),
            {name: box.to_json() for name, box in samples.items()},
            {name: point.tolist() for name, point in planning_points.items()},
        )
        if scan_key != self._scan_key:
            self.clear_cache()
        has_geometry_changed = geometry_key != self._geometry_key
        self._scan_key = scan_key
        self._geometry_key = geometry_key
        if self._cached_assessment and has_geometry_changed:
            fusion = fuse_region(self._cached_assessment.intensities, region)
            self._cached_assessment = replace(
                self._cached_assessment, region=region, fusion=fusion, prediction=None
            )
            self._timer.start()
        elif not self._timer.active:
            recorded = nodes.stage, nodes.prediction
            assess = partial(assess_suture, scan, region, samples, *recorded, planning_points)
            compute = partial(_assess_eagerly, assess, has_texture)
            if result := self._background.get_result((geometry_key, recorded), compute):
                self._cached_assessment, self.planning_images = result
        return self._cached_assessment

    def compute_assessment(self, nodes: SutureNodes) -> SutureAssessment:
        """Return a complete, current assessment, computing it synchronously if needed."""
        cached = self.poll_assessment(nodes, has_texture=False)
        return cached if cached and not self.is_stale else nodes.read_assessment()

    def clear_cache(self) -> None:
        """Discard the cached assessment and any pending computation."""
        self._cached_assessment = self.planning_images = None
        self._timer.stop()
        self._background.clear_result()


def _assess_eagerly(
    assess: Callable[[], SutureAssessment], has_texture: bool
) -> tuple[SutureAssessment, PlanningImages]:
    """Assess, and compute the cached properties and images that would otherwise block the GUI."""
    assessment = assess()
    if has_texture:
        _ = assessment.texture
    return assessment, render_planning_images(assessment)
