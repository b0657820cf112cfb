"""The variables of a CVM stage in the cohort table."""

from collections.abc import Mapping
from typing import Any

from growth_assessment.core.point_names import VERTEBRA_POINTS
from growth_assessment.core.variables import Variable, read_measurement_values
from growth_assessment.features.cvm.morphometry import RATIO_LABELS
from growth_assessment.features.cvm.spec import SPEC, STAGES
from growth_assessment.features.landmarks.variables import read_point_status


def read_stage_values(result: Mapping[str, Any]) -> dict[Variable, object]:
    """Return the review status, stage, probabilities and ratios of `result`."""
    landmarks = result["landmarks"]
    values: dict[Variable, object] = {
        Variable.create_flag("review", "the stage needs review"): result["review"],
        **read_point_status({name: landmarks[name] for name in landmarks.keys() & VERTEBRA_POINTS}),
        **read_measurement_values(SPEC.measurements, result),
        Variable.create_flag("stage_by_user", "a user recorded the stage"): (
            result["clinician_stage"] is not None
        ),
        Variable("automatic_stage", "the model's stage", classes=STAGES): result["automatic_stage"],
        Variable("p_before_peak", "probability of CS1 to CS3"): result["before_peak_probability"],
    }
    for stage, probability in zip(STAGES, result["stage_probabilities"], strict=True):
        values[Variable(f"p_CS{stage}", f"probability of CS{stage}")] = probability
    for name, label in RATIO_LABELS.items():
        values[Variable(name, label)] = result["ratios"][name]
    return values
