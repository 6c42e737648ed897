"""One pass of the network over a picture, and the observation that comes of it."""

import cv2
import numpy as np

from appliance.capture.screen import Picture
from appliance.exam.observation import Observation, Presence, Signal
from appliance.geometry import Image
from appliance.inference.appearance import described
from appliance.inference.backend import Backend, BackendError, run_checked
from appliance.inference.clarity import clarity
from appliance.inference.heads import Reading, decode, graph_input
from appliance.inference.history import History
from appliance.inference.manifest import Manifest

_SURELY = 0.9
_DARK_LEVEL = 18


class Engine:
    def __init__(self, manifest: Manifest, backend: Backend) -> None:
        self.manifest, self.backend, self.abilities = manifest, backend, manifest.abilities

    def read(self, pixels: Image) -> Reading:
        outputs = run_checked(self.backend, picture=graph_input(pixels))
        return decode(outputs, self.manifest.lesions)

    def observe(
        self, picture: Picture | Signal, time_s: float, history: History | None = None
    ) -> Observation:
        """Without a history, the picture is judged alone. A BackendError empties the history."""
        if isinstance(picture, Signal):
            if history:
                history.forget()
            return Observation(time_s, picture)
        try:
            reading = self.read(picture.pixels)
            lesions = history.step(picture, time_s, reading) if history else reading.lesions
        except BackendError:
            if history:
                history.forget()
            raise
        presence = self._presence(picture.pixels, reading)
        sharpness, legible = clarity(picture.pixels, picture.grey)
        return Observation(
            time_s=time_s,
            signal=picture.signal,
            repeat=picture.repeat,
            cut=picture.cut,
            steady=picture.steady,
            presence=presence,
            clear=presence is Presence.INSIDE and reading.view["clear"] >= 0.5,
            light=max(reading.light, key=reading.light.__getitem__),
            sharpness=sharpness,
            obscured=not legible,
            regions=reading.regions,
            stations=reading.stations,
            foreign=reading.site["other"],
            lesions=described(lesions, picture.pixels, reading, self.manifest.thresholds),
        )

    def _presence(self, pixels: Image, reading: Reading) -> Presence:
        """The view head has seen no real room, so colour and familiarity must agree with it."""
        blue, green, red, _ = cv2.mean(pixels)
        if max(blue, green, red) < _DARK_LEVEL:
            return Presence.UNSURE
        inside = 1 - reading.view["outside"]
        if inside < 0.5:
            # Ending an exam is costly too: much that is red may be mucosa behind a menu.
            return Presence.UNSURE if _red_share(pixels) > 0.5 else Presence.OUTSIDE
        tissue_coloured = red > 1.05 * max(blue, green) or reading.light["enhanced"] > 0.5
        familiar = reading.familiarity >= self.manifest.thresholds["familiarity"]
        sure = inside >= _SURELY and tissue_coloured and familiar
        return Presence.INSIDE if sure else Presence.UNSURE


def _red_share(pixels: Image) -> float:
    blue, green, red = pixels[::8, ::8].reshape(-1, 3).T
    return float(np.mean(red > 1.3 * np.maximum(blue, green) + 10))
