"""A pack's live graphs, started on the configured backend and proved before use."""

from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from appliance.errors import UserError
from appliance.inference.backend import Backend, BackendError, blaming
from appliance.inference.backends import start_backend
from appliance.inference.engine import Engine
from appliance.inference.golden import TOLERANCE, golden_error
from appliance.inference.history import History, plan_over_time
from appliance.inference.manifest import ATTENTION_GRAPH, GOLDEN, LIVE_GRAPH
from appliance.inference.pack import Pack, damaged
from appliance.settings import InferenceSettings, Settings


@dataclass(frozen=True)
class Networks:
    engine: Engine
    history: History
    fault: str | None = None
    """Set while a fallback stands in for the configured backend."""
    _backends: ExitStack = field(default_factory=ExitStack, repr=False)

    def close(self) -> None:
        """Free the device's memory. It never raises, and may be called again."""
        self._backends.close()


def start_networks(pack: Pack, settings: Settings) -> Networks:
    """On the configured backend, or else on the first listed fallback that proves itself."""
    wanted, failures = settings.inference, []
    for name in dict.fromkeys((wanted.backend, *wanted.fallback)):
        try:
            networks = _start(pack, wanted.model_copy(update={"backend": name}), settings.plan_dir)
        except BackendError as error:
            failures.append(str(error))
            continue
        if failures:
            return replace(networks, fault=f"Running on {name}, not {wanted.backend}")
        return networks
    raise UserError(". ".join(failures))


def _start(pack: Pack, settings: InferenceSettings, plan_dir: Path) -> Networks:
    if not pack.golden:
        raise damaged(pack.folder, f"it has no {GOLDEN}")
    plan = plan_over_time(pack, settings)
    with ExitStack() as stack, blaming(settings.backend):

        def started(name: str) -> Backend:
            graph = pack.graph(name, settings.precision)
            return stack.enter_context(closing(start_backend(graph, settings, plan_dir)))

        live = started(LIVE_GRAPH)
        if (error := golden_error(live, pack.golden)) > TOLERANCE:
            raise BackendError(f"{live.name} is {error:.0%} off the pack's golden outputs")
        history = History(plan, started(ATTENTION_GRAPH) if "attention" in plan.method else None)
        return Networks(Engine(pack.manifest, live), history, None, stack.pop_all())
