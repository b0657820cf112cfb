"""The variables of the midpalatal suture in the cohort table."""

from collections.abc import Mapping
from typing import Any

from growth_assessment.core.variables import Variable, read_measurement_values
from growth_assessment.features.suture.spec import MEASUREMENTS


def read_suture_values(result: Mapping[str, Any]) -> dict[Variable, object]:
    """Return the review status, the measurements and the bone at each miniscrew site."""
    values: dict[Variable, object] = {
        Variable.create_flag("review", "the region needs review"): result.get("review"),
        Variable.create_flag("corrected", "a user has placed or moved a point of the region"): bool(
            result["region"]["corrected"]
        ),
        **read_measurement_values(MEASUREMENTS, result),
    }
    for name, site in result.get("bone_thickness", {}).get("sites", {}).items():
        label = f"bone thickness at {name.replace('_', ' ')}"
        values[Variable(f"{name}_mm", label, "mm")] = site["thickness_mm"]
    for label, probability in (result["opinion"] or {}).get("probabilities", {}).items():
        values[Variable(f"p_{label}", f"the model's probability of {label}")] = probability
    return values
