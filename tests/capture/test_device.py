"""FFmpeg's test pattern plays the device: a real container, in a mode of the test's choosing."""

import errno
import fcntl
import struct
from itertools import islice

import av
import pytest

from appliance.capture import device
from appliance.capture.device import CaptureDevice
from appliance.capture.v4l2_format import with_drivers_word
from appliance.errors import UserError


def pattern(size="320x240", rate=30, layout="yuyv422", then=""):
    return av.open(f"testsrc=size={size}:rate={rate},format={layout}{then}", format="lavfi")


@pytest.fixture
def asked(settings, tmp_path):
    (tmp_path / "video0").touch()
    mode = {"device": str(tmp_path / "video0"), "width": 320, "height": 240, "rate": 30}
    return settings.capture.model_copy(update=mode)


@pytest.fixture
def plug(asked, monkeypatch):
    """Gives a source whose device opens as told, and whose driver reports the given words."""

    def plugged(opener, field=1, colorspace=0, encoding=0, quantization=0):
        pix = [320, 240, 0, field, 0, 0, colorspace, 0, 0, encoding, quantization]
        monkeypatch.setattr(fcntl, "ioctl", lambda *_: struct.pack("13I156x", 1, 0, *pix))
        monkeypatch.setattr(device, "open_v4l2", opener)
        return CaptureDevice(asked)

    return plugged


def test_the_drivers_word_fills_in_only_what_is_on_auto(asked, plug):
    plug(None, field=4, colorspace=3, quantization=1)
    told = with_drivers_word(asked)
    assert (told.colour_matrix, told.colour_range, told.fields) == ("bt709", "full", "woven")
    assert with_drivers_word(asked.model_copy(update={"fields": "stacked"})).fields == "stacked"
    plug(None, colorspace=3, encoding=1)
    assert with_drivers_word(asked) == asked.model_copy(update={"colour_matrix": "bt601"})


def test_a_missing_device_is_named(asked):
    with pytest.raises(UserError, match="no capture device at /nowhere"):
        CaptureDevice(asked.model_copy(update={"device": "/nowhere"}))


def test_something_that_is_no_v4l2_device_is_a_fault(asked):
    source = CaptureDevice(asked)
    assert next(source.frames()) is None
    assert "will not give 320x240 YUYV 30 Hz" in source.fault


@pytest.mark.parametrize(
    ("granted", "fault"),
    [
        ({}, None),
        ({"size": "640x480"}, "Asked for 320x240 YUYV 30 Hz, granted 640x480 YUYV 30 Hz"),
        ({"layout": "nv12"}, "Asked for 320x240 YUYV 30 Hz, granted 320x240 NV12 30 Hz"),
    ],
)
def test_the_mode_is_read_back(plug, granted, fault):
    source = plug(lambda _: pattern(**granted))
    frames = source.frames()
    assert next(frames).screen.ndim == 3
    assert source.fault == fault


def test_a_device_that_promises_30_and_gives_6_is_a_fault(plug, monkeypatch):
    monkeypatch.setattr(device, "_RATE_WINDOW_S", 1.0)
    source = plug(lambda _: pattern(then=",realtime=speed=0.2"))
    frames = source.frames()
    list(islice(frames, 10))
    asked_and_granted, measured = source.fault.split(", measured ")
    assert asked_and_granted == "Asked for 320x240 YUYV 30 Hz, granted 320x240 YUYV 30 Hz"
    assert int(measured.split()[0]) < 15


def test_it_reopens_after_unplugging_and_at_another_size(plug):
    plugged = iter(["320x240", None, "640x480"])

    def opener(_):
        if size := next(plugged):
            return pattern(size, then=",trim=end_frame=2")
        raise av.error.FileNotFoundError(errno.ENOENT, "No such file")

    frames = list(islice(plug(opener).frames(), 6))
    assert [f and (f.number, len(f.screen)) for f in frames] == [
        (0, 240), (1, 240), None, None, (2, 480), (3, 480)
    ]  # fmt: skip
