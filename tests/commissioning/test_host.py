from datetime import datetime, timedelta, timezone

import pytest

from appliance.commissioning.host import check_clock, check_temperature
from appliance.commissioning.storage import check_backup, check_disk, check_encryption
from appliance.records.operations_db import open_operations_db
from tests.commissioning.trees import block, mount, put

NOW = datetime(2027, 3, 1, 9, tzinfo=timezone.utc)
LUKS = "CRYPT-LUKS2-0123-data"


def storing(settings, **changes):
    return settings.model_copy(update={"storage": settings.storage.model_copy(update=changes)})


@pytest.fixture
def root(tmp_path):
    """Two disks with a partition each, LUKS on the first, and LVM on them in several ways."""
    root = tmp_path / "root"
    block(root, "sda", "8:0"), block(root, "sdb", "8:16")
    first, second = block(root, "sda/sda1", "8:1"), block(root, "sdb/sdb1", "8:17")
    block(root, "sda/sda2", "8:2")
    luks = block(root, "dm-0", "253:0", [first], LUKS)
    block(root, "dm-1", "253:1", [luks], "LVM-abc")
    block(root, "dm-2", "253:2", [luks, second], "LVM-def")
    block(root, "dm-3", "253:3", [second], "CRYPT-VERITY-0123-root")
    (put(root, "dev/mapper") / "data").symlink_to("../dm-0")
    mount(root, "/", "8:2")
    return root


@pytest.mark.parametrize(
    ("mounted", "status"),
    [
        (("253:0",), "passed"),
        (("253:1",), "passed"),
        (("0:33", "btrfs", "/dev/mapper/data"), "passed"),
        (("8:1",), "failed"),
        (("253:2",), "failed"),
        (("253:3",), "failed"),
        (("0:40", "zfs", "pool/data"), "not_checked"),
    ],
    ids=["LUKS", "LVM on LUKS", "Btrfs", "plain", "half on LUKS", "verity", "ZFS"],
)
def test_encryption_is_followed_down_to_the_disks(settings, tmp_path, root, mounted, status):
    mount(root, tmp_path / "the data", *mounted)
    mount(root, tmp_path / "the", "8:17")  # a prefix of the name, and no parent
    (tmp_path / "the data").mkdir()
    settings.data_dir.symlink_to(tmp_path / "the data")
    assert check_encryption(settings, root).status == status


def test_a_plain_backup_disk_fails_encryption(settings, tmp_path, root):
    mount(root, settings.data_dir, "253:0"), mount(root, put(tmp_path, "copy"), "8:17")
    result = check_encryption(storing(settings, backup_dir=str(tmp_path / "copy")), root)
    assert result.status == "failed"
    assert result.figure == "the record is on LUKS2; the backup is not encrypted (sdb1)"


def test_the_disk_must_have_room_and_outlast_a_power_cut(settings, tmp_path, root):
    assert check_disk(storing(settings, warn_gb=0), root).status == "passed"
    assert check_disk(storing(settings, warn_gb=1e9), root).status == "failed"
    assert not settings.data_dir.exists()
    settings.data_dir.write_text("a file in the way")
    assert "cannot write" in check_disk(settings, root).figure
    mount(root, tmp_path, "0:25", "tmpfs", "tmpfs")
    assert "lost at power-off" in check_disk(settings, root).figure


@pytest.mark.parametrize(
    ("disk", "hours", "trouble", "status", "figure"),
    [
        ("8:17", 5, None, "passed", "5 h ago"),
        ("8:17", 49, None, "failed", "49 h ago"),
        ("8:17", -5, None, "failed", "dated after now"),
        ("8:17", 5, "Backup: exam 12ab", "failed", "the last daily backup failed"),
        ("8:17", None, None, "not_checked", "no record"),
        ("253:1", 5, None, "failed", "own disk"),
    ],
)
def test_the_last_backup(settings, tmp_path, root, disk, hours, trouble, status, figure):
    mount(root, put(tmp_path, "copy"), disk)
    when = hours and (NOW - timedelta(hours=hours)).isoformat()
    with open_operations_db(settings.data_dir) as operations:
        for mark in (("backed_up_at", when), ("trouble with Backup", trouble)):
            operations.execute("replace into marks values (?, ?)", mark)
    result = check_backup(storing(settings, backup_dir=str(tmp_path / "copy")), NOW, root)
    assert result.status == status
    assert figure in result.figure


def test_no_backup_and_an_unmounted_disk_both_fail(settings, root):
    assert "storage.backup_dir" in check_backup(settings, NOW, root).remedy
    assert "mount" in check_backup(storing(settings, backup_dir="/absent"), NOW, root).remedy
    assert not settings.data_dir.exists()


def test_the_clock_must_be_plausible_and_kept_by_something(tmp_path):
    def status(now=NOW):
        return check_clock(tmp_path, now, tmp_path).status

    assert status() == "failed"
    put(tmp_path, "sys/class/rtc/rtc0", since_epoch=int(NOW.timestamp()), hctosys=0)
    assert status() == "passed"
    put(tmp_path, "sys/class/rtc/rtc1", hctosys=1)  # the one that sets the time at boot
    assert status() == "failed"
    put(tmp_path, "sys/class/rtc/rtc1", since_epoch=14)
    assert status() == "failed"
    put(tmp_path, "run/systemd/timesync", synchronized="")
    assert status() == "passed"
    assert status(NOW.replace(year=1970)) == "failed"


def test_the_sensor_nearest_its_limit_is_judged(tmp_path):
    zones = "sys/class/thermal/thermal_zone"
    put(tmp_path, f"{zones}0", type="asleep")
    put(tmp_path, f"{zones}1", type="off", temp=-256000)
    put(tmp_path, "sys/class/hwmon/hwmon0", name="nct6775", temp1_input=127000)
    assert check_temperature(tmp_path).status == "not_checked"
    put(tmp_path, f"{zones}2", type="cpu", temp=80000)
    assert check_temperature(tmp_path).status == "passed"
    put(tmp_path, "sys/class/hwmon/hwmon1", name="nvme", temp1_input=75000, temp1_crit=82000)
    assert check_temperature(tmp_path).figure == "75 °C at nvme, whose limit is 72 °C"
    put(tmp_path, f"{zones}2", trip_point_1_type="critical", trip_point_1_temp=85000)
    result = check_temperature(tmp_path)
    assert (result.status, result.figure) == ("failed", "80 °C at cpu, whose limit is 75 °C")
