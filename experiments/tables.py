"""The paper's tables as Markdown, computed from the result records."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from statistics import fmean, stdev

from experiments import paper
from experiments.configurations import (
    ALL_SIZES,
    BERT,
    PEOPLES_DAILY,
    SCHEMES,
    ExperimentConfig,
    Grid,
    configure_training,
)
from experiments.markdown import format_table
from experiments.paper import CORPORA, SIZES
from experiments.summary import (
    Results,
    Runs,
    average_by_seed,
    bootstrap_difference,
    find_common_seeds,
    interpolate_word_count,
)

NOT_RUN = "not run"
DISPLAY_NAMES = {
    "weibo": "WEIBO",
    "amttl": "AMTTL",
    "pt": "PT",
    "evahan": "EvaHan",
    "hkcc": "HKCC",
    "pku": "PKU",
    PEOPLES_DAILY: "People's Daily",
    "cut_everywhere": "Cut everywhere",
    "maximum_matching": "Maximum matching",
    "ltp_perceptron": "LTP's perceptron",
}
COLUMNS = [*(DISPLAY_NAMES[corpus] for corpus in CORPORA), "Mean"]


def format_mean_stdev(scores: list[float], digits: int = 1) -> str:
    return f"{fmean(scores):.{digits}f}" + (f" ±{stdev(scores):.{digits}f}" if len(scores) > 1 else "")


def format_strict_row(corpus_runs: list[Runs]) -> list[str]:
    """Format strict F1 on each corpus, followed by the mean over corpora."""
    column_scores = (average_by_seed(corpora) for corpora in (*([runs] for runs in corpus_runs), corpus_runs))
    return [format_mean_stdev(scores, 2) if scores else NOT_RUN for scores in column_scores]


def _format_both_protocols(corpora: Sequence[Runs], metric: str = "f1") -> str:
    """Format `metric` under the strict (SIGHAN) protocol and under the paper's protocol."""
    scores = [average_by_seed(corpora, protocol, metric) for protocol in ("sighan", "paper")]
    return " / ".join(map(format_mean_stdev, scores)) if scores[0] else NOT_RUN


def _append_published(formatted: str, published: Sequence[float | None]) -> str:
    available = [value for value in published if value is not None]
    return (
        f"{formatted} ({fmean(available):.2f})"
        if available and len(available) == len(published)
        else formatted
    )


def _format_row(
    corpus_runs: list[Runs], published: Sequence[float | None] = (None,) * 5, metric: str = "f1"
) -> list[str]:
    table_cells = [
        _append_published(_format_both_protocols([runs], metric), [value])
        for runs, value in zip(corpus_runs, published, strict=True)
    ]
    return [
        *table_cells,
        _append_published(_format_both_protocols(corpus_runs, metric), published),
        str(len(find_common_seeds(corpus_runs))),
    ]


def _describe_training_data(config: ExperimentConfig) -> str:
    return DISPLAY_NAMES[config.corpus] + (f", {config.words:,} words" if config.words else "")


def format_table1(results: Results) -> str:
    rows = []
    for corpus, split in ((PEOPLES_DAILY, "train"), *paper.TABLE_1):
        counts = results.records.get(ExperimentConfig("statistics", corpus, variant=split), {}).get("counts")
        table_cells = (
            [*(f"{n:,}" for n in counts), f"{counts[1] / counts[0]:.2f}"] if counts else [NOT_RUN] * 5
        )
        if published := paper.TABLE_1.get((corpus, split)):
            table_cells = [
                f"{table_cell} ({value}{unit})"
                for table_cell, value, unit in zip(table_cells, published, [*"KKKK", ""], strict=True)
            ]
        rows.append([f"{DISPLAY_NAMES[corpus]} {split}", *table_cells])
    return format_table(
        ["Corpus", "Words", "Characters", "Word types", "Character types", "Word length"], rows
    )


def format_table3(results: Results) -> str:
    def format_runs(runs: Runs) -> str:
        return (
            f"{_format_both_protocols([runs])}, {_format_both_protocols([runs], 'oov_recall')}"
            if runs
            else NOT_RUN
        )

    rows = [
        [name, *(f"{f1}, {oov or '-'}" for f1, oov in table_cells)]
        for name, table_cells in paper.TABLE_3.items()
    ]
    full_data_configs = [configure_training("wbd", corpus, None, 0) for corpus in paper.BAKEOFF]
    rows.append(
        [
            "wbd, on each training set",
            *(format_runs(results.get_runs(config)) for config in full_data_configs),
        ]
    )
    for config in results.get_transfer_configs():
        if config not in full_data_configs and (runs := results.get_runs(config, "pku")):
            rows.append(
                [
                    f"wbd, on {_describe_training_data(config)}",
                    *(format_runs(runs) if c == "pku" else "-" for c in paper.BAKEOFF),
                ]
            )
    return format_table(["F1, OOV recall", *(corpus.upper() for corpus in paper.BAKEOFF)], rows)


