"""Running one experiment of the grid."""

import random
from copy import replace
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from experiments import chat, teaching
from experiments.baselines import SEGMENTERS
from experiments.configurations import MULTILINGUAL, NEWS, PEOPLES_DAILY, SCHEMES, TREEBANKS, ExperimentConfig
from experiments.notebook import NotebookTrainer
from experiments.paper import CORPORA
from experiments.records import Record, compute_scores, describe_hardware
from wbd.data.sampling import collect_vocabulary, count_words
from wbd.data.splits import DatasetSplits
from wbd.data.unlabeled import sample_unlabeled
from wbd.distillation import DEFAULT_CHARACTERS
from wbd.distillation.distiller import distill_model, open_student_directory
from wbd.errors import WbdError
from wbd.evaluation.error_analysis import find_errors, find_exclusive_oov_words
from wbd.export.exporter import export_model
from wbd.models.loading import load_model
from wbd.models.protocol import FunctionModel
from wbd.models.saving import save_model
from wbd.segmenter import Segmenter
from wbd.storage.files import write_text
from wbd.text.formats import read_sentences
from wbd.text.sentence import Sentence
from wbd.training.encoder.trainer import WbdTrainer
from wbd.training.options import TrainingOptions
from wbd.training.pipeline import train_model
from wbd.training.preparation import prepare_splits
from wbd_dataset.corpora import load_split
from wbd_metric.scoring import score

Words = list[list[str]]
TRADITIONAL = ("evahan", "hkcc")
_RECORDED_ARGUMENTS = ("learning_rate", "train_batch_size", "num_train_epochs", "bf16")


def sample_test_rows(rows: list[Any]) -> list[Any]:
    """Table 4's sample. The paper does not say which 50 sentences it took."""
    return random.Random(0).sample(rows, min(len(rows), 50))


@cache
def _simplify_character(character: str) -> str:
    return _get_converter().convert(character)[0]


@cache
def _get_converter() -> Any:
    from opencc import OpenCC

    return OpenCC("t2s")


def _wrap_with_simplification(segmenter: Segmenter) -> Segmenter:
    """Return a segmenter whose model reads simplified characters. Its words are slices of the original."""
    return Segmenter(
        FunctionModel(lambda text: segmenter.model.compute_logits("".join(map(_simplify_character, text)))),
        segmenter.rules,
    )


def _build_options(config: ExperimentConfig) -> TrainingOptions:
    return TrainingOptions(
        config.model or "",
        scheme=config.system if config.system in SCHEMES else "wbd",
        recipe=config.recipe or "plain",
        max_train_words=config.words,
        seed=config.seed,
        pieces=False if config.variant == "no pieces" else None,
        use_lora=config.variant == "lora",
        # In Table 6, a multilingual encoder keeps its embeddings.
        freeze_embeddings=config.corpus in NEWS and config.model in MULTILINGUAL,
        disable_tqdm=True,
        trainer_arguments={"logging_strategy": "no"},
    )


