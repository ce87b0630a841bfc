"""Segmenting with a chat model, through any OpenAI-compatible endpoint."""

import json
import os
from collections.abc import Sequence
from difflib import SequenceMatcher
from hashlib import sha256
from pathlib import Path

from tqdm import tqdm

from experiments.paper import PROMPT
from wbd.errors import wrap_errors
from wbd.storage.files import replace_atomically
from wbd.text.sentence import Sentence

EXAMPLE_COUNT = 5


def align_reply(reply: str, text: str) -> list[str]:
    """Segment `text` by projecting the word boundaries of `reply` through their matching characters.

    Spans that `reply` deleted or replaced get no internal boundary, and insertions are ignored.
    """
    reply_sentence = Sentence.from_words(reply.split())
    edges, gaps = reply_sentence.padded_gaps, bytearray(len(text) + 1)
    for text_offset, reply_offset, size in SequenceMatcher(
        None, text, reply_sentence.text, autojunk=False
    ).get_matching_blocks()[:-1]:
        for index in range(size + 1):
            gaps[text_offset + index] |= int(edges[reply_offset + index])
    return Sentence(text, bytes(gaps[1:-1])).words


def segment_texts(
    endpoint: str, model: str, examples: Sequence[Sentence], texts: list[str], cache_directory: Path
) -> tuple[list[list[str]], int]:
    """Return the words of each text (one request each) and the count of replies that altered the text.

    Replies are cached in `cache_directory`, so a failed request loses no earlier reply. The API key is read
    from WBD_CHAT_KEY, so that a key for another service is never sent to `endpoint`.
    """
    from openai import OpenAI
    from openai.types.chat import ChatCompletionMessageParam

    client = OpenAI(base_url=endpoint, api_key=os.environ.get("WBD_CHAT_KEY", "none"))
    example_messages: list[ChatCompletionMessageParam] = []
    for example in examples:
        example_messages.append({"role": "user", "content": f"{PROMPT}\n{example.text}"})
        example_messages.append({"role": "assistant", "content": " ".join(example.words)})
    predictions, changed_count = [], 0
    for text in tqdm(texts, model, disable=None):
        messages: list[ChatCompletionMessageParam] = [
            *example_messages,
            {"role": "user", "content": f"{PROMPT}\n{text}"},
        ]
        cache_path = cache_directory / sha256(json.dumps([endpoint, model, messages]).encode()).hexdigest()
        if not cache_path.exists():
            with wrap_errors(f"the request to {endpoint} failed"), replace_atomically(cache_path) as path:
                completion = client.chat.completions.create(
                    model=model, messages=messages, temperature=0, max_tokens=4 * len(text) + 32
                )
                path.write_text(json.dumps(completion.choices[0].message.content or ""))
        reply = json.loads(cache_path.read_text())
        changed_count += "".join(reply.split()) != text
        predictions.append(align_reply(reply, text))
    return predictions, changed_count
