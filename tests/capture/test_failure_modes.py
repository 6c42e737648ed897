"""How other video boxes have failed, played through a card or a file and what follows them."""

import time
from collections import Counter
from fractions import Fraction
from itertools import pairwise

import av
import cv2
import numpy as np
import pytest

from appliance.capture import device
from appliance.capture.device import CaptureDevice
from appliance.capture.screen import Screen
from appliance.capture.video import VideoFile
from appliance.exam.events import ExamEnded, StillRunning
from appliance.exam.exam import Exam
from appliance.exam.observation import Signal
from appliance.inference.clarity import clarity
from appliance.inference.engine import Engine
from appliance.inference.heads import graph_input
from appliance.inference.history import History
from appliance.pipeline.assembly import Sinks, assemble
from tests.capture.cards import Card, add_node, as_sent, plug_in, with_card
from tests.exam.scripts import of
from tests.fakes import (
    ABILITIES,
    PROTOCOL,
    ListSource,
    colour_bars,
    exams,
    inside,
    phantom,
    run,
    small,
    until,
    write,
)


def lossless(path, frames, rate=30, **tags):
    with av.open(str(path), "w") as container:
        first = frames[0]
        stream = container.add_stream(
            "ffv1", rate, width=first.width, height=first.height, pix_fmt=first.format.name, **tags
        )
        for number, frame in enumerate(frames):
            frame.pts, frame.time_base = number, 1 / Fraction(rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def test_after_a_stall_the_next_frame_is_fresh_and_none_is_handled_twice(settings, monkeypatch):
    observe, handled, newest = Engine.observe, [], []

    def stalling(self, picture, *rest):
        if not isinstance(picture, Signal):
            handled.append(picture.frame.number)
            if len(handled) == 3:  # for 30 periods, which is 500 ms
                until(lambda: loop.captured > handled[-1] + 30)
                newest.append(loop.captured - 1)
        return observe(self, picture, *rest)

    with assemble(settings, ListSource(small(9, 10) * 4, 60), True, Sinks()) as pipeline:
        monkeypatch.setattr(Engine, "observe", stalling)
        loop = pipeline.loop
        loop.run()
    assert handled[3] >= newest[0] - 2
    assert all(later > earlier for earlier, later in pairwise(handled))
    figures = pipeline.figures()
    assert figures["dropped"] == 120 - figures["frames"] >= 27


def folded(screen):
    """With a dark fold, since blur is told by edges."""
    return cv2.line(screen, (400, 60), (430, 300), (15, 15, 40), 40)


@pytest.mark.parametrize("fields", ["woven", "stacked", "single"])
def test_an_interlaced_clip_is_corrected_and_its_comb_is_no_sharpness(settings, tmp_path, fields):
    first, second, *_, later = (
        cv2.GaussianBlur(s, (0, 0), 6) for s in map(folded, small(14, 14.3))
    )
    woven = first.copy()
    woven[1::2] = later[1::2]
    given = {"woven": woven, "stacked": np.vstack([first[::2], second[1::2]]), "single": first[::2]}
    clip = lossless(tmp_path / "a.mkv", [as_sent(given[fields].copy(), "yuv422p")])
    (frame,) = VideoFile(clip, settings.capture).frames()
    assert np.abs(frame.screen.astype(int) - first).mean() < 2

    def is_sharp(screen):
        pixels = screen[52:308, 280:536]
        return clarity(pixels, cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY))[1]

    assert is_sharp(woven)  # what would be believed, left alone
    assert not is_sharp(frame.screen)


def times_at(rate, path, settings):
    """A frame's level tells its region, so that only the times are on trial."""
    levels = [60 if number / rate < 6 else 180 for number in range(round(10 * rate))]
    frames = [as_sent(np.full((16, 16, 3), level, np.uint8), "yuv422p") for level in levels]
    source = VideoFile(lossless(path, frames, rate), settings.capture)
    assert source.rate_hz == pytest.approx(float(rate), abs=0.005)
    exam, events = Exam(settings.exam, ABILITIES, PROTOCOL, source.rate_hz), []
    for frame in source.frames():
        region = "body" if frame.screen.mean() < 120 else "antrum"
        events += exam.step(inside(frame.time_s, region))
    events += exam.end("finished", "input_ended")
    dwell_s = sum((Counter(event.dwell_s) for event in of(StillRunning, events)), Counter())
    return [of(ExamEnded, events)[0].time_s, dwell_s["body"], dwell_s["antrum"]]


def test_duration_and_dwell_agree_within_a_frame_at_every_rate(settings, tmp_path):
    rates = map(Fraction, ["25", "30000/1001", "50", "60000/1001", "60"])
    times_s = {rate: times_at(rate, tmp_path / "a.mkv", settings) for rate in rates}
    assert times_s[60] == pytest.approx([10, 6, 4], abs=1)
    assert np.ptp(list(times_s.values()), axis=0).max() <= 1 / 25


