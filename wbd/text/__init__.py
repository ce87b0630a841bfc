"""Sentences, their files and the rules over their gaps. Nothing here knows a model."""
