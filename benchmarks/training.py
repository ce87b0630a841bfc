"""Training speed beside a stock Trainer run, and the time and memory of the bare command."""

import argparse
import sys
from tempfile import TemporaryDirectory
from typing import Any

import torch
from transformers import DataCollatorForTokenClassification, PrinterCallback, Trainer, TrainingArguments

from benchmarks.common import print_hardware, print_table, run_command
from experiments.configurations import BERT
from wbd.cli.process import tune_process
from wbd.data.sampling import sample_words
from wbd.data.splits import DatasetSplits
from wbd.training.encoder.examples import WindowDataset
from wbd.training.encoder.model import TrainableModel
from wbd.training.options import TrainingOptions
from wbd.training.pipeline import train_model
from wbd_dataset.corpora import load_split


def compare_speeds(corpus: str, output_directory: str) -> list[str]:
    """Two epochs over the same 3,000 words. Both sides get the same threads and memory settings."""
    sentences = sample_words(load_split(corpus, "train"), 3000, seed=0)
    trainable = TrainableModel.load(BERT)
    trainable.configure_head()
    dataset = WindowDataset(sentences, trainable.character_tokenizer, trainable.config)
    arguments: dict[str, Any] = {
        "num_train_epochs": 2,
        "save_strategy": "no",
        "logging_strategy": "no",
        "disable_tqdm": True,
    }
    stock_trainer = Trainer(
        trainable.model,
        TrainingArguments(
            output_directory,
            per_device_train_batch_size=8,
            use_cpu=not torch.accelerator.is_available(),
            **arguments,
        ),
        DataCollatorForTokenClassification(trainable.tokenizer),
        [{name: values.tolist() for name, values in dataset[index].items()} for index in range(len(dataset))],
    )
    stock_trainer.remove_callback(PrinterCallback)
    stock_seconds = stock_trainer.train().metrics["train_runtime"]
    del stock_trainer, trainable
    options = TrainingOptions.from_keywords(model_name_or_path=BERT, recipe="plain", **arguments)
    wbd_seconds = train_model(options, DatasetSplits(splits={"train": sentences})).metrics["train_runtime"]
    speeds = (f"{2 * dataset.characters / seconds:,.0f}" for seconds in (stock_seconds, wbd_seconds))
    return [corpus, *speeds, f"{stock_seconds / wbd_seconds:.1f}x"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", nargs="+", default=["weibo", "hkcancor"])
    args = parser.parse_args()
    print_hardware()
    with TemporaryDirectory() as output_directory:
        launch = sys.executable, "-m", "accelerate.commands.launch", "-m", "run_wbd"
        seconds, peak_megabytes = run_command(
            *launch, "--model_name_or_path", BERT, "--output_dir", output_directory
        )
        print(f"The bare command: {seconds:.0f} s, {peak_megabytes / 1024:.1f} GB\n")
        tune_process()
        rows = [compare_speeds(corpus, output_directory) for corpus in args.corpora]
    print_table(
        ["Characters per second", "Stock: fp32, batch 8, random order", "Plain recipe", "Ratio"], rows
    )


if __name__ == "__main__":
    main()
