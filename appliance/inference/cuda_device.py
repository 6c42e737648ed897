"""The CUDA device, and the buffers and stream that both GPU backends run a graph over."""

import ctypes
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from appliance.geometry import Array
from appliance.inference.backend import BackendError, precision_of

_ALIGNMENT = 256  # TensorRT asks this of every tensor's address


class Device:
    """The first CUDA device. A method of `cuda.bindings.runtime` is called by its name."""

    def __init__(self) -> None:
        try:
            from cuda.bindings import runtime
        except ImportError as error:
            raise BackendError(
                "cuda-bindings is missing", "install gastrowatch with its gpu or tensorrt extra"
            ) from error
        self.api: Any = runtime
        self.driver_version: int = self.call("cudaDriverGetVersion")
        if not self.driver_version:
            raise BackendError(
                "there is no NVIDIA driver", 'install one, or set inference.backend = "cpu"'
            )
        major = self.driver_version // 1000
        built_for = self.call("cudaRuntimeGetVersion") // 1000
        self.require_cuda(built_for, "cuda-bindings", f"install 'cuda-bindings=={major}.*'")
        self.call("cudaSetDevice", 0)
        found = self.call("cudaGetDeviceProperties", 0)
        self.name = f"{found.name.decode()} (compute {found.major}.{found.minor})"

    def call(self, function: str, *arguments: object) -> Any:
        status, *results = getattr(self.api, function)(*arguments)
        if status != self.api.cudaError_t.cudaSuccess:
            self.api.cudaGetLastError()  # or the next library to ask would take it for its own
            raise BackendError(
                f"{function} failed with {status.name}",
                "check that this user can reach the GPU and that it has memory free, then restart",
            )
        return results[0] if results else None

    def require_cuda(self, major: int, package: str, remedy: str) -> None:
        driver = divmod(self.driver_version // 10, 100)
        if major > driver[0]:
            raise BackendError(
                f"{package} is for CUDA {major} and the driver has CUDA {driver[0]}.{driver[1]}",
                f"{remedy}, or update the driver",
            )


@dataclass(frozen=True)
class Tensor:
    address: int
    """On the device."""
    pinned: Array
    """Its twin on the host, which the device can copy with no help from the CPU."""


class DeviceBackend(ABC):
    """Every tensor has one address for life, and a run waits for the device once."""

    name: str

    def __init__(self, graph: bytes, device: Device) -> None:
        model = onnx.load_from_string(graph)
        weights = {tensor.name for tensor in model.graph.initializer}
        self.precision, self._device = precision_of(model), device
        self._inputs: dict[str, Tensor] = {}
        self._outputs: dict[str, Tensor] = {}
        self._rings: set[str] = set()
        self._held = ExitStack()
        try:
            self._stream = device.call(
                "cudaStreamCreateWithFlags", device.api.cudaStreamNonBlocking
            )
            self._release_later("cudaStreamDestroy", self._stream)
            self._inputs = self._allocate([v for v in model.graph.input if v.name not in weights])
            self._outputs = self._allocate(list(model.graph.output))
            self._held.callback(self._unload)
            self._load(graph)
        except BaseException:
            self.close()
            raise
        self.shapes: Mapping[str, tuple[int, ...]] = {
            name: tensor.pinned.shape for name, tensor in self._inputs.items()
        }

    def run(self, **inputs: Array) -> Mapping[str, Array]:
        if not self._outputs:
            raise BackendError(f"the {self.name} backend is closed")
        if inputs.keys() | self._rings != self._inputs.keys():
            raise ValueError(f"the graph takes {', '.join(self._inputs)}")
        for name, values in inputs.items():
            tensor = self._inputs[name]
            pinned = tensor.pinned
            if (values.shape, values.dtype) != (pinned.shape, pinned.dtype):
                raise ValueError(f"{name} must be {pinned.dtype} of shape {pinned.shape}")
            pinned[...] = values
            self._copy(tensor.address, pinned.ctypes.data, pinned.nbytes, "HostToDevice")
        self._enqueue()
        self._wait()
        return {name: tensor.pinned.copy() for name, tensor in self._outputs.items()}

    def clear(self, ring: str) -> None:
        tensor = self._inputs[ring]
        self._device.call("cudaMemsetAsync", tensor.address, 0, tensor.pinned.nbytes, self._stream)
        self._rings.add(ring)

    def keep(self, output: str, ring: str, slot: int) -> None:
        source, target = self._outputs[output], self._inputs[ring]
        place = target.pinned[0, slot]  # NumPy checks the bounds, which the device would not
        if place.nbytes != source.pinned.nbytes:
            raise ValueError(f"{output} does not fit a slot of {ring}")
        offset = place.ctypes.data - target.pinned.ctypes.data
        self._copy(target.address + offset, source.address, place.nbytes, "DeviceToDevice")

    def close(self) -> None:
        if self._outputs:
            with suppress(BackendError):
                self._wait()
        self._inputs, self._outputs = {}, {}
        self._held.close()

    @abstractmethod
    def _load(self, graph: bytes) -> None:
        """Make the runtime ready, and tell it the tensors' addresses."""

    @abstractmethod
    def _enqueue(self) -> None:
        """Put the graph's work on the stream, and then `_download`."""

    @abstractmethod
    def _unload(self) -> None:
        """Drop the runtime's objects, which frees their memory."""

    def _download(self) -> None:
        """The outputs lie side by side, so one copy brings them all."""
        outputs = list(self._outputs.values())
        first, last = outputs[0], outputs[-1]
        size = last.address + last.pinned.nbytes - first.address
        self._copy(first.pinned.ctypes.data, first.address, size, "DeviceToHost")

    def _wait(self) -> None:
        self._device.call("cudaStreamSynchronize", self._stream)

    def _copy(self, target: int, source: int, size: int, direction: str) -> None:
        kind = getattr(self._device.api.cudaMemcpyKind, f"cudaMemcpy{direction}")
        self._device.call("cudaMemcpyAsync", target, source, size, kind, self._stream)

    def _release_later(self, function: str, handle: object) -> None:
        """Its status is ignored: after a device fault every call fails, and the rest must go."""
        self._held.callback(getattr(self._device.api, function), handle)

    def _allocate(self, values: Sequence[onnx.ValueInfoProto]) -> dict[str, Tensor]:
        """One block on the device and one pinned on the host, laid out alike."""
        places, size = {}, 0
        for value in values:
            shape, dtype = _form_of(value)
            places[value.name] = shape, dtype, size
            size += math.ceil(math.prod(shape) * dtype.itemsize / _ALIGNMENT) * _ALIGNMENT
        device = self._device
        address = device.call("cudaMalloc", size)
        self._release_later("cudaFree", address)
        host = device.call("cudaHostAlloc", size, device.api.cudaHostAllocDefault)
        self._release_later("cudaFreeHost", host)
        device.call("cudaMemsetAsync", address, 0, size, self._stream)
        block = memoryview((ctypes.c_uint8 * size).from_address(host))
        return {
            name: Tensor(address + offset, np.ndarray(shape, dtype, block, offset))
            for name, (shape, dtype, offset) in places.items()
        }


def _form_of(value: onnx.ValueInfoProto) -> tuple[tuple[int, ...], np.dtype[Any]]:
    kind = value.type.tensor_type
    shape = tuple(side.dim_value for side in kind.shape.dim)
    if not kind.HasField("shape") or min(shape, default=1) < 1:
        raise BackendError(f"the graph's {value.name} has no fixed shape", "export it with one")
    return shape, np.dtype(onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type))
