import configparser
import os
import re
import subprocess
import sys
from datetime import datetime, timezone

import pytest

from appliance.clinical.report_terms import load_terms
from appliance.console import accounts
from appliance.errors import UserError
from appliance.provision import cloning, network, sandboxed_test, service, slots
from appliance.provision.box import Box
from appliance.provision.installing import InstallOptions, install
from appliance.provision.licences import notices_of
from appliance.provision.network import network_of
from appliance.provision.release import read_release, sign
from appliance.provision.status import status_of
from appliance.provision.wiping import wipe
from appliance.records.access_log import Search, search_log
from appliance.records.operations_db import open_operations_db
from tests.archives import CASE, PLANTED, add_exam, files_holding, tool
from tests.fakes import gastrowatch
from tests.provision.releases import CHECKOUT, write_wheel


def snapshot(root):
    return {
        path: path.readlink() if path.is_symlink() else path.read_bytes()
        for path in root.rglob("*")
        if path.is_symlink() or path.is_file()
    }


def test_an_install_sets_up_the_box_and_a_second_changes_nothing(box, first):
    status, before = status_of(box), snapshot(box.root)
    assert (status["room"], status["time_zone"]) == ("Room 1", "Asia/Tokyo")
    assert re.search("^gastrowatch:.*nologin$", (box.root / "etc/passwd").read_text(), re.M)
    assert re.search("^video:.*gastrowatch$", (box.root / "etc/group").read_text(), re.M)
    assert box.record.stat().st_mode & 0o777 == 0o700
    assert box.settings().console.address.is_unspecified
    assert status["certificate"]
    assert accounts.all_users(box.record) == [accounts.User("technician", "technician")]
    for bundle in (first, None):
        assert "password" not in install(box, bundle, InstallOptions())
        assert snapshot(box.root) == before


def test_a_later_install_changes_only_what_is_given(box):
    box.config.write_text(f"# ours\n{box.config.read_text()}")
    device = status_of(box)["device"]
    install(box, None, InstallOptions(room=' Sala  "3" ', time_zone="america/new york"))
    status = status_of(box)
    assert (status["room"], status["time_zone"]) == ('Sala "3"', "America/New_York")
    assert status["device"] == device
    assert status["direct_cable"]
    assert box.config.read_text().startswith("# ours")


def test_slips_are_refused_before_anything_is_made(tmp_path, hollow, first, key):
    box = Box(tmp_path / "root")
    for wishes, cause in (
        (InstallOptions(time_zone="../../etc/passwd"), "no time zone"),
        (InstallOptions(room="x" * 99), "room"),
        (InstallOptions(login="two words"), "one word"),
        (InstallOptions(clone=tmp_path / "absent"), "cannot read"),
    ):
        with pytest.raises(UserError, match=cause):
            install(box, first, wishes)
    later = {"built_at": datetime(2999, 1, 1, tzinfo=timezone.utc)}
    sign(first, key, **read_release(first, None).model_dump() | later)
    with pytest.raises(UserError, match="the clock says"):
        install(box, first, InstallOptions())
    assert not box.root.exists()


def test_install_is_no_way_round_an_update_nor_the_self_test(box, second, monkeypatch):
    before = snapshot(box.root)
    with pytest.raises(UserError, match="provision update"):
        install(box, second, InstallOptions())
    monkeypatch.setattr(slots.Slot, "run", lambda *_: network_of("no GPU", None))
    with pytest.raises(UserError):
        install(box, None, InstallOptions(backend="tensorrt"))
    assert snapshot(box.root) == before


