"""Where progress and messages go: stderr, so that stdout holds only results."""

from collections.abc import Iterable
from typing import TypeVar

import rich.progress
from rich.console import Console

console = Console(stderr=True, markup=False, highlight=False)

T = TypeVar("T")


def track(items: Iterable[T], doing: str, total: int | None = None) -> Iterable[T]:
    """A progress bar that clears itself, and stays out of logs."""
    return rich.progress.track(
        items, doing, total, console=console, transient=True, disable=not console.is_terminal
    )
