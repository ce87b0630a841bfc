"""Fine-tuning an encoder with PyTorch and the Transformers Trainer."""
