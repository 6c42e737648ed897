"""Where things lie on a box, and the few ways in which they are changed."""

import fcntl
import json
import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from appliance.errors import UserError
from appliance.files import descriptor_of, sync_folder, write_synced
from appliance.records.journal import now
from appliance.settings.model import Settings
from appliance.settings.reading import load_settings

USER = "gastrowatch"


class Box:
    """Under any root but `/` it is for tests: it runs in place, as the caller, with no systemd."""

    def __init__(self, root: Path) -> None:
        self.root = root = root.resolve()
        self.is_real = root == Path("/")
        self.home = root / "opt/gastrowatch"
        self.current = self.home / "current"
        self.signers = self.home / "signers"
        self.label = self.home / "label.json"
        self.history = self.home / "history.jsonl"
        self.config = root / "etc/gastrowatch/gastrowatch.toml"
        self.record = root / "var/lib/gastrowatch"
        self.cache = root / "var/cache/gastrowatch"

    @property
    def is_installed(self) -> bool:
        return self.current.exists()

    def settings(self) -> Settings:
        settings = load_settings(self.config)
        if settings.data_dir.resolve() != self.record.resolve():
            raise UserError(
                f"data_dir in {self.config} must be {self.record}; "
                "to keep the record on another disk, mount that disk there"
            )
        return settings

    def require_root(self) -> None:
        if self.is_real and os.geteuid():
            raise UserError("this reads or changes the whole box; run it with sudo")

    def require_installed(self) -> None:
        self.require_root()
        if not self.is_installed:
            raise UserError(f"gastrowatch is not installed in {self.root}; see docs/install.md")

    @contextmanager
    def locked_for_change(self) -> Iterator[None]:
        """By one command at a time. A dropped SSH line unwinds it as Ctrl-C does."""
        self.require_root()
        with ExitStack() as stack:
            stack.callback(os.umask, os.umask(0o022))
            for number in (signal.SIGHUP, signal.SIGTERM):
                previous = signal.signal(number, signal.default_int_handler)
                stack.callback(signal.signal, number, previous)
            self.home.mkdir(parents=True, exist_ok=True)
            try:
                folder = stack.enter_context(descriptor_of(self.home))
                fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UserError("another `provision` command is running; wait for it") from None
            yield

    def note(self, event: str, **detail: str) -> None:
        with self.history.open("a", encoding="utf-8") as file:
            print(json.dumps({"at": now(), "event": event, **detail}), file=file)


def put(path: Path, content: str, mode: int = 0o644) -> None:
    if not (path.is_file() and path.read_bytes() == content.encode()):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_synced(path, content.encode(), mode)


def link(path: Path, target: Path) -> None:
    """In one step, so that a power cut leaves the old link or the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    relative = Path(os.path.relpath(target, path.parent.resolve()))
    if not (path.is_symlink() and path.readlink() == relative):
        draft = path.with_name(f".{path.name}.partial")
        draft.unlink(missing_ok=True)
        draft.symlink_to(relative)
        draft.replace(path)
        sync_folder(path.parent)


def tool(doing: str, *command: str | Path, **options: Any) -> str:
    """Runs a program for its output. Its last complaint becomes our error."""
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options
        )
    except FileNotFoundError as error:
        raise UserError(f"cannot {doing}: {command[0]} is missing; install it") from error
    except subprocess.TimeoutExpired as error:
        raise UserError(f"cannot {doing}: no result after {error.timeout:.0f} s") from error
    if done.returncode:
        said = done.stderr.strip().splitlines() or [f"it ended with status {done.returncode}"]
        raise UserError(f"cannot {doing}: {said[-1].strip().removeprefix('gastrowatch: ')}")
    return str(done.stdout)
