"""An evdev input device, such as a USB pedal or barcode reader."""

import fcntl
import os
import select
import struct

_INPUT_EVENT = struct.Struct("llHHi")  # seconds, microseconds, type, code, value
_EV_KEY = 1
_SYN_DROPPED = 0, 3  # a type and a code
_EVIOCGRAB = 0x40044590

KEYS_LOST = -1
"""Stands for a key's code where the kernel's queue overflowed."""


class Keyboard:
    def __init__(self, device: str) -> None:
        self._descriptor = os.open(device, os.O_RDONLY | os.O_NONBLOCK)
        try:
            fcntl.ioctl(self._descriptor, _EVIOCGRAB, 1)  # or the monitor would get its keys too
        except OSError:
            self.close()
            raise

    def events(self, wait_s: float = 0) -> list[tuple[int, int]]:
        """Since the last call: each key's code, and 1 for down, 2 for repeated or 0 for up."""
        select.select([self._descriptor], [], [], wait_s)
        try:
            content = os.read(self._descriptor, 1024 * _INPUT_EVENT.size)
        except BlockingIOError:
            return []
        if not content:
            raise OSError("the device has gone")
        return [
            (code if kind == _EV_KEY else KEYS_LOST, value)
            for _, _, kind, code, value in _INPUT_EVENT.iter_unpack(content)
            if kind == _EV_KEY or (kind, code) == _SYN_DROPPED
        ]

    def close(self) -> None:
        os.close(self._descriptor)
