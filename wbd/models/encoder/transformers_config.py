"""The Transformers part of a checkpoint's config.json."""

import json
from pathlib import Path

from transformers import AutoConfig, PreTrainedConfig

from wbd.storage.manifest import CONFIG_FILE

# Appended to `model_type`. Transformers refuses an unknown `model_type`, and quotes it in the error.
# The part before the colon belongs to the saved format.
_PIECES_MARKER = " with pieces"
_PIECES_SUFFIX = (
    f"{_PIECES_MARKER}: load this model with wbd.Segmenter.from_pretrained, or train one with --pieces false"
)


def block_stock_loading(model_directory: Path) -> None:
    """Make the Auto classes refuse a saved model that reads pieces: they would supply the wrong input ids."""
    path = model_directory / CONFIG_FILE
    values = json.loads(path.read_bytes())
    values["model_type"] += _PIECES_SUFFIX
    path.write_text(json.dumps(values, indent=2) + "\n", encoding="utf-8")


def load_config(name: str | Path) -> PreTrainedConfig:
    """Load the config of a directory or Hub id, with Transformers' default runtime options."""
    values, _ = PreTrainedConfig.get_config_dict(name)
    model_type, marker, _ = values.get("model_type", "").partition(_PIECES_MARKER)
    if marker:
        config = AutoConfig.for_model(**values | {"model_type": model_type})
    else:
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
    # Only SDPA, the default, applies the boolean mask of packed rows. Eager attention adds it to the scores.
    config._attn_implementation = None
    config.output_attentions, config.return_dict = False, True
    return config
