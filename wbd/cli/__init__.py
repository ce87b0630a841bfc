"""The `wbd` command."""
