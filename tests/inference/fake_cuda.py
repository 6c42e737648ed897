"""A CUDA device over host memory, behind the real `cuda.bindings.runtime` names and enums.

Work waits on its stream until something synchronises, and new memory holds NaN, so that a missing
wait, copy or clear gives a wrong answer. A breach of the API's rules raises `Breach`.
"""

import itertools
import weakref
from collections import Counter
from types import SimpleNamespace

import numpy as np
from cuda.bindings import runtime

Status, Kind = runtime.cudaError_t, runtime.cudaMemcpyKind


class Breach(BaseException):
    """What would be a crash or undefined behaviour. No `except Exception` may hide it."""


class Refusal(Exception):  # noqa: N818
    """Becomes the status that a call returns."""


def require(condition, rule):
    if not condition:
        raise Breach(rule)


class Stream:
    def __init__(self):
        self.waiting, self.recording, self.spoilt = [], None, False

    def put(self, work):
        (self.waiting if self.recording is None else self.recording).append(work)

    def drain(self):
        while self.waiting:
            self.waiting.pop(0)()


class Gpu:
    def __init__(self):
        self.name, self.driver, self.bindings = "Orin", 13020, 13000
        self.device, self.pinned, self.streams, self.graphs, self.launchable = {}, {}, {}, {}, {}
        self.owners = weakref.WeakSet()
        """The runtimes' objects, each of which would hold device memory."""
        self.calls, self.copied = Counter(), Counter()
        self.fault = None
        """A status that every call returns, as after an illegal address."""
        self.calls_until_refusal = None
        self.spoil = lambda precision, outputs: None
        """May change a run's outputs in place."""
        self._handles = itertools.count(100)

    def install(self, monkeypatch):
        for name in dir(self):
            if name.startswith("cuda"):
                monkeypatch.setattr(runtime, name, self._returning_status(name))

    @property
    def held(self):
        kinds = self.device, self.pinned, self.streams, self.graphs, self.launchable, self.owners
        return sum(map(len, kinds))

    def bytes_at(self, address, size, blocks=None):
        for start, block in (self.device if blocks is None else blocks).items():
            if start <= address and address + size <= start + len(block):
                return block[address - start :][:size]
        raise Breach("memory that is freed, of the wrong kind, or too small")

    def stream(self, handle):
        require(int(handle) in self.streams, "the default stream, or one that is destroyed")
        return self.streams[int(handle)]

    def _returning_status(self, name):
        def call(*arguments):
            self.calls[name] += 1
            frees = "Free" in name or "Destroy" in name or name == "cudaGetLastError"
            try:
                if not frees and self.calls_until_refusal is not None:
                    self.calls_until_refusal -= 1
                    if self.calls_until_refusal == -1:
                        raise Refusal(Status.cudaErrorMemoryAllocation)
                if self.fault and not frees:
                    raise Refusal(self.fault)
                result = getattr(self, name)(*arguments)
            except Refusal as refusal:
                return refusal.args[0], None
            status = self.fault or Status.cudaSuccess
            return (status,) if result is None else (status, result)

        return call

    def _allocate(self, blocks, size):
        block = np.full(size + 256, 255, np.uint8)
        block = block[-block.ctypes.data % 256 :][:size]
        blocks[block.ctypes.data] = block
        return block.ctypes.data

    def _new(self, handles, kind, value):
        handles[number := next(self._handles)] = value
        return kind(number)

    def _drop(self, handles, handle):
        require(handles.pop(int(handle), None) is not None, "freed twice, or by the wrong call")


class FakeCuda(Gpu):
    # ruff: noqa: N802
    def cudaDriverGetVersion(self):
        return self.driver

    def cudaRuntimeGetVersion(self):
        return self.bindings

    def cudaSetDevice(self, device):
        require(device == 0, "there is one device")

    def cudaGetDeviceProperties(self, device):
        return SimpleNamespace(name=self.name.encode(), major=8, minor=7)

    def cudaGetLastError(self):
        pass

    def cudaMalloc(self, size):
        return self._allocate(self.device, size)

    def cudaHostAlloc(self, size, flags):
        return self._allocate(self.pinned, size)

    def cudaFree(self, address):
        self._drop(self.device, address)

    def cudaFreeHost(self, address):
        self._drop(self.pinned, address)

    def cudaStreamCreateWithFlags(self, flags):
        return self._new(self.streams, runtime.cudaStream_t, Stream())

    def cudaStreamDestroy(self, stream):
        self._drop(self.streams, stream)

    def cudaStreamSynchronize(self, stream):
        if self.stream(stream).recording is not None:
            self.stream(stream).spoilt = True
            raise Refusal(Status.cudaErrorStreamCaptureUnsupported)
        self.stream(stream).drain()

    def cudaMemcpyAsync(self, target, source, size, kind, stream):
        into, out_of = {
            Kind.cudaMemcpyHostToDevice: (self.device, self.pinned),
            Kind.cudaMemcpyDeviceToHost: (self.pinned, self.device),
            Kind.cudaMemcpyDeviceToDevice: (self.device, self.device),
        }[kind]

        def copy():
            self.bytes_at(target, size, into)[:] = self.bytes_at(source, size, out_of)
            self.copied[kind.name.removeprefix("cudaMemcpy")] += size

        self.stream(stream).put(copy)

    def cudaMemsetAsync(self, address, value, size, stream):
        self.stream(stream).put(lambda: self.bytes_at(address, size).fill(value))

    def cudaStreamBeginCapture(self, stream, mode):
        require(isinstance(mode, runtime.cudaStreamCaptureMode), "a capture needs a mode")
        self.stream(stream).recording = []

    def cudaStreamEndCapture(self, stream):
        stream = self.stream(stream)
        recording, spoilt = stream.recording, stream.spoilt
        stream.recording, stream.spoilt = None, False
        if spoilt:
            raise Refusal(Status.cudaErrorStreamCaptureInvalidated)
        return self._new(self.graphs, runtime.cudaGraph_t, recording)

    def cudaGraphInstantiate(self, graph, flags):
        return self._new(self.launchable, runtime.cudaGraphExec_t, self.graphs[int(graph)])

    def cudaGraphLaunch(self, launchable, stream):
        for work in self.launchable[int(launchable)]:
            self.stream(stream).put(work)

    def cudaGraphDestroy(self, graph):
        self._drop(self.graphs, graph)

    def cudaGraphExecDestroy(self, launchable):
        self._drop(self.launchable, launchable)
