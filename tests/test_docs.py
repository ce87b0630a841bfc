"""The examples of the README and docs/ run as written, on the invented language, and their links work."""

import doctest
import re
import shlex
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import toy

import run_wbd
import wbd

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
CODE_BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.M | re.S)
# These need the Hub, a built dataset or a user at a browser. Each has tests of its own.
SKIPPED_EXAMPLES = re.compile(r"--push_to_hub|load_dataset\(|wbd teach|labels\.txt|peoples_daily|\.conllu")
SEGMENTED_FILES = (
    "my_words.txt",
    "news.txt",
    "train.txt",
    "gold.txt",
    "predicted.txt",
    "wbd.txt",
    "jieba.txt",
)
UNLABELED_FILES = ("raw.txt", "a.txt", "b.txt", "corpus.txt")
MODELS = ("MODEL", "outputs/hkcancor-wbd", "outputs/mine")
QUICK_KEYWORDS = {"learning_rate": 3e-3, "max_steps": 30, "bf16": False, "disable_tqdm": True}


def extract_examples(page):
    for language, code in CODE_BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            yield language, code
        elif language in ("sh", "console"):
            for line in code.replace("\\\n", "").splitlines():
                if re.match(r"(\$ )?(wbd|accelerate|cat|echo) ", line):
                    yield "sh", line.removeprefix("$ ")


@pytest.mark.parametrize(
    "page", [p for p in PAGES if any(extract_examples(p)) and p.stem != "model_card"], ids=lambda p: p.name
)
def test_examples_run(page, encoder, checkpoint, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(wbd, "train_segmenter", partial(wbd.train_segmenter, **QUICK_KEYWORDS))
    shutil.copytree(encoder, "bert-base-chinese")
    for name in (*SEGMENTED_FILES, "output.txt"):
        toy.write_corpus(Path(name), toy.generate_sentences(300, 0))
    for name in UNLABELED_FILES:
        Path(name).write_text("\n".join(toy.generate_texts(250, 1)), encoding="utf-8")
    for language, code in dict.fromkeys(extract_examples(page)):
        if SKIPPED_EXAMPLES.search(code):
            continue
        for name in MODELS:
            if name in code and f"--output_dir {name}" not in code and not Path(name).exists():
                shutil.copytree(checkpoint, name)
        if ">>>" in code:
            test = doctest.DocTestParser().get_doctest(code, {}, page.name, None, 0)
            assert not doctest.DocTestRunner().run(test).failed
        elif language == "python":
            if '"gbk"' in code:
                Path("train.txt").write_bytes(Path("gold.txt").read_text(encoding="utf-8").encode("gbk"))
            exec(code, {"texts": toy.generate_texts(2, 0)})
        elif code.startswith("accelerate"):
            run_wbd.main([*shlex.split(code.partition("run_wbd.py")[2], comments=True), *toy.QUICK_FLAGS])
        elif code.startswith("wbd train"):
            arguments = [*shlex.split(code, comments=True), *toy.QUICK_FLAGS]
            process = subprocess.run([sys.executable, "-m", *arguments], capture_output=True, text=True)
            assert process.returncode == 0, f"{code}\n{process.stderr}"
        else:
            command = re.sub(r"(^|\| )wbd ", rf"\1{shlex.quote(sys.executable)} -m wbd ", code)
            process = subprocess.run(command, shell=True, capture_output=True, text=True)
            assert process.returncode == 0, f"{code}\n{process.stderr}"
            if code.startswith("wbd ask"):
                answers = Path("answers.txt")
                answers.write_bytes(answers.read_bytes().replace(b"?", b"|"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for link in re.findall(r"\]\((?!http)([^)]+)\)", CODE_BLOCK.sub("", page.read_text(encoding="utf-8"))):
        file, _, anchor = link.partition("#")
        target = page.parent / (file or page.name)
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings], link
