"""Dynamic int8 quantisation of an exported graph."""

import logging

import onnx

from mouthed.core.files import scratch_folder
from mouthed.core.onnx import open_graph


def quantized(graph: bytes) -> bytes:
    """Return a graph whose matrix products take 8-bit integers.

    Activations are scaled as they come. There is no calibration, so no recording leaves a trace in the result.
    """
    open_graph(graph)  # loads ONNX Runtime without its telemetry
    from onnxruntime.quantization import quantize_dynamic

    logging.disable(logging.WARNING)  # it advises on the root logger
    try:
        with scratch_folder() as folder:
            path = folder / "int8.onnx"
            # With seven bits of weights, the sums cannot overflow on processors that lack VNNI.
            quantize_dynamic(onnx.load_from_string(graph), path, ["MatMul"], per_channel=True, reduce_range=True)
            return path.read_bytes()
    finally:
        logging.disable(logging.NOTSET)
