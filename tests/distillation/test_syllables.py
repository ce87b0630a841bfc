"""Distilled models that read syllables, on an invented language whose letters do not predict boundaries."""

import pickle
import random
import re
import shutil
import unicodedata
from itertools import pairwise, product

import numpy as np
import pytest
import toy
from distilling import distill_directory
from hypothesis import given
from hypothesis import strategies as st

from wbd import Segmenter, WbdError
from wbd.data.splits import DatasetSplits
from wbd.distillation.distiller import distill_model, open_student_directory
from wbd.distillation.syllables import has_syllable_units, read_syllable_embeddings
from wbd.kernels import compile_kernels
from wbd.models.config import ModelConfig
from wbd.models.loading import load_model
from wbd.models.protocol import FunctionModel
from wbd.models.saving import compute_fingerprint, save_model
from wbd.models.syllables import SyllableVocabulary, Units, _scan_units, load_network

# All syllables share their first and last three letters, so a character model cannot distinguish them.
SYLLABLES = [f"ngh{vowel}{consonant}ơng" for vowel, consonant in product("aệòư", "đlmt")]
COMPOUNDS = set(zip(SYLLABLES[:6], SYLLABLES[6:12], strict=True))
LEXICON = [*sorted(map(" ".join, COMPOUNDS)), *SYLLABLES[6:], "42", ","]
TEXTS = st.text(st.sampled_from("aĐệ\u0301 \u00a0\n\t.1一เกา\U000f0008\ud800") | st.characters(), max_size=30)


def generate_sentences(count, seed):
    rng = random.Random(seed)
    return [rng.choices(LEXICON, k=rng.randint(3, 9)) for _ in range(count)]


def compute_teacher_logits(text):
    logits = np.full(len(text), -8, np.float32)
    for match in re.finditer(r"(\S+) (?=(\S+))", text):
        logits[match.end() - 1 : match.end() + 1] = -8 if match.groups() in COMPOUNDS else 8
    return logits


class Teacher(FunctionModel):
    def save(self, directory, name):
        """Write the files that a fingerprint and a card need."""
        self.config.save(directory)
        (directory / "small.npz").touch()
        (directory / "README.md").write_text("---\nlicense: mit\n---\n# Teacher\n")


