"""ONNX Runtime sessions on the CPU."""

from pathlib import Path
from typing import Any

from appliance.errors import UserError


def cpu_session(graph: bytes, threads: int, optimised: Path | None = None) -> Any:
    try:
        import onnxruntime
    except ImportError as error:
        raise UserError(
            "ONNX Runtime is missing; install gastrowatch with its cpu extra"
        ) from error
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # failures arrive as exceptions
    # A spinning thread starves capture and drawing on a box with two cores.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if not _sums_bytes_exactly():
        options.add_session_config_entry("session.x64quantprecision", "1")
    if optimised:
        options.optimized_model_filepath = str(optimised)
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _sums_bytes_exactly() -> bool:
    """Without VNNI, x86's quick 8-bit products saturate at 16 bits and give wrong results."""
    description = Path("/proc/cpuinfo")
    return description.exists() and "vnni" in description.read_text()
