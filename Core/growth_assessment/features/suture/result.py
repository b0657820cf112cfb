"""The assessment of a suture from a scan and a region, which requires no network."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from growth_assessment.core.errors import InputError
from growth_assessment.core.geometry import Array
from growth_assessment.core.scan import Scan, apply_affine, describe_assumptions
from growth_assessment.features.suture import texture
from growth_assessment.features.suture.box import Box
from growth_assessment.features.suture.density import Density, measure_density
from growth_assessment.features.suture.flattening import MidSurface, find_mid_surface
from growth_assessment.features.suture.fusion import (
    COLUMNS,
    Fusion,
    embed_image,
    fuse_region,
    round_to_uint8,
)
from growth_assessment.features.suture.intensities import PIXEL_MM, normalize_tissue_intensities
from growth_assessment.features.suture.palatal_slice import PalatalSlice, fit_palatal_slice
from growth_assessment.features.suture.prediction import SuturePrediction
from growth_assessment.features.suture.profiles import Profiles, compute_suture_profiles
from growth_assessment.features.suture.region import APICES, ENDS, SutureRegion
from growth_assessment.features.suture.region_checks import (
    find_cut_ends,
    find_missing_pixels,
    find_off_palate_reason,
    measure_airway,
)
from growth_assessment.features.suture.spec import MEASUREMENTS
from growth_assessment.features.suture.stages import STAGES, describe_published_meaning
from growth_assessment.features.suture.thickness import (
    SITES,
    SiteThickness,
    ThicknessMap,
    map_thickness,
)
from growth_assessment.features.suture.transverse import (
    MOLAR_POINTS,
    TransverseMeasures,
    measure_transverse,
)

PLANNING_POINTS = MOLAR_POINTS | SITES
# The intensity that is displayed as white in each image. Black is 0.
WHITE_INTENSITIES = {
    "mean": 150,
    "weighted": 255,
    "sharpened": 255,
    "flattened": 150,
    "cortical": 150,
}
COMPARABLE_VOXEL_MM = 0.35
_MAX_VOXEL_MM = 1.6
_MIN_AIRWAY_MARGIN = 0.6
_MAX_MISSING_FRACTION = 0.02
_MAX_SATURATED_FRACTION = 0.001  # This is a fraction of the stack. Bone and roots never saturate.


@dataclass(frozen=True, eq=False)
class SutureAssessment:
    """The images and measurements of one suture.

    Attributes:
        region: The region that was assessed.
        intensities: The normalized intensities, which `fuse_region` reuses during a drag.
        fusion: The fused images.
        mid_surface: The surface midway through the palate.
        flattened: The mean through the palate's thickness, on the grid of the fused images.
        cortical: The same mean, weighted towards the layers of dense bone.
        profiles: The density and width along the suture.
        density: The density ratio and its samples.
        voxel_mm: The scan's largest voxel spacing.
        cut_ends: The ends that the field of view truncates.
        missing_fraction: The fraction of the fused image that is outside the field of view.
        stage: The Angelieri stage that the clinician recorded.
        prediction: The classifier's output for this region.
        off_palate_reason: Why the ends are not on the hard palate; None if they are.
        assumptions: What was assumed about the scan's geometry when it was read.
        planning_points: The RAS position of each of `PLANNING_POINTS` that the user placed.
    """

    region: SutureRegion
    intensities: Scan
    fusion: Fusion
    mid_surface: MidSurface
    flattened: Scan
    cortical: Scan
    profiles: Profiles
    density: Density
    voxel_mm: float
    cut_ends: tuple[str, ...]
    missing_fraction: float
    stage: str | None
    prediction: SuturePrediction | None
    off_palate_reason: str | None = None
    assumptions: tuple[str, ...] = ()
    planning_points: Mapping[str, Array] = field(default_factory=dict)

    @property
    def palatal_slice(self) -> PalatalSlice:
        """The plane on which the stage is read."""
        return fit_palatal_slice(self.mid_surface)

    @cached_property
    def thickness_map(self) -> ThicknessMap:
        """The thickness of the palatal bone. It is computed on first use."""
        reason = self._invalid_frame_reason
        if not reason and not self.is_whole:
            reason = "the scan's field cuts the palate"
        return map_thickness(self.intensities, self.mid_surface, self.voxel_mm, reason)

    @property
    def sites(self) -> dict[str, SiteThickness]:
        """The bone at each miniscrew site that is placed."""
        return {
            name: self.thickness_map.measure_site(self.planning_points[name])
            for name in SITES
            if name in self.planning_points
        }

    @property
    def transverse(self) -> TransverseMeasures:
        """The widths and inclinations at the first molars."""
        return measure_transverse(
            self.planning_points, self.region.to_ras, self._invalid_frame_reason
        )

    @property
    def _invalid_frame_reason(self) -> str | None:
        return "the suture's ends are not on the hard palate" if self.off_palate_reason else None

    @property
    def images(self) -> dict[str, Scan]:
        """The five images, by name."""
        return {
            "mean": self.fusion.mean,
            "weighted": self.fusion.weighted,
            "sharpened": self.fusion.sharpened,
            "flattened": self.flattened,
            "cortical": self.cortical,
        }

    @property
    def is_whole(self) -> bool:
        """Whether the region lies within the field of view."""
        return not self.cut_ends and self.missing_fraction <= _MAX_MISSING_FRACTION

    @property
    def has_little_bone(self) -> bool:
        """Whether bone is missing along much of the plate."""
        return self.mid_surface.plate.bony_fraction < 0.7

    @property
    def has_texture(self) -> bool:
        """Whether the texture is valid: a field edge or other tissue would give false values."""
        return self.is_whole and not self.off_palate_reason

    @property
    def is_clearly_upright(self) -> bool:
        """Whether there is clearly more air above the plate than below it.

        Air above the plate is not sufficient: in an inverted head, the oral cavity is there.
        """
        above, below = (
            measure_airway(self.intensities, self.region.to_ras, self.mid_surface.plate, direction)
            for direction in (1, -1)
        )
        return not self.off_palate_reason and above - below > _MIN_AIRWAY_MARGIN

    @property
    def is_classifiable(self) -> bool:
        """Whether the image is a valid input for a classifier, which cannot reject one itself."""
        return self.has_texture and not self.has_little_bone

    @property
    def measures(self) -> dict[str, Any]:
        """The value of each of `spec.MEASUREMENTS` by key, except the texture features."""
        return {
            "stage": self.stage,
            "length_mm": None if self.cut_ends else self.region.suture_mm,
            "voxel_mm": self.voxel_mm,
            "density_ratio": self.density.ratio,
            **self.transverse.values,
        }

    @property
    def texture(self) -> dict[str, float | None]:
        """The texture features; all None unless `has_texture`. This requires scikit-image."""
        return self.fusion.texture if self.has_texture else dict.fromkeys(texture.FEATURES)

    @property
    def review_reasons(self) -> list[str]:
        """The warnings that the region's position, laterality or size may be wrong."""
        warnings = []
        if self.off_palate_reason:
            warnings.append(
                f"The suture's ends are not on the hard palate: {self.off_palate_reason}. "
                "No texture or density ratio is given. Move the ends, or find the suture "
                "automatically, which also corrects a head that is not upright."
            )
        warnings += [
            f"The edge of the scan's field cuts the palate, so the suture's {end} end is unknown "
            "and no texture is given."
            for end in self.cut_ends
        ]
        if not self.cut_ends and not self.is_whole:
            warnings.append(
                f"{self.missing_fraction:.0%} of the region lies outside the scan's field, "
                "so no texture is given."
            )
        if self.has_little_bone:
            warnings.append("Little bone lies between the suture's ends. Check the region.")
        if not {*ENDS, "midline"} & set(self.region.corrected):
            warnings += self.region.review_reasons
        return [*warnings, *describe_assumptions(self.assumptions)]

    @property
    def warnings(self) -> list[str]:
        """The review reasons, followed by the limitations of the measurements."""
        warnings = self.review_reasons
        if (self.fusion.stack.voxels == 255).mean() > _MAX_SATURATED_FRACTION:
            warnings.append("Metal or a tooth's crown lies in the region, and alters its texture.")
        if not set(APICES) & set(self.region.points):
            warnings.append(
                "No apex of an upper central incisor is placed, so the region ends at the "
                "palate's oral surface."
            )
        if self.voxel_mm > COMPARABLE_VOXEL_MM:
            warnings.append(
                f"Voxels of {self.voxel_mm:.2g} mm are too coarse for the texture to be compared "
                f"with that of {PIXEL_MM} mm scans, and an open suture may look fused."
            )
        return [*warnings, *self.density.warnings]

    def to_json(self) -> dict[str, Any]:
        """Return the assessment's part of result.json."""
        density = self.density
        ends = {
            end: None if end in self.cut_ends else self.region.points[end].round(2).tolist()
            for end in ENDS
        }
        result: dict[str, Any] = {
            "warnings": self.warnings,
            "review": bool(self.review_reasons),
            "review_reasons": self.review_reasons,
            "suture": ends,
            "texture": {},
            "texture_settings": texture.SETTINGS,
            "density": {
                "greys": dict(density.intensities),
                "samples": {name: box.to_json() for name, box in density.samples.items()},
                "corrected": list(density.corrected),
            },
            "profiles": self.profiles.to_json(),
            "region": self.region.to_json(),
            "opinion": self.prediction.to_json() if self.prediction else None,
            "stage_meaning": describe_published_meaning(self.stage) if self.stage else None,
            "planning_points": {
                name: point.tolist() for name, point in self.planning_points.items()
            },
            "transverse": {"reasons": dict(self.transverse.reasons)},
            "bone_thickness": {
                "sites": {name: site.to_json() for name, site in self.sites.items()},
                "map": self.thickness_map.to_json(),
            },
        }
        values = self.measures | self.texture
        for measurement in MEASUREMENTS:
            *parent_keys, key = measurement.json_path or (measurement.key,)
            parent = result
            for parent_key in parent_keys:
                parent = parent.setdefault(parent_key, {})
            parent[key] = values[measurement.key]
        return result

    def build_measurement_columns(self) -> dict[str, Any]:
        """Return the measurements that are columns of results.csv."""
        values = self.measures | self.texture
        return {spec.key: values[spec.key] for spec in MEASUREMENTS if spec.is_column}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any], scan: Scan) -> "SutureAssessment":
        """Restore the output of `to_json`. The images are recomputed from `scan`."""
        density = stored["density"]
        samples = {name: Box.from_json(density["samples"][name]) for name in density["corrected"]}
        region = SutureRegion.from_json(stored["region"])
        prediction = SuturePrediction.from_json(stored["opinion"]) if stored["opinion"] else None
        points = {
            name: np.array(point) for name, point in stored.get("planning_points", {}).items()
        }
        return assess_suture(scan, region, samples, stored["stage"], prediction, points)