def test_each_network_manager_gets_the_lan_and_the_direct_cable(box):
    manager, networkd = network.files(box)
    cable = f"{network.cable_address(status_of(box)['device'])}/16"
    assert {"DHCP=ipv4", f"Address={cable}"} <= set(networkd.read_text().split())
    (box.root / "etc/network").mkdir()
    (box.root / "etc/network/interfaces").write_text("iface enp1s0 inet dhcp\n")
    install(box, None, InstallOptions(network=network_of("dhcp", None)))
    assert {"DHCP=no", "KeepConfiguration=yes"} <= set(networkd.read_text().split())

    (box.root / "usr/sbin").mkdir()
    (box.root / "usr/sbin/NetworkManager").touch()
    install(box, None, InstallOptions(network=network_of(" 10.1.2.30/255.255.255.0", "10.1.2.1")))
    (profile := configparser.ConfigParser()).read(manager)
    given = [profile["ipv4"][name] for name in ("method", "address1", "address2", "gateway")]
    assert given == ["manual", "10.1.2.30/24", cable, "10.1.2.1"]
    assert (manager.stat().st_mode & 0o777, networkd.exists()) == (0o600, False)

    install(box, None, InstallOptions(network=network_of("keep", None)))
    assert "10.1.2.30" in manager.read_text()
    install(box, None, InstallOptions(network=network_of("none", None)))
    assert (manager.exists(), box.settings().console.address.is_loopback) == (False, True)


@pytest.mark.parametrize(
    "words",
    [
        ("10.1.2.30", None),
        ("10.1.2.0/24", None),
        ("10.1.2.30/24", "10.9.9.1"),
        ("dhcp", "10.1.2.1"),
    ],
)
def test_an_address_that_cannot_work_is_refused(words):
    with pytest.raises(UserError, match=r"prefix|gateway"):
        network_of(*words)


def test_a_clone_takes_the_units_ways_and_nothing_of_the_box(box, first, tmp_path):
    protocol = (CHECKOUT / "config/protocols/bsg.toml").read_text()
    box.config.with_name(f"{PLANTED}.toml").write_text(protocol)
    box.config.with_name("t.toml").write_text('sedation = ["Ours"]')
    box.config.write_text(f"""# the PACS password is {PLANTED}
        data_dir = "{box.record}"
        room = "{PLANTED}"
        capture = {{ device = "/dev/{PLANTED}", rate = "60000/1001" }}
        lamp = {{ port = "/dev/{PLANTED}", kind = "lcus" }}
        barcode.device = "/dev/{PLANTED}"
        console.certificate = "{PLANTED}.pem"
        console.key = "{PLANTED}.key"
        console.address = "10.0.0.9"
        console.terms = "t.toml"
        monitor.language = "{CHECKOUT}/config/languages/zh_CN.po"
        storage = {{ backup_dir = "/mnt/{PLANTED}", keep_days = 30 }}
        exam.protocol = "{PLANTED}.toml"
        dicom = {{ title = "{PLANTED}", pacs = {{ host = "pacs.example" }} }}
        [pedal]
        device = "/dev/{PLANTED}"
        switches = [{{ line = "cts", tap = "mute" }}]""")
    cloning.clone(box.config, out := tmp_path / "clone")
    assert files_holding(out, PLANTED) == []
    with pytest.raises(UserError, match="not empty"):
        cloning.clone(box.config, out)
    install(other := Box(tmp_path / "other"), first, InstallOptions(clone=out, room="Room 2"))
    model, copy = box.settings(), other.settings()
    assert (copy.capture.rate, copy.lamp.kind) == (model.capture.rate, "lcus")
    assert (copy.dicom.pacs, copy.pedal.switches) == (model.dicom.pacs, model.pedal.switches)
    assert other.config.with_name("protocol.toml").read_text() == protocol
    assert load_terms(copy.console.terms).sedation == ("Ours",)
    assert copy.monitor.language == str(other.config.with_name("language.po"))
    assert copy.exam.protocol == str(other.config.with_name("protocol.toml"))
    assert status_of(other)["device"] != status_of(box)["device"]


def test_a_forgotten_password_is_replaced_at_the_box_and_logged(tmp_path):
    accounts.set_user(tmp_path, "ana", "clinician", "the forgotten one")
    session = accounts.sign_in(tmp_path, "ana", "the forgotten one")
    with open_operations_db(tmp_path) as operations:
        operations.execute("update users set failures = 99, failed_at = strftime('%s')")
    password = gastrowatch("users", "reset", "Ana", "--data-dir", tmp_path).stdout.split()[-1]
    assert accounts.user_of(tmp_path, session, active=True) is None
    token = accounts.sign_in(tmp_path, "ana", password)
    assert accounts.user_of(tmp_path, token, active=True).role == "clinician"
    assert [row["user"] for row in search_log(tmp_path, Search())] == ["ana", "ana"]
    with pytest.raises(UserError, match="no login"):
        accounts.reset_password(tmp_path, "nobody")


