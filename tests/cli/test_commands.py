import json
import re
import shutil
import signal
import subprocess
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from appliance import bundled
from appliance.capture.frame import SIMULATED_TAG
from appliance.cli import gastrowatch as group
from appliance.clinical.anatomy import STATIONS
from appliance.geometry import overlap
from appliance.overlay import canvas as ink
from tests.fakes import (
    COMMAND,
    TRUTH,
    gastrowatch,
    json_of,
    phantom,
    share_of,
    until,
    write_clip,
    x_screen,
)


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("clip") / "exam.mp4", phantom(9, 19))


def assert_one_line(result, cause):
    assert result.returncode != 0
    assert re.fullmatch(f"gastrowatch: .*{cause}.*\n", result.stderr), result.stderr


def seen(exam):
    return {region for region, state in exam["regions"].items() if state == "seen"}


def test_the_demo_finds_what_the_phantom_holds(tmp_path):
    result = json_of("demo", "--out", tmp_path)
    (exam,) = result["exams"]
    assert (exam["origin"], exam["end_reason"]) == ("simulated", "withdrawn")
    assert exam["duration_s"] == pytest.approx(TRUTH["withdrawal_s"] - TRUTH["insertion_s"], abs=1)
    assert seen(exam) == set(TRUTH["visited"])
    assert [exam["regions"][region] for region in TRUTH["skipped"]] == ["not_seen"]
    assert [finding["label"] for finding in exam["findings"]] == ["polyp"]
    assert {photo["region"] or photo["finding"] for photo in exam["photos"]} == {*seen(exam), 1}
    assert json.loads(Path(result["exports"][0]).read_text())["notices"][0].startswith("SIMULATED")
    with av.open(result["video"]) as video:
        assert video.metadata["comment"] == SIMULATED_TAG
        assert video.streams.video[0].frames == result["frames"] == 1560
    assert not (Path.home() / ".local/share/gastrowatch").exists()


def test_replay_then_exams_then_export(clip, tmp_path):
    record, log = tmp_path / "record", tmp_path / "frames.jsonl"
    result = json_of("replay", clip, "--data-dir", record, "--frames", log)
    assert [result[key] for key in ("frames", "dropped", "backend", "precision")] == [
        300,
        0,
        "cpu",
        "int8",
    ]
    assert 0 < result["latency_ms"]["p50"] <= result["latency_ms"]["p99"]
    (exam,) = result["exams"]
    assert seen(exam) == {"body", "antrum"}
    assert exam["sites"] == dict.fromkeys(STATIONS, "not_assessed")

    lines = [json.loads(line) for line in log.read_text().splitlines()]
    assert [line["frame"] for line in lines] == list(range(300))
    (marked,) = [lesion for lesion in lines[270]["lesions"] if lesion["shown"]]
    assert overlap(marked["box"], TRUTH["polyp_boxes"]["540"]) > 0.6

    assert json_of("exams", "--data-dir", record) == [exam]
    assert " 2/" in gastrowatch("exams", "--data-dir", record).stdout
    assert "Polyp 1 at 00:0" in gastrowatch("exams", exam["id"][:6], "--data-dir", record).stdout
    (path,) = json_of("export", "--data-dir", record, "--all", "--out", tmp_path / "out")
    assert json.loads(Path(path).read_text())["regions"] == exam["regions"]
    strip = [picture["file"] for picture in json.loads(Path(path).read_text())["strip"]]
    stored = {file.name for file in Path(path).parent.glob("*.jpg")}
    assert (len(stored - set(strip)), len(stored & set(strip))) == (3, 5)


def test_replay_takes_a_protocol_a_type_presses_and_cases(clip, tmp_path):
    options = ["--protocol", "bsg", "--type", "therapeutic", "--press", 2, "mute"]
    options += ["--case", 2, "A-1", "--case", 5, "A-2", "--data-dir", tmp_path]
    (exam,) = json_of("replay", clip, *options)["exams"]
    assert [acted["action"] for acted in exam["actions"]] == ["mute"]
    assert exam["protocol"]["summary"] == "2 of 2 assessable; 6 not applicable"
    assert exam["case"]["accession"] == "A-1"
    assert [scan["code"] for scan in exam["review"]["scans"]] == ["A-2"]


