"""Build the ready model. Each step keeps its result in the work directory, so a repeated command resumes."""

import argparse
import json
from copy import replace
from dataclasses import asdict
from pathlib import Path

from ready_model.card import build_card, describe_sources
from ready_model.corpus import Corpus, read_corpus
from ready_model.student import LabeledText, ListStudent
from ready_model.teacher import label_modern_text, label_word_lists, train_teacher
from wbd.cli.process import configure_streams, exit_on_user_error, tune_process
from wbd.models.config import ModelConfig
from wbd.models.ngram_network import NgramNetwork
from wbd.models.protocol import Model
from wbd.models.ready import READY_MODEL_DIRECTORY
from wbd.models.saving import open_destination
from wbd.storage.files import InputFiles, write_text
from wbd.storage.manifest import CARD_FILE

STEP_COUNT = 5000
# Each variety's weight in the n-gram statistics and sampling rate in training, relative to modern text.
VARIETY_WEIGHTS = {"classical": (0.3, 0.8), "cantonese": (0.1, 0.25)}


def load_corpus(path: Path) -> Corpus:
    if not path.exists():
        write_text(path, json.dumps(asdict(read_corpus()), ensure_ascii=False))
    return Corpus(**json.loads(path.read_bytes()))


def distill_teacher(teacher: Model, corpus: Corpus, cache_directory: Path) -> NgramNetwork:
    listed = label_word_lists(teacher, corpus, cache_directory)
    texts = [label_modern_text(teacher, corpus, cache_directory)]
    texts += [
        LabeledText.from_sentences(corpus.labeled[variety], *weights)
        for variety, weights in VARIETY_WEIGHTS.items()
    ]
    embeddings = {
        key: vector for key, vector in teacher.get_embeddings().items() if key not in corpus.aliases
    }
    network = ListStudent(texts, listed, corpus.word_lists, embeddings).train(STEP_COUNT)
    return replace(network, aliases=corpus.aliases)


def save_ready_model(network: NgramNetwork, corpus: Corpus, directory: Path) -> None:
    with (
        open_destination(directory, "small", True, InputFiles()) as output,
        output.stage_files() as staging_directory,
    ):
        network.save(staging_directory)
        ModelConfig(backend="small", training_data=[describe_sources(corpus)]).save(staging_directory)
        (staging_directory / CARD_FILE).write_text(build_card(), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m ready_model", description=__doc__)
    parser.add_argument(
        "--work_directory",
        type=Path,
        default=Path("outputs", "ready-model"),
        help="delete it after changing the recipe",
    )
    parser.add_argument("--output_directory", type=Path, default=READY_MODEL_DIRECTORY)
    args = parser.parse_args()
    configure_streams()
    with exit_on_user_error("ready_model"):
        tune_process()
        corpus = load_corpus(args.work_directory / "corpus.json")
        teacher = train_teacher(corpus, args.work_directory)
        network = distill_teacher(teacher, corpus, args.work_directory / "labels")
        save_ready_model(network, corpus, args.output_directory)
        print(f"Wrote {args.output_directory}")


if __name__ == "__main__":
    main()
