"""Knowledge distillation from a teacher of any kind into a small, fast model."""

# Bounds and default for the size of the unlabeled sample.
MIN_CHARACTERS, DEFAULT_CHARACTERS, MAX_CHARACTERS = 2000, 3_000_000, 20_000_000
