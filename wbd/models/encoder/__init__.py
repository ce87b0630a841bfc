"""Inference with a Transformer encoder, shared by checkpoints and exports."""
