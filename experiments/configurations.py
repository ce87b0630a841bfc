"""The experiment configurations that each of the paper's tables needs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

from experiments.paper import BAKEOFF, CORPORA, SIZES, TABLE_1

BERT = "bert-base-chinese"
ROBERTA = "hfl/chinese-roberta-wwm-ext"
PEOPLES_DAILY = "peoples_daily"
NEWS = ("pku", PEOPLES_DAILY)
SCHEMES = ("wbd", "bmes")
ALL_SIZES = (300, 1000, *SIZES)
BASELINES = ("cut_everywhere", "maximum_matching", "jieba", "ltp_perceptron")
SEEDS = (42, 43, 44)
XLM_R, MBERT = MULTILINGUAL = ("FacebookAI/xlm-roberta-base", "google-bert/bert-base-multilingual-cased")


@dataclass(frozen=True)
class Treebank:
    """`train` is the split to train on, and `encoder` the better one on sentences held out from it."""

    title: str
    train: str
    peer: str
    encoder: str


TREEBANKS = {
    "ja_gsd": Treebank("Japanese GSD", "dev", "fugashi", MBERT),
    "th_tud": Treebank("Thai TUD", "train", "pythainlp", XLM_R),
}


@dataclass(frozen=True)
class ExperimentConfig:
    """One run. `system` is a scheme, a baseline, an annotation method, "notebook", "chat", or a count."""

    system: str
    corpus: str
    words: int | None = None
    seed: int = SEEDS[0]
    recipe: str | None = None
    model: str | None = None
    variant: str | None = None

    @property
    def name(self) -> str:
        return "-".join(str(value) for value in vars(self).values() if value is not None).replace("/", "_")

    @property
    def tests(self) -> tuple[str, ...]:
        """The corpora that it is scored on. A model of news is also transferred to the other five."""
        if self.corpus in NEWS:
            return (*CORPORA, "pku") if self.model == BERT else CORPORA
        return (self.corpus,)


def configure_training(
    scheme: str, corpus: str, words: int | None, seed: int, recipe: str = "plain"
) -> ExperimentConfig:
    return ExperimentConfig(scheme, corpus, words, seed, recipe, BERT)


@dataclass(frozen=True)
class Grid:
    """The full grid by default; each field narrows or replaces a part of it."""

    seeds: tuple[int, ...] = SEEDS
    sizes: tuple[int, ...] = ALL_SIZES
    recipes: tuple[str, ...] = ("plain", "paper")
    schemes: tuple[str, ...] = SCHEMES
    encoders: tuple[str, ...] = (BERT, ROBERTA)
    news: str = "pku"
    news_words: int | None = None
    chat_model: str | None = None
    chat_whole: bool = False
    warm_model: str | None = None

    def table1(self) -> Iterator[ExperimentConfig]:
        splits = ((self.news, "train"), *TABLE_1)
        return (ExperimentConfig("statistics", corpus, variant=split) for corpus, split in splits)

    def table3(self) -> Iterator[ExperimentConfig]:
        for corpus in BAKEOFF:
            yield (
                self._configure_transfer("wbd", self.seeds[0])
                if corpus == "pku"
                else configure_training("wbd", corpus, None, self.seeds[0])
            )

    def table4(self) -> Iterator[ExperimentConfig]:
        yield from (ExperimentConfig("jieba", "hkcc"), self._configure_transfer("wbd", self.seeds[0]))
        yield configure_training("wbd", "hkcc", None, self.seeds[0])
        for shots, suffix in product(("zero-shot", "few-shot"), ("", ", whole")[: 1 + self.chat_whole]):
            if self.chat_model:
                yield ExperimentConfig("chat", "hkcc", model=self.chat_model, variant=shots + suffix)

    def table5(self) -> Iterator[ExperimentConfig]:
        axes = product(self.seeds, self.recipes, self.sizes, self.schemes, CORPORA)
        return (
            configure_training(scheme, corpus, size, seed, recipe)
            for seed, recipe, size, scheme, corpus in axes
        )

    def baselines(self) -> Iterator[ExperimentConfig]:
        for corpus, system, size, seed in product(CORPORA, BASELINES, self.sizes, self.seeds):
            is_trained = system in ("maximum_matching", "ltp_perceptron")
            yield (
                ExperimentConfig(system, corpus, size, seed)
                if is_trained
                else ExperimentConfig(system, corpus)
            )

    def notebook(self) -> Iterator[ExperimentConfig]:
        return (
            configure_training("notebook", corpus, 3000, seed, "paper")
            for seed in self.seeds
            for corpus in CORPORA
        )

    def lora(self) -> Iterator[ExperimentConfig]:
        configs = (configure_training("wbd", corpus, 3000, seed) for seed in self.seeds for corpus in CORPORA)
        return (replace(config, variant="lora") for config in configs)

    def table6(self) -> Iterator[ExperimentConfig]:
        for encoder, seed, scheme in product(self.encoders, self.seeds, self.schemes):
            yield replace(self._configure_transfer(scheme, seed), model=encoder)

    def errors(self) -> Iterator[ExperimentConfig]:
        yield from (self._configure_transfer(scheme, self.seeds[0]) for scheme in SCHEMES)
        yield self._configure_transfer("errors", self.seeds[0])

    def questions(self) -> Iterator[ExperimentConfig]:
        return self._configure_warm_starts("questions", 1000)

    def raw_text(self) -> Iterator[ExperimentConfig]:
        yield from self._configure_warm_starts("raw_text", 3000)
        yield from self._configure_warm_starts("questions+raw_text", 1000)

    def distill(self) -> Iterator[ExperimentConfig]:
        return (
            configure_training("distill", corpus, 3000, seed) for seed in self.seeds for corpus in CORPORA
        )

    def scripts(self) -> Iterator[ExperimentConfig]:
        for name, treebank in TREEBANKS.items():
            yield ExperimentConfig(treebank.peer, name)
            yield from (ExperimentConfig("maximum_matching", name, 3000, seed) for seed in self.seeds)
        for seed, scheme, encoder, name in product(self.seeds, self.schemes, MULTILINGUAL, TREEBANKS):
            if encoder == TREEBANKS[name].encoder or seed == self.seeds[0]:
                yield ExperimentConfig(scheme, name, 3000, seed, "plain", encoder)
        yield ExperimentConfig("wbd", "th_tud", 3000, self.seeds[0], "plain", XLM_R, "no pieces")

    def scripts_more(self) -> Iterator[ExperimentConfig]:
        steps = ("wbd", None), ("distill", 3000), ("raw_text", 3000)
        for (system, words), (name, treebank) in product(steps, TREEBANKS.items()):
            yield ExperimentConfig(system, name, words, self.seeds[0], "plain", treebank.encoder)

    def _configure_warm_starts(self, system: str, words: int) -> Iterator[ExperimentConfig]:
        for seed, corpus in product(self.seeds, CORPORA) if self.warm_model else ():
            yield ExperimentConfig(system, corpus, words, seed, "plain", self.warm_model)

    def _configure_transfer(self, system: str, seed: int) -> ExperimentConfig:
        return configure_training(system, self.news, self.news_words, seed)


PARTS = (
    "table1",
    "baselines",
    "table5",
    "notebook",
    "lora",
    "table6",
    "errors",
    "table4",
    "table3",
    "questions",
    "raw_text",
    "distill",
    "scripts",
    "scripts_more",
)
