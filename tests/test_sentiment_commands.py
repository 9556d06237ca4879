"""`tidecast news train` and `tidecast news score`."""

import re
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from test_sentiment import INVENTED, planted
from typer.testing import CliRunner

from tidecast.cli import app
from tidecast.models.sentiment import builtin, load

MODEL = "sentiment.safetensors"

pytestmark = pytest.mark.usefixtures("in_a_new_folder")


def news(*words, fails=False):
    result = CliRunner().invoke(app, ["news", *map(str, words)], catch_exceptions=False)
    assert bool(result.exit_code) == fails, result.output
    return result.output


def train(frame, *words, **expected):
    frame.to_csv("texts.csv", index=False)
    return news("train", "texts.csv", *words, **expected)


def scored():
    return pd.read_csv("out.csv", dtype=str, keep_default_na=False)


def test_score_keeps_the_other_columns_and_disarms_formulas(tmp_path):
    content = '自选股\n\n代码;标题;label;move\n000001;净利润大增;x;-1.50\n;;;\n000002;"=1+1; 亏损";@y;\n000003;;;\n'
    (tmp_path / "in.csv").write_text(content, "gb18030")
    news("score", "in.csv", "--out", "out.csv")
    assert scored().drop(columns="score").to_dict("list") == {
        "代码": ["000001", "000002", "000003"],
        "标题": ["净利润大增", "'=1+1; 亏损", ""],
        "given_label": ["x", "'@y", ""],
        "move": ["-1.50", "", ""],
        "label": ["positive", "negative", ""],
    }
    assert "never overwritten" in news("score", "in.csv", "--out", "in.csv", fails=True)
    assert (tmp_path / "in.csv").read_text("gb18030") == content


def test_a_single_column_may_hold_commas(tmp_path):
    (tmp_path / "in.txt").write_text("text\nSales rise, shares jump\n")
    news("score", "in.txt", "--out", "out.csv")
    assert list(scored()["text"]) == ["Sales rise, shares jump"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text,label\nup,1\ndown,2\n", "line 3: the label is '2'"),
        ('text,label\n"two\nlines",1\nup, and away,1\n', "line 4: more cells"),
        ('text,label\n"up,1\ndown,-1\n', "line 2: unexpected end"),
        ("text,label,date\nup,1,2024-01-02\ndown,-1,\n", "line 3: the date is missing"),
        ("words,label\nup,1\n", "no text column"),
        ("text\nup\n", "no labels"),
        ("text,label\nup,1\ndown,-1\n", "too few"),
        ("text,label\n" + "".join(f"up {n},1\n" for n in range(9)), "is negative"),
    ],
)
def test_bad_labels_are_refused(tmp_path, content, message):
    (tmp_path / "in.csv").write_text(content)
    assert message in news("train", "in.csv", fails=True)
    assert not (tmp_path / MODEL).exists()


def test_the_latest_are_held_out_and_the_model_knows_its_last_day():
    frame = INVENTED.sample(frac=1, random_state=0).assign(date=pd.date_range("2024-01-01", periods=90))
    output = train(frame[::-1])
    assert "On 18 held-out texts" in output
    assert "from 2024-03-13 on" in output
    assert load(MODEL).learnt_until == pd.Timestamp("2024-03-31 12:00", tz="UTC")  # when 30 March has ended everywhere
    news("score", "texts.csv", "--out", "out.csv", "--model", MODEL)
    assert (scored()["label"] == scored()["given_label"]).mean() > 0.95


def test_no_copy_of_a_test_text_is_learnt():
    rows = [("apple", 1, "train"), ("pear", 0, "train"), ("銀行 Plum!", 1, "train"), ("银行plum", 1, "test")]
    assert "learnt from 2 texts" in train(pd.DataFrame(rows, columns=["text", "label", "split"]))
    assert load(MODEL).score(["银行"]) == 0
    assert load(MODEL).band == 0


def test_a_teacher_is_tested_against_the_users_labels():
    INVENTED[::3].to_parquet("test.parquet")
    output = train(INVENTED[["text"]], "--teacher", "built-in", "--test", "test.parquet")
    assert "On 30 held-out texts" in output
    assert "learnt from 60 texts" in output


@pytest.mark.parametrize("classes", [("NEGATIVE", "POSITIVE"), ("LABEL_0", "LABEL_1")])
def test_a_hugging_face_teacher(monkeypatch, classes):
    def classify(text, **_):
        return [{"label": classes["apple" in text], "score": 0.9}]

    classify.model = SimpleNamespace(config=SimpleNamespace(id2label=dict(enumerate(classes))))
    monkeypatch.setitem(sys.modules, "transformers", SimpleNamespace(pipeline=lambda *_, **__: classify))
    frame = pd.DataFrame({"text": [f"{fruit} {n}" for fruit in ("apple", "pear") for n in range(10)]})
    if classes[0] == "LABEL_0":
        assert "has a class LABEL_0" in train(frame, "--teacher", "some/model", fails=True)
    else:
        assert "agreement with the teacher" in train(frame, "--teacher", "some/model")
        assert list(np.sign(load(MODEL).score(["apple", "pear"]))) == [1, -1]


def test_learning_from_returns(tmp_path):
    frame, rows = planted()
    frame.to_csv("bars.csv", index=False)
    table = pd.DataFrame(rows, columns=["time", "symbol", "headline"])
    table.assign(time=table["time"].dt.tz_localize("Asia/Shanghai")).to_parquet("news.parquet")
    (tmp_path / "config.toml").write_text('[data]\nbars = "bars.csv"\n[news]\nfiles = "news.parquet"\n')
    assert "training.refit" in news("train", "config.toml", "--returns", fails=True)
    assert "accuracy 1.000" in news("train", "config.toml", "--returns", "--set", "training.refit=monthly")
    assert load(MODEL).learnt_until.date() == frame["date"].max().date()


def marks_in(output):
    return [float(figure) for figure in re.search(r"accuracy ([\d.]+), macro F1 ([\d.]+)", output).groups()]


def test_real_headlines(real_data):
    """The bar for a trained model is word and character TF-IDF with LinearSVC."""
    known, test = (real_data / "news" / f"zh_headlines_{part}.csv" for part in ("train", "test"))
    accuracy, macro_f1 = marks_in(news("train", known, "--test", test))
    assert accuracy >= 0.970
    assert macro_f1 >= 0.962
    for name, target in [("zh_headlines_test", 0.85), ("en_headlines_sentfin", 0.8), ("en_phrasebank", 0.8)]:
        rows = pd.read_csv(real_data / "news" / f"{name}.csv").query("label != 'neutral'")
        rows = rows[rows["split"] == "test"] if "split" in rows else rows
        right = np.sign(builtin().score(rows["text"])) == rows["label"].map({"positive": 1, "negative": -1})
        assert right.groupby(rows["label"]).mean().mean() >= target
