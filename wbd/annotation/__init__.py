"""Asking for the labels that help most, and learning from the answers."""
