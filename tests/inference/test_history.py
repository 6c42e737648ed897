import json
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from appliance import bundled
from appliance.capture.frame import Frame
from appliance.capture.screen import Screen
from appliance.errors import UserError
from appliance.exam.observation import Lesion, Signal
from appliance.inference.manifest import LIVE_GRAPH
from appliance.inference.networks import start_networks
from appliance.inference.pack import load_pack
from appliance.inference.smoothing import Smoothing
from appliance.settings.model import METHODS
from appliance.settings.reading import load_settings
from tests.fakes import ListSource, colour_bars, pack_with_task, run, small

STARTER = load_pack(bundled.STARTER_PACK)
OVER_TIME = [method for method in METHODS if method != "single"]


def using(method):
    settings = load_settings()
    inference = settings.inference.model_copy(update={"over_time": method})
    return settings.model_copy(update={"inference": inference})


def observed(screens, method):
    networks = start_networks(STARTER, using(method))
    engine, history = networks.engine, networks.history
    screen, frames = Screen(None, 256), (Frame(n, n / 30, s, 0) for n, s in enumerate(screens))
    return [engine.observe(screen.read(frame), frame.time_s, history) for frame in frames]


def scores(observation):
    return [lesion.score for lesion in observation.lesions if lesion.label == "polyp"]


@pytest.mark.parametrize("method", METHODS)
def test_no_output_depends_on_a_later_frame(settings, tmp_path, method):
    """One past, three futures. All that was said of the past must be the same in each."""
    pack = pack_with_task(tmp_path / "with-task", lesions=["polyp"])
    past, said = small(15.5, 17.5) + small(17.5, 17.54) * 20 + small(17.6, 18), []
    for name, future in {"none": [], "more": small(18, 18.5), "other": small(4, 4.5)}.items():
        changes = {"inference": using(method).inference, "pack": pack, "data_dir": tmp_path / name}
        log = tmp_path / f"{name}.jsonl"
        run(settings.model_copy(update=changes), ListSource(past + future), frame_log=log)
        with closing(sqlite3.connect(tmp_path / name / "records.db")) as record:
            rows = [
                [row[2:] for row in record.execute(f"select * from {table} where time_s < 3.05")]
                for table in ("findings", "sites", "characterisations")
            ]
        said.append(
            ([json.loads(line) for line in log.read_text().splitlines()][: len(past)], rows)
        )
    lines, rows = said[0]
    assert all(rows)
    assert any(lesion["shown"] for lesion in lines[-1]["lesions"])
    assert said[0] == said[1] == said[2]


@pytest.mark.parametrize("method", OVER_TIME)
def test_earlier_frames_count_until_a_cut_a_freeze_or_a_lost_signal(method):
    before, (now,) = small(17, 17.5), small(17.6, 17.64)
    alone = scores(observed([before[0], colour_bars((640, 360)), now], method)[-1])
    assert alone[0] > 0.5
    assert scores(observed([*before, now], method)[-1]) != alone
    other_scope = before[-1][..., ::-1].copy()
    for between in ([other_scope], [colour_bars((640, 360))], before[-1:] * 15):
        assert scores(observed([*before, *between, now], method)[-1]) == alone


@pytest.mark.parametrize("method", OVER_TIME)
def test_a_doubled_frame_changes_nothing_and_a_frozen_one_is_judged_alone(method):
    screens = small(17, 17.5) + small(17.5, 17.54) * 15
    seen, single = observed(screens, method), observed(screens, "single")
    assert (seen[16].repeat, scores(seen[16])) == (True, scores(seen[15]))
    assert (seen[-1].signal, scores(seen[-1])) == (Signal.FROZEN, scores(single[-1]))


@pytest.mark.parametrize("rate_hz", [25, 60])
def test_smoothing_damps_a_flash_and_bridges_a_dip_alike_at_any_rate(rate_hz):
    polyp, smoothing = Lesion("polyp", 0.8, (0.4, 0.4, 0.6, 0.6)), Smoothing(0.1, 0.2)
    flash, faint = replace(polyp, box=(0, 0, 0.1, 0.1)), replace(polyp, score=0.1)
    for number in range(rate_hz + 1):
        smoothing.step(number / rate_hz, [polyp], None)
    for number in range(1, rate_hz // 5 + 1):
        found = smoothing.step(1 + number / rate_hz, [flash, faint], None)
    expected = {polyp.box: 0.1 + 0.7 / np.e, flash.box: 0.8 * (1 - np.e**-2)}
    assert {lesion.box: lesion.score for lesion in found} == pytest.approx(expected)


def test_a_fast_video_smooths_faint_lesions_as_a_slow_one_does():
    faint = Lesion("polyp", 0.2, (0.4, 0.4, 0.6, 0.6))
    for rate_hz in (10, 60):
        smoothing = Smoothing(0.1, 0.5)
        smoothing.step(0, [], None)
        for number in range(1, rate_hz):
            found = smoothing.step(number / rate_hz, [faint], None)
        assert [lesion.score for lesion in found] == pytest.approx([0.2], abs=0.01)


def test_attention_is_refused_of_a_pack_that_has_none():
    with pytest.raises(UserError, match="no attention graph"):
        start_networks(replace(STARTER, graphs={LIVE_GRAPH: b""}), using("attention"))
