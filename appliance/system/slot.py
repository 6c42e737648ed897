"""Passes items from one thread to another."""

import threading
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class SlotClosedError(Exception):
    """Nothing more will be put, or nothing more will be taken."""


class Slot(Generic[T]):
    """Holds only the newest item. With a `queue_size` it queues instead, and `put` waits."""

    def __init__(self, queue_size: int = 0, replacing: Callable[[T, T], T] | None = None) -> None:
        """`replacing` lets the newest take over something from the one that it displaces."""
        self._queue_size, self._replacing, self._closed = queue_size, replacing, False
        self._items: deque[T] = deque()
        self._change = threading.Condition()

    def put(self, item: T) -> None:
        with self._change:
            if self._queue_size:
                self._change.wait_for(lambda: len(self._items) < self._queue_size or self._closed)
            if self._closed:
                raise SlotClosedError
            if self._items and not self._queue_size:
                displaced = self._items.pop()
                item = self._replacing(item, displaced) if self._replacing else item
            self._items.append(item)
            self._change.notify_all()

    def take(self, timeout_s: float | None = None) -> T | None:
        """None when the time runs out. The last items are still given after closing."""
        with self._change:
            self._change.wait_for(lambda: self._items or self._closed, timeout_s)
            if not self._items and self._closed:
                raise SlotClosedError
            self._change.notify_all()
            return self._items.popleft() if self._items else None

    def close(self) -> None:
        with self._change:
            self._closed = True
            self._change.notify_all()