def format_table4(results: Results) -> str:
    systems: list[tuple[str, ExperimentConfig | None, str]] = [
        (name, None, name) for name in list(paper.TABLE_4)[:3]
    ]
    chat_configs = [config for config in results.records if config.system == "chat"]
    for config in chat_configs:
        record = results.records[config]
        changed_count, request_count = (
            record["changed_replies"],
            sum(t["sighan"]["sentences"] for t in record["tests"].values()),
        )
        systems.append(
            (
                f"{config.model}, {config.variant} "
                f"({changed_count} of {request_count} replies changed the text)",
                config,
                "",
            )
        )
    systems.append(("jieba", ExperimentConfig("jieba", "hkcc"), "jieba"))
    transfer_configs = [config for config in results.get_transfer_configs() if config.model == BERT] or [
        configure_training("wbd", "pku", None, 0)
    ]
    systems += [
        (f"WBD, transferred from {_describe_training_data(config)}", config, "transferred")
        for config in transfer_configs
    ]
    systems.append(("WBD, trained on all of HKCC", configure_training("wbd", "hkcc", None, 0), "in-domain"))
    rows = []
    for name, system, key in systems:
        tests = product(("hkcc50", "hkcc"), ("f1", "oov_recall"))
        table_cells = [
            _format_both_protocols([results.get_runs(system, test)], metric) if system else NOT_RUN
            for test, metric in tests
        ]
        published = (*paper.TABLE_4.get(key, (None, None)), None, None)
        rows.append(
            [
                name,
                *(
                    _append_published(table_cell, [value])
                    for table_cell, value in zip(table_cells, published, strict=True)
                ),
            ]
        )
    return format_table(
        ["System", "F1, 50 sentences", "OOV recall", "F1, whole test set", "OOV recall"], rows
    )


def _get_published_scores(scheme: str, size: int, metric: str = "f1") -> list[float | None]:
    published = paper.TABLE_5 if metric == "f1" else paper.TABLE_5_OOV
    return [published[corpus, scheme][SIZES.index(size)] if size in SIZES else None for corpus in CORPORA]


def _format_table5(results: Results, recipe: str, metric: str) -> str:
    rows = []
    for size, scheme in product(ALL_SIZES, SCHEMES):
        corpus_runs = results.get_small_sample_runs(scheme, size, recipe)
        rows.append(
            [
                f"{size:,}",
                scheme.upper(),
                *_format_row(corpus_runs, _get_published_scores(scheme, size, metric), metric),
            ]
        )
    return format_table(["Words", "Scheme", *COLUMNS, "Seeds"], rows)


def format_baselines_table(results: Results) -> str:
    first_corpus = CORPORA[0]
    rows = [
        [
            DISPLAY_NAMES.get(name, name),
            *_format_row(results.get_corpus_runs(ExperimentConfig(name, first_corpus))),
        ]
        for name in ("cut_everywhere", "jieba")
    ]
    for name, size in product(("maximum_matching", "ltp_perceptron"), (3000, 20000)):
        rows.append(
            [
                f"{DISPLAY_NAMES[name]}, {size:,} words",
                *_format_row(results.get_corpus_runs(ExperimentConfig(name, first_corpus, size))),
            ]
        )
    notebook = results.get_corpus_runs(configure_training("notebook", first_corpus, 3000, 0, "paper"))
    rows.append(
        ["The notebook's method, 3,000 words", *_format_row(notebook, _get_published_scores("wbd", 3000))]
    )
    return format_table(["F1", *COLUMNS, "Seeds"], rows)


def _format_table6(results: Results, metric: str) -> str:
    rows = []
    paper_configs = [
        replace(configure_training("wbd", "pku", None, 0), model=encoder) for encoder in Grid.encoders
    ]
    for base_config, scheme in product(
        dict.fromkeys([*results.get_transfer_configs(), *paper_configs]), SCHEMES
    ):
        config = replace(base_config, system=scheme)
        corpus_runs, name = (
            results.get_corpus_runs(config),
            f"{config.model}, {_describe_training_data(config)}",
        )
        published = paper.TABLE_6["BERT" if config.model == BERT else "RoBERTa", scheme]
        rows.append(
            [
                name,
                scheme.upper(),
                *_format_row(corpus_runs, [pair[metric != "f1"] for pair in published], metric),
            ]
        )
        normalized_runs = [results.get_runs(config, f"{corpus}+opencc") for corpus in CORPORA]
        if metric == "f1" and any(normalized_runs):
            merged = [runs or plain for runs, plain in zip(normalized_runs, corpus_runs, strict=True)]
            rows.append(["The same, with OpenCC", scheme.upper(), *_format_row(merged)])
    return format_table(["F1" if metric == "f1" else "OOV recall", "Scheme", *COLUMNS, "Seeds"], rows)


