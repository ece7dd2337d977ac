"""A model as ONNX, for GPUs and other runtimes.

The graph is the network alone: `features` [batch, channels, length] in, `scores` [batch, states,
length] out, the heads' states one after another. What the CRF and the features need goes into a
JSON file beside it.
"""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from deepcnf import __version__
from deepcnf.errors import InputError, require
from deepcnf.io.atomic import atomic_path

if TYPE_CHECKING:
    from onnx import ModelProto

    from deepcnf.model import Network
    from deepcnf.model.file import StoredModel

# Old enough for any runtime in use; these operators have not changed since.
_OPSET, _IR_VERSION = 13, 7


def to_onnx(network: Network | StoredModel) -> ModelProto:
    """The network in float32, as plain Conv, activation and Add nodes."""
    onnx = require("onnx", "onnx")
    helper, shape = onnx.helper, network.architecture
    arrays = shape.unpack(network.weights.astype(np.float32))
    nodes, tensors = [], []

    def add(operator: str, inputs: list[str], output: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(operator, inputs, [output], output, **attributes))
        return output

    def convolve(name: str, below: str, output: str, dilation: int = 1) -> str:
        weight, bias = f"{name}.weight", f"{name}.bias"
        # Ours are [tap, input, output]; ONNX wants [output, input, tap].
        tensors.extend(onnx.numpy_helper.from_array(arrays[key].T, key) for key in (weight, bias))
        window = len(arrays[weight])
        sizes = {"kernel_shape": [window], "pads": [window // 2 * dilation] * 2}
        return add("Conv", [below, weight, bias], output, dilations=[dilation], **sizes)

    def port(name: str, channels: int) -> Any:
        axes = ["batch", channels, "length"]
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, axes)

    below = "features"
    for k, layer in enumerate(shape.layers):
        name = f"layer{k}"
        summed = convolve(name, below, f"{name}.sum", layer.dilation)
        active = add(layer.activation.capitalize(), [summed], f"{name}.activation")
        below = add("Add", [active, below], f"{name}.residual") if layer.residual else active
    convolve("output", below, "scores")
    ports = [port("features", shape.inputs)], [port("scores", sum(shape.states))]
    model: ModelProto = helper.make_model(
        helper.make_graph(nodes, "deepcnf", *ports, tensors),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="deepcnf",
        producer_version=__version__,
    )
    return model
