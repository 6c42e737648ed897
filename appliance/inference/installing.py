"""Verifies a pack, copies it into the data folder and makes it the active one."""

import os
import shutil
import tempfile
from pathlib import Path

from appliance.errors import UserError
from appliance.inference.characteriser import start_experts
from appliance.inference.engine import start_engine
from appliance.inference.golden import GOLDEN, TOLERANCE, golden_error
from appliance.inference.history import start_history
from appliance.inference.pack import Pack, damaged, load_pack
from appliance.settings import Settings


def install_pack(folder: Path, settings: Settings) -> Pack:
    """The link moves last and in one step, so a failure leaves the active pack as it was."""
    pack = load_pack(folder)
    if not pack.manifest.evidence:
        raise UserError(
            f"the pack at {folder} has no evidence, so all is off; run `engines evaluate`"
        )
    if GOLDEN not in pack.manifest.files:
        raise damaged(folder, f"it has no {GOLDEN}")
    backend = start_engine(pack, settings.inference).backend
    start_history(pack, settings.inference)
    start_experts(pack)
    if (error := golden_error(backend, (folder / GOLDEN).read_bytes())) > TOLERANCE:
        raise UserError(
            f"the pack at {folder} is {error:.0%} off its golden outputs here; rebuild it"
        )
    link = settings.active_pack_link
    home = link.with_name(pack.title)
    try:
        link.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=link.parent) as scratch:
            copy = shutil.copytree(folder, Path(scratch, "new"), copy_function=shutil.copyfile)
            load_pack(copy)
            os.sync()
            if home.exists():
                home.rename(Path(scratch, "old"))
            copy.rename(home)
            Path(scratch, "link").symlink_to(home.name)
            Path(scratch, "link").replace(link)
    except OSError as error:
        raise UserError(f"cannot install into {link.parent}: {error}; check the disk") from error
    return load_pack(home)
