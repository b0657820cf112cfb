"""The variables of the cohort table, and the values that one result contributes to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from growth_assessment.core.job_spec import MeasurementSpec

BOOLEAN_CLASSES = (False, True)


@dataclass(frozen=True)
class Variable:
    """One column of the cohort table, with its entry in the codebook.

    Attributes:
        name: Any text. The table derives a valid and unique column name from it and the job.
        label: What the value is.
        unit: The unit of a number; empty for a ratio, a count or a class.
        classes: The ordered classes of a categorical value.
        is_text: Whether the value is free text.
    """

    name: str
    label: str
    unit: str = ""
    classes: tuple[object, ...] = ()
    is_text: bool = False

    @classmethod
    def create_flag(cls, name: str, label: str) -> "Variable":
        """Create a Boolean variable."""
        return cls(name, label, classes=BOOLEAN_CLASSES)

    @property
    def value_type(self) -> Literal["numeric", "text"]:
        """How a statistics program should read the column."""
        has_text_classes = any(isinstance(value, str) for value in self.classes)
        return "text" if self.is_text or has_text_classes else "numeric"


@dataclass(frozen=True)
class Observation:
    """One job's values at one visit.

    Attributes:
        values: The value of each variable; None if it is missing.
        age_years: The age that was given for the visit, if the result states one.
        sex: The sex that was given, if the result states one.
        case: For a film of a series, its case name in other jobs' results.
    """

    values: Mapping[Variable, object]
    age_years: float | None = None
    sex: str | None = None
    case: str | None = None

    @classmethod
    def from_result(
        cls, values: Mapping[Variable, object], result: Mapping[str, Any]
    ) -> "Observation":
        """Create an observation with the age and sex of `result`."""
        patient = result.get("patient") or {}
        return cls(values, patient.get("age_years"), patient.get("sex"))


def read_measurement_values(
    measurements: Sequence[MeasurementSpec], result: Mapping[str, Any]
) -> dict[Variable, object]:
    """Return the value of each of `measurements` in `result`."""
    return {
        Variable(spec.key, spec.label, spec.unit, spec.classes): spec.get_value(result)
        for spec in measurements
    }
