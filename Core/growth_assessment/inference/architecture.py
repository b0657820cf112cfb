"""The description that links a network's torch definition to its exported ONNX graph."""

from dataclasses import dataclass, replace
from pathlib import Path

GRAPH_DIRECTORY = Path(__file__).parent / "graphs"


@dataclass(frozen=True)
class Architecture:
    """A network without weights.

    Attributes:
        name: The stem of the graph's file name.
        torch_class: The torch definition, as "module:Class". It is imported only when needed.
        arguments: The arguments of `torch_class`, apart from the last one, the label count.
        input_shape: The shape of one item of a batch. None marks a dynamic axis.
        output_layer: The layer whose size depends on the label count. Its parameters are inputs
            of the graph, so that one graph serves any label count.
        batch_size: The only batch size that the graph accepts, or None for any.
        export_class: A subclass of `torch_class` that computes the same with operators that are
            faster in ONNX Runtime. The graph is exported from it.
    """

    name: str
    torch_class: str
    arguments: tuple[object, ...]
    input_shape: tuple[int | None, ...]
    output_layer: str = "head"
    batch_size: int | None = None
    export_class: str | None = None

    @property
    def graph_path(self) -> Path:
        """The path of the exported ONNX graph."""
        return GRAPH_DIRECTORY / f"{self.name}.onnx"

    @property
    def output_parameter_names(self) -> tuple[str, str]:
        """The tensor names of the output layer's weight and bias."""
        return f"{self.output_layer}.weight", f"{self.output_layer}.bias"


LOCATOR_UNET = Architecture(
    "locator",
    "growth_assessment.training.unet:UNet",
    arguments=(1,),
    input_shape=(1, 48, 64, 64),
    batch_size=1,  # ONNX Runtime fuses a sum into a convolution only if both shapes are known
    export_class="growth_assessment.training.planar_unet:PlanarUNet",
)
TOOTH_UNET = replace(LOCATOR_UNET, name="tooth", arguments=(2,), input_shape=(2, 96, 40, 40))
STRIDED_LOCATOR_UNET = Architecture(
    "strided-locator",
    "growth_assessment.training.strided_unet:StridedUNet",
    arguments=(1, 64, (32, 64, 96), (1, 2, 5), 16),
    input_shape=LOCATOR_UNET.input_shape,
    batch_size=1,
)
STRIDED_TOOTH_UNET = replace(
    STRIDED_LOCATOR_UNET,
    name="strided-tooth",
    arguments=(2, 40, (32, 48, 96), (1, 2, 3), 8),
    input_shape=TOOTH_UNET.input_shape,
)
