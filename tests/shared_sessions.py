"""Most tests start the same graphs and show them the same frames, so each is computed once.

The answers are the real graph's own. A command in a process of its own shares nothing.
"""

from functools import lru_cache

import numpy as np

from appliance.system.onnx_runtime import cpu_session


@lru_cache(maxsize=12)
def shared_session(graph, threads):
    return SharedSession(cpu_session(graph, threads))


class SharedSession:
    def __init__(self, session):
        self._session = session

    def run(self, names, inputs):
        if list(inputs) != ["picture"] or inputs["picture"].dtype != np.uint8:
            return self._session.run(names, inputs)
        picture = inputs["picture"]
        outputs = _answer(self._session, names and tuple(names), picture.shape, picture.tobytes())
        return [output.copy() for output in outputs]


@lru_cache(maxsize=1500)
def _answer(session, names, shape, pixels):
    return session.run(names, {"picture": np.frombuffer(pixels, np.uint8).reshape(shape)})