def test_a_folder_is_stills_unless_given_a_rate(tmp_path):
    for number, time_s in enumerate((0.5, 4, 10, 18)):
        cv2.imwrite(str(tmp_path / f"{number}.jpg"), phantom(time_s, time_s + 0.04)[0])
    (exam,) = json_of("replay", tmp_path, "--data-dir", tmp_path / "r")["exams"]
    assert (seen(exam), len(exam["findings"])) == ({"oesophagus", "body", "antrum"}, 1)
    assert json_of("replay", tmp_path, "--data-dir", tmp_path / "r", "--fps", "30")["exams"] == []


def test_analyse_gives_boxes_in_the_files_pixels_and_outlives_a_bad_file(tmp_path):
    files = [tmp_path / name for name in ("polyp.png", "empty.jpg", "room.jpg", "black.png")]
    cv2.imwrite(str(files[0]), cv2.resize(phantom(18, 18.04)[0], None, fx=3, fy=3))
    files[1].touch()
    cv2.imwrite(str(files[2]), phantom(0, 0.04)[0])
    cv2.imwrite(str(files[3]), np.zeros((1, 1), np.uint8))
    result = gastrowatch("analyse", *files, "--json")
    assert_one_line(result, "empty.jpg is empty")
    polyp, room, black = map(json.loads, result.stdout.splitlines())
    assert (polyp["file"], polyp["region"]) == (str(files[0]), "antrum")
    assert list(polyp["stations"]) == list(STATIONS)
    (marked,) = [lesion for lesion in polyp["lesions"] if lesion["shown"]]
    assert overlap(np.array(marked["box"]) / 3, TRUTH["polyp_boxes"]["540"]) > 0.6
    assert (room["region"], room["presence"]) == (None, "outside")
    assert (black["region"], black["signal"], black["lesions"]) == (None, "no_signal", [])


def test_the_runtime_keeps_no_telemetry(clip, tmp_path):
    environment = {"HOME": str(tmp_path), "ORT_DISABLE_TELEMETRY": "0"}
    assert gastrowatch("bench", clip, env=environment).returncode == 0
    assert list(tmp_path.iterdir()) == []


def test_bench_times_each_stage(clip):
    assert {"screen", "inference", "exam", "overlay"} <= json_of("bench", clip)["stages_ms"].keys()


def test_bad_input_gets_one_line(clip, tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "text.mp4").write_text("not a video")
    (tmp_path / "typo.toml").write_text("[exam]\ndwel_s = 1")
    (tmp_path / "box.toml").write_text("[capture]\ndevice = 'video9'")
    (shutil.copytree(bundled.STARTER_PACK, tmp_path / "pack") / "live.int8.onnx").write_bytes(b"x")
    (tmp_path / "screen.toml").write_text('screen.profile = "nice"')
    before = clip.read_bytes()
    for arguments, cause in [
        (["replay", "gone.mp4"], "gone.mp4 does not exist"),
        (["replay", "empty.mp4"], "empty.mp4 is empty"),
        (["replay", "text.mp4"], "not a video"),
        (["replay", clip, "--config", "typo.toml"], "unknown key exam.dwel_s"),
        (["replay", clip, "--pack", "pack"], "damaged"),
        (["replay", clip, "--fps", "0"], "--fps"),
        (["replay", clip, "--out", clip], "the recording itself"),
        (["replay", clip, "--out", "gone/out.mp4"], "cannot write gone/out.mp4"),
        (["replay", clip, "--frames", "r/records.db"], "the record"),
        (["replay", clip, "--protocol", "nice"], "no protocol nice"),
        (["replay", clip, "--config", "screen.toml"], "no processor profile nice; use auto, "),
        (["replay", clip, "--press", "1", "stamp"], "no action stamp"),
        (["signals"], "nothing to check"),
        (["replay", clip, "--speed"], "No such option"),
        (["run", "--config", "box.toml"], "no capture device at video9"),
        (["export", "--out", "out"], "--all"),
    ]:
        assert_one_line(gastrowatch(*arguments, "--data-dir", "r", cwd=tmp_path), cause)
    assert_one_line(gastrowatch("exams", "--data-dir", tmp_path / "typo"), "no record")
    assert clip.read_bytes() == before


