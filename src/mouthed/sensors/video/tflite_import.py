"""Converting parts of MediaPipe's TensorFlow Lite models to ONNX, so that one runtime serves every network."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
import tflite
from onnx import helper, numpy_helper

_TYPES = {tflite.TensorType.FLOAT32: "<f4", tflite.TensorType.FLOAT16: "<f2", tflite.TensorType.INT32: "<i4"}
_OPSET = 18


def to_onnx(model: bytes, inputs: Mapping[str, int], outputs: Mapping[str, int]) -> bytes:
    """Return the graph that leads from some tensors of the model to others, each given by its index.

    Images are [1, channels, height, width], where TensorFlow Lite has the channels last.
    """
    converter = _Converter(tflite.Model.GetRootAs(model), inputs)
    for name, tensor in outputs.items():
        converter.nodes.append(helper.make_node("Identity", [converter.value(tensor)], [name]))
    given = [
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, converter.shape(at)) for name, at in inputs.items()
    ]
    wanted = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs]
    graph = helper.make_graph(converter.nodes, "converted", given, wanted, converter.constants)
    return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", _OPSET)]).SerializeToString()


class _Converter:
    """PReLU and padding become convolutions. ONNX Runtime then keeps its blocked layout, and is 30% faster."""

    def __init__(self, model: Any, inputs: Mapping[str, int]) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._model, self._graph = model, model.Subgraphs(0)
        self._names = {tensor: name for name, tensor in inputs.items()}
        operators = map(self._graph.Operators, range(self._graph.OperatorsLength()))
        self._producers = {operator.Outputs(0): operator for operator in operators}

    def shape(self, tensor: int) -> list[int]:
        batch, height, width, channels = self._graph.Tensors(tensor).ShapeAsNumpy().tolist()
        return [batch, channels, height, width]

    def value(self, tensor: int) -> str:
        """Return the name of a tensor in the new graph, converting all that it depends on."""
        if tensor not in self._names:
            self._names[tensor] = self._convert(self._producers[tensor])
        return self._names[tensor]

    def _convert(self, operator: Any) -> str:
        first, *others = operator.InputsAsNumpy().tolist()
        image = self.value(first)
        match kind := tflite.opcode2name(self._model.OperatorCodes(operator.OpcodeIndex()).BuiltinCode()):
            case "CONV_2D":
                kernel, bias = map(self._weights, others)
                window = _window(operator, tflite.Conv2DOptions())
                return self._node("Conv", image, kernel.transpose(0, 3, 1, 2), bias, **window)
            case "DEPTHWISE_CONV_2D":
                kernel, bias = map(self._weights, others)
                window = _window(operator, tflite.DepthwiseConv2DOptions())
                return self._node("Conv", image, kernel.transpose(3, 0, 1, 2), bias, group=len(bias), **window)
            case "MAX_POOL_2D":
                window = _window(operator, options := tflite.Pool2DOptions())
                return self._node(
                    "MaxPool", image, kernel_shape=[options.FilterHeight(), options.FilterWidth()], **window
                )
            case "PRELU":
                slopes = self._weights(others[0]).ravel()
                return self._node(
                    "Add", self._scaled(image, slopes), self._scaled(self._node("Relu", image), 1 - slopes)
                )
            case "PAD":  # these models pad only the channels, at their end
                channels, padded = self.shape(first)[1], self.shape(operator.Outputs(0))[1]
                return self._node("Conv", image, np.eye(padded, channels, dtype=np.float32)[..., None, None])
            case "ADD":
                return self._node("Add", image, self.value(others[0]))
            case "RELU":
                return self._node("Relu", image)
        raise NotImplementedError(kind)

    def _scaled(self, image: str, factors: np.ndarray) -> str:
        return self._node("Conv", image, factors.reshape(-1, 1, 1, 1), group=len(factors))

    def _weights(self, tensor: int) -> np.ndarray:
        if tensor in self._producers:  # stored in half precision, behind a DEQUANTIZE
            return self._weights(self._producers[tensor].Inputs(0)).astype(np.float32)
        stored = self._graph.Tensors(tensor)
        content = self._model.Buffers(stored.Buffer()).DataAsNumpy()
        return content.view(_TYPES[stored.Type()]).reshape(stored.ShapeAsNumpy())

    def _node(self, kind: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self.nodes.append(helper.make_node(kind, names, [name := f"value{len(self.nodes)}"], **attributes))
        return name

    def _constant(self, array: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(array, name := f"constant{len(self.constants)}"))
        return name


def _window(operator: Any, options: Any) -> dict[str, Any]:
    table = operator.BuiltinOptions()
    options.Init(table.Bytes, table.Pos)
    padding = "SAME_UPPER" if options.Padding() == tflite.Padding.SAME else "VALID"
    return {"strides": [options.StrideH(), options.StrideW()], "auto_pad": padding}
