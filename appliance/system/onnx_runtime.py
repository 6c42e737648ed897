"""ONNX Runtime, and its sessions on the CPU."""

import platform
import subprocess
import sys
from pathlib import Path
from typing import Any

from appliance.errors import UserError

CORES = Path("/sys/devices/system/cpu")


def onnx_runtime() -> Any:
    if "onnxruntime" not in sys.modules and platform.machine() == "aarch64":
        refuse_if_it_would_abort(CORES)
    try:
        import onnxruntime
    except ImportError as error:
        raise UserError(
            "ONNX Runtime is missing; install gastrowatch with its cpu or gpu extra"
        ) from error
    return onnxruntime


def refuse_if_it_would_abort(cores: Path) -> None:
    """On Arm it may, when a core is offline. A bundle's copy is mended, and a vendor's is not."""
    if not ((cores / "offline").exists() and (offline := (cores / "offline").read_text().strip())):
        return
    trial = subprocess.run([sys.executable, "-c", "import onnxruntime"], capture_output=True)
    if trial.returncode < 0 or trial.returncode > 128:
        raise UserError(
            f"this build of ONNX Runtime aborts while cores {offline} are offline; choose a power "
            "mode with every core on, with `nvpmodel`, or use the build in gastrowatch's bundle"
        )


def session_options(threads: int) -> Any:
    options = onnx_runtime().SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # failures arrive as exceptions
    # A spinning thread starves capture and drawing on a box with two cores.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return options


def cpu_session(graph: bytes, threads: int, optimised: Path | None = None) -> Any:
    options = session_options(threads)
    if not _sums_bytes_exactly():
        options.add_session_config_entry("session.x64quantprecision", "1")
    options.enable_mem_pattern = False  # it doubles a session's memory, and gains no time
    if optimised:
        options.optimized_model_filepath = str(optimised)
    # Its fallback would only try the CPU again, and say so on stdout.
    providers = ["CPUExecutionProvider"]
    return onnx_runtime().InferenceSession(graph, options, providers, enable_fallback=0)


def _sums_bytes_exactly() -> bool:
    """Without VNNI, x86's quick 8-bit products saturate at 16 bits and give wrong results."""
    description = Path("/proc/cpuinfo")
    return description.exists() and "vnni" in description.read_text()
