"""Word segmentation metrics: `scoring` computes them, and `wbd_metric` wraps them for `evaluate`."""