def format_differences_table(results: Results) -> str:
    def format_interval(wbd_runs: Sequence[Runs], bmes_runs: Sequence[Runs]) -> str:
        estimate = bootstrap_difference(wbd_runs, bmes_runs)
        return "{:+.1f} [{:+.1f}, {:+.1f}]".format(*estimate) if estimate else NOT_RUN

    configs = {
        f"{recipe.capitalize()} recipe, {size:,} words": configure_training(
            "wbd", CORPORA[0], size, 0, recipe
        )
        for recipe, size in product(Grid.recipes, ALL_SIZES)
    } | {
        f"Transfer: {config.model}, {_describe_training_data(config)}": config
        for config in results.get_transfer_configs()
    }
    rows = []
    for name, config in configs.items():
        wbd, bmes = results.get_corpus_runs(config), results.get_corpus_runs(replace(config, system="bmes"))
        if any(wbd) and any(bmes):
            rows.append(
                [
                    name,
                    *(format_interval([a], [b]) for a, b in zip(wbd, bmes, strict=True)),
                    format_interval(wbd, bmes),
                ]
            )
    return format_table(["WBD minus BMES", *COLUMNS], rows)


def format_break_even_table(results: Results) -> str:
    def format_required_words(recipe: str, corpus: str | None) -> str:
        wbd, bmes = (
            results.get_learning_curve(configure_training(scheme, CORPORA[0], None, 0, recipe), corpus)
            for scheme in SCHEMES
        )
        if 3000 not in wbd or not bmes:
            return NOT_RUN
        words = interpolate_word_count(bmes, fmean(wbd[3000]))
        if words in (0, float("inf")):
            return f"over {max(bmes):,}" if words else f"at most {min(bmes):,}"
        return f"{round(words, -2):,.0f} ({words / 3000:.2f}x)"

    rows = [
        [recipe.capitalize(), *(format_required_words(recipe, corpus) for corpus in (*CORPORA, None))]
        for recipe in Grid.recipes
    ]
    return format_table(["Recipe", *COLUMNS], rows)


def format_errors_table(results: Results) -> str:
    kinds = {
        "joined": "Wrongly joined",
        "split": "Wrongly split",
        "moved": "Boundary moved",
        "oov": "OOV words found",
    }
    error_configs = [config for config in results.records if config.system == "errors"]
    rows = []
    for (kind, label), scheme in product(kinds.items(), SCHEMES):
        counts = (
            [results.records[error_configs[-1]]["only"][f"{corpus} {scheme}"][kind] for corpus in CORPORA]
            if error_configs
            else []
        )
        table_cells = [f"{count:,}" for count in (*counts, sum(counts))] if counts else [NOT_RUN] * 6
        rows.append([f"{label}, by {scheme.upper()} only", *table_cells])
    return format_table(
        [_describe_training_data(error_configs[-1]) if error_configs else "Count", *COLUMNS[:-1], "All"], rows
    )


def format_provenance(results: Results) -> str:
    runs = [record for record in results.records.values() if "settings" in record]
    devices = {record["hardware"]["gpu"] or record["hardware"]["cpu"] for record in runs}
    versions = {f"{name} {record['versions'][name]}" for record in runs for name in ("torch", "transformers")}
    environment = f"on {', '.join(sorted(devices))}, with {' and '.join(sorted(versions))}"
    return f"The records hold {len(runs)} trained models, {environment}."


SECTIONS: dict[str, Callable[[Results], str]] = {
    "table1": format_table1,
    "table3": format_table3,
    "table4": format_table4,
    "baselines": format_baselines_table,
    "differences": format_differences_table,
    "break_even": format_break_even_table,
    "errors": format_errors_table,
    "provenance": format_provenance,
    **{
        f"table5_{recipe}_{metric}": partial(_format_table5, recipe=recipe, metric=metric)
        for recipe, metric in product(Grid.recipes, ("f1", "oov_recall"))
    },
    "table6_f1": lambda results: _format_table6(results, "f1"),
    "table6_oov": lambda results: _format_table6(results, "oov_recall"),
}
