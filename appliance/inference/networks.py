"""A pack's live graphs, started on the configured backend and proved before use."""

from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from appliance.errors import UserError
from appliance.inference.backend import Backend, BackendError, as_backend_error
from appliance.inference.backend_checks import BackendChecks
from appliance.inference.backend_factory import start_backend
from appliance.inference.engine import Engine
from appliance.inference.history import History, plan_over_time
from appliance.inference.manifest import ATTENTION_GRAPH, LIVE_GRAPH
from appliance.inference.pack import Pack
from appliance.language.phrase import Phrase
from appliance.settings.model import InferenceSettings, Settings


@dataclass(frozen=True)
class Networks:
    engine: Engine
    history: History
    fault: str | None = None
    """Set while a fallback stands in for the configured backend. It is short, for the monitor."""
    cause: str | None = None
    """Beside a fault: why the configured backend failed, and the remedy."""
    _backends: ExitStack = field(default_factory=ExitStack, repr=False)

    def close(self) -> None:
        """Free the device's memory. It never raises, and may be called again."""
        self._backends.close()


def start_networks(pack: Pack, settings: Settings, thorough: bool = False) -> Networks:
    """On the configured backend, or else on the first listed fallback that proves itself.

    `thorough` also holds each class to the float graph's decisions, which a GPU always is.
    """
    wanted, failures = settings.inference, list[str]()
    starter = _Starter(pack, settings.plan_dir, thorough)
    plan_over_time(pack, wanted)  # a fault that no fallback would mend
    for name in dict.fromkeys((wanted.backend, *wanted.fallback)):
        trying = wanted.model_copy(update={"backend": name})
        try:
            networks = starter.start(trying)
        except BackendError as error:
            failure = starter.advice(error, trying)
            failures.append(f"as a fallback, {failure}" if failures else failure)
            continue
        if not failures:
            return networks
        fault = Phrase("Running on {used}, not {wanted}", used=name, wanted=wanted.backend)
        return replace(networks, fault=fault, cause="; ".join(failures))
    raise UserError("; ".join(failures))


class _Starter:
    def __init__(self, pack: Pack, plan_dir: Path, thorough: bool) -> None:
        self._pack, self._plan_dir, self._thorough = pack, plan_dir, thorough
        self._proof = BackendChecks(pack)

    def start(self, settings: InferenceSettings) -> Networks:
        pack, proof, on_gpu = self._pack, self._proof, settings.backend != "cpu"
        plan, attention = plan_over_time(pack, settings), None
        with ExitStack() as stack, as_backend_error(settings.backend):

            def started(name: str) -> Backend:
                graph = pack.graph(name, settings.precision)
                return stack.enter_context(closing(start_backend(graph, settings, self._plan_dir)))

            live = started(LIVE_GRAPH)
            proof.golden(live)
            if on_gpu or self._thorough:
                proof.classes(live)
            if "attention" in plan.method:
                attention = started(ATTENTION_GRAPH)
                if on_gpu:
                    proof.attention(attention, live)
            engine, history = Engine(pack.manifest, live), History(plan, attention)
            return Networks(engine, history, _backends=stack.pop_all())

    def advice(self, error: BackendError, settings: InferenceSettings) -> str:
        """FP16 is offered for a GPU only once it has passed there, and is never taken unasked."""
        if settings.precision == "fp16" or settings.backend == "cpu":
            return str(error)
        try:
            self.start(settings.model_copy(update={"precision": "fp16"})).close()
        except UserError:
            return str(error)
        return f'{error.cause}; FP16 passes here, so set inference.precision = "fp16"'
