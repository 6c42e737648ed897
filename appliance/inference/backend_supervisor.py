"""Supervises the backend: a failure is shown as a fault, retried, and then restarted."""

import math
import time
from collections.abc import Callable
from contextlib import suppress

from appliance.capture.screen import Picture
from appliance.errors import UserError
from appliance.exam.observation import Observation, Signal
from appliance.inference.backend import BackendError
from appliance.inference.networks import Networks
from appliance.language.phrase import Phrase
from appliance.system.workers import Worker

_SHOWN_S = 1.0  # so that a backend which fails now and then does not flicker
_RESTART_EVERY_S = 3.0


class BackendSupervisor:
    """Without `start`, as in a plain replay, a failure is an error."""

    def __init__(self, networks: Networks, start: Callable[[], Networks] | None) -> None:
        self.networks, self._start = networks, start
        self._failure = "", -math.inf
        self._failing_since_s = self._restart_s = math.inf
        self._starter: Worker | None = None
        self._started: Networks | None = None

    @property
    def fault(self) -> str | None:
        words, when_s = self._failure
        return words if time.monotonic() - when_s < _SHOWN_S else self.networks.fault

    @property
    def failing_for_s(self) -> float:
        return max(0.0, time.monotonic() - self._failing_since_s)

    def observe(self, picture: Picture | Signal, time_s: float, alone: bool = False) -> Observation:
        if self._started:
            self.networks.close()
            self.networks, self._started = self._started, None
        engine, history = self.networks.engine, self.networks.history
        try:
            seen = engine.observe(picture, time_s, None if alone else history)
        except BackendError as error:
            if not self._start:
                raise
            self._fail(error)
            return Observation(time_s, Signal.UNREAD)
        if isinstance(picture, Picture):
            self._failing_since_s = self._restart_s = math.inf
        return seen

    def close(self) -> None:
        for networks in filter(None, (self.networks, self._started)):
            networks.close()

    def _fail(self, error: BackendError) -> None:
        now_s = time.monotonic()
        self._failure = Phrase("Analysis has failed: {cause}", cause=error.cause[:100]), now_s
        self._failing_since_s = min(self._failing_since_s, now_s)
        self._restart_s = min(self._restart_s, now_s + _RESTART_EVERY_S)
        if now_s >= self._restart_s and not (self._starter and self._starter.is_alive):
            self._restart_s = math.inf
            self._starter = Worker("backend's restart", self._restart).start()

    def _restart(self, _: Worker) -> None:
        """On a thread of its own, since building a plan may take minutes."""
        assert self._start
        with suppress(UserError):  # the fault on show stays
            self._started = self._start()
