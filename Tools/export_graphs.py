"""Export the weightless ONNX graph of each network from its torch definition.

Usage: python Tools/export_graphs.py [NAME ...]
"""

import argparse
import os
from dataclasses import replace

import onnx
import onnx_ir
import onnxscript.optimizer
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass

from growth_assessment.features.cvm.inference.vertebra_detector import NECK
from growth_assessment.features.landmarks.models import HEAD_LOCALIZER, LANDMARK_NETWORK, REFINER
from growth_assessment.inference.architecture import (
    LOCATOR_UNET,
    STRIDED_LOCATOR_UNET,
    STRIDED_TOOTH_UNET,
    TOOTH_UNET,
    Architecture,
)
from growth_assessment.inference.classification import CLASSIFIER_ARCHITECTURES
from growth_assessment.training.device import FLOAT32_VARIABLE
from growth_assessment.training.torch_session import build_network

ARCHITECTURES = (
    *(stage.architecture for stage in (HEAD_LOCALIZER, LANDMARK_NETWORK, REFINER, NECK)),
    *CLASSIFIER_ARCHITECTURES.values(),
    LOCATOR_UNET,
    TOOTH_UNET,
    STRIDED_LOCATOR_UNET,
    STRIDED_TOOTH_UNET,
)
# ONNX Runtime 1.23, the last release for Intel Macs, loads these versions.
_OPSET_VERSION = 20
_IR_VERSION = 10
_EXAMPLE_LABEL_COUNT = 7
_EXAMPLE_AXIS_LENGTH = 96


def export_graph(architecture: Architecture) -> onnx.ModelProto:
    """Return the graph of `architecture`, with its parameters declared as external data."""
    torch_class = architecture.export_class or architecture.torch_class
    network = build_network(replace(architecture, torch_class=torch_class), _EXAMPLE_LABEL_COUNT)
    model = _trace_network(network, architecture)
    graph = model.graph

    # While the parameters are inputs, the optimizer cannot fold their random values into the graph.
    parameters = {
        name: tensor for name, tensor in network.state_dict().items() if tensor.is_floating_point()
    }
    for name in parameters:
        value = graph.initializers.pop(name)
        value.const_value = None
        graph.inputs.append(value)
    onnxscript.optimizer.optimize(model)
    ClearMetadataAndDocStringPass()(model)

    proto = onnx_ir.to_proto(model)
    proto.ir_version = _IR_VERSION
    for graph_input in list(proto.graph.input[1:]):
        if graph_input.name in architecture.output_parameter_names:
            graph_input.type.tensor_type.shape.dim[0].dim_param = "labels"
        else:
            proto.graph.input.remove(graph_input)
            placeholder = proto.graph.initializer.add(name=graph_input.name)
            placeholder.data_type = onnx.TensorProto.FLOAT
            placeholder.dims.extend(parameters[graph_input.name].shape)
            placeholder.data_location = onnx.TensorProto.EXTERNAL
            placeholder.external_data.add(key="location", value="weights")

    # The recorded shapes contain the example's label count. ONNX Runtime infers them again.
    proto.graph.ClearField("value_info")
    for output in proto.graph.output:
        output.type.tensor_type.ClearField("shape")
    for item in (*proto.graph.input, *proto.graph.output, *proto.graph.initializer):
        item.ClearField("metadata_props")
    return proto


def _trace_network(network: torch.nn.Module, architecture: Architecture) -> onnx_ir.Model:
    shape = (architecture.batch_size, *architecture.input_shape)
    batch_size = architecture.batch_size or 2
    example = torch.zeros(batch_size, *(length or _EXAMPLE_AXIS_LENGTH for length in shape[1:]))
    dynamic_axes = {axis: f"axis{axis}" for axis, length in enumerate(shape) if length is None}
    program = torch.onnx.export(
        network,
        (example,),
        input_names=["inputs"],
        dynamic_shapes=(dynamic_axes,),
        opset_version=_OPSET_VERSION,
        optimize=False,
        verbose=False,
    )
    assert program is not None
    return program.model


def main() -> None:
    by_name = {architecture.name: architecture for architecture in ARCHITECTURES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=list(by_name), help="default: all graphs")
    os.environ[FLOAT32_VARIABLE] = "1"
    for name in parser.parse_args().names or by_name:
        path = by_name[name].graph_path
        path.write_bytes(export_graph(by_name[name]).SerializeToString())
        print(f"{path.name}: {path.stat().st_size} bytes", flush=True)


if __name__ == "__main__":
    main()
