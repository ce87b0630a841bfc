"""Building the ready Chinese model from open data: `make ready-model`."""
