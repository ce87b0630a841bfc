"""Exporting a checkpoint as an int8 ONNX model."""
