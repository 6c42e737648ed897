"""Moves a box to another release. `current` moves last, so until then a restart undoes it all."""

import shutil
from pathlib import Path

from appliance.errors import UserError
from appliance.provision import service, slots
from appliance.provision.box import Box
from appliance.provision.release import read_release, trusted_signers
from appliance.provision.sandboxed_test import self_test
from appliance.provision.slots import Slot
from appliance.terminal import console

REHEARSAL = "self-test"
"""The folder, within the record's, where a self-test keeps its copy."""


def update(box: Box, bundle: Path, allow_older: bool = False, one_way: bool = False) -> str:
    box.require_installed()
    with box.locked_for_change():
        box.settings()
        release, old = read_release(bundle, trusted_signers(box.signers)), slots.running(box)
        service.end_abandoned_trial(box)
        if release == old.release:
            service.start(box)
            return f"The box already has this bundle of {release.version}"
        if old.release and release.is_older_than(old.release) and not allow_older:
            raise UserError(
                f"{bundle} is older than the installed {old.version}; add --allow-older to use it"
            )
        service.require_idle(box.record)
        new = slots.stage(box, bundle, release)
        _switch_release(box, old, new, "update", one_way)
    return f"Updated from {old.version} to {new.version}"


def roll_back(box: Box) -> str:
    box.require_installed()
    with box.locked_for_change():
        box.settings()
        service.end_abandoned_trial(box)
        old, new = slots.running(box), slots.spare(box)
        if not new.has_been_current:
            raise UserError(
                "the other slot holds no release that has run here; "
                "give an earlier bundle to `provision update --allow-older`"
            )
        _switch_release(box, old, new, "rollback", one_way=False)
    return f"Went back from {old.version} to {new.version}"


def _switch_release(box: Box, old: Slot, new: Slot, event: str, one_way: bool) -> None:
    versions = {"from": old.version, "to": new.version}
    with service.stopped(box):
        try:
            if not _test_on_copy(box, old, new, one_way):
                slots.switch_to(
                    box, new
                )  # before it migrates the record beyond the old one's reach
            console.print(f"Starting {new.version} on trial")
            service.run_on_trial(box, new)
        except UserError as error:
            # The cause is left out: the history goes into support bundles.
            box.note(f"failed {event}", **versions)
            raise UserError(f"the box stays on {slots.running(box).version}: {error}") from error
        slots.switch_to(box, new)
        box.note(event, **versions)
    service.reload_udev(box)


def _test_on_copy(box: Box, old: Slot, new: Slot, one_way: bool) -> bool:
    """Tests on a copy of the record. Returns whether the old release could carry on with it."""
    copy = box.record / REHEARSAL
    try:
        console.print(f"Testing {new.version} on a copy of the record")
        if self_test(box, new, "--keep")["migrated"]:
            console.print(f"Testing that {old.version} can still use that copy")
            try:
                self_test(box, old, "--again")
            except UserError as error:
                if one_way:
                    return False
                raise UserError(
                    f"{new.version} changes the record so that {old.version} could not be "
                    "brought back; make a `backup`, then add --one-way"
                ) from error
        return True
    finally:
        shutil.rmtree(copy, ignore_errors=True)
