"""jieba's contracts. Tests that take `tokenizer` run on both wbd.jieba and jieba itself."""

import inspect
import io
import pickle
from concurrent.futures import ThreadPoolExecutor
from copy import copy

import jieba as real_jieba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer

import wbd.jieba as jieba
from wbd import Segmenter, WbdError
from wbd.models.protocol import FunctionModel

CALLS = "cut cut_for_search tokenize add_word del_word suggest_freq load_userdict initialize set_dictionary"
TEXT = " 小明硕士毕业于中国科学院计算所，  后在\t日本京都大学深造。\r\n\n\u3000iPhone 15 "


@pytest.fixture(scope="module")
def ready_segmenter():
    return Segmenter.from_pretrained("zh")


@pytest.fixture(scope="module")
def real_tokenizer(tmp_path_factory):
    tokenizer = real_jieba.Tokenizer()
    tokenizer.tmp_dir = tmp_path_factory.mktemp("jieba")
    tokenizer.initialize()
    return tokenizer


@pytest.fixture(params=["wbd", "jieba"])
def tokenizer(request, ready_segmenter, monkeypatch):
    if request.param == "wbd":
        return jieba.Tokenizer(model=ready_segmenter)
    monkeypatch.setattr(real_jieba.finalseg, "Force_Split_Words", set())
    tokenizer = copy(request.getfixturevalue("real_tokenizer"))
    tokenizer.FREQ = tokenizer.FREQ.copy()
    return tokenizer


def create_constant_tokenizer(logit, **options):
    model = FunctionModel(lambda text: np.full(len(text), logit, np.float32))
    return jieba.Tokenizer(model=Segmenter(model), **options)


@pytest.mark.parametrize("name", CALLS.split())
def test_parameters_match_jieba(name):
    def list_parameters(module):
        parameters = inspect.signature(getattr(module, name)).parameters.values()
        return [(parameter.name, parameter.default) for parameter in parameters]

    assert list_parameters(jieba) == list_parameters(real_jieba)


def test_generators_and_lists(tokenizer):
    for name in ("cut", "cut_for_search"):
        generator = getattr(tokenizer, name)(TEXT)
        assert inspect.isgenerator(generator)
        assert list(generator) == getattr(tokenizer, f"l{name}")(TEXT.encode())
        assert getattr(tokenizer, f"l{name}")("", HMM=False) == []
    assert inspect.isgenerator(tokenizer.tokenize(TEXT))
    with pytest.raises(ValueError, match=r"unicode"):
        next(tokenizer.tokenize(TEXT.encode()))


def test_whitespace_is_returned_as_tokens(tokenizer):
    words = tokenizer.lcut(TEXT)
    assert "".join(words) == TEXT
    assert list(filter(str.isspace, words)) == [" ", " ", " ", "\t", "\r\n", "\n", "\u3000", " ", " "]


@given(st.text("中国人a1.|, \t\r\n\u200b\u0301\x1c😀\u200d"))
def test_tokens_cover_any_text(text):
    words, tokens = jieba.lcut(text), list(jieba.tokenize(text))
    assert "".join(words) == text
    assert words == jieba.lcut(text, HMM=False) == [text[start:end] for _, start, end in tokens]
    assert [token for token in jieba.tokenize(text, "search") if token in tokens] == tokens


def test_search_mode_gives_parts_before_their_word(tokenizer):
    tokenizer.add_word("凯特琳研究所")
    tokenizer.add_word("特琳")
    text = "他在 凯特琳研究所工作"
    tokens = list(tokenizer.tokenize(text, mode="search"))
    assert all(text[start:end] == word for word, start, end in tokens)
    assert [word for word, _, _ in tokens] == tokenizer.lcut_for_search(text)
    assert tokens.index((" ", 2, 3)) < tokens.index(("特琳", 4, 6)) < tokens.index(("凯特琳研究所", 3, 9))


