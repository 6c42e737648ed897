"""What the running service knows of the parts that it holds. Asking it disturbs no exam."""

from pathlib import Path

from appliance.commissioning import speed
from appliance.commissioning.card import NO_FRAMES, check_rate
from appliance.commissioning.checks import Checks, Result, failed, judged, not_checked, passed
from appliance.commissioning.peripherals import REMEDIES
from appliance.control import client
from appliance.control.messages import Status
from appliance.exam.health import Health
from appliance.records.reader import is_being_recorded
from appliance.settings.model import Settings

HELD = ("capture", "rate", "picture", "backend", "speed", *REMEDIES)
STOP = "stop the service between exams with `systemctl stop gastrowatch`"
_RESTART = "see `journalctl -u gastrowatch`, and restart it between exams"


def is_running(data_dir: Path) -> bool:
    return is_being_recorded(data_dir) or client.ask(data_dir) is not None


def ask_service(settings: Settings) -> Checks:
    """Only faults and figures are taken from its answer, which also names the case."""
    answer = client.ask(settings.data_dir)
    if not (answer and answer.health):
        silent = dict.fromkeys(HELD, not_checked("the running service did not say", STOP))
        if answer:
            return silent | {"backend": failed("the service's analysis has stopped", _RESTART)}
        return silent
    health = answer.health
    checks = _video(answer, health, settings) | {
        "backend": _backend(answer, health, settings),
        "speed": _speed(answer, settings),
    }
    for part, remedy in REMEDIES.items():
        fault = getattr(health, part)
        checks[part] = judged(not fault, fault or "the service has no fault", remedy)
    if health.record:
        checks["disk"] = failed(health.record, "free some space, and look in `dmesg`")
    return checks


def _video(answer: Status, health: Health, settings: Settings) -> Checks:
    capture, fault = settings.capture, health.video
    if answer.origin != "live":
        return dict.fromkeys(HELD[:3], not_checked("the service is playing a recording", STOP))
    if fault or not answer.size:
        remedy = f"switch the processor on and check the cables; to learn more, {STOP}"
        unknown = not_checked("the video has a fault", "mend the capture first")
        cause = fault or "the service has no picture"
        return {"capture": failed(cause, remedy), "rate": unknown, "picture": unknown}
    width, height = answer.size
    modes = f"asked for {capture.width}x{capture.height}, and the service gets {width}x{height}"
    # One field of an interlaced frame is stretched to the whole frame's height.
    as_asked = width == capture.width and height in (capture.height, 2 * capture.height)
    return {
        "capture": judged(as_asked, modes, "restart the service, so that it reads these settings"),
        "rate": check_rate(answer.captured_hz, capture.rate, modes),
        "picture": passed("the service has one; its crop is checked only while that is stopped"),
    }


def _backend(answer: Status, health: Health, settings: Settings) -> Result:
    figure = f"the service runs on {answer.backend}, {answer.precision}"
    if fault := health.analysis:
        return failed(f"{figure}: {fault}", _RESTART)
    wanted = settings.inference.backend
    if answer.backend != wanted:
        return failed(f"{figure}, not on {wanted}", _RESTART)
    return passed(figure)


def _speed(answer: Status, settings: Settings) -> Result:
    least_hz = speed.needed_hz(settings.capture.rate)
    if not answer.size:  # with no picture, the networks rest
        return NO_FRAMES
    if answer.captured_hz < least_hz:
        return not_checked("too few frames come to tell", "mend the rate first")
    figure = f"the service analyses {answer.analysed_hz:.0f} frames a second"
    return judged(
        answer.analysed_hz >= least_hz, f"{figure}, and {least_hz:.0f} needed", speed.REMEDY
    )
