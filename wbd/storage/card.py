"""Model cards: that of a training run, and that of a model derived from another."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import EvalResult, ModelCard, ModelCardData

from wbd.errors import wrap_errors
from wbd.evaluation.metrics import METRIC_LABELS, format_percentage
from wbd.storage.manifest import CARD_FILE

# Beside the package, in a clone and in the wheel alike.
TEMPLATE_FILE = Path(__file__).parents[2] / "model_card.md"
_LANGUAGE_TAG = re.compile(
    r"(?P<code>[a-z]{2,3}|multilingual)(?P<subtags>(-[a-z0-9]{1,8})*)", re.ASCII | re.IGNORECASE
)
_INHERITED_METADATA = ("language", "language_bcp47", "license", "tags")


def build_language_metadata(tag: str | None) -> dict[str, Any]:
    """The card's keys for a BCP 47 tag, or none for another value, which the Hub would reject.

    The Hub's `language` takes only ISO 639 codes, so a tag such as zh-TW also needs `language_bcp47`.
    """
    if not (match := _LANGUAGE_TAG.fullmatch((tag or "").replace("_", "-"))):
        return {}
    code, subtags = match["code"].lower(), match["subtags"]
    return {"language": code} | ({"language_bcp47": [code + subtags]} if subtags else {})


@dataclass(frozen=True, kw_only=True)
class TrainingCard:
    """What a run did and measured. It holds no training text and no local path."""

    base_model: str | None
    scheme: str
    uses_subwords: bool
    layer_count: int
    max_seq_length: int
    # One entry for each corpus; the last is this run's.
    training_data: list[dict[str, Any]]
    unknown_fraction: float
    recipe: str
    lora_rank: int | None
    step_count: int
    epoch_count: float
    batch_size: int
    learning_rate: float
    schedule: str
    precision: str
    seed: int
    test_origin: str
    # The metrics of each test split.
    test_metrics: dict[str, dict[str, Any]]

    def render_markdown(self, name: str) -> str:
        """`name` is what users will load the model by."""
        corpus = self.training_data[-1]
        results = [
            EvalResult(
                task_type="token-classification",
                dataset_type=corpus["name"].replace(" ", "-"),
                dataset_name=corpus["name"],
                dataset_split=split,
                metric_type=metric_name,
                metric_value=round(metrics[metric_name], 4),
            )
            for split, metrics in self.test_metrics.items()
            for metric_name in METRIC_LABELS
            if metrics[metric_name] is not None
        ]
        metadata = ModelCardData(
            model_name=name.rpartition("/")[2],
            base_model=self.base_model,
            **build_language_metadata(corpus["language"]),
            library_name="wbd" if self.uses_subwords else "transformers",
            pipeline_tag=None if self.uses_subwords else "token-classification",
            tags=["wbd", "word-segmentation"],
            eval_results=results or None,
        )
        card = ModelCard.from_template(
            metadata,
            template_path=str(TEMPLATE_FILE),
            name=name,
            run=self,
            metric_labels=METRIC_LABELS,
            format_percentage=format_percentage,
        )
        return str(card)


def read_card(directory: Path) -> ModelCard:
    path = directory / CARD_FILE
    with wrap_errors(f"{path} is damaged"):
        return ModelCard(path.read_text(encoding="utf-8") if path.is_file() else "")


def write_derived_card(
    directory: Path, original: ModelCard, name: str, library: str, introduction: str
) -> None:
    """Write `introduction` above the original's text, which holds the data's licenses."""
    metadata = {key: value for key, value in original.data.to_dict().items() if key in _INHERITED_METADATA}
    (directory / CARD_FILE).write_text(
        f"---\n{json.dumps(metadata | {'library_name': library})}\n---\n\n# {name}\n\n{introduction}\n\n"
        "It runs without PyTorch: `wbd.Segmenter.from_pretrained(directory_or_hub_id).segment(text)`.\n\n"
        f"The original's card follows; its scores and examples are those of the original.\n{original.text}",
        encoding="utf-8",
    )
