"""What runs a graph: the interface, and the CPU's side of it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Protocol

import cv2
import numpy as np
import onnx

from appliance.errors import UserError
from appliance.geometry import Array
from appliance.inference.cpu_rewrite import add_fourth_colour, unsign_activations
from appliance.system.onnx_runtime import cpu_session

_SEE_DOCTOR = "run `gastrowatch doctor`"


class BackendError(UserError):
    """A backend cannot start, or has failed on a frame."""

    def __init__(self, cause: str, remedy: str = _SEE_DOCTOR) -> None:
        self.cause, self.remedy = " ".join(cause.split()).rstrip("."), remedy
        super().__init__(f"{self.cause}; {remedy}")


class Backend(Protocol):
    """One graph of fixed shapes, for one thread at a time."""

    name: str
    precision: str
    shapes: Mapping[str, tuple[int, ...]]
    """Of the graph's inputs."""

    def run(self, **inputs: Array) -> Mapping[str, Array]:
        """The outputs are the caller's to keep. A ring that is left out is read where it lies."""

    def clear(self, ring: str) -> None:
        """Make this input a ring of zeros, which stays in the backend's own memory."""

    def keep(self, output: str, ring: str, slot: int) -> None:
        """Copy an output of the last run into `ring[0, slot]`."""

    def close(self) -> None:
        """Free the device's memory. It never raises, and may be called again."""


class CpuBackend:
    name = "cpu"

    def __init__(self, graph: bytes, threads: int = 1, signed: bool = False) -> None:
        """`signed` leaves an INT8 graph as it is, to round as a GPU does. It is slower."""
        model = onnx.load_from_string(graph)
        self.precision = precision_of(model)
        self.shapes: Mapping[str, tuple[int, ...]] = {
            given.name: tuple(side.dim_value for side in given.type.tensor_type.shape.dim)
            for given in model.graph.input
        }
        self._widened: str | None = None
        if not signed and self.precision == "int8":
            unsign_activations(model)
            self._widened = add_fourth_colour(model)
        self._session = cpu_session(model.SerializeToString(), threads)
        self._outputs = [output.name for output in model.graph.output]
        self._rings: dict[str, Array] = {}
        self._latest: Mapping[str, Array] = {}

    def run(self, **inputs: Array) -> Mapping[str, Array]:
        if self._widened:
            pictures = inputs[self._widened]
            rows = cv2.cvtColor(pictures.reshape(-1, *pictures.shape[-2:]), cv2.COLOR_RGB2RGBA)
            inputs[self._widened] = rows.reshape(*pictures.shape[:-1], 4)
        values = self._session.run(self._outputs, self._rings | inputs)
        self._latest = dict(zip(self._outputs, values, strict=True))
        return self._latest

    def clear(self, ring: str) -> None:
        self._rings[ring] = np.zeros(self.shapes[ring], np.float32)

    def keep(self, output: str, ring: str, slot: int) -> None:
        self._rings[ring][0, slot] = self._latest[output][0]

    def close(self) -> None:
        """The session's memory goes with the last reference to it."""


@contextmanager
def as_backend_error(name: str, remedy: str = _SEE_DOCTOR) -> Iterator[None]:
    """Whatever a runtime throws inside becomes a BackendError."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # the runtimes' errors share no narrower base
        raise BackendError(f"the {name} backend failed ({error})", remedy) from error


def run_checked(backend: Backend, **inputs: Array) -> Mapping[str, Array]:
    """Finite outputs, or a BackendError. NaN is under every threshold, so it looks like health."""
    with as_backend_error(backend.name):
        outputs = backend.run(**inputs)
        for name, values in outputs.items():
            if not np.isfinite(values).all():
                raise ValueError(f"its output `{name}` is not finite")
    return outputs


def precision_of(model: onnx.ModelProto) -> str:
    if any(node.op_type == "QuantizeLinear" for node in model.graph.node):
        return "int8"
    kinds = {tensor.data_type for tensor in model.graph.initializer}
    return "fp16" if onnx.TensorProto.FLOAT16 in kinds else "fp32"