@pytest.mark.parametrize(
    "word", ["创新办", "很好吃", "我们的", "量子纠缠实验装置", "iPhone手机", "C++", "easy_install", "3D打印"]
)
def test_added_word_is_one_token(tokenizer, word):
    tokenizer.lcut(word)
    tokenizer.add_word(word)
    assert tokenizer.lcut(word) == [word]
    assert word in tokenizer.lcut(f"他说，{word}是重点")


def test_added_word_wins_only_where_plausible(tokenizer):
    tokenizer.add_word("有机")
    tokenizer.add_word("和服")
    assert tokenizer.lcut("没有机会") == ["没有", "机会"]
    assert tokenizer.lcut("产品和服务") == ["产品", "和", "服务"]


def test_added_word_outweighs_its_added_parts(tokenizer):
    for word, frequency in (("量子", 10**7), ("纠缠", 10**7), ("量子纠缠", None)):
        tokenizer.add_word(word, frequency)
    assert tokenizer.lcut("量子纠缠") == ["量子纠缠"]


def test_more_frequent_word_wins_an_overlap():
    tokenizer = create_constant_tokenizer(1)
    for first, second, expected in ((10, 1000, ["一", "丁七"]), (1000, 10, ["一丁", "七"])):
        tokenizer.add_word("一丁", first)
        tokenizer.add_word("丁七", str(second))
        assert tokenizer.lcut("一丁七") == expected


def test_deleted_word_is_split(tokenizer):
    text = "我们今天很好吃"
    original_words = tokenizer.lcut(text)
    tokenizer.add_word("今天很")
    tokenizer.del_word("今天很")
    assert tokenizer.lcut(text) == original_words
    tokenizer.del_word("我们")
    tokenizer.del_word("hello")
    assert tokenizer.lcut("我们，hello") == ["我", "们", "，", "hello"]
    assert "我们" not in tokenizer.lcut_for_search(text)
    tokenizer.add_word("我们")
    assert tokenizer.lcut("我们") == ["我们"]


def test_suggest_freq_joins_a_string_and_splits_a_tuple(tokenizer):
    assert tokenizer.suggest_freq("我们的") > 0
    tokenizer.suggest_freq(("今", "天"))
    assert tokenizer.lcut("我们的，今天") == ["我们", "的", "，", "今天"]
    tokenizer.suggest_freq("我们的", True)
    tokenizer.suggest_freq(("今", "天"), tune=True)
    assert tokenizer.lcut("我们的，今天", HMM=False) == ["我们的", "，", "今", "天"]


@pytest.mark.parametrize("source_type", ["path", "binary", "text"])
def test_load_userdict(tokenizer, source_type, tmp_path):
    content = "很好吃 500 a\r\n\n创新办 i\n量子纠缠实验\n我们 0\n今|天 9\n将|\n"
    (path := tmp_path / "user.txt").write_text(content, encoding="utf-8-sig")
    sources = {"path": str(path), "binary": io.BytesIO(path.read_bytes()), "text": io.StringIO(content)}
    tokenizer.load_userdict(sources[source_type])
    words = tokenizer.lcut("很好吃 创新办 量子纠缠实验 我们 今天")
    assert " ".join(words).split() == ["很好吃", "创新办", "量子纠缠实验", "我", "们", "今天"]


def test_load_userdict_errors(tokenizer, tmp_path):
    with pytest.raises(FileNotFoundError):
        tokenizer.load_userdict(str(tmp_path / "missing"))
    (tmp_path / "gbk").write_text("患者", encoding="gbk")
    with pytest.raises(ValueError, match=r"gbk.*(?i:utf-8)"):
        tokenizer.load_userdict(str(tmp_path / "gbk"))


def test_bar_is_an_ordinary_character():
    tokenizer = create_constant_tokenizer(9)
    tokenizer.load_userdict(["一|丁 3 n"])
    assert tokenizer.lcut("一|丁一丁") == ["一|丁", "一", "丁"]


