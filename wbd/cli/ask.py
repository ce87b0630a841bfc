"""`wbd ask`: write the most uncertain gaps of unlabeled text to a file for annotation."""

import sys
from argparse import Namespace
from pathlib import Path

from wbd.annotation.questions import POOL_CHARACTERS, rank_questions, sample_pool
from wbd.cli.output import check_output, open_output
from wbd.data.unlabeled import read_unlabeled
from wbd.errors import WbdError
from wbd.segmenter import Segmenter
from wbd.storage.files import InputFiles
from wbd.text import kytea
from wbd.text.formats import read_sentences

_CHARACTERS_PER_QUESTION = 160


def run(args: Namespace) -> None:
    if args.number < 1:
        raise WbdError(f"the number of questions must be at least 1, not {args.number}")
    if args.output and Path(args.output).resolve().is_file():
        raise WbdError(f"{args.output} exists, and may hold answers: choose another name")
    check_output(args.output, False, InputFiles([args.raw_file, *args.labelled, *args.held_out]))
    options = {"encoding": args.encoding, "file_format": args.file_format, "partial": True}
    labeled, held_out = (
        [sentence for path in paths for sentence in read_sentences(path, **options)]
        for paths in (args.labelled, args.held_out)
    )
    segmenter = Segmenter.from_pretrained(args.model)
    pool_size = max(POOL_CHARACTERS, _CHARACTERS_PER_QUESTION * args.number)
    fully_annotated_texts = [sentence.text for sentence in labeled if not sentence.is_partial]
    held_out_texts = [sentence.text for sentence in held_out]
    # `len(labeled)` seeds the sample, so that each annotation round gets a different pool.
    unlabeled = read_unlabeled(
        args.raw_file,
        args.encoding,
        20 * pool_size,
        fully_annotated_texts,
        segmenter.rules.joins_spaces,
        held_out_texts,
    )
    pool = sample_pool(unlabeled, len(labeled), pool_size)
    questions = rank_questions(segmenter, pool, labeled)[: args.number]
    text = kytea.format_file(
        (kytea.format_line(question.apply_labels({}), question.gap) for question in questions), args.encoding
    )
    with open_output(args.output, overwrite=False) as output:
        output.write(text)
    print(
        f"{len(questions):,} questions. Replace each ? by | to cut there, or by - to join.", file=sys.stderr
    )
