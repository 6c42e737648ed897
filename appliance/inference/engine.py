"""One pass of the network over a picture, and the observation that comes of it."""

from appliance.capture.screen import Picture
from appliance.clinical.anatomy import OTHER
from appliance.exam.observation import Observation, Presence, Signal
from appliance.geometry import Image
from appliance.inference.appearance import described
from appliance.inference.backend import Backend, BackendError, run_checked
from appliance.inference.clarity import clarity
from appliance.inference.heads import Reading, decode, graph_input
from appliance.inference.history import History
from appliance.inference.manifest import Manifest
from appliance.inference.presence import judge_presence


class Engine:
    def __init__(self, manifest: Manifest, backend: Backend) -> None:
        self.manifest, self.backend, self.abilities = manifest, backend, manifest.abilities

    def read(self, pixels: Image) -> Reading:
        outputs = run_checked(self.backend, picture=graph_input(pixels))
        return decode(outputs, self.manifest)

    def presence_of(self, pixels: Image) -> Presence:
        return self._judge(pixels, self.read(pixels))[0]

    def observe(
        self, picture: Picture | Signal, time_s: float, history: History | None = None
    ) -> Observation:
        """Without a history, the picture is judged alone. A BackendError empties the history."""
        return self.observe_and_read(picture, time_s, history)[0]

    def observe_and_read(
        self, picture: Picture | Signal, time_s: float, history: History | None = None
    ) -> tuple[Observation, Reading | None]:
        if isinstance(picture, Signal):
            if history:
                history.forget()
            return Observation(time_s, picture), None
        try:
            reading = self.read(picture.pixels)
            lesions = history.step(picture, time_s, reading) if history else reading.lesions
        except BackendError:
            if history:
                history.forget()
            raise
        presence, probably_inside = self._judge(picture.pixels, reading)
        sharpness, legible, cue = clarity(picture.pixels, picture.grey)
        seen = Observation(
            time_s=time_s,
            signal=picture.signal,
            repeat=picture.repeat,
            cut=picture.cut,
            steady=picture.steady,
            presence=presence,
            probably_inside=probably_inside,
            clear=presence is Presence.INSIDE and reading.view["clear"] >= 0.5,
            light=max(reading.light, key=reading.light.__getitem__),
            sharpness=sharpness,
            obscured=not legible,
            cue=cue,
            regions=reading.regions,
            stations=reading.stations,
            foreign=reading.site.get(OTHER, 0.0),
            lesions=described(lesions, picture.pixels, reading, self.manifest.thresholds),
        )
        return seen, reading

    def _judge(self, pixels: Image, reading: Reading) -> tuple[Presence, bool]:
        least_familiarity = self.manifest.thresholds["familiarity"]
        return judge_presence(pixels, reading, self.abilities.presence, least_familiarity)