def test_main_dictionary_is_a_lexicon(tmp_path):
    (tmp_path / "first").write_text("一丁 5 n\n", encoding="utf-8")
    (tmp_path / "second").write_text("丁七 5 n\n", encoding="utf-8")
    tokenizer = create_constant_tokenizer(1, dictionary=tmp_path / "first")
    tokenizer.add_word("七万")
    assert tokenizer.lcut("一丁七万") == ["一丁", "七万"]
    tokenizer.initialize(tmp_path / "second")
    assert tokenizer.lcut("一丁七万") == ["一", "丁七", "万"]


def test_tokenizers_share_no_state_and_keep_words_across_models():
    segmenter = Segmenter.from_pretrained("zh", lexicon=["量子纠缠实验装置"])
    fingerprint, tokenizer = segmenter.fingerprint, jieba.Tokenizer()
    tokenizer.add_word("我们的")
    tokenizer.set_model(segmenter)
    assert tokenizer.lcut("我们的量子纠缠实验装置") == ["我们的", "量子纠缠实验装置"]
    assert segmenter.fingerprint == fingerprint
    assert jieba.lcut("我们的") == ["我们", "的"]


def test_words_added_between_cuts_apply_at_once_in_any_thread():
    tokenizer = create_constant_tokenizer(9)

    def add_and_cut(number):
        tokenizer.add_word(word := chr(0x4E00 + number) + "丁七")
        return tokenizer.lcut(word) == [word]

    with ThreadPoolExecutor(4) as executor:
        assert all(executor.map(add_and_cut, range(1000)))


def test_unsupported_features_fail_by_name():
    for keyword in ("cut_all", "use_paddle"):
        for function in (jieba.cut, jieba.lcut):
            with pytest.raises(WbdError, match=keyword):
                function("中国", **{keyword: True})
    for name in ("posseg", "analyse", "enable_parallel"):
        with pytest.raises(AttributeError, match=f"does not support jieba.{name}"):
            getattr(jieba, name)
    with pytest.raises(ImportError, match="posseg"):
        import wbd.jieba.posseg  # noqa: F401


@pytest.mark.parametrize("name", ["cut", "lcut", "cut_for_search"])
def test_tfidf_vectorizer(tokenizer, name):
    tokenizer.add_word("量子纠缠")
    vectorizer = TfidfVectorizer(tokenizer=getattr(tokenizer, name), token_pattern=None)
    matrix = vectorizer.fit_transform(["我们研究量子纠缠", "今天 天气很好"])
    column = matrix.toarray()[:, vectorizer.vocabulary_["量子纠缠"]]
    assert column[0] > 0 == column[1]
    assert {" ", "我们"} <= vectorizer.vocabulary_.keys()


def test_cloned_and_pickled_vectorizer_keeps_added_words():
    tokenizer = jieba.Tokenizer()
    tokenizer.add_word("我们的")
    vectorizer = clone(TfidfVectorizer(tokenizer=tokenizer.lcut, token_pattern=None)).fit(["我们的世界"])
    assert pickle.loads(pickle.dumps(vectorizer)).build_analyzer()("我们的世界") == ["我们的", "世界"]


def test_overlong_word_is_refused_and_tokenizer_still_works():
    tokenizer = jieba.Tokenizer()
    with pytest.raises(WbdError, match="1,000"):
        tokenizer.add_word("啊" * 1500)
    assert "".join(tokenizer.lcut("啊" * 1500)) == "啊" * 1500


def test_pickle_does_not_change_with_use():
    tokenizer = jieba.Tokenizer()
    tokenizer.add_word("明天去")
    data = pickle.dumps(tokenizer)
    assert tokenizer.lcut("我们明天去") == pickle.loads(data).lcut("我们明天去") == ["我们", "明天去"]
    assert pickle.dumps(tokenizer) == data