def test_a_wipe_overwrites_this_box_and_nothing_else(box, tmp_path, monkeypatch):
    add_exam(box.record, case=CASE)
    device, outside = status_of(box)["device"], tmp_path / "outside"
    outside.mkdir()
    (outside / "kept").write_text("kept")
    (box.record / "a folder's link").symlink_to(outside)
    (box.record / "a file's link").symlink_to(outside / "kept")
    os.link(box.record / "records.db", blocks := tmp_path / "the same blocks")
    monkeypatch.setattr(slots.Slot, "run", lambda *_: network_of("the backup failed", None))
    for given, backup in (("0" * 20, None), (device, box.cache / "b"), (device, outside)):
        with pytest.raises(UserError):
            wipe(box, given, backup)
        assert PLANTED.encode() in blocks.read_bytes()
    wipe(box, f"{device.upper()} ", None)
    assert set(blocks.read_bytes()) == {0}
    assert (outside / "kept").read_text() == "kept"
    assert not [path for path in box.root.rglob("*") if "gastrowatch" in path.name]


def test_a_wipe_refuses_a_record_that_it_would_miss(box, tmp_path):
    device = status_of(box)["device"]
    box.config.write_text(f"data_dir = '{tmp_path}'")
    with pytest.raises(UserError, match="data_dir"):
        wipe(box, device, None)


def test_the_vendors_runtime_is_never_hidden(tmp_path):
    python = tmp_path / "venv/bin/python"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", python.parents[1]], check=True)
    wheels = [tmp_path / f"{name}-1-py3-none-any.whl" for name in ("onnx", "onnxruntime")]
    assert slots.wheels_for(python, wheels) == wheels
    (vendor := next(tmp_path.glob("venv/lib/*/*")) / "onnxruntime_gpu-1.20.dist-info").mkdir()
    (vendor / "METADATA").write_text("Name: onnxruntime_gpu\n")
    assert slots.wheels_for(python, wheels) == wheels[:1]


def test_the_notices_hold_each_wheels_licence(tmp_path):
    files = {"one-1.dist-info/licenses/A": "Terms A", "one/ThirdPartyNotices.txt": "Terms B"}
    files |= {"one/license.py": "import this", "one.libs/libx264.so": ""}
    write_wheel(tmp_path / "wheels", "one", "1", files, "License-Expression: MIT\n")
    write_wheel(tmp_path / "wheels", "two", "2", {}, "Classifier: License :: Public Domain\n")
    notices = notices_of(tmp_path)
    for words in ("one 1\nLicence: MIT", "Terms A", "Terms B", "libx264.so", "Public Domain"):
        assert words in notices
    assert "import this" not in notices


def test_the_installed_unit_is_sound_and_confined(box):
    (program := box.current / "bin/gastrowatch").parent.mkdir()
    program.touch(0o755)
    (box.root / "usr/bin").mkdir()
    (box.root / "bin").symlink_to("usr/bin")
    for name in ("rm", "sh"):
        (box.root / "usr/bin" / name).touch(0o755)
    unit = sandboxed_test.unit_for(box, slots.running(box), "provision self-test")
    (box.root / "etc/systemd/system" / sandboxed_test.UNIT).write_text(unit)
    units = service.UNIT, service.DISPLAY, sandboxed_test.UNIT
    analyze, root = tool("systemd-analyze"), f"--root={box.root}"
    for arguments in (
        ["verify", "--recursive-errors=no", root, *units],
        ["security", "--offline=true", "--threshold=30", CHECKOUT / "systemd/gastrowatch.service"],
    ):
        done = subprocess.run([analyze, *arguments], capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
