"""Our own CH340 driver, against a model of the chip behind PyUSB's calls."""

from contextlib import closing

import pytest
import usb.core
import usb.util

from appliance.signals.boards import Board, Lamp
from tests.fakes import lamp_on


class Chip:
    """It passes bytes on only at 9600 baud and 8N1, and what it is wired to echoes them."""

    def __init__(self):
        self.registers, self.passed, self.echo, self.plugged = {}, b"", b"noise", True

    def ctrl_transfer(self, direction, request, value, index, length=None):
        if request == 0x9A:
            self.registers |= {value & 0xFF: index & 0xFF, value >> 8: index >> 8}
        return b"\x31\0" if length else 0

    def write(self, endpoint, content, timeout):
        if not self.plugged:
            raise usb.core.USBError("No such device", errno=19)
        prescaler, divisor = self.registers[0x12], 256 - self.registers[0x13]
        baud = 48e6 / 2 ** (12 - 3 * (prescaler & 3) - (prescaler >> 2 & 1)) / divisor
        assert (endpoint, baud, self.registers[0x18]) == (2, pytest.approx(9600, 0.005), 0xC3)
        self.passed, self.echo = self.passed + content, self.echo + content

    def read(self, endpoint, size, timeout):
        if not self.echo:
            raise usb.core.USBTimeoutError("Timed out")
        part, self.echo = self.echo[:3], self.echo[3:]
        return part


@pytest.mark.parametrize(("kind", "sent"), [("adafruit", "11"), ("modbus", "01050000ff008c3a")])
def test_a_lamp_works_with_no_driver_in_the_kernel(monkeypatch, tmp_path, kind, sent):
    chip, chips = Chip(), {}
    monkeypatch.setattr(usb.core, "find", lambda bus, address: chips.get((bus, address)))
    for name in ("claim_interface", "dispose_resources"):
        monkeypatch.setattr(usb.util, name, lambda *_: None)
    (tmp_path / "lamp").symlink_to("/dev/bus/usb/901/905")
    lamp = lamp_on(tmp_path / "lamp").model_copy(update={"kind": kind})
    with pytest.raises(OSError, match="No such device"):
        Board(lamp)
    chips[901, 905] = chip
    with closing(Board(lamp)) as board:
        board.show(Lamp.RED, Lamp.RED)
        assert chip.passed.hex() == sent
        chip.plugged = False
        with pytest.raises(OSError, match="No such device"):
            board.clear()