@pytest.fixture(scope="module")
def student(tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("syllable-student")
    teacher = Teacher(compute_teacher_logits, ModelConfig(backend="small", joins_spaces=True))
    data = DatasetSplits(unlabeled=list(map(" ".join, generate_sentences(600, 0))))
    with open_student_directory(output_directory, teacher) as output:
        distill_model(teacher, data, output)
    return output_directory


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize("change_case", [str.lower, str.title, str.upper])
def test_student_is_accurate_in_any_case_and_normalization_form(student, form, change_case):
    expected = [
        [unicodedata.normalize(form, change_case(word)) for word in words]
        for words in generate_sentences(30, 1)
    ]
    assert Segmenter.from_pretrained(student).segment_batch(map(" ".join, expected)) == expected


def test_units_omit_only_single_spaces_between_syllables():
    text = "Hà No\u0323\u0302i, 12 ab  c\td 一\u0301"
    units = Units.from_text(text)
    assert "".join(text[offset] for offset in units.offsets) == "HN, 12 a  c\td 一\u0301"
    assert "".join(np.array(list(text))[units.is_internal]) == "ào\u0323\u0302ib"


@pytest.mark.parametrize("clusters", ["เข้า|ใจ|น้ำ|ต|ก", "ก|abc|ก| |ก", "า|เ|เกาะ|ๆ|เ|1"])
def test_thai_clusters_are_units(clusters):
    text = clusters.replace("|", "")
    offsets = [*Units.from_text(text).offsets, len(text)]
    assert "|".join(text[start:end] for start, end in pairwise(offsets)) == clusters


def test_unknown_syllables_share_a_fallback_by_first_letter_class():
    vocabulary = SyllableVocabulary(Units.from_text("hà").hashes)
    encoded = vocabulary.encode_units(Units.from_text("hà Hà àh ha Nội An\U000f0008ก"))
    assert [encoded.index(character) for character in encoded] == [0, 0, 2, 2, 4, 4, 6, 7]


@given(first_line=TEXTS, second_line=TEXTS)
def test_logits_are_finite_and_independent_of_other_lines(student, first_line, second_line):
    network = load_network(student)
    logits = network.compute_logits(f"{first_line}\na{second_line}")[len(first_line) + 1 :]
    assert logits.dtype == np.float32
    assert np.isfinite(logits).all()
    np.testing.assert_allclose(logits[1:], network.compute_logits(f"a{second_line}")[1:], atol=1e-4)
    assert len(network.compute_logits(first_line)) == len(first_line)


@given(text=TEXTS)
def test_interpreted_and_compiled_scans_agree(text):
    compile_kernels()
    compiled = Units.from_text(text)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(_scan_units, "run", _scan_units.function)
        np.testing.assert_equal(vars(Units.from_text(text)), vars(compiled))


@pytest.mark.parametrize(
    ("text", "boundary_offsets", "joins_spaces", "expected"),
    [
        ("hà nội đẹp", [7], True, True),
        ("hà nội đẹp", [4, 7], True, False),
        ("我在 New York 住了三年半", [1, 3], True, False),
        ("用 git pull 和 git push", [2], False, False),
        ("เข้าใจน้ำตก", [6], False, True),
        ("เข้าใจน้ำตก", [1, 6], False, False),
    ],
)
def test_syllable_units_are_selected_from_text_and_targets(text, boundary_offsets, joins_spaces, expected):
    targets = np.zeros(len(text), np.float32)
    targets[boundary_offsets] = 1
    assert has_syllable_units(text, targets, joins_spaces) is expected


def test_vocabulary_is_saved_as_hashes_and_changes_fingerprint(student, tmp_path):
    assert SYLLABLES[0].encode() not in (student / "small.npz").read_bytes()
    assert "syllable pairs" in (student / "README.md").read_text()
    model, text = load_model(student), " ".join(LEXICON)
    save_model(model, tmp_path)
    for copy in load_model(tmp_path), pickle.loads(pickle.dumps(model)):
        assert copy.compute_logits(text) == pytest.approx(model.compute_logits(text), abs=1e-4)
    (tmp_path / "wbd_manifest.json").unlink()
    arrays = dict(np.load(student / "small.npz"))
    np.savez(tmp_path / "small.npz", **arrays | {"syllables": arrays["syllables"][1:]})
    assert compute_fingerprint(load_model(tmp_path)) != compute_fingerprint(model)


@pytest.mark.parametrize("hashes", [np.uint32([]), np.uint32([2, 1]), np.uint32([[1]]), np.float32([1])])
def test_damaged_vocabulary_is_rejected(student, tmp_path, hashes):
    shutil.copy(student / "config.json", tmp_path)
    np.savez(tmp_path / "small.npz", **dict(np.load(student / "small.npz")) | {"syllables": hashes})
    with pytest.raises(WbdError, match="syllables must"):
        load_model(tmp_path)


def test_teacher_embeddings_cover_unseen_syllables_of_the_same_language(train, tmp_path):
    letters = sorted(set("".join(SYLLABLES)) - set(toy.VOCABULARY))
    tokens = [*toy.VOCABULARY, *letters, *SYLLABLES, "lanh", "manh", "man"]
    encoder_directory = toy.save_encoder(tmp_path / "encoder", tokens)
    corpus = tmp_path / "train.txt"
    corpus.write_text("\n".join(map("\t".join, generate_sentences(100, 2))), encoding="utf-8")
    flags = "--model_name_or_path", str(encoder_directory), "--pieces", "true", "--max_steps", "1"
    train(tmp_path / "teacher", *flags, data=("--train_file", corpus, "--file_format", "tabbed"))
    teacher = load_model(tmp_path / "teacher")
    embeddings = read_syllable_embeddings(teacher, "Lanh mang")
    assert embeddings.keys() == {"lanh", "manh"}
    assert (embeddings["manh"] == teacher.read_embedding_rows([tokens.index("manh")])[0]).all()

    texts = list(map(" ".join, generate_sentences(100, 3)))
    distill_directory(tmp_path / "teacher", tmp_path / "student", texts)
    assert len(load_network(tmp_path / "student").vocabulary.hashes) == len(SYLLABLES)