def test_a_truncated_video_keeps_its_exam(clip, tmp_path):
    whole = tmp_path / "whole.mp4"
    with (
        av.open(str(clip)) as source,
        av.open(str(whole), "w", options={"movflags": "faststart"}) as out,
    ):
        stream = out.add_stream_from_template(source.streams.video[0])
        for packet in source.demux():
            if packet.size:
                packet.stream = stream
                out.mux(packet)
    (tmp_path / "cut.mp4").write_bytes(whole.read_bytes()[: whole.stat().st_size * 6 // 10])
    assert_one_line(
        gastrowatch("replay", tmp_path / "cut.mp4", "--data-dir", tmp_path), "truncated"
    )
    (exam,) = json_of("exams", "--data-dir", tmp_path)
    assert (exam["status"], exam["regions"]["body"]) == ("interrupted", "seen")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_exam_is_kept(tmp_path, stop):
    command = [*COMMAND, "replay", bundled.PHANTOM_CLIP, "--realtime", "--data-dir", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        until(lambda: list(tmp_path.rglob("*.jpg")))
        process.send_signal(stop)
        assert process.stderr.read() == b""
    (exam,) = json_of("exams", "--data-dir", tmp_path)
    assert (exam["status"], exam["regions"]["oesophagus"]) == ("interrupted", "seen")
    assert json_of("verify", "--data-dir", tmp_path)["intact"]


def test_the_demo_opens_a_window_where_there_is_a_display(xvfb, tmp_path):
    with subprocess.Popen([*COMMAND, "demo", "--out", tmp_path], stdout=subprocess.PIPE) as process:
        try:
            until(lambda: share_of(x_screen(xvfb)[::4, ::4], ink.SEEN) > 0.0015)
        finally:
            process.terminate()
        assert b"Annotated video" in process.stdout.read()


def test_run_shows_a_dead_device_as_a_fault_until_stopped(xvfb, tmp_path):
    (tmp_path / "box.toml").write_text(
        f"data_dir = 'r'\n[capture]\ndevice = '{tmp_path}/box.toml'\n[console]\nenabled = false"
    )
    with subprocess.Popen([*COMMAND, "run", "--config", tmp_path / "box.toml"]) as process:
        try:
            until(lambda: share_of(x_screen(xvfb)[::4, ::4], ink.FAULT) > 0.003)
        finally:
            process.terminate()
    assert process.returncode == 0


def test_every_command_is_in_the_manual():
    manual = "".join(page.read_text() for page in (Path(__file__).parents[2] / "docs").glob("*.md"))
    names = [
        f"{name} {inner}".strip()
        for name, command in group.commands.items()
        for inner in getattr(command, "commands", [""])
    ]
    assert [name for name in names if f"`{name}" not in manual] == []


def test_the_real_gastroscopy_clip(data, tmp_path):
    result = json_of("replay", data / "video" / "gastroscopy-fujifilm.mp4", "--data-dir", tmp_path)
    assert (result["frames"], result["precision"]) == (934, "int8")
    assert 1 <= len(result["exams"]) <= 3
    regions = set().union(*map(seen, result["exams"]))
    assert len(regions & {"antrum", "incisura", "fundus", "body-retroflexed"}) >= 3
    assert not regions & {"oesophagus", "duodenum"}
    assert json_of("export", "--all", "--data-dir", tmp_path, "--out", tmp_path / "out")
    assert len(list((tmp_path / "out").rglob("*.jpg"))) >= 2
