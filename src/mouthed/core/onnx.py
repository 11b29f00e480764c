"""The one place that imports ONNX Runtime, so that its telemetry is always off."""

import os
from pathlib import Path
from typing import Any

from mouthed.core.errors import about, parsing


def open_graph(graph: Path | bytes, threads: int = 1) -> Any:
    """Return an ONNX Runtime session on the CPU."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, when the library loads
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for a program that imported it before us
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.log_severity_level = 4  # failures reach the caller as exceptions
    with about(graph if isinstance(graph, Path) else "exported graph"), parsing("ONNX graph"):
        content = graph.read_bytes() if isinstance(graph, Path) else graph
        return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
