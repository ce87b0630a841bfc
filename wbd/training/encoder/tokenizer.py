"""Turning an encoder's tokenizer into one that gives each character exactly one token."""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors
from transformers import PreTrainedTokenizerBase, PreTrainedTokenizerFast

from wbd.errors import WbdError
from wbd.text.characters import normalize_case_and_width
from wbd.text.whitespace import is_whitespace

# No character beyond the first two planes has a case or a width.
_NORMALIZABLE_CODES = range(0x20000)
_SPECIAL_TOKEN_NAMES = ("cls_token", "sep_token", "pad_token", "unk_token")


def _build_character_vocabulary(source: PreTrainedTokenizerBase) -> dict[str, int]:
    """Return the vocabulary with the same ids. A character found only as `▁x` or `##x` is renamed `x`."""
    vocabulary = source.get_vocab()
    for token in sorted(token for token in vocabulary if token[:-1] in ("▁", "##")):
        if token[-1] not in vocabulary:
            vocabulary[token[-1]] = vocabulary.pop(token)
    return vocabulary


def _compile_character_class(characters: Iterable[str]) -> Regex:
    return Regex("[" + "".join(f"\\x{{{ord(character):X}}}" for character in characters) + "]")


def build_pre_tokenizer() -> pre_tokenizers.PreTokenizer:
    """Drop whitespace as `is_whitespace` defines it, and isolate every other character."""
    whitespace = _compile_character_class(filter(is_whitespace, map(chr, range(0x10000))))
    return pre_tokenizers.Sequence(
        [pre_tokenizers.Split(whitespace, "removed"), pre_tokenizers.Split(Regex("."), "isolated")]
    )


def _build_normalizer(vocabulary: dict[str, int]) -> normalizers.Normalizer:
    """Build one-to-one replacements, since the standard normalizers can change a text's length."""
    variants = defaultdict(list)
    for character in map(chr, _NORMALIZABLE_CODES):
        if (normalized := normalize_case_and_width(character)) != character or character in vocabulary:
            variants[normalized].append(character)
    steps = []
    for normalized, characters in sorted(variants.items()):
        target = next((c for c in (normalized, *characters) if c in vocabulary), None)
        other_variants = [c for c in sorted({normalized, *characters}) if c != target]
        if target and other_variants and not is_whitespace(target):
            steps.append(normalizers.Replace(_compile_character_class(other_variants), target))
    return normalizers.Sequence(steps)


def build_character_tokenizer(
    source: PreTrainedTokenizerBase, added: Sequence[str] = (), in_use: Container[int] = ()
) -> PreTrainedTokenizerFast:
    """Build a standard tokenizer, so that the saved model also works without wbd.

    `added` characters take the ids of multi-character tokens that are not `in_use`, until none is left.
    """
    special_tokens = {name: getattr(source, name) for name in _SPECIAL_TOKEN_NAMES}
    if missing_names := [name for name, token in special_tokens.items() if token is None]:
        raise WbdError(f"{source.name_or_path} has no {missing_names[0]}: wbd needs a BERT-like encoder")
    vocabulary = _build_character_vocabulary(source)
    reserved = {*source.all_special_tokens, *source.get_added_vocab()}
    sorted_entries = sorted(vocabulary.items(), key=lambda item: item[1])
    unused_tokens = (token for token, index in sorted_entries if len(token) > 1 and index not in in_use)
    for character, token in zip(
        added, (token for token in unused_tokens if token not in reserved), strict=False
    ):
        vocabulary[character] = vocabulary.pop(token)
    start, end = special_tokens["cls_token"], special_tokens["sep_token"]
    tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token=special_tokens["unk_token"]))
    tokenizer.normalizer = _build_normalizer(vocabulary)
    tokenizer.pre_tokenizer = build_pre_tokenizer()
    tokenizer.post_processor = processors.TemplateProcessing(
        single=f"{start} $A {end}", special_tokens=[(start, vocabulary[start]), (end, vocabulary[end])]
    )
    tokenizer.decoder = decoders.Fuse()
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        model_max_length=source.model_max_length,
        split_special_tokens=True,
        mask_token=source.mask_token,
        **special_tokens,
    )