@dataclass
class Runner:
    """Caches each corpus. `work` is where predictions go."""

    work: Path
    peoples_daily: Path | None = None
    endpoint: str | None = None
    treebanks: Path | None = None
    _split_cache: dict[tuple[str, str], Any] = field(default_factory=dict)

    def _load_split(self, name: str, split_name: str) -> Any:
        if (name, split_name) not in self._split_cache:
            try:
                if name == PEOPLES_DAILY and self.peoples_daily:
                    result: Any = read_sentences(self.peoples_daily, file_format="words")
                elif name in TREEBANKS:
                    result = self._read_treebank(
                        name, TREEBANKS[name].train if split_name == "train" else split_name
                    )
                else:
                    result = load_split(name, split_name)
            except WbdError as error:
                result = error
            self._split_cache[name, split_name] = result
        if isinstance(result := self._split_cache[name, split_name], WbdError):
            raise result
        return result

    def _read_treebank(self, name: str, split: str) -> list[Sentence]:
        if self.treebanks is None:
            raise WbdError("give the treebanks' directory with --treebanks")
        return read_sentences(self.treebanks / f"{name}-ud-{split}.conllu")

    def _sample_training_split(self, config: ExperimentConfig) -> list[Sentence]:
        """Return the sentences that run_wbd.py would train on."""
        splits = {"train": self._load_split(config.corpus, "train"), "test": []}
        data = DatasetSplits(splits=splits, published_splits=frozenset(splits))
        return prepare_splits(data, _build_options(config)).train

    def _get_gold_words(self, corpus: str) -> Words:
        return [sentence.words for sentence in self._load_split(corpus, "test")]

    def _get_test_texts(self, corpus: str) -> list[str]:
        return [sentence.text for sentence in self._load_split(corpus, "test")]

    def _get_predictions_path(self, config: ExperimentConfig, corpus: str) -> Path:
        return self.work / config.name / f"{corpus}.txt"

    def _score_predictions(
        self, config: ExperimentConfig, corpus: str, predicted: Words, vocabulary: set[str] | None
    ) -> Record:
        write_text(
            self._get_predictions_path(config, corpus), "".join(" ".join(words) + "\n" for words in predicted)
        )
        tests = {corpus: compute_scores(predicted, self._get_gold_words(corpus), vocabulary)}
        if corpus == "hkcc" and (config.words is None or config.corpus in NEWS):
            tests["hkcc50"] = compute_scores(
                sample_test_rows(predicted), sample_test_rows(self._get_gold_words(corpus)), vocabulary
            )
        return tests

    def run(self, config: ExperimentConfig) -> Record:
        """Raises WbdError if a corpus, an encoder or the endpoint is unavailable."""
        if config.system in SEGMENTERS:
            return self._run_baseline(config)
        if config.system in teaching.SYSTEMS:
            return self._run_annotation(config)
        methods = {
            "statistics": self._compute_statistics,
            "chat": self._run_chat,
            "errors": self._count_errors,
            "distill": self._run_distillation,
        }
        return methods.get(config.system, self._run_training)(config)

    def _compute_statistics(self, config: ExperimentConfig) -> Record:
        sentences = self._load_split(config.corpus, str(config.variant))
        text = "".join(sentence.text for sentence in sentences)
        return {
            "counts": [count_words(sentences), len(text), len(collect_vocabulary(sentences)), len(set(text))]
        }

    def _run_baseline(self, config: ExperimentConfig) -> Record:
        train = self._sample_training_split(config)
        predicted = SEGMENTERS[config.system](train, self._get_test_texts(config.corpus))
        return {"tests": self._score_predictions(config, config.corpus, predicted, collect_vocabulary(train))}

    def _run_chat(self, config: ExperimentConfig) -> Record:
        assert self.endpoint and config.model and config.variant
        train, test = self._load_split("hkcc", "train"), self._load_split("hkcc", "test")
        uses_full_split = config.variant.endswith("whole")
        test = test if uses_full_split else sample_test_rows(test)
        candidates = [sentence for sentence in train if 5 <= len(sentence.words) <= 15]
        examples = random.Random(config.seed).sample(
            candidates, chat.EXAMPLE_COUNT * config.variant.startswith("few")
        )
        predicted, changed_count = chat.segment_texts(
            self.endpoint, config.model, examples, [s.text for s in test], self.work / config.name
        )
        scores = compute_scores(predicted, [sentence.words for sentence in test], collect_vocabulary(train))
        return {"tests": {"hkcc" if uses_full_split else "hkcc50": scores}, "changed_replies": changed_count}

    def _run_training(self, config: ExperimentConfig) -> Record:
        train, texts = (
            self._sample_training_split(config),
            {corpus: self._get_test_texts(corpus) for corpus in config.tests},
        )
        trainers: dict[str, Any] = {}
        result = train_model(
            _build_options(config),
            DatasetSplits(splits={"train": train}),
            trainer_class=NotebookTrainer if config.system == "notebook" else WbdTrainer,
            on_stage_end=lambda _, state: trainers.update(last=state.trainer),
        )
        trainer = trainers["last"]
        segmenter, vocabulary = trainer.build_segmenter(), collect_vocabulary(train)
        tests: Record = {}
        for corpus in config.tests:
            results = list(segmenter.stream(texts[corpus]))
            tests |= self._score_predictions(config, corpus, [result.words for result in results], vocabulary)
            words_without_rules = [
                Sentence(r.text, (r.probabilities > segmenter.threshold).tobytes()).words for r in results
            ]
            tests[corpus]["f1_without_rules"] = round(
                score(words_without_rules, self._get_gold_words(corpus))["f1"], 6
            )
            if config.corpus in NEWS and corpus in TRADITIONAL:
                simplified = _wrap_with_simplification(segmenter).segment_batch(texts[corpus])
                tests[f"{corpus}+opencc"] = compute_scores(
                    simplified, self._get_gold_words(corpus), vocabulary
                )
        settings = {name: getattr(trainer.args, name) for name in _RECORDED_ARGUMENTS} | {
            "steps": trainer.state.global_step
        }
        return {
            "settings": settings,
            "train_words": count_words(train),
            "train_seconds": result.metrics["train_runtime"],
            "tests": tests,
        }

    def _run_annotation(self, config: ExperimentConfig) -> Record:
        train = self._sample_training_split(config)
        answers_file = self.work / replace(config, system="questions").name / "answers.txt"
        corpus, test = (self._load_split(config.corpus, split) for split in ("train", "test"))
        simulation = teaching.Simulation(_build_options(config), train, corpus, test, answers_file)
        return teaching.SYSTEMS[config.system](simulation)

    def _run_distillation(self, config: ExperimentConfig) -> Record:
        """Also saves the checkpoint, its export and the distilled model under `work`, for the benchmarks."""
        train, test, directory = (
            self._sample_training_split(config),
            self._load_split(config.corpus, "test"),
            self.work / config.name,
        )
        model = train_model(_build_options(config), DatasetSplits(splits={"train": train})).model
        assert model
        save_model(model, directory / "checkpoint", overwrite=True)
        corpus = (sentence.text for sentence in self._load_split(config.corpus, "train"))
        unlabeled = sample_unlabeled(
            corpus, DEFAULT_CHARACTERS, [s.text for s in train], [s.text for s in test]
        )
        export_model(str(directory / "checkpoint"), directory / "export", unlabeled, overwrite=True)
        threads = describe_hardware()["threads"]
        teacher = load_model(directory / "export", threads=threads)
        with open_student_directory(directory / "small", teacher, overwrite=True) as output:
            report = distill_model(
                teacher, DatasetSplits(splits={"train": train}, unlabeled=unlabeled), output
            )
        tests = {}
        for kind in ("export", "small"):
            predicted = Segmenter.from_pretrained(directory / kind, threads=threads).segment_batch(
                self._get_test_texts(config.corpus)
            )
            tests[kind] = compute_scores(
                predicted, self._get_gold_words(config.corpus), collect_vocabulary(train)
            )
        return {
            "tests": tests,
            "raw_characters": sum(map(len, unlabeled)),
            "agreement": report.agreement,
            "bytes": report.byte_count,
        }

    def _count_errors(self, config: ExperimentConfig) -> Record:
        """Count the errors that each scheme's transferred model makes and the other does not."""
        vocabulary, counts = collect_vocabulary(self._sample_training_split(config)), {}
        for corpus in CORPORA:
            gold = self._get_gold_words(corpus)
            paths = [self._get_predictions_path(replace(config, system=scheme), corpus) for scheme in SCHEMES]
            if not all(path.exists() for path in paths):
                raise WbdError(
                    "the two models' predictions are not here: make them with a new --results file"
                )
            predictions = [
                [sentence.words for sentence in read_sentences(path, file_format="words")] for path in paths
            ]
            for scheme, predicted, other_predicted in zip(
                SCHEMES, predictions, predictions[::-1], strict=True
            ):
                errors_by_kind = find_errors(gold, predicted, other_predicted) | {
                    "oov": find_exclusive_oov_words(gold, predicted, other_predicted, vocabulary)
                }
                counts[f"{corpus} {scheme}"] = {
                    kind: tally.counts.total() for kind, tally in errors_by_kind.items()
                }
        return {"only": counts}
