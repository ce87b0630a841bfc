"""The spaCy tokenizer's config and serialization."""

import json
import pickle
import shutil
from pathlib import Path

import pytest

from wbd import Segmenter, WbdError

spacy = pytest.importorskip("spacy")

TEXT = "一丁奥美拉唑将来a|b一AB12 丁3.5一"
OPTIONS = {"threshold": 0.0, "patterns": [r"[A-Z]{2}\d+"], "protect": False, "device": "cpu", "threads": 1}


def create_pipeline(model, **options):
    tokenizer = {"@tokenizers": "wbd.Tokenizer.v1", "model": str(model), **options}
    return spacy.blank("xx", config={"nlp": {"tokenizer": tokenizer}})


def get_words(nlp):
    return [token.text for token in nlp(TEXT)]


@pytest.fixture
def nlp(exported, tmp_path, monkeypatch):
    """A pipeline with relative paths, saved in `pipeline`."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(exported, "models/mine")
    Path("words.txt").write_text("奥美拉唑 5 n\n将|来\na\\|b\n", encoding="utf-8")
    nlp = create_pipeline("models/mine", dictionary="words.txt", revision="main", **OPTIONS)
    nlp.to_disk("pipeline")
    return nlp


def test_config_accepts_every_option(nlp):
    assert get_words(nlp) == Segmenter.from_pretrained("models/mine", "words.txt", **OPTIONS).segment(TEXT)
    assert {"奥美拉唑", "将", "a|b", "AB12", "."} <= set(get_words(nlp))
    assert nlp.tokenizer.segmenter.model.threads == 1


@pytest.mark.parametrize("content", ["一丁奥美\n".encode(), b"\xff\x00|", None])
def test_a_saved_pipeline_does_not_depend_on_its_dictionary_file(nlp, content):
    Path("words.txt").unlink()
    if content:
        Path("words.txt").write_bytes(content)
    assert get_words(spacy.load("pipeline")) == get_words(nlp)


def test_a_saved_pipeline_loads_and_saves_in_another_directory(nlp, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path / "pipeline")
    monkeypatch.setattr(
        "wbd.models.loading._download_model", lambda *_: pytest.fail("unexpected Hub download")
    )
    spacy.load(".").to_disk(tmp_path / "copy")
    assert get_words(spacy.load(tmp_path / "copy")) == get_words(nlp)


def test_from_bytes_restores_every_option(nlp, exported):
    other = create_pipeline(exported, dictionary=["一丁奥"], threshold=0.9)
    assert get_words(other) != get_words(nlp)
    assert get_words(other.from_bytes(nlp.to_bytes())) == get_words(nlp)
    assert other.tokenizer.to_bytes() == nlp.tokenizer.to_bytes()
    assert json.loads(nlp.tokenizer.to_bytes())["dictionary"] == ["奥美拉唑", "将|来", "a\\|b"]
    assert get_words(pickle.loads(pickle.dumps(nlp))) == get_words(nlp)


def test_config_overrides_path_of_moved_model(nlp):
    expected = get_words(nlp)
    Path("models/mine").rename("moved")
    with pytest.raises(WbdError, match="mine: no such model"):
        spacy.load("pipeline")
    loaded = spacy.load("pipeline", config={"nlp.tokenizer.model": "moved", "nlp.tokenizer.threads": 2})
    assert get_words(loaded) == expected
    assert loaded.tokenizer.segmenter.model.threads == 2


def test_a_pipeline_without_stored_options_uses_its_config(nlp):
    expected = get_words(nlp)
    Path("pipeline/tokenizer").unlink()
    assert get_words(spacy.load("pipeline")) == expected
    nlp.tokenizer.from_bytes(b"")
    assert get_words(nlp) == expected


@pytest.mark.parametrize(
    ("content", "message"), [("", "damaged"), ("{", "damaged"), ('{"format_version": 3}', "upgrade wbd")]
)
def test_damaged_or_newer_options_are_refused(nlp, content, message):
    Path("pipeline/tokenizer").write_text(content)
    with pytest.raises(WbdError, match=message):
        spacy.load("pipeline")


def test_lexicon_is_saved_with_the_pipeline(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("zh").mkdir()  # It holds no model, so "zh" still names the ready model.
    Path("terms.txt").write_text("量子纠缠实验装置\n", encoding="utf-8")
    nlp = create_pipeline("zh", lexicon="terms.txt")
    nlp.to_disk("pipeline")
    Path("terms.txt").unlink()
    assert json.loads(nlp.tokenizer.to_bytes())["model"] == "zh"
    assert len(create_pipeline("zh")("量子纠缠实验装置")) > 1
    assert len(spacy.load("pipeline")("量子纠缠实验装置")) == 1


def test_format_1_loads_without_a_lexicon():
    stored = json.loads(create_pipeline("zh", dictionary=["一丁奥"]).tokenizer.to_bytes())
    del stored["lexicon"]
    nlp = create_pipeline("zh")
    nlp.tokenizer.from_bytes(json.dumps(stored | {"format_version": 1}).encode())
    assert get_words(nlp)[0] == "一丁奥"


def test_a_missing_dictionary_is_refused_at_first_use(exported):
    nlp = create_pipeline(exported, dictionary="missing.txt")
    for operation in (lambda: nlp(TEXT), nlp.to_bytes):
        with pytest.raises(WbdError, match="no such dictionary file"):
            operation()


def test_zero_width_separators_are_tokens_between_words(exported):
    text = "\ufeff一\u200b丁 \u200b一丁\ufeff"
    doc = create_pipeline(exported)(text)
    assert doc.text == text
    assert [token.text for token in doc] == ["\ufeff", "一", "\u200b", "丁", "\u200b", "一", "丁", "\ufeff"]
