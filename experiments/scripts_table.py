"""The table of docs/scripts.md, computed from the result records."""

from dataclasses import replace

from experiments.configurations import MULTILINGUAL, SEEDS, TREEBANKS, ExperimentConfig
from experiments.markdown import format_table
from experiments.summary import Results, average_by_seed
from experiments.tables import NOT_RUN, format_mean_stdev

_ENCODERS = dict(zip(MULTILINGUAL, ("XLM-R", "mBERT"), strict=True))


def _format_row(results: Results, config: ExperimentConfig, test: str | None = None) -> list[str]:
    treebank_scores = (
        average_by_seed([results.get_runs(replace(config, corpus=name), test)]) for name in TREEBANKS
    )
    return [format_mean_stdev(scores) if scores else NOT_RUN for scores in treebank_scores]


def format_scripts_table(results: Results) -> str:
    baseline_scores = [
        _format_row(results, ExperimentConfig(treebank.peer, name))[index]
        for index, (name, treebank) in enumerate(TREEBANKS.items())
    ]
    rows = [["None", "fugashi with unidic-lite; PyThaiNLP", "", *baseline_scores]]
    rows.append(
        [
            "3,000 words",
            "Maximum matching",
            "",
            *_format_row(results, ExperimentConfig("maximum_matching", "", 3000)),
        ]
    )
    for encoder, name in _ENCODERS.items():
        config = ExperimentConfig("wbd", "", 3000, SEEDS[0], "plain", encoder)
        systems = [
            ("3,000 words", "WBD", config, None),
            ("3,000 words", "BMES", replace(config, system="bmes"), None),
            ("3,000 words", "WBD, `--pieces false`", replace(config, variant="no pieces"), None),
            ("3,000 words", "WBD with raw text", replace(config, system="raw_text"), "self-training"),
            ("3,000 words", "WBD, exported", replace(config, system="distill"), "export"),
            ("3,000 words", "WBD, distilled", replace(config, system="distill"), "small"),
            ("All", "WBD", replace(config, words=None), None),
        ]
        for labels, system, system_config, test in systems:
            if set(row := _format_row(results, system_config, test)) != {NOT_RUN}:
                rows.append([labels, system, name, *("" if score == NOT_RUN else score for score in row)])
    return format_table(
        ["Labels", "System", "Encoder", *(treebank.title for treebank in TREEBANKS.values())], rows
    )
