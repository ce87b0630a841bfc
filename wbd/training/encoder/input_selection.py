"""Configuring a model's input representation for its training text, before training."""

from collections import Counter
from copy import replace

from wbd.data.splits import DatasetSplits
from wbd.models.encoder.subwords import SubwordIndex, get_script
from wbd.text.rule_selection import select_disabled_rules
from wbd.text.spaces import count_spaces, has_space_examples
from wbd.training.encoder.model import TrainableModel
from wbd.training.encoder.vocabulary import extend_vocabulary

_SAMPLE_CHARACTERS = 20_000
_MIN_SCRIPT_FRACTION = 0.1
# The fraction of letters at which a subword starts. For XLM-R it is 0.6 in Thai, which gains several points
# from subwords, and 0.36 in Japanese, which does not.
MIN_SUBWORD_FRACTION = 0.45


def _select_subword_scripts(trainable: TrainableModel, text: str, forced: bool) -> list[str]:
    """Return the main scripts of `text`, if the encoder has multi-letter subwords for most of it."""
    text = text[:_SAMPLE_CHARACTERS]
    counts = Counter(filter(None, map(get_script, text)))
    scripts = sorted(name for name, count in counts.items() if count >= _MIN_SCRIPT_FRACTION * counts.total())
    character_ids = trainable.character_tokenizer.encode(text)
    starting_ids, _ = SubwordIndex(trainable.tokenizer.get_vocab(), scripts).find_subwords(
        text, character_ids
    )
    return (
        scripts
        if forced or (starting_ids != character_ids).sum() > MIN_SUBWORD_FRACTION * counts.total()
        else []
    )


def configure_for_text(
    trainable: TrainableModel,
    data: DatasetSplits,
    use_lora: bool = False,
    pieces: bool | None = None,
    joins_spaces: bool | None = None,
) -> list[str]:
    """Set the input options and `training_data` in `trainable.config`, and return notes for the user.

    `pieces` and `joins_spaces` override the automatic choices. Subwords are otherwise selected only in a
    model's first training run.
    """
    text, config = data.training_text, trainable.config
    scripts = config.pieces
    if pieces is False:
        scripts = []
    elif not scripts and (pieces or not config.training_data):
        scripts = _select_subword_scripts(trainable, text, bool(pieces))
    if joins_spaces is None:
        joins_spaces = config.joins_spaces or has_space_examples(data.train)
    trainable.config = replace(
        config,
        pieces=scripts,
        joins_spaces=joins_spaces,
        disabled_rules=select_disabled_rules(data.train, config.disabled_rules),
        training_data=[*config.training_data, data.summary],
    )
    notes = [extend_vocabulary(trainable, text, use_lora)]
    if scripts:
        notes.append(
            "The encoder knows this script in pieces of several letters, so it is given those too. "
            "Only wbd can run such a model; --pieces false makes one for the stock pipeline."
        )
    if trainable.config.joins_spaces:
        notes.append("Words can contain spaces: the model decides each space, and tabs will part its words.")
    elif internal_space_count := count_spaces(data.train)[0]:
        notes.append(
            f"The model will cut at every space, although {internal_space_count:,} lie inside words. "
            "--joins_spaces true would have it decide."
        )
    if disabled_rules := trainable.config.disabled_rules:
        notes.append(f"Rules disabled because training labels contradict them: {', '.join(disabled_rules)}.")
    return [note for note in notes if note]
