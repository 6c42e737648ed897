"""A second pair of eyes for upper-GI endoscopy. Research software, not a medical device."""

import os

__version__ = "0.1.0"

# ONNX Runtime reports to its makers unless told not to before it loads. Nothing may leave the box.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
