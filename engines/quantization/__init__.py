"""From a trained network to an ONNX graph in INT8 or FP16."""
