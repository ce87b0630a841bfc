"""A small model that was distilled from a teacher."""

from collections.abc import Callable

from wbd.errors import WbdError
from wbd.models.ngram_network import WEIGHTS_FILE
from wbd.models.protocol import Logits
from wbd.models.stored import StoredModel
from wbd.models.syllables import load_network


class DistilledModel(StoredModel):
    required_files = (WEIGHTS_FILE,)
    is_fork_safe = True
    is_single_threaded = True

    def open_files(self) -> Callable[[str], Logits]:
        if self.device not in (None, "cpu"):
            raise WbdError(f"a small model runs on the CPU, not on {self.device}")
        return load_network(self.directory).compute_logits
