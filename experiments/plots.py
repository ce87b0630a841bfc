"""Learning curve plots, computed from the result records."""

from pathlib import Path
from statistics import fmean

from matplotlib.figure import Figure

from experiments import paper
from experiments.configurations import ExperimentConfig, configure_training
from experiments.paper import CORPORA
from experiments.summary import Results, average_by_seed
from experiments.tables import DISPLAY_NAMES

_BLUE, _ORANGE, _GREEN, _GRAY = "#0072b2", "#e69f00", "#009e73", "#777777"
_FIRST_CORPUS = CORPORA[0]
_LINES = {
    "WBD, plain recipe": (configure_training("wbd", _FIRST_CORPUS, None, 0), _BLUE, "o-"),
    "BMES, plain recipe": (configure_training("bmes", _FIRST_CORPUS, None, 0), _ORANGE, "x-"),
    "WBD, paper's recipe": (configure_training("wbd", _FIRST_CORPUS, None, 0, "paper"), _BLUE, "s--"),
    "BMES, paper's recipe": (configure_training("bmes", _FIRST_CORPUS, None, 0, "paper"), _ORANGE, "+--"),
    "LTP's perceptron": (ExperimentConfig("ltp_perceptron", _FIRST_CORPUS), _GREEN, ".-"),
}
_TICKS = {300: "300", 1000: "1K", 3000: "3K", 9000: "9K", 20000: "20K"}


def plot_learning_curves(results: Results, path: Path) -> None:
    """Plot one panel per corpus and one for their mean. Error bars span the minimum to maximum over seeds."""
    figure = Figure(figsize=(11, 7), layout="constrained")
    panels = figure.subplots(2, 3, sharex=True, sharey=True).ravel()
    for axes, corpus in zip(panels, (None, *CORPORA), strict=True):
        for label, (config, color, style) in _LINES.items():
            curve = results.get_learning_curve(config, corpus)
            axes.plot(
                list(curve),
                list(map(fmean, curve.values())),
                style,
                color=color,
                markersize=6,
                label=label,
                linewidth=2.5 if config.system == "wbd" else 1,
            )
            axes.vlines(list(curve), list(map(min, curve.values())), list(map(max, curve.values())), color)
        panel_corpora = [corpus] if corpus else CORPORA
        if jieba_scores := average_by_seed(
            [results.get_runs(ExperimentConfig("jieba", name)) for name in panel_corpora]
        ):
            axes.axhline(jieba_scores[0], color=_GRAY, linewidth=1, label="jieba")
        columns = zip(paper.SIZES, *(paper.TABLE_5[name, "wbd"] for name in panel_corpora), strict=True)
        published = {size: fmean(values) for size, *values in columns if None not in values}
        axes.plot(
            list(published), list(published.values()), ":", color="black", label="WBD as printed in the paper"
        )
        axes.set(title=DISPLAY_NAMES[corpus] if corpus else "Mean of the five", xscale="log", ylim=(40, 100))
        axes.set_xticks(list(_TICKS), _TICKS.values())
        axes.minorticks_off()
        axes.grid(alpha=0.25)
    for axes in panels[3:]:
        axes.set_xlabel("Training words")
    figure.supylabel("Word F1, %")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=110)
