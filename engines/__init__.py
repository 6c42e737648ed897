"""Makes packs: data readers, networks, training, quantization, evaluation and the phantom."""
