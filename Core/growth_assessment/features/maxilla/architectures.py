"""The sets of networks that a canine model can hold. Its card's "design" key names one."""

from dataclasses import dataclass

from growth_assessment.core.errors import InputError
from growth_assessment.core.jaw_anatomy import CLASSES, DETAILED_CLASSES
from growth_assessment.inference.architecture import (
    LOCATOR_UNET,
    STRIDED_LOCATOR_UNET,
    STRIDED_TOOTH_UNET,
    TOOTH_UNET,
    Architecture,
)
from growth_assessment.io.model_directory import Model


@dataclass(frozen=True)
class NetworkDesign:
    """The architectures of a model's networks, and the localizer's classes."""

    name: str
    description: str
    localizer: Architecture
    tooth: Architecture
    classes: tuple[str, ...]

    @property
    def architectures(self) -> dict[str, Architecture]:
        """Each network's architecture, by the prefix of its tensors."""
        return {"locator": self.localizer, "tooth": self.tooth}


GROUP_NORM_DESIGN = NetworkDesign(
    "group-norm",
    "two 3D U-Nets of 16 to 128 channels, with group norm",
    LOCATOR_UNET,
    TOOTH_UNET,
    CLASSES,
)
STRIDED_DESIGN = NetworkDesign(
    "strided",
    "two residual 3D U-Nets of 32 to 96 channels, with a strided stem and batch norm",
    STRIDED_LOCATOR_UNET,
    STRIDED_TOOTH_UNET,
    DETAILED_CLASSES,
)
DESIGNS = {design.name: design for design in (GROUP_NORM_DESIGN, STRIDED_DESIGN)}


def get_design(model: Model) -> NetworkDesign:
    """Return the design of a canine `model`. A card that names none has the group-norm U-Nets."""
    name = model.card.get("design", GROUP_NORM_DESIGN.name)
    if name not in DESIGNS:
        raise InputError(f"The model '{model.directory.name}' needs a newer GrowthAssessment.")
    return DESIGNS[name]
