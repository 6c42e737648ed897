"""The one kind of thread. A worker that dies or hangs has a fault, for its owner to show."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from appliance.language.phrase import Phrase
from appliance.system.priority import lower_thread

HUNG_S = 0.8
_LONGEST_COMPUTING_S = 30.0
_SOME_WORK_S = 0.002  # of CPU time


class Worker:
    """`work` shows that it is alive by calling `beat` or `rest`, or by `waiting`.

    A `heavy` one may go long between beats, so the CPU time that it uses counts as a sign of life.
    """

    def __init__(
        self,
        name: str,
        work: Callable[["Worker"], None],
        heavy: bool = False,
        niceness: int = 0,
        hung_s: float = HUNG_S,
    ) -> None:
        self.name, self._heavy, self._hung_s = name, heavy, hung_s
        self.stopping = threading.Event()
        self.error: BaseException | None = None
        self._beat_s = self._computed_s = time.monotonic()
        self._cpu_clock: int | None = None
        self._cpu_s = 0.0
        # A daemon, so that one which hangs cannot keep the process from ending.
        self._thread = threading.Thread(  # noqa: TID251
            target=self._run, args=(work, niceness), name=name, daemon=True
        )

    def start(self) -> "Worker":
        self.beat()
        self._thread.start()
        return self

    @property
    def is_alive(self) -> bool:
        return self._thread.is_alive()

    @property
    def fault(self) -> str | None:
        if self.error:
            return self.failure(self.error)
        hung = self.silent_s > self._hung_s
        return Phrase("The {part} does not answer", part=self.name) if hung else None

    @property
    def silent_s(self) -> float:
        """How long it has shown no sign of life."""
        now_s, beat_s = time.monotonic(), self._beat_s
        if self._heavy and self._cpu_clock is not None:
            with suppress(OSError):  # it has just ended
                if (cpu_s := time.clock_gettime(self._cpu_clock)) - self._cpu_s >= _SOME_WORK_S:
                    self._cpu_s, self._computed_s = cpu_s, now_s
            beat_s = max(beat_s, min(self._computed_s, beat_s + _LONGEST_COMPUTING_S))
        return max(0.0, now_s - beat_s) if self.is_alive else 0.0

    def beat(self) -> None:
        self._beat_s = time.monotonic()

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """Around a wait for work, which is no hang however long it lasts."""
        self._beat_s = math.inf
        try:
            yield
        finally:
            self.beat()

    def rest(self, seconds: float) -> bool:
        """Returns whether to go on."""
        with self.waiting():
            return not self.stopping.wait(seconds)

    def join(self, patience_s: float = 3.0) -> bool:
        """Wait for its end, unless it is silent for so long. Returns whether it has ended."""
        while self.is_alive and self.silent_s < patience_s:
            self._thread.join(0.05)
        return not self.is_alive

    def close(self) -> None:
        self.stopping.set()
        self.join()

    def failure(self, error: BaseException) -> str:
        """The error's own words are left out, since they may quote a patient's name."""
        return Phrase("The {part} has failed ({error})", part=self.name, error=type(error).__name__)

    def _run(self, work: Callable[["Worker"], None], niceness: int) -> None:
        try:
            self._cpu_clock = time.pthread_getcpuclockid(threading.get_ident())
            lower_thread(niceness)
            work(self)
        except BaseException as error:
            self.error = error
        finally:
            self._cpu_clock = None
