"""Replacing a capture card."""

from pathlib import Path

from appliance.capture.cards import plugged_in, stable_link
from appliance.capture.device import CaptureDevice
from appliance.capture.profile import load_profile
from appliance.commissioning.card import check_card
from appliance.commissioning.checks import Checks, failed_by, having
from appliance.commissioning.profile_fit import check_fit
from appliance.commissioning.sampling import take_sample
from appliance.commissioning.screen_survey import survey
from appliance.errors import UserError
from appliance.settings.model import Settings


def choose_card(named: Path | None, root: Path = Path("/")) -> Path:
    if named:
        if not named.exists():
            raise UserError(f"there is no {named}; check --device")
        return stable_link(named.absolute()) or named.absolute()
    cards = plugged_in(root)
    if not cards:
        raise UserError("no capture card is plugged in; plug it in, or name it with --device")
    if len(cards) > 1:
        raise UserError(
            f"{len(cards)} video devices are plugged in, {', '.join(map(str, cards))};"
            " unplug the others, or name one with --device"
        )
    return cards[0]


def check_new_card(settings: Settings, link: Path, seconds: float) -> Checks:
    profile = load_profile(settings.screen.profile)
    card = CaptureDevice(settings.capture.model_copy(update={"device": str(link)}))
    sample = take_sample(card, seconds)
    checks = check_card(card, sample)
    try:
        return checks | check_fit(sample, survey(sample), profile)
    except UserError as error:
        return checks | {"crop": failed_by(error)}


def blocking_checks(checks: Checks, has_profile: bool) -> list[str]:
    """What keeps a card out of use. Many screens have no colour to check by, but a profile's text
    masks guard names, so with a profile they must be seen to hold."""
    unproved = has_profile and "text masks" in having(checks, "not_checked")
    return having(checks, "failed") + ["text masks"] * unproved
