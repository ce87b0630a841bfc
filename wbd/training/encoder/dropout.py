"""Setting an encoder's dropout, and making it cheap on a CPU."""

import torch


class PooledDropout(torch.nn.Dropout):
    """Slices each mask from a fixed random pool, at a random offset.

    On a CPU, drawing a fresh number for every activation takes a fifth of a training step.
    """

    def __init__(self, p: float, pool: torch.Tensor) -> None:
        super().__init__(p)
        self.pool = pool

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        max_offset = len(self.pool) - input.numel()
        if not self.training or input.device.type != "cpu" or max_offset < len(self.pool) // 2:
            return super().forward(input)
        offset = int(torch.randint(max_offset, ()))
        keep_mask = self.pool[offset : offset + input.numel()].view(input.shape)
        return input * keep_mask / (1 - self.p)


def set_hidden_dropout(model: torch.nn.Module, rate: float, seed: int) -> None:
    """Replace all dropout but that of attention weights. The saved config keeps the encoder's own rate."""
    random_values = torch.rand(1 << 22, generator=torch.Generator().manual_seed(seed))
    pool = (random_values >= rate).to(torch.bfloat16)
    for parent in list(model.modules()):
        for name, child in parent.named_children():
            if isinstance(child, torch.nn.Dropout) and not type(parent).__name__.endswith("SelfAttention"):
                setattr(parent, name, PooledDropout(rate, pool))
