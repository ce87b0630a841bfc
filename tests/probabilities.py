import numpy as np


def to_logits(probabilities):
    """Return float32 logits, clipped so that those of 0 and 1 are finite."""
    probabilities = np.asarray(probabilities, np.float64)
    with np.errstate(divide="ignore"):
        return np.clip(np.log(probabilities) - np.log1p(-probabilities), -200, 200).astype(np.float32)
