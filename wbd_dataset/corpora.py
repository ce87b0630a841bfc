"""The registry of named corpora."""

from collections.abc import Mapping
from dataclasses import dataclass

from wbd.errors import WbdError
from wbd.text.sentence import Sentence
from wbd_dataset.download import CorpusFile
from wbd_dataset.hkcancor import HkcancorSplit
from wbd_dataset.overlap import drop_test_text


@dataclass(frozen=True)
class Corpus:
    """`language` is a Hub language code; `redistributable` is whether `terms` allows a public copy."""

    name: str
    description: str
    credit: str
    terms: str
    language: str
    splits: Mapping[str, CorpusFile | HkcancorSplit]
    redistributable: bool = False
    train_overlaps_test: bool = False


_PAPER_ORIGIN = (
    "LANGUAGE-UNDERSTANDING/Word-Boundary-Decision-An-Efficient-Approach-for-Low-Resource-Word-Segmentation"
    "/fcef3b2d8d8d925861b1e81d6533cb85000f4ba3"
)
_NLPCC_ORIGIN = "FudanNLP/NLPCC-WordSeg-Weibo/07e148bf2dbb61b61d9f88f1821a75ec498c530a"
_BAKEOFF_ORIGIN = "yuikns/icwb2-data/873a51fa6234c644126d2f2c5c603a97809d2e49"

_RESEARCH_LICENSE = "Non-commercial research; other uses need the provider's consent"
_UNSTATED_LICENSE = "None stated at the source"
_HKCANCOR_CITATION = "Luke and Wong 2015, the Hong Kong Cantonese Corpus"