@pytest.mark.parametrize(
    ("stand_in", "signal"),
    [("bars", Signal.BARS), ("black", Signal.NONE), ("repeat", Signal.FROZEN)],
)
def test_a_stand_in_for_the_picture_earns_nothing_and_shows_within_a_second(
    settings, drawn, stand_in, signal
):
    (antrum,) = small(17, 17.04)
    screen = {"bars": colour_bars((640, 360)), "black": antrum * 0, "repeat": antrum}[stand_in]
    run(settings, ListSource(small(9, 12)[::3] + [screen] * 30 + small(12, 13)[::3], 10))
    shown_s = [scene.seen.time_s for scene in drawn if scene.seen.signal is signal]
    assert 2.99 < shown_s[0] < 4
    assert shown_s[-1] == pytest.approx(5.9)
    (exam,) = exams(settings)
    assert [name for name, state in exam["regions"].items() if state == "seen"] == ["body"]
    assert exam["times"]["clear_view_s"] < 4.1
    gaps = [(gap["cause"], round(gap["duration_s"])) for gap in exam["gaps"]]
    assert gaps == ([] if signal is Signal.FROZEN else [(signal.value, 3)])


@pytest.mark.parametrize("ticking", [False, True], ids=["card", "endoscopist"])
def test_a_card_that_repeats_a_frame_is_a_logged_fault_and_a_long_freeze_is_not(settings, ticking):
    (antrum,) = small(17, 17.04)
    held = [write(antrum.copy(), str(n // 2 * ticking), (20, 250)) for n in range(36)]
    run(settings, ListSource(small(9, 14)[::15] + held + small(14, 15)[::15], 2))
    (exam,) = exams(settings)
    assert exam["duration_s"] > 22
    logged = [] if ticking else ["The video has not changed for 15 s", None]
    assert [fault["message"] for fault in exam["faults"]] == logged


def test_a_card_that_hangs_is_reopened_and_the_crop_and_history_start_afresh(
    settings, tmp_path, monkeypatch, drawn
):
    hanging = Card([as_sent(screen) for screen in small(9, 9.5)], lasts=15)
    cards = iter([hanging, Card([as_sent(screen) for screen in phantom(9.5, 9.7)])])
    plug_in(monkeypatch, lambda _: next(cards))
    monkeypatch.setattr(device, "_SILENCE_S", 1.5)
    settings, step, afresh = with_card(settings, add_node(tmp_path, "video0")), History.step, []

    def watched(self, picture, *rest):
        if len(picture.frame.screen) == 720:
            afresh.append(picture.cut)
        return step(self, picture, *rest)

    monkeypatch.setattr(History, "step", watched)
    deadline_s = time.monotonic() + 30
    with assemble(settings, CaptureDevice(settings.capture), True, Sinks()) as pipeline:
        loop = pipeline.loop
        loop.run(lambda _: (len(afresh) > 2 or time.monotonic() > deadline_s) and loop.stop())
    blank = [scene for scene in drawn if scene.seen.signal is Signal.NONE]
    assert len(blank) > 2  # the display went on being drawn
    assert all(scene.health.video and not scene.picture for scene in blank)
    boxes = [scene.picture.layout.box for scene in drawn if scene.picture]
    assert boxes[0] == pytest.approx((200, 5, 612, 355), abs=5)
    assert boxes[-1] == pytest.approx((400, 10, 1224, 710), abs=8)
    assert afresh[0]


@pytest.mark.parametrize(("levels", "quantization", "tag"), [("MPEG", 2, 1), ("JPEG", 1, 2)])
@pytest.mark.parametrize(("matrix", "encoding", "space"), [("ITU601", 1, 6), ("ITU709", 2, 1)])
def test_a_card_and_a_file_give_the_same_tensor(
    settings, tmp_path, monkeypatch, matrix, encoding, space, levels, quantization, tag
):
    (screen,) = small(11, 11.04)
    sent = as_sent(screen, "yuyv422", matrix, levels)
    plug_in(monkeypatch, lambda _: Card([sent]), encoding=encoding, quantization=quantization)
    card = CaptureDevice(with_card(settings, add_node(tmp_path, "video0")).capture)
    packed = sent.to_ndarray().reshape(360, 640, 2)
    planar = av.VideoFrame(640, 360, "yuv422p")
    parts = packed[..., 0], packed[:, ::2, 1], packed[:, 1::2, 1]
    for plane, part in zip(planar.planes, parts, strict=True):
        plane.update(part.tobytes())
    planar.colorspace, planar.color_range = space, tag
    clip = lossless(tmp_path / "a.mkv", [planar], colorspace=space, color_range=tag)
    frames = [next(filter(None, s.frames())) for s in (card, VideoFile(clip, settings.capture))]
    live, filed = (graph_input(Screen(None, 256).read(frame).pixels) for frame in frames)
    assert np.abs(frames[0].screen.astype(int) - screen).mean() < 3
    assert np.array_equal(live, filed)
