"""A CH340 serial adapter at 9600 baud, 8N1, driven through libusb. JetPack has no driver for it."""

import errno
import time
from contextlib import suppress
from pathlib import Path

import usb.core
import usb.util

_IN, _OUT = 0xC0, 0x40  # vendor requests
_VERSION, _RESET, _WRITE_REGISTERS, _MODEM = 0x5F, 0xA1, 0x9A, 0xA4
_RATE_REGISTERS, _LINE_REGISTERS = 0x1312, 0x2518
_9600_BAUD = (256 - 78) << 8 | 2  # prescaler 2 gives 750 kHz, to be divided by 78
_UNBUFFERED, _8N1, _DTR_AND_RTS = 0x80, 0xC3, 0xFF9F
_SENDING, _RECEIVING, _PACKET = 0x02, 0x82, 32
_WRITE_MS, _READ_S = 500, 0.3


class Ch340:
    """What a lamp needs of pyserial's port. Any failure is an OSError."""

    def __init__(self, node: Path) -> None:
        """`node` is such as /dev/bus/usb/001/005."""
        try:
            self._device = usb.core.find(bus=int(node.parent.name), address=int(node.name))
        except usb.core.NoBackendError as error:
            raise OSError(errno.ELIBACC, "libusb is missing") from error
        if self._device is None:
            raise OSError(errno.ENODEV, "No such device")
        try:
            usb.util.claim_interface(self._device, 0)  # which keeps any other program out
            self._set_up()
        except OSError:
            self.close()
            raise

    def write(self, content: bytes) -> None:
        self._device.write(_SENDING, content, _WRITE_MS)

    def read_until(self, expected: bytes, size: int) -> bytes:
        received, deadline_s = b"", time.monotonic() + _READ_S
        while expected not in received and len(received) < size and time.monotonic() < deadline_s:
            received += self._read(50)
        return b"".join(received.partition(expected)[:2])

    def reset_input_buffer(self) -> None:
        self._read(1)

    def close(self) -> None:
        usb.util.dispose_resources(self._device)

    def _read(self, timeout_ms: int) -> bytes:
        with suppress(usb.core.USBTimeoutError):
            return bytes(self._device.read(_RECEIVING, _PACKET, timeout_ms))
        return b""

    def _set_up(self) -> None:
        """The chip's versions differ as Linux's own driver has found."""
        control = self._device.ctrl_transfer
        version = control(_IN, _VERSION, 0, 0, 2)[0]
        control(_OUT, _RESET, 0, 0)
        control(
            _OUT, _WRITE_REGISTERS, _RATE_REGISTERS, _9600_BAUD | _UNBUFFERED * (version > 0x27)
        )
        if version >= 0x30:
            control(_OUT, _WRITE_REGISTERS, _LINE_REGISTERS, _8N1)
        control(_OUT, _MODEM, _DTR_AND_RTS, 0)
