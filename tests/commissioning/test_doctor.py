import errno
import json
import shutil
import subprocess
import threading
import time

import av
import pytest
from click.testing import CliRunner

from appliance import bundled
from appliance.capture.device import CaptureDevice
from appliance.cli import gastrowatch
from appliance.commissioning import doctor, sampling, service, speed
from appliance.commissioning.checks import failed, having, passed, summary, verdict
from appliance.commissioning.doctor import diagnose
from appliance.control import client
from appliance.control.inputs import Controls
from appliance.exam.events import Press
from appliance.pipeline.assembly import Sinks, assemble
from appliance.records.journal import now
from appliance.records.keys import DeviceKey, device_id
from appliance.records.operations_db import open_operations_db
from appliance.signals.boards import Lamp
from tests.archives import tool
from tests.capture.cards import Card, add_node, as_sent, plug_in, with_card
from tests.commissioning.trees import block, mount, put
from tests.fakes import PtyLight, colour_bars, exams, lamp_on, phase_of, small, until


def changed(settings, section, **keys):
    return settings.model_copy(update={section: getattr(settings, section).model_copy(update=keys)})


@pytest.fixture
def box(settings, tmp_path, monkeypatch):
    """Settings for a sound box with no monitor, whose kernel's files are under tmp_path."""
    block(tmp_path, "dm-0", "253:0", [block(tmp_path, "sda", "8:0")], "CRYPT-LUKS2-01-data")
    mount(tmp_path, "/", "253:0")
    put(tmp_path, "sys/class/rtc/rtc0", since_epoch=int(time.time()))
    put(tmp_path, "sys/class/thermal/thermal_zone0", type="cpu", temp=50000)
    with open_operations_db(settings.data_dir) as operations:
        operations.execute("replace into marks values ('backed_up_at', ?)", [now()])
    sent = [as_sent(screen) for screen in small(9, 10)[::3]]
    plug_in(monkeypatch, lambda _: Card(sent, 10, real_hz=15))  # with room for a busy machine
    monkeypatch.setattr(sampling, "_WAKING_S", 0.5)
    monkeypatch.setattr(doctor, "check_speed", lambda *_: passed("it has a test of its own"))
    settings = with_card(settings, add_node(tmp_path, "video0"), rate=10)
    return changed(changed(settings, "storage", warn_gb=0), "monitor", enabled=False)


def test_a_sound_box_passes_and_lights_its_lamp_and_monitor(box, tmp_path, xvfb):
    port = PtyLight(tmp_path / "lamp")
    box = changed(
        box.model_copy(update={"lamp": lamp_on(tmp_path / "lamp")}), "monitor", enabled=True
    )
    put(tmp_path, "sys/class/drm/card0-HDMI-A-1", status="connected")
    found = diagnose(box, 1, tmp_path)
    assert summary(found.checks) == "PASSED: 13 checks passed."
    assert having(found.checks, "not_fitted") == ["pedal", "barcode"]
    assert "HDMI-A-1" in found.checks["monitor"].figure
    assert found.device == device_id(DeviceKey(box.data_dir).public)
    assert Lamp.RED | Lamp.YELLOW | Lamp.GREEN in port.states()
    assert port.states()[-1] == Lamp.DARK


def test_a_check_that_could_not_be_made_is_no_pass(box, tmp_path):
    shutil.rmtree(tmp_path / "sys/class/thermal")
    checks = diagnose(box, 0.6, tmp_path).checks
    assert (verdict(checks), having(checks, "not_checked")) == ("incomplete", ["temperature"])


def test_a_card_that_grants_30_and_gives_6_fails_with_all_three_modes(box, tmp_path, monkeypatch):
    plug_in(monkeypatch, lambda _: Card([as_sent(small(9, 9.04)[0])], 30, real_hz=6))
    checks = diagnose(changed(box, "capture", rate=30), 1, tmp_path).checks
    assert having(checks, "failed") == ["rate"]
    modes, measured = checks["rate"].figure.split(", measured ")
    assert modes == "asked for 640x360 YUYV 30 Hz, granted 640x360 YUYV 30 Hz"
    assert float(measured.split()[0]) == pytest.approx(6, abs=2)


def test_a_card_that_falls_silent_fails(box, tmp_path, monkeypatch):
    plug_in(monkeypatch, lambda _: Card([as_sent(small(9, 9.04)[0])], 10, lasts=3))
    assert having(diagnose(box, 1, tmp_path).checks, "failed") == ["rate"]


def test_each_broken_part_is_named_with_a_remedy(box, tmp_path, monkeypatch):
    plug_in(monkeypatch, lambda _: Card([as_sent(colour_bars((320, 240)))], 10))
    put(tmp_path, "sys/class/drm/card0-HDMI-A-1", status="disconnected")
    shutil.copytree(bundled.STARTER_PACK, tmp_path / "pack")
    (tmp_path / "pack/live.int8.onnx").write_bytes(b"cut short")
    box = changed(box.model_copy(update={"pack": tmp_path / "pack"}), "monitor", enabled=True)
    for part, key in (("lamp", "port"), ("pedal", "device"), ("barcode", "device")):
        box = changed(box, part, **{key: str(tmp_path / "unplugged")})
    checks = diagnose(box, 0.6, tmp_path).checks
    broken = ["capture", "picture", "pack", "monitor", "lamp", "pedal", "barcode"]
    assert (having(checks, "failed"), having(checks, "not_checked")) == (
        broken,
        ["backend", "speed"],
    )
    assert all(result.remedy for result in checks.values() if result.status != "passed")
    assert "granted 320x240" in checks["capture"].figure
    assert "colour bars" in checks["picture"].figure


