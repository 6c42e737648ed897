"""Tries a capture card: the mode that it grants, the rate that it keeps and what it shows."""

from appliance.capture.device import LEAST_RATE_SHARE, CaptureDevice
from appliance.commissioning.checks import Checks, Result, failed, judged, not_checked
from appliance.commissioning.sampling import Sample

NO_FRAMES = not_checked("no frames came", "mend the capture first")


def check_card(card: CaptureDevice, sample: Sample) -> Checks:
    """`sample` has just been taken from it."""
    if not (sample.frames and card.granted):
        cause = card.fault or f"asked for {card.asked}, and no frame came"
        remedy = (
            "check the card's cables, that this user is in the group video, and that"
            " `v4l2-ctl --list-formats-ext` lists the mode"
        )
        return {"capture": failed(cause, remedy), "rate": NO_FRAMES}
    modes = f"asked for {card.asked}, granted {card.granted}"
    remedy = "set capture.width, height, pixel_format and rate to a mode that the card has"
    return {
        "capture": judged(card.granted.satisfies(card.asked), modes, remedy),
        "rate": check_rate(sample.rate_hz, card.asked.rate_hz, modes),
    }


def check_rate(measured_hz: float, asked_hz: float, modes: str) -> Result:
    if measured_hz >= LEAST_RATE_SHARE * asked_hz:
        return Result("passed", f"measured {measured_hz:.1f} Hz, of {asked_hz:.4g}")
    return failed(
        f"{modes}, measured {measured_hz:.1f} Hz",
        'use a USB 3 port with no hub; or set capture.pixel_format = "MJPG", or capture.rate to'
        " the processor's",
    )
