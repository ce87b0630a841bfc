"""Training a model. Needs the `train` extra."""
