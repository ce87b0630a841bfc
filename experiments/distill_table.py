"""The accuracy table of docs/distilling.md, computed from the result records."""

from experiments.configurations import SEEDS, ExperimentConfig, configure_training
from experiments.markdown import format_table
from experiments.paper import CORPORA
from experiments.summary import Results, Runs
from experiments.tables import COLUMNS, NOT_RUN, format_strict_row


def get_distillation_config(corpus: str) -> ExperimentConfig:
    return configure_training("distill", corpus, 3000, SEEDS[0])


def collect_system_runs(results: Results) -> dict[str, list[Runs]]:
    return {
        "jieba": results.get_corpus_runs(ExperimentConfig("jieba", CORPORA[0])),
        "LTP's perceptron": results.get_corpus_runs(ExperimentConfig("ltp_perceptron", CORPORA[0], 3000)),
        "Checkpoint": results.get_small_sample_runs("wbd", 3000, "plain"),
        "Export": [results.get_runs(get_distillation_config(corpus), "export") for corpus in CORPORA],
        "Small model": [results.get_runs(get_distillation_config(corpus), "small") for corpus in CORPORA],
    }


def format_accuracy_table(results: Results) -> str:
    rows = [
        [name, *format_strict_row(corpus_runs)] for name, corpus_runs in collect_system_runs(results).items()
    ]
    records = [results.records.get(get_distillation_config(corpus)) for corpus in CORPORA]
    for name, key, unit, digits in [
        ("Its word F1 against the teacher", "agreement", 0.01, 1),
        ("Raw characters, in thousands", "raw_characters", 1000, 0),
        ("Size in MB", "bytes", 1e6, 1),
    ]:
        rows.append(
            [name, *(f"{record[key] / unit:.{digits}f}" if record else NOT_RUN for record in records), ""]
        )
    return format_table(["Word F1", *COLUMNS], rows)
