"""The hand-over between two threads."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class SlotClosedError(Exception):
    """Nothing more will be put, or nothing more will be taken."""


class Slot(Generic[T]):
    """Holds one item. The newest wins, unless `lossless` makes the giver wait its turn."""

    def __init__(self, lossless: bool, replacing: Callable[[T, T], T] | None = None) -> None:
        """`replacing` lets the newest take over something from the one that it displaces."""
        self._lossless, self._replacing, self._closed = lossless, replacing, False
        self._item: T | None = None
        self._change = threading.Condition()

    def put(self, item: T) -> None:
        with self._change:
            if self._lossless:
                self._change.wait_for(lambda: self._item is None or self._closed)
            if self._closed:
                raise SlotClosedError
            if self._item is not None and self._replacing:
                item = self._replacing(item, self._item)
            self._item = item
            self._change.notify_all()

    def take(self, timeout_s: float | None = None) -> T | None:
        """None when the time runs out. The last item is still given after closing."""
        with self._change:
            self._change.wait_for(lambda: self._item is not None or self._closed, timeout_s)
            item, self._item = self._item, None
            if item is None and self._closed:
                raise SlotClosedError
            self._change.notify_all()
            return item

    def close(self) -> None:
        with self._change:
            self._closed = True
            self._change.notify_all()
