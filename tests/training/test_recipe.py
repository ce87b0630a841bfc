"""Data sampling, held-out splits and recipe hyperparameters."""

import pytest
import toy
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

from wbd import WbdError
from wbd.data.sampling import count_words, sample_words, split_held_out
from wbd.data.splits import DatasetSplits
from wbd.text.sentence import Sentence
from wbd.training.encoder.hyperparameters import build_training_arguments
from wbd.training.options import TrainingOptions
from wbd.training.preparation import prepare_splits

SENTENCES = [Sentence.from_words(words) for words in toy.generate_sentences(300, 0)]


def build_arguments(character_count, window_count, **keywords):
    return build_training_arguments(TrainingOptions.from_keywords(**keywords), character_count, window_count)


@given(st.integers(1, 4000), st.integers(0, 5))
def test_sample_has_requested_word_count_and_is_prefix_of_larger_sample(word_count, seed):
    sample = sample_words(SENTENCES, word_count, seed)
    assert count_words(sample) == min(word_count, count_words(SENTENCES))
    assert sample[:-1] == sample_words(SENTENCES, word_count + 50, seed)[: len(sample) - 1]
    assert sample != sample_words(SENTENCES, word_count, seed + 1) or word_count < 3


def test_held_out_sentences_have_no_duplicate_in_training_split():
    train, held_out = split_held_out(SENTENCES * 2, 0.1)
    assert not {s.text for s in train} & {s.text for s in held_out}
    assert count_words(held_out) == pytest.approx(0.2 * count_words(SENTENCES), rel=0.1)
    assert len(train) + len(held_out) == 600


def test_single_line_corpus_is_split():
    words = [word for sentence in SENTENCES for word in sentence.words]
    train, held_out = split_held_out([Sentence.from_words(words)], 0.1)
    assert count_words(train) + count_words(held_out) == len(words)
    assert count_words(held_out) == pytest.approx(0.1 * len(words), rel=0.2)
    with pytest.raises(WbdError, match="too little text"):
        split_held_out([Sentence.from_words(words[:3])], 0.1)


def test_paper_recipe_matches_table_2_with_80_20_split():
    data = prepare_splits(
        DatasetSplits(splits={"train": SENTENCES, "test": SENTENCES[:1]}),
        TrainingOptions(max_train_words=1000, recipe="paper", seed=0),
    )
    assert count_words(data.train) == pytest.approx(800, abs=15)
    assert count_words(data.train) + count_words(data.splits["validation"]) == 1000
    args = build_arguments(1500, 100, recipe="paper")
    assert (args.learning_rate, args.train_batch_size, args.num_train_epochs, args.weight_decay) == (
        2e-5,
        32,
        5,
        0,
    )


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("max_steps", 0),
        ("num_train_epochs", 0),
        ("num_train_epochs", float("nan")),
        ("learning_rate", 0),
        ("head_lr_factor", -1),
    ],
)
def test_hyperparameters_that_update_no_weights_are_rejected(name, value):
    with pytest.raises(WbdError, match=f"--{name}"):
        build_arguments(1, 1, **{name: value})


@pytest.mark.parametrize(
    "flags", [("--max_steps", 1), ("--max_steps", -1, "--num_train_epochs", 0.001, "--warmup_steps", 5)]
)
def test_one_step_run_updates_head(train, tmp_path, flags):
    train(tmp_path, *flags)
    assert load_file(tmp_path / "model.safetensors")["classifier.weight"].any()


ZERO_SCHEDULE = "--lr_scheduler_type", "warmup_stable_decay", "--warmup_steps", 0, "--lr_scheduler_kwargs"
ZERO_SCHEDULE += ('{"num_stable_steps": 0, "num_decay_steps": 0}',)


@pytest.mark.parametrize(
    "flags", [("--head_lr_factor", 0), ZERO_SCHEDULE, (*ZERO_SCHEDULE, "--recipe", "paper")]
)
def test_untrained_head_is_not_saved(train, tmp_path, flags):
    with pytest.raises(WbdError, match="untrained"):
        train(tmp_path, "--max_steps", 2, *flags)
    assert not (tmp_path / "config.json").exists()


def test_default_recipe_scales_with_data_size_and_flags_override_it():
    small_args, large_args = (build_arguments(n, n // 30) for n in (480, 1_800_000))
    assert small_args.num_train_epochs * 16 / small_args.train_batch_size >= 30
    assert large_args.num_train_epochs <= 2
    assert large_args.train_batch_size > small_args.train_batch_size
    assert build_arguments(4800, 160, use_lora=True).learning_rate > 5 * small_args.learning_rate
    # These equal the Trainer's own defaults, and must still override the recipe.
    flags = {"learning_rate": 5e-5, "per_device_train_batch_size": 8, "bf16": False}
    for recipe in ("default", "paper"):
        args = build_arguments(480, 16, recipe=recipe, use_lora=True, **flags)
        assert (args.learning_rate, args.train_batch_size, args.bf16) == (5e-5, 8, False)
