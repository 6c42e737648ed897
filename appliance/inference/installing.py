"""Verifies a pack, copies it into the data folder and makes it the active one."""

import os
import shutil
import tempfile
from pathlib import Path

from appliance import bundled
from appliance.errors import UserError
from appliance.inference.networks import start_networks
from appliance.inference.pack import MOST_PACK_MB, Pack, load_pack, refuse_over
from appliance.inference.task_network import start_tasks
from appliance.settings.model import Settings


def install_pack(folder: Path, settings: Settings, force: bool = False) -> Pack:
    """The link moves last and in one step, so a failure leaves the active pack as it was."""
    pack = load_pack(folder)
    if not pack.manifest.evidence:
        raise UserError(
            f"the pack at {folder} has no evidence, so all is off; run `engines evaluate`"
        )
    if pack.manifest.abilities.all_off and not force:
        raise UserError(
            f"every output of the pack at {folder} is off, so the box would show nothing; "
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
            Path(scratch, "link").symlink_to(home.name)
            Path(scratch, "link").replace(link)
    except OSError as error:
        raise UserError(f"cannot install into {link.parent}: {error}; check the disk") from error
    return load_pack(home)


def return_to_starter(settings: Settings) -> Pack:
    """With no link, the box uses the starter pack of whichever release is installed."""
    pack = load_pack(bundled.STARTER_PACK)
    settings.active_pack_link.unlink(missing_ok=True)
    return pack