_CORPUS_DEFINITIONS = (
    Corpus(
        name="pku",
        description="News in simplified Chinese.",
        credit="Peking University; SIGHAN 2005 bakeoff (Emerson 2005)",
        terms=_RESEARCH_LICENSE,
        language="zh",
        splits={
            "train": CorpusFile(
                _PAPER_ORIGIN, "pku_training.utf8", "1f4268102eda1de03165a8807a74200f54e20063"
            ),
            "test": CorpusFile(
                _PAPER_ORIGIN, "pku_test_gold.utf8", "d4bce3d9feca94e86d97857c72ae336fc6156e09"
            ),
        },
    ),
    Corpus(
        name="msr",
        description="News in simplified Chinese.",
        credit="Microsoft Research; SIGHAN 2005 bakeoff (Emerson 2005)",
        terms=_RESEARCH_LICENSE,
        language="zh",
        splits={
            "train": CorpusFile(
                _PAPER_ORIGIN, "msr_training.utf8", "4ce7619c3dbe2380cc70c5c294d4d5add695f8f6"
            ),
            "test": CorpusFile(
                _PAPER_ORIGIN, "msr_test_gold.utf8", "76f1a5037d79370c5de5bdea9d047fdc0fbcedbe"
            ),
        },
    ),
    Corpus(
        name="as",
        description="Mixed genres in traditional Chinese, from Taiwan.",
        credit="Academia Sinica; SIGHAN 2005 bakeoff (Emerson 2005)",
        terms=_RESEARCH_LICENSE,
        language="zh",
        splits={
            "train": CorpusFile(
                _BAKEOFF_ORIGIN, "training/as_training.utf8", "05dd7b128e0b96a329c147d057529e4b6833e7cc"
            ),
            "test": CorpusFile(
                _PAPER_ORIGIN, "as_testing_gold.utf8", "54ca03d89401656d5f166a249f7a90ff349d0d90"
            ),
        },
    ),
    Corpus(
        name="cityu",
        description="News in traditional Chinese, from Hong Kong.",
        credit="City University of Hong Kong; SIGHAN 2005 bakeoff (Emerson 2005)",
        terms=_RESEARCH_LICENSE,
        language="zh",
        splits={
            "train": CorpusFile(
                _PAPER_ORIGIN, "cityu_training.utf8", "0c737f82b568c7bb0fcd8b3ef92f645caadc53d1"
            ),
            "test": CorpusFile(
                _PAPER_ORIGIN, "cityu_test_gold.utf8", "aefb4aed6215995cfc706f2744c20f2c4b6789c4"
            ),
        },
    ),
    Corpus(
        name="weibo",
        description="Microblog posts. The test split is the NLPCC 2016 development set.",
        credit="Qiu, Qian and Shi 2016",
        terms="Those who publish with it are asked to sign an agreement",
        language="zh",
        splits={
            "train": CorpusFile(
                _PAPER_ORIGIN, "weibo-word-seg-train.dat", "a6a3632fffa947e37812882050db29f748e4d182"
            ),
            "test": CorpusFile(
                _NLPCC_ORIGIN,
                "datasets/nlpcc2016-wordseg-dev.dat",
                "66db07dbf3946a18c29e96e13d83a43b39675662",
            ),
        },
    ),
    Corpus(
        name="amttl",
        description="Medical text.",
        credit="Xing, Zhu and Zhang 2018",
        terms=_UNSTATED_LICENSE,
        language="zh",
        splits={
            "train": CorpusFile(
                _PAPER_ORIGIN, "medical_train.txt", "dee00894aa70460d50ea4bde87d1d2b2bc96a524"
            ),
            "test": CorpusFile(_PAPER_ORIGIN, "medical_test.txt", "b58440c234d4e797f580bfe5b39fda91770cbf66"),
        },
    ),
    Corpus(
        name="pt",
        description="Patents. The training split is machine-segmented; lines from the test text are dropped.",
        credit="Ye et al. 2019",
        terms=_UNSTATED_LICENSE,
        language="zh",
        splits={
            "train": CorpusFile(
                _PAPER_ORIGIN, "patent_train.txt", "49e9cf6da07bf49f74bd5fbb06da342fd45147d4"
            ),
            "test": CorpusFile(_PAPER_ORIGIN, "patent_test.txt", "da09b399f8620c7f1f092e40c626b930e5637e88"),
        },
        train_overlaps_test=True,
    ),
    Corpus(
        name="evahan",
        description="Ancient Chinese. `test` is EvaHan's test A and `test_b` its test B.",
        credit="Li et al. 2022",
        terms=_UNSTATED_LICENSE,
        language="lzh",
        splits={
            "train": CorpusFile(
                _PAPER_ORIGIN,
                "EvaHan_cleaned_zuozhuan_train_utf8.txt",
                "4048bad85a1f328cc3aad1b71fa99272bda98008",
            ),
            "test": CorpusFile(
                _PAPER_ORIGIN, "EvaHan_cleaned_testa_gold.txt", "0d80129c5def71d11f9a22088fc2e3a2cc0c6a65"
            ),
            "test_b": CorpusFile(
                _PAPER_ORIGIN, "EvaHan_cleaned_testb_gold.txt", "51814c15a2011c5cacb3bef180493c83745e5844"
            ),
        },
    ),
    Corpus(
        name="hkcc",
        description="Spoken Cantonese: HKCanCor without punctuation, in the WBD paper's split.",
        credit=_HKCANCOR_CITATION,
        terms="CC BY",
        language="yue",
        splits={
            "train": CorpusFile(
                _PAPER_ORIGIN, "Cantonese_train.txt", "43770fdb296dbeddbc8391846b0023bcea1ebc35"
            ),
            "test": CorpusFile(
                _PAPER_ORIGIN, "Cantonese_test.txt", "98cfe2abeada6d0343b7a1450cea5f702530ed91"
            ),
        },
        redistributable=True,
    ),
    Corpus(
        name="hkcancor",
        description="Spoken Cantonese: all of HKCanCor, split by conversation. It overlaps `hkcc`.",
        credit=_HKCANCOR_CITATION,
        terms="CC BY",
        language="yue",
        splits={"train": HkcancorSplit(held_out=False), "test": HkcancorSplit(held_out=True)},
        redistributable=True,
    ),
)
CORPORA: dict[str, Corpus] = {corpus.name: corpus for corpus in _CORPUS_DEFINITIONS}


def get_corpus(name: str) -> Corpus:
    """Return `CORPORA[name]`, or raise a WbdError that lists the valid names."""
    if name not in CORPORA:
        raise WbdError(f"unknown corpus {name!r}: choose from {', '.join(CORPORA)}")
    return CORPORA[name]


def load_split(name: str, split: str) -> list[Sentence]:
    """Load the sentences of `split` in corpus order. A test split does not require the training file."""
    corpus = get_corpus(name)
    if split not in corpus.splits:
        raise WbdError(f"{name} has no split {split!r}: choose from {', '.join(corpus.splits)}")
    sentences = corpus.splits[split].read()
    if split == "train" and corpus.train_overlaps_test:
        return drop_test_text(sentences, corpus.splits["test"].read())
    return sentences


def load_available_splits(name: str) -> tuple[dict[str, list[Sentence]], list[str]]:
    """Return the splits that load successfully, and an error message for each of the others."""
    splits, skip_messages = {}, []
    for split in get_corpus(name).splits:
        try:
            splits[split] = load_split(name, split)
        except WbdError as error:
            skip_messages.append(f"skipped {name} {split}: {error}")
    return splits, skip_messages
