"""The scorer: its features, its SVMs, its file, and learning from returns."""

import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import A, B, bars, panel_of
from hypothesis import given
from hypothesis import strategies as st
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from sklearn.svm import SVC

from tidecast import Training
from tidecast.errors import TidecastError
from tidecast.market.headlines import Headlines
from tidecast.models.sentiment import builtin, load, walk_forward_scores
from tidecast.models.sentiment.hashing import encode
from tidecast.models.sentiment.holdout import Marks
from tidecast.models.sentiment.returns import outcomes
from tidecast.models.sentiment.scorer import NAMES, fit, squash
from tidecast.models.sentiment.storage import as_bytes
from tidecast.models.sentiment.svm import DEGREE, GAMMA
from tidecast.models.sentiment.words import cut

INVENTED = pd.read_csv(Path(__file__).with_name("data") / "headlines.tsv", sep="\t", skiprows=1)
TEXTS, LABELS = INVENTED["text"].tolist(), np.array([NAMES.index(name) - 1 for name in INVENTED["label"]], np.int8)
PIECES = [
    *"公司未亏损股价涨跌不及预期的了中国银行行长虧損 ,.0aé'😀",
    "净利润",
    "减持",
    "终止",
    "not ",
    "loss ",
    "up ",
    "3.5",
]
any_text = st.lists(st.sampled_from(PIECES), max_size=25).map("".join) | st.text(max_size=20)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TIDECAST_CACHE", str(tmp_path_factory.mktemp("cache")))
        return runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "sentiment.py"))["Plain"](TEXTS)


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ("股价涨", "股价跌"),
        ("公司未亏损", "公司亏损"),
        ("业绩超预期", "业绩不及预期"),
        ("上半年扭亏", "上半年由盈转亏"),
        ("股东终止减持计划", "股东拟减持不超过2%"),
        ("股东增持", "股东终止增持"),
        ("亏损减少", "利润减少"),
        ("營收增長", "虧損擴大"),
        ("营收下滑但利润增长", "营收增长但利润下滑"),
        ("Costs fell", "Sales fell"),
        ("Results were good", "Results weren't good"),
        ("Shares rise despite weak sales", "Shares fall despite strong sales"),
        ("Net loss narrows", "Net loss widens"),
    ],
)
def test_the_built_in_model_reads_terms_together(good, bad):
    assert list(builtin().label(builtin().score([good, bad]))) == ["positive", "negative"]


def test_the_built_in_model_labels_headlines_that_it_was_not_fitted_on():
    assert np.mean(builtin().label(builtin().score(TEXTS)) == INVENTED["label"]) > 0.9


def test_script_case_and_width_make_no_difference():
    first, second = builtin().score(["淨利潤增長\uff15\uff05 \n PROFIT UP", "净利润增长5% profit up"])
    assert first == second


def test_nothing_familiar_scores_zero():
    assert list(builtin().score(["", None, "ᚠᚢ"])) == [0, 0, 0]
    assert len(builtin().score([])) == 0
    assert list(builtin().label(np.array([np.nan, 0, builtin().band, -1]))) == ["", "neutral", "neutral", "negative"]
    with pytest.raises(TidecastError, match="over 100,000 characters"):
        builtin().score(["涨" * 100_001])


@given(any_text)
def test_words_are_cut_where_jieba_cuts_them(plain, text):
    text = plain.fold(text)
    assert [text[start:stop] for start, stop in cut(encode([text])[0].copy(), plain.dictionary)] == plain.cut(text)


def test_scores_equal_those_of_the_plain_pipeline(plain):
    expected = plain.fit(TEXTS[::2], LABELS[::2]).score(TEXTS)
    assert fit(TEXTS[::2], LABELS[::2]).score(TEXTS) == pytest.approx(expected, abs=1e-9)


@given(st.lists(any_text, max_size=6))
def test_a_score_does_not_hang_on_its_batch(texts):
    scores = builtin().score(texts)
    assert list(scores) == [builtin().score([text])[0] for text in texts]
    assert (np.abs(scores) <= 1).all()


@given(any_text)
def test_the_words_behind_a_score_add_up_to_its_margin(text):
    machine = builtin().machine
    bad, _, good = machine.margins(builtin().vocabulary.rows([text]))[0] - machine.bias
    assert sum(push for _, push in builtin().explain(text)) == pytest.approx(good - bad, abs=1e-9)


def test_an_explanation_names_the_phrase_as_it_was_written():
    (first, down), (second, up), *_ = builtin().explain("營收增長, 但虧損擴大")
    assert (first, second) == ("虧損擴大", "營收增長")
    assert down < 0 < up


