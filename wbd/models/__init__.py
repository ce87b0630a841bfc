"""The model protocol, the kinds of model that implement it, and their registry."""
