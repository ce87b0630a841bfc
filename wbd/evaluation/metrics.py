"""Display labels and formatting for metrics."""

METRIC_LABELS = {"precision": "Precision", "recall": "Recall", "f1": "F1", "oov_recall": "OOV recall"}


def format_percentage(value: float | None) -> str:
    return "n/a" if value is None else f"{100 * value:.2f}"