def assess_suture(
    scan: Scan,
    region: SutureRegion,
    samples: Mapping[str, Box] = {},
    stage: str | None = None,
    prediction: SuturePrediction | None = None,
    planning_points: Mapping[str, Array] = {},
) -> SutureAssessment:
    """Compute the images and measurements of `region`.

    Args:
        scan: The scan, in the upright head's coordinates.
        region: The suture's region.
        samples: The density samples that the user placed. The others are placed automatically.
        stage: The Angelieri stage that the clinician recorded.
        prediction: An earlier prediction. It is discarded if it was made for another region, or if
            this region is not classifiable.
        planning_points: The molars' points and the miniscrew sites, keyed as `PLANNING_POINTS` is.
    """
    voxel_mm = float(scan.spacing_mm.max())
    if voxel_mm > _MAX_VOXEL_MM:
        raise InputError(f"Slices of {voxel_mm:.2g} mm are too coarse to show the suture.")
    if stage is not None and stage not in STAGES:
        raise InputError(f"'{stage}' is not an Angelieri stage: those run from A to E.")
    intensities = normalize_tissue_intensities(scan, region.to_ras)
    mid_surface = find_mid_surface(intensities, region)
    is_missing = find_missing_pixels(scan, region)
    flattened, cortical = mid_surface.flatten_volume(intensities)
    cut_ends = tuple(find_cut_ends(scan, region))
    density = measure_density(scan, intensities, mid_surface, cortical, samples, bool(cut_ends))
    if off_palate_reason := find_off_palate_reason(scan, intensities, region, mid_surface.plate):
        density = replace(density, ratio=None)
    assessment = SutureAssessment(
        region,
        intensities,
        fuse_region(intensities, region),
        mid_surface,
        embed_image(round_to_uint8(flattened), region),
        embed_image(round_to_uint8(cortical), region),
        compute_suture_profiles(flattened, region.suture_mm, ~is_missing[:, COLUMNS // 2]),
        density,
        voxel_mm,
        cut_ends,
        float(is_missing.mean()),
        stage,
        None,
        off_palate_reason,
        scan.assumptions,
        planning_points,
    )
    if prediction and assessment.is_classifiable and region.has_points(prediction.points):
        return replace(assessment, prediction=prediction)
    return assessment


def transform_result(result: Mapping[str, Any], transform: Array) -> dict[str, Any]:
    """Return a copy of `SutureAssessment.to_json()` with the 4x4 `transform` applied."""
    result = deepcopy(dict(result))
    point_sets = [result["region"]["points"], result["region"]["proposed"]]
    point_sets += [result.get("planning_points", {}), result["region"].get("molar_centers", {})]
    if result["opinion"]:
        point_sets.append(result["opinion"]["points"])
    for points in point_sets:
        for name, point in points.items():
            points[name] = apply_affine(transform, np.array(point)).tolist()
    if center := result["region"].get("rejected_center"):
        result["region"]["rejected_center"] = apply_affine(transform, np.array(center)).tolist()
    for end in ENDS:
        if result["suture"][end]:
            result["suture"][end] = np.round(result["region"]["points"][end], 2).tolist()
    for box in result["density"]["samples"].values():
        box["to_ras"] = (transform @ box["to_ras"]).tolist()
    return result
