"""Training data: sources, sampling, held-out splits and the test-overlap filter. Needs no PyTorch."""
