"""PyTorch to ONNX, checked against PyTorch."""

import io
import platform
import warnings

import numpy as np
import torch
from torch import Tensor, nn

from mouthed import __version__
from mouthed.core.onnx import open_graph

CHECKED_LENGTHS = (3, 41, 130, 333)


def trace(network: nn.Module, inputs: dict[str, Tensor], outputs: list[str], axis: int) -> bytes:
    """Return an ONNX graph in which `axis` of each input and of each output may have any length."""
    graph = io.BytesIO()
    free = {tensor: {axis: f"{tensor}_length"} for tensor in (*inputs, *outputs)}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracer's doubts are settled by running the graph
        torch.onnx.export(
            network.eval(),
            tuple(inputs.values()),
            graph,  # type: ignore[arg-type]
            dynamo=False,  # the newer exporter freezes a GRU's length and embeds local paths
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes=free,
            opset_version=18,
        )
    return graph.getvalue()


def export_recognizer(network: nn.Module, frame_shape: tuple[int, ...]) -> bytes:
    """Return the graph of a network on the CPU, having seen it agree with PyTorch at several other lengths."""
    generator = torch.Generator().manual_seed(0)
    shapes = {"features": frame_shape} | getattr(network, "draws", {})

    def inputs(length: int) -> dict[str, Tensor]:
        return {name: torch.randn(1, length, *shape, generator=generator) for name, shape in shapes.items()}

    graph = trace(network, inputs(20), ["log_probs", "embeddings"], axis=1)
    session = open_graph(graph)
    for length in CHECKED_LENGTHS:
        given = inputs(length)
        with torch.no_grad():
            expected = network(*given.values())
        found = session.run(None, {name: tensor.numpy() for name, tensor in given.items()})
        for ours, theirs in zip(found, expected, strict=True):
            np.testing.assert_allclose(ours, theirs.numpy(), 0.01, 0.01, err_msg=f"ONNX differs at {length} frames")
    return graph


def library_versions() -> dict[str, str]:
    return {
        "python": platform.python_version(),
        "mouthed": __version__,
        "torch": str(torch.__version__),
        "numpy": np.__version__,
    }
