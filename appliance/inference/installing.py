"""Verifies a pack, copies it into the data folder and makes it the active one."""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import get_args

from appliance import bundled
from appliance.errors import UserError
from appliance.files import write_synced
from appliance.inference.manifest import Grade, Manifest
from appliance.inference.networks import start_networks
from appliance.inference.pack import MOST_PACK_MB, Pack, load_pack, refuse_over
from appliance.inference.task_network import start_tasks
from appliance.settings.model import Settings

_PREVIOUS = "previous.txt"
_RANKS = get_args(Grade)


def install_pack(folder: Path, settings: Settings, force: bool = False) -> Pack:
    """The link moves last and in one step, so a failure leaves the active pack as it was."""
    pack = load_pack(folder)
    if not (pack.manifest.evidence or force):
        raise UserError(
            f"the pack at {folder} has no evidence, so all is off; run `engines evaluate`"
        )
    if pack.manifest.abilities.all_off and not force:
        raise UserError(
            f"every output of the pack at {folder} is off, so the box would show nothing; "
            "see its card, or add --force"
        )
    if not force and (reasons := reasons_to_keep(_active(settings), pack.manifest)):
        raise UserError(
            f"the pack at {folder} would be a step back: {'; '.join(reasons)}; "
            "see its card, or add --force"
        )
    files = [path for path in folder.rglob("*") if path.is_file()]  # cards too, which are unlisted
    refuse_over(MOST_PACK_MB, folder, sum(path.stat().st_size for path in files))
    alone = settings.inference.model_copy(update={"fallback": ()})
    start_networks(pack, settings.model_copy(update={"inference": alone}), thorough=True).close()
    start_tasks(pack)
    link = settings.active_pack_link
    home = link.with_name(pack.title)
    try:
        link.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=link.parent) as scratch:
            copy = Path(scratch, "new")
            for path in files:
                (target := copy / path.relative_to(folder)).parent.mkdir(
                    exist_ok=True, parents=True
                )
                shutil.copyfile(path, target)
            load_pack(copy)
            os.sync()
            if home.exists():
                home.rename(Path(scratch, "old"))
            copy.rename(home)
        _make_active(link, home.name)
    except OSError as error:
        raise UserError(f"cannot install into {link.parent}: {error}; check the disk") from error
    return load_pack(home)


def return_to_starter(settings: Settings) -> Pack:
    """With no link, the box uses the starter pack of whichever release is installed."""
    pack = load_pack(bundled.STARTER_PACK)
    _make_active(settings.active_pack_link, None)
    return pack


def return_to_previous(settings: Settings) -> Pack:
    """To the pack that was active before the last change. Doing it again undoes it."""
    link = settings.active_pack_link
    if not (note := link.with_name(_PREVIOUS)).is_file():
        raise UserError(f"no pack has been installed in {settings.data_dir}, so none came before")
    name = note.read_text(encoding="utf-8") or None
    pack = load_pack(link.with_name(name) if name else bundled.STARTER_PACK)
    _make_active(link, name)
    return pack


def reasons_to_keep(active: Manifest | None, new: Manifest) -> list[str]:
    """Why the new pack should not take the active one's place."""
    was, now = _all_grades(active) if active else {}, _all_grades(new)
    reasons = [
        f"{output} would go from {grade} to {now.get(output, 'off')}"
        for output, grade in was.items()
        if _RANKS.index(now.get(output, "off")) > _RANKS.index(grade)
    ]
    for output, found in new.adaptation.comparison.items() if new.adaptation else ():
        if found.new < found.old:
            reasons.append(
                f"on held-out patients it lost to the old pack for {output}, "
                f"by {found.new:.3f} to {found.old:.3f}"
            )
    return reasons


def _all_grades(manifest: Manifest) -> dict[str, Grade]:
    return manifest.grades | {name: task.evidence.grade for name, task in manifest.tasks.items()}


def _active(settings: Settings) -> Manifest | None:
    """None if it is damaged, since any sound pack is then better."""
    link = settings.active_pack_link
    with suppress(UserError):
        return load_pack(link if link.is_symlink() else bundled.STARTER_PACK).manifest
    return None


def _make_active(link: Path, name: str | None) -> None:
    """None is the starter."""
    if (before := link.readlink().name if link.is_symlink() else None) == name:
        return
    write_synced(link.with_name(_PREVIOUS), (before or "").encode())
    if name:
        (draft := link.with_name(".next")).unlink(missing_ok=True)
        draft.symlink_to(name)
        draft.replace(link)
    else:
        link.unlink()
