"""News in a backtest."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import NAN, A, B, bars, doing, panel_of, random_walk, scores_for, table, trade

import tidecast as tc
from tidecast.feeds.simulated import trending
from tidecast.market.headlines import decision_moments
from tidecast.models.fusion import DOUBT, slope
from tidecast.models.sentiment import builtin
from tidecast.workflows.sentiment_files import save_model

WEEK = bars([10] * 7)  # from Monday 2024-01-08


def shifted(rows, columns="time symbol text score", frame=WEEK, strategy="threshold", **news):
    zeros = {symbol: [0] * 7 for symbol in set(frame["symbol"])}
    return trade(frame, zeros, strategy, sections={"news": {"files": table(columns, *rows), "weight": 1, **news}})


@pytest.mark.parametrize(
    ("time", "decide_at", "bar"),
    [
        ("2024-01-10 08:59", "pre-open", 1),
        ("2024-01-10 09:00", "pre-open", 2),
        ("2024-01-10 08:59", "close", 2),
        ("2024-01-10 14:59", "close", 2),
        ("2024-01-10 15:00", "close", 3),
        ("2024-01-10", "pre-open", 2),
        ("2024-01-10", "close", 3),
        ("2024-01-14 20:00", "pre-open", 4),
    ],
)
def test_a_headline_moves_only_the_first_decision_after_it(time, decide_at, bar):
    result = shifted([(time, A, "Up", 0.5)], decide_at=decide_at)
    assert result.forecasts["score"].tolist() == [0.5 * (day == bar) for day in range(7)]
    assert result.fills["date"][0] == WEEK["date"][bar + 1]


def test_the_last_decision_before_a_holiday_waits_for_its_end():
    moments = decision_moments(panel_of(bars([10, 10], start="2024-02-07")), "pre-open")
    assert moments.astype(str).tolist() == ["2024-02-08T01:00:00", "2024-02-19T01:00:00"]


def test_own_and_market_news_add_up_and_a_backtrader_strategy_tells_no_news_from_neutral():
    seen = []
    rows = [
        ("2024-01-09 12:00", A, "One", 0.2),
        ("2024-01-09 13:00", A, "Two", 0.6),
        ("2024-01-10 12:00", B, "Dull", 0),
    ]
    rows.append(("2024-01-09 12:00", "", "Rates", -0.1))
    strategy = doing(lambda self: seen.append([data.sentiment[0] for data in self.datas]))
    result = shifted(rows, frame=pd.concat([WEEK, WEEK.assign(symbol=B)]), strategy=strategy)
    assert result.forecasts["score"][2:4].tolist() == pytest.approx([0.3, -0.1])
    np.testing.assert_allclose(seen[7:10], [[NAN, NAN], [0.4, -0.1], [NAN, 0]])
    assert np.isnan(seen[:7]).all()  # the run without news


def test_the_weight_by_hand():
    rows = np.array([[1, 0, 0.03], [-1, 0, -0.01]] * 10)
    assert slope(rows) == pytest.approx(0.4 / (20 + DOUBT))
    assert slope(rows * [-1, 1, 1]) == 0
    assert slope(rows[:, [0, 0, 2]]) == pytest.approx(0)  # the forecast already knew


def told(frame, lead):
    """Evening headlines, on a third of the days, that tell the way of the open-to-open move `lead` days on."""
    moves = frame["open"].pct_change().shift(-lead)
    words = np.where(moves > 0, "profit surges, beating forecasts", "profit plunges as losses widen")
    news = frame.assign(time=frame["date"] + pd.Timedelta(hours=18), text=words)[["time", "symbol", "text"]]
    return news.assign(text=news["text"] + " " + news.index.astype(str))[::3]


WALK = random_walk(0, 900, symbol="AAPL").query("date < '2018-06-01'")
WALK = WALK[WALK["date"].isin(tc.market.calendar.sessions("us"))].reset_index(drop=True)


def fused(frame=WALK, lead=2, model="ridge", news=None, **settings):
    section = {"files": told(WALK, lead) if news is None else news, **settings}
    training = {"refit": "quarterly", "epochs": 2, "seeds": 1}
    return tc.backtest({"data": {"bars": frame}, "model": model, "training": training, "news": section})


@pytest.mark.parametrize(
    "settings",
    [{}, {"fusion": "feature"}, {"model": "svm-lstm"}, {"model": "naive"}, {"fusion": "feature", "model": "ensemble"}],
)
def test_news_that_tells_helps_and_without_news_the_forecast_is_unchanged(settings):
    result = fused(**settings)
    without, run = result.evaluation.news.without, result.evaluation
    assert result.summary["rank_ic"] > (result.summary["news"]["without"]["rank_ic"] or 0) + 0.03
    quiet = np.isnan(run.panel.sentiment)
    assert quiet.mean() == pytest.approx(2 / 3, abs=0.01)
    np.testing.assert_array_equal(run.scores[quiet], without.scores[quiet])


def test_news_of_a_move_that_is_over_earns_nothing():
    assert fused(lead=1, model="naive").verdict == "no-skill"


@pytest.mark.parametrize("cut", [540, 563, 564, 626, 800])  # about the start of a quarter, too
def test_later_bars_and_headlines_change_no_earlier_forecast(cut):
    whole = fused(model="reversal")
    part = fused(WALK[:cut], model="reversal", news=told(WALK, 2).loc[: cut - 1]).forecasts
    pd.testing.assert_frame_equal(part, whole.forecasts[: len(part)], check_exact=True)


def test_a_news_model_scores_nothing_that_it_may_have_learnt(tmp_path):
    save_model(replace(builtin(), learnt_until=pd.Timestamp("2018-01-01", tz="UTC")), tmp_path / "svm.safetensors")
    config = {"data": {"bars": WALK}, "model": "naive"}
    result = tc.backtest(
        config | {"news": {"files": told(WALK, 2), "model": tmp_path / "svm.safetensors", "weight": 1}}
    )
    assert result.forecasts.query("score != 0")["date"].min().year == 2018


def test_the_report_shows_the_words_and_the_saved_config_runs_again(tmp_path):
    news = told(WALK, 2)
    result = fused(news=news.assign(text="<b>" + news["text"]))
    page = result.report()
    assert all(words in page for words in ("&lt;b&gt;profit surges", "The words behind it", "Without"))
    again = tc.backtest(result.save(tmp_path / "run") / "config.toml")
    pd.testing.assert_frame_equal(again.fills, result.fills)


def test_what_fusion_cannot_do_is_said():
    with pytest.raises(tc.TidecastError, match="needs headlines"):
        tc.backtest({"data": {"bars": WALK}, "model": "svm-lstm"})
    with pytest.raises(tc.TidecastError, match="needs a model that learns"):
        fused(model=tc.Scores(path=scores_for(WALK, {"AAPL": [1, 2]})), fusion="feature")


def test_the_paper_gains_only_from_news_that_leaks(tmp_path):
    dates = pd.DatetimeIndex(tc.market.calendar.sessions("cn")).to_series()["2020-08-30":"2021-10-27"].to_numpy()
    for seed, symbol in enumerate(["600000.SH", "600050.SH", "601988.SH"]):
        frame = trending(seed, len(dates), 0, symbol).assign(date=dates)
        frame[["open", "high", "low", "close"]] /= 50
        frame.to_csv(tmp_path / f"{symbol}.csv", index=False)
    rose = frame["close"].diff() > 0
    text = np.where(rose, "净利润大幅增长", "净利润大幅下滑") + frame.index.astype(str)
    frame.assign(text=text)[["date", "symbol", "text"]][100:].to_csv(tmp_path / "news.txt", index=False)
    findings = tc.reproduce("svm-lstm", tmp_path, quick=True, news=tmp_path / "news.txt")
    leak, timely = (claim.duels[0].cut for claim in findings.claims[1:3])
    assert leak > 0.03 > timely
    assert findings.claims[3].holds
    assert "same-day news" in findings.report()


def test_the_star_headlines_are_not_used_a_day_early(real_data):
    data = {"bars": real_data / "news" / "cn_star_prices.parquet"}
    news = {"files": real_data / "news" / "cn_star_news.parquet", "weight": 1}
    run = tc.backtest(
        {"data": data, "model": "naive", "training": {"test_start": "2020-07-01"}, "news": news}
    ).evaluation
    closes = pd.DataFrame(run.panel.adjusted_close).pct_change().shift(-1)
    tone = pd.DataFrame(run.panel.sentiment).where(lambda days: days.count(axis=1).ge(5), axis=0)
    early, ours = (
        tone.corrwith(moves, axis=1, method="spearman").mean() for moves in (closes, pd.DataFrame(run.outcomes))
    )
    assert early > 0.06
    assert abs(ours) < 0.04
