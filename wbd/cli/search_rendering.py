"""The --search output of `wbd segment`."""

import json
from argparse import Namespace

from wbd.text.rules import Rules
from wbd.text.search import find_search_spans
from wbd.text.segmentation import Segmentation


def render_search_tokens(result: Segmentation, rules: Rules, args: Namespace) -> str:
    """Return one line of search tokens, in the format that `args` selects."""
    spans = find_search_spans(result, rules, args.bigrams)
    tokens = [result.text[start:end] for start, end in spans]
    if args.format == "jsonl":
        return json.dumps({"text": result.text, "words": tokens, "spans": spans}, ensure_ascii=False) + "\n"
    return args.separator.join(tokens) + "\n"