@pytest.mark.parametrize("backend", ["cpu", "tensorrt"])
def test_a_jetsons_causes_are_named_for_the_service_and_only_where_they_apply(
    box, tmp_path, monkeypatch, backend
):
    put(tmp_path, "etc", nv_tegra_release="# R36")
    put(tmp_path, "sys/bus/usb/devices/1-2", idVendor="1a86", idProduct="7523")
    broken = dict.fromkeys(service.HELD, failed("it has stopped", "restart it"))
    monkeypatch.setattr(service, "is_running", lambda _: True)
    monkeypatch.setattr(service, "ask_service", lambda _: broken)
    box = changed(changed(box, "inference", backend=backend), "lamp", port="lamp")
    checks = diagnose(box, 0.6, tmp_path).checks
    assert ("NVIDIA's driver" in checks["backend"].figure) == (backend != "cpu")
    assert "no ch341 driver" in checks["lamp"].figure


def test_a_fallback_does_not_pass_for_the_backend(box, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    box = changed(box, "inference", backend="cuda", fallback=("cpu",))
    result = diagnose(box, 0.2, tmp_path).checks["backend"]
    assert result.status == "failed"
    assert "cuda" in result.figure.lower()


def test_a_card_in_other_hands_stops_all_that_could_disturb_an_exam(box, tmp_path, monkeypatch):
    def busy(_):
        raise av.error.OSError(errno.EBUSY, "Device or resource busy")

    plug_in(monkeypatch, busy)
    port = PtyLight(tmp_path / "lamp")
    checks = diagnose(
        box.model_copy(update={"lamp": lamp_on(tmp_path / "lamp")}), 1, tmp_path
    ).checks
    assert having(checks, "not_checked") == [
        "capture",
        "rate",
        "picture",
        "backend",
        "speed",
        "lamp",
    ]
    assert port.read() == b""


@pytest.mark.parametrize("pixel_format", ["YUYV", "MJPG"])
def test_speed_is_measured_apart_from_the_record(settings, monkeypatch, pixel_format):
    settings = changed(
        settings, "capture", width=320, height=180, rate=8, pixel_format=pixel_format
    )
    enough = pixel_format == "YUYV"
    monkeypatch.setattr(speed, "needed_hz", lambda _: 0.1 if enough else 20)
    monkeypatch.setattr(speed, "_LONGEST_LATENCY_MS", 5000)
    result = speed.check_speed(settings, 0.5)
    assert result.status == ("passed" if enough else "failed")
    assert "on the phantom at 320x180" in result.figure
    assert not settings.data_dir.exists()


def test_during_an_exam_it_asks_the_service_and_repeats_no_case(box, tmp_path, monkeypatch):
    opened, sent = [], [as_sent(screen) for screen in small(9, 13)[::3]]
    plug_in(monkeypatch, lambda _: opened.append(1) or Card(sent, 10))
    monkeypatch.setattr(doctor, "start_networks", None)
    monkeypatch.setattr(doctor, "check_speed", None)
    monkeypatch.setattr(client, "TIMEOUT_S", 10)
    box, controls = box.model_copy(update={"lamp": lamp_on(tmp_path / "unplugged")}), Controls()
    controls.press(Press("case", "ACC-77123"))
    with assemble(box, CaptureDevice(box.capture), True, Sinks(devices=True), controls) as pipeline:
        assert having(service.ask_service(box), "passed") == []  # it has yet to analyse a frame
        thread = threading.Thread(target=pipeline.loop.run)
        thread.start()
        try:
            until(lambda: phase_of(box.data_dir) == "running")
            found = until(
                lambda: (f := diagnose(box, 1, tmp_path)).checks["rate"].status == "passed" and f
            )
            assert until(lambda: client.ask(box.data_dir)).phase == "running"
            refusal = CliRunner().invoke(gastrowatch, ["calibrate", "--data-dir", box.data_dir])
        finally:
            pipeline.loop.stop()
            thread.join()
    assert (found.service_running, opened) == (True, [1])
    assert "lamp" in having(found.checks, "failed")
    assert found.checks["capture"].status == "passed"
    assert "runs on cpu, int8" in found.checks["backend"].figure
    assert "holds the card" in str(refusal.exception)
    assert "77123" in json.dumps(exams(box))
    assert "77123" not in json.dumps(found.as_json())


def test_the_command_fails_with_json_and_a_report_to_sign(tmp_path, monkeypatch):
    monkeypatch.setattr(doctor, "check_speed", lambda *_: passed("it has a test of its own"))
    settings = f'room = "Salle <2> é"\ndata_dir = "d"\n[capture]\ndevice = "{tmp_path}/none"\n'
    (tmp_path / "site.toml").write_text(settings, encoding="utf-8")
    command = ["doctor", "--config", tmp_path / "site.toml", "--report"]
    result = CliRunner().invoke(gastrowatch, [*command, tmp_path / "r.pdf", "--json"])
    said = json.loads(result.stdout)
    assert (result.exit_code, said["verdict"], said["room"]) == (1, "failed", "Salle <2> é")
    text = subprocess.check_output([tool("pdftotext"), "-raw", tmp_path / "r.pdf", "-"], text=True)
    wanted = [said["device"], said["room"], said["versions"]["gastrowatch"], "Signature", "FAILED"]
    wanted += [check[key] or "" for check in said["checks"] for key in ("figure", "remedy")]
    assert [w for w in wanted if "".join(w.split()) not in "".join(text.split())] == []

    refused = CliRunner().invoke(gastrowatch, [*command, tmp_path / "site.toml"])
    assert ".pdf" in str(refused.exception)
