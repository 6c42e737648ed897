"""The box's clock and its temperature."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from appliance.commissioning.checks import Result, failed, judged, not_checked, passed
from appliance.commissioning.sysfs import attribute, number
from appliance.records.clock import LARGEST_STEP_S, TIME_SERVER_MARK, is_plausible
from appliance.records.reader import read_record
from appliance.records.tables import DATABASE

_HOTTEST_C, _BELOW_CRITICAL_C = 85, 10
_CHIPS = ("coretemp", "k10temp", "nvme")  # a board's other sensors are often wired to nothing
_SET_CLOCK = 'set it with `timedatectl set-time "YYYY-MM-DD HH:MM"`'


def check_clock(data_dir: Path, now: datetime, root: Path) -> Result:
    shown, last_exam = f"{now:%Y-%m-%d %H:%M %Z}", None
    if (data_dir / DATABASE).is_file():
        with read_record(data_dir) as record:
            last_exam = record.last_known_date()
    if not is_plausible(now, None):
        return failed(f"{shown} cannot be right", f"{_SET_CLOCK}, and check the clock's battery")
    if (root / TIME_SERVER_MARK).exists():
        return passed(f"{shown}, kept by a time server")
    if not is_plausible(now, last_exam):
        return failed(
            f"{shown} is before the last exam, or over three months after it",
            f"{_SET_CLOCK}, or if it is right run `gastrowatch confirm-date`",
        )
    clocks = sorted(root.glob("sys/class/rtc/rtc*"))
    if not clocks:
        return failed(
            f"{shown}, with no hardware clock and no time server to keep it",
            "fit a clock with a battery, or name a server in /etc/systemd/timesyncd.conf",
        )
    at_boot = max(clocks, key=lambda clock: attribute(clock / "hctosys") == "1")
    if (kept_s := number(at_boot / "since_epoch")) is None:
        return failed(f"{shown}, but {at_boot.name} has lost its time", "replace its battery")
    off_s = abs(kept_s - now.timestamp())
    return judged(
        off_s <= LARGEST_STEP_S,
        f"{shown}; the hardware clock is {off_s:.0f} s from it",
        "run `hwclock --systohc --utc`, and replace the battery if it is wrong after a power cut",
    )


def check_temperature(root: Path) -> Result:
    readings = [
        (name, millis / 1000, min([_HOTTEST_C, *(c / 1000 - _BELOW_CRITICAL_C for c in critical)]))
        for name, millis, critical in _sensors(root)
        if millis and millis > 0  # a sensor that is switched off reads far below zero
    ]
    if not readings:
        return not_checked("the kernel lists no sensor", "read it in the firmware's set-up")
    name, degrees, limit = max(readings, key=lambda reading: reading[1] - reading[2])
    return judged(
        degrees < limit,
        f"{degrees:.0f} °C at {name}, whose limit is {limit:.0f} °C",
        "clear the vents, check the fan, and keep the box away from the light source's exhaust",
    )


def _sensors(root: Path) -> Iterator[tuple[str, int | None, list[int]]]:
    """Each one's name, reading and shutdown points, in thousandths of a degree."""
    for zone in sorted(root.glob("sys/class/thermal/thermal_zone*")):
        trips = (t for t in zone.glob("trip_point_*_type") if attribute(t) == "critical")
        points = (number(zone / trip.name.replace("_type", "_temp")) for trip in trips)
        yield attribute(zone / "type"), number(zone / "temp"), [p for p in points if p and p > 0]
    for sensor in sorted(root.glob("sys/class/hwmon/hwmon*/temp*_input")):
        if (name := attribute(sensor.with_name("name"))) in _CHIPS:
            point = number(sensor.with_name(sensor.name.replace("_input", "_crit")))
            yield name, number(sensor), [point] if point and point > 0 else []