@pytest.mark.parametrize("kernel", ["poly", "rbf"])
def test_kernels_equal_scikit_learns_and_survive_saving(kernel, tmp_path):
    scorer = fit(TEXTS, LABELS, kernel, c=1)
    rows = scorer.vocabulary.rows(TEXTS)
    svm = SVC(C=1 / GAMMA, kernel=kernel, gamma=GAMMA, degree=DEGREE, coef0=1).fit(rows.toarray(), LABELS == 1)
    assert scorer.machine.margins(rows)[:, 2] == pytest.approx(svm.decision_function(rows.toarray()), abs=1e-3)
    (tmp_path / "model").write_bytes(as_bytes(scorer))
    assert list(load(tmp_path / "model").score(TEXTS)) == [scorer.score([text])[0] for text in TEXTS]
    assert dict(scorer.explain("股东拟减持"))["减持"] < 0


@pytest.mark.parametrize(
    ("about", "arrays", "message"),
    [
        ({"format_version": 2}, {}, "later Tidecast"),
        ({}, {"idf": np.ones(3)}, "do not match"),
        ({"lexicon": "(a|b)" * 30}, {}, "too large"),
    ],
)
def test_a_newer_or_damaged_model_is_refused(tmp_path, about, arrays, message):
    (tmp_path / "good").write_bytes(as_bytes(builtin()))
    with safe_open(tmp_path / "good", "numpy") as stored:
        about = json.loads(stored.metadata()["tidecast-sentiment"]) | about
    save_file(load_file(tmp_path / "good") | arrays, tmp_path / "bad", {"tidecast-sentiment": json.dumps(about)})
    with pytest.raises(TidecastError, match=message):
        load(tmp_path / "bad")


def test_a_score_is_past_the_band_just_when_the_neutral_class_loses():
    margins = np.array([[-1, 1, 0], [-1, 0, 0], [-1, 0, 2], [2, -5, 1], [1, 1, 1]])
    expected = [0.1, 0.2, 0.2 + 0.8 * np.tanh(1), -0.2 - 0.8 * np.tanh(0.5), 0]
    assert squash(margins, 0.2) == pytest.approx(expected)


def test_marks():
    # F1 is 4/5 for the positives and 2/3 for the negatives.
    marks = Marks.of(np.array([1, 1, 1, -1]), np.array([1, 1, -1, -1]))
    assert (marks.accuracy, marks.macro_f1, marks.majority) == pytest.approx((0.75, 11 / 15, 0.75))


def headlines(rows):
    table = pd.DataFrame(rows, columns=["known_at", "symbol", "text"])
    return Headlines(table.assign(known_at=pd.to_datetime(table["known_at"]).dt.tz_localize("Asia/Shanghai")))


def test_a_label_is_the_tradable_return_beyond_the_markets():
    # From Wednesday's open to Thursday's, A gains 1% and B 3%. From Thursday's to Friday's, A loses less.
    panel = panel_of(pd.concat([bars([10, 10, 10, 10.1, 10], A), bars([10, 10, 10, 10.3, 10], B)]))
    news = headlines(
        [("2024-01-09 20:00", symbol, "evening") for symbol in (A, B, "")]
        + [("2024-01-10 09:10", A, "too late for the open"), ("2024-01-11 12:00", A, "no return yet")]
    )
    assert dict(outcomes(news, panel, 1, "pre-open")["label"]) == {0: -1, 1: 1, 2: 1, 3: 1}
    assert dict(outcomes(news, panel, 1, "close")["label"]) == {0: 1, 1: -1, 2: -1, 3: 1}


def planted(days=130):
    """An evening's "apple" is followed by a rise from the next open, and a "pear" by a fall."""
    signs = np.random.default_rng(0).choice([-1, 1], days)
    steps = np.append([0, 0], signs[:-2])
    frame = pd.concat(
        [bars(50 * np.cumprod(1 + 0.01 * way * steps), symbol) for symbol, way in (("UP_1", 1), ("UP_2", -1))]
    )
    rows = [
        (day + pd.Timedelta(hours=10), symbol, f"{'apple' if way * sign > 0 else 'pear'} {day:%j}")
        for day, sign in zip(frame["date"][:days], signs, strict=True)
        for symbol, way in (("UP_1", 1), ("UP_2", -1))
    ]
    return frame, rows


def test_walk_forward_learns_a_planted_word_and_never_looks_ahead():
    (frame, rows), training = planted(), Training(refit="monthly")
    scores = walk_forward_scores(headlines(rows), panel_of(frame), training, "close")
    # Two headlines a day make 100 with known returns by the refit of 1 April.
    scored = np.array([moment >= pd.Timestamp("2024-04-01") for moment, _, _ in rows])
    assert (np.isnan(scores) == ~scored).all()
    assert ((scores > 0) == [text.startswith("apple") for _, _, text in rows])[scored].all()
    # The bars end on the day of a refit.
    early = [row for row in rows if row[0] < pd.Timestamp("2024-05-02")]
    shorter = walk_forward_scores(headlines(early), panel_of(frame[frame["date"] <= "2024-05-01"]), training, "close")
    np.testing.assert_array_equal(shorter, scores[: len(early)])
