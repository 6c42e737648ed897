import errno
import time
import weakref
from itertools import groupby, islice
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pytest

from appliance.capture import device
from appliance.capture.cards import plugged_in
from appliance.capture.device import CaptureDevice
from appliance.capture.v4l2_format import with_driver_format
from appliance.errors import UserError
from tests.capture.cards import Card, add_node, as_sent, plug_in, with_card

UNPLUGGED = av.error.OSError(errno.ENODEV, "No such device")


def pattern(size="320x240", rate=30, layout="yuyv422", then=""):
    """FFmpeg's test pattern: a real container, in a mode of the test's choosing."""
    return av.open(f"testsrc=size={size}:rate={rate},format={layout}{then}", format="lavfi")


def grey(level, size=(320, 240)):
    return [as_sent(np.full((size[1], size[0], 3), level, np.uint8))]


@pytest.fixture
def asked(settings, tmp_path):
    (tmp_path / "video0").touch()
    return with_card(settings, tmp_path / "video0", (320, 240)).capture


@pytest.fixture
def plug(asked, monkeypatch):
    monkeypatch.setattr(device, "_RETRY_S", 0.01)

    def plugged(opener, **words):
        plug_in(monkeypatch, opener, **words)
        return CaptureDevice(asked)

    return plugged


def test_the_drivers_word_fills_in_only_what_is_on_auto(asked, plug):
    plug(None, field=4, colorspace=3, quantization=1)
    told = with_driver_format(asked)
    assert (told.colour_matrix, told.colour_range, told.fields) == ("bt709", "full", "woven")
    assert with_driver_format(asked.model_copy(update={"fields": "stacked"})).fields == "stacked"
    plug(None, colorspace=3, encoding=1)
    assert with_driver_format(asked) == asked.model_copy(update={"colour_matrix": "bt601"})


def test_a_missing_device_is_named(asked):
    with pytest.raises(UserError, match="no capture device at /nowhere"):
        CaptureDevice(asked.model_copy(update={"device": "/nowhere"}))


def test_a_patient_one_waits_for_its_card(asked, tmp_path):
    source = CaptureDevice(asked.model_copy(update={"device": str(tmp_path / "later")}), True)
    assert next(source.frames()) is None
    assert "No such file" in source.fault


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
    list(islice(filter(None, frames), 10))
    asked_and_granted, measured = source.fault.split(", measured ")
    assert asked_and_granted == "Asked for 320x240 YUYV 30 Hz, granted 320x240 YUYV 30 Hz"
    assert int(measured.split()[0]) < 15


def test_a_slow_reader_gets_the_newest_frame_and_not_the_drivers_backlog(plug):
    card = Card(grey(100), 30, real_hz=60)
    frames, numbers = filter(None, plug(lambda _: card).frames()), []
    for pause_s in (0, 0.5, 0.03, 0.03, 0.03):
        time.sleep(pause_s)
        newest = card.sent - 1 if numbers else 0
        numbers.append(next(frames).number)
        assert numbers[-1] >= newest - 2
    assert numbers == sorted(set(numbers))
    assert numbers[1] - numbers[0] >= 28  # those passed over can be counted


def test_a_torn_jpeg_costs_one_frame(plug, tmp_path):
    with av.open(str(tmp_path / "sent.avi"), "w") as container:
        stream = container.add_stream("mjpeg", 30, width=320, height=240, pix_fmt="yuvj422p")
        for number in range(3):
            (whole,) = stream.encode(grey(100)[0].reformat(format="yuvj422p"))
            packet = av.Packet(bytes(whole)[: 30 if number == 1 else None])
            packet.stream, packet.pts, packet.dts = stream, number, number
            container.mux(packet)
    source = plug(lambda _: av.open(str(tmp_path / "sent.avi")))
    source.asked = device.Mode(320, 240, "MJPG", 1e9)  # so that no packet is passed over
    assert [bool(frame) for frame in islice(source.frames(), 3)] == [True, False, True]


@pytest.mark.parametrize("then", [UNPLUGGED, None], ids=["unplugged", "silent"])
def test_it_reopens_at_another_size(plug, monkeypatch, then):
    monkeypatch.setattr(device, "_SILENCE_S", 0.3)
    cards = iter([Card(grey(100), lasts=2, then=then), None, Card(grey(100, (640, 480)))])

    def opener(_):
        if card := next(cards):
            return card
        raise av.error.FileNotFoundError(errno.ENOENT, "No such file")

    source, faults = plug(opener), []
    for frame in source.frames():
        faults.append(source.fault or "")
        if frame and len(frame.screen) == 480:
            break
    assert any("No such file" in fault for fault in faults)
    assert any(("No such device" if then else "stopped sending") in fault for fault in faults)
    assert faults[-1] == "Asked for 320x240 YUYV 30 Hz, granted 640x480 YUYV 30 Hz"


@pytest.mark.parametrize("named_by", ["link", "node"])
def test_after_replugging_it_follows_its_own_card_and_not_a_decoy(
    settings, tmp_path, monkeypatch, named_by
):
    link = add_node(tmp_path, "video0", "usb-card-video-index0")
    at = {"video0": Card(grey(200), lasts=1)}
    plug_in(monkeypatch, lambda asked: at[Path(asked.device).resolve().name])
    monkeypatch.setattr(device, "_SILENCE_S", 0.3)
    name = link if named_by == "link" else link.resolve()
    frames = filter(None, CaptureDevice(with_card(settings, name, (320, 240)).capture).frames())
    assert next(frames).screen.mean() > 150

    add_node(tmp_path, "video0", "usb-a-webcam-video-index0")
    add_node(tmp_path, "video1", link.name)
    at |= {"video0": Card(grey(50)), "video1": Card(grey(200))}
    assert next(frames).screen.mean() > 150


def test_each_card_is_listed_once(tmp_path):
    usb = add_node(tmp_path, "video0", "usb-card-video-index0")
    add_node(tmp_path, "video0", "pci-usb-0:1-video-index0", "by-path")
    add_node(tmp_path, "video1", "usb-card-video-index1")
    slotted = add_node(tmp_path, "video2", "pci-0000:01-video-index0", "by-path")
    add_node(tmp_path, "video3").resolve().unlink()
    assert plugged_in(tmp_path) == [usb, slotted]


@pytest.mark.parametrize("ending", ["unplugged", "closed"])
def test_no_frame_outlives_the_container_whose_buffers_it_points_into(plug, ending):
    alive, at_close = weakref.WeakSet(), []

    class Packet(SimpleNamespace):
        __hash__ = object.__hash__

    class Counting(Card):
        def demux(self, stream):
            for sent in super().demux(stream):
                alive.add(packet := Packet(**vars(sent)))
                yield packet

        def __exit__(self, *_):
            at_close.append(len(alive))

    error = av.error.OSError(errno.ENODEV, "No such device")
    frames = plug(lambda _: Counting(grey(90), lasts=3, then=error)).frames()
    for frame in frames:
        if at_close or (frame and ending == "closed"):
            break
    frames.close()
    assert at_close == [0]


def test_a_silent_cards_fault_stands_until_a_frame_comes(plug, monkeypatch):
    monkeypatch.setattr(device, "_SILENCE_S", 0.05)
    cards = iter([Card(grey(90), lasts=0) for _ in range(3)] + [Card(grey(90))])
    source, faults = plug(lambda _: next(cards)), []
    for frame in source.frames():
        faults.append(bool(source.fault))
        if frame:
            break
    assert [fault for fault, _ in groupby(faults)] == [False, True, False]
