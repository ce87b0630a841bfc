"""Learning from unlabeled text: masked-LM pretraining and self-training."""
