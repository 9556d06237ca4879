import json

import numpy as np
import pandas as pd
import pytest
import scipy.stats
import statsmodels.api as sm
from typer.testing import CliRunner

import tidecast as tc
from tidecast.analysis.comparison import NO_CHANGE, Comparison, Entry
from tidecast.analysis.findings import Claim, Duel, duels
from tidecast.analysis.significance import p_value
from tidecast.cli import app
from tidecast.feeds.simulated import trending
from tidecast.workflows.papers import attention, hfcm, sar_gan
from tidecast.workflows.papers.lab import Lab
from tidecast.workflows.papers.study import Protocol

BRIEF = tc.Training(epochs=2, seeds=1, patience=0, device="cpu")


def write(folder, symbols, end="2019-04-01", days=340):
    for seed, symbol in enumerate(symbols):
        frame = trending(seed, days, 0, symbol).assign(date=pd.bdate_range(end=end, periods=days))
        frame.drop(columns="symbol").to_csv(folder / f"{symbol}.csv", index=False, float_format="%.2f")


def test_errors_by_hand():
    closes, entries = np.array([102.0, 101, 104]), {NO_CHANGE: Entry(np.array([[100.0, 102, 101]]))}
    entries["runs"] = Entry(np.array([closes + 1, closes - 2]))
    plain, runs = Comparison("X", "RMSE", np.arange(3), closes, entries, 0).table().to_dict("records")
    assert (plain["rmse"], plain["mae"], plain["ratio_to_no_change"]) == pytest.approx((2.160, 2, 1), abs=5e-4)
    assert plain["mape"] == pytest.approx((2 / 102 + 1 / 101 + 3 / 104) / 3)
    assert (runs["rmse"], runs["correlation"]) == pytest.approx((1.5, 1))


def test_diebold_mariano_equals_statsmodels():
    differences = np.convolve(np.random.default_rng(0).normal(0.1, 1, 300), [1, 0.5], "same")
    fit = sm.OLS(differences, np.ones(300)).fit(cov_type="HAC", cov_kwds={"maxlags": 5})
    assert p_value(differences) == pytest.approx(2 * scipy.stats.t.sf(abs(fit.tvalues[0]), 300 / 6))
    assert p_value(np.zeros(300)) is None


def test_a_claim_holds_only_if_all_of_it_does():
    noise = np.random.default_rng(0).normal(0, 1, (4, 1, 200))
    sizes = {NO_CHANGE: 1, "good": 2, "bad": 6, "diverged": np.nan}
    entries = {label: Entry(100 + size * errors) for (label, size), errors in zip(sizes.items(), noise, strict=True)}
    entries["twin"] = Entry(100 + 2.01 * noise[1, :, ::-1])
    race = Comparison("X", "MAE", np.arange(200), np.full(200, 100.0), entries, 0)
    claim = Claim("", duels(race, ["good"], ["bad", "twin", "diverged"]))
    assert claim.holds
    assert "True in 3 of 3 comparisons, 1 with p" in claim.evidence
    assert claim.evidence.endswith("in 0 of 1.")
    assert not Claim("", claim.duels, needs_significance=True).holds
    assert not Claim("", duels(race, ["good"], entries)).holds
    assert [Duel(race, "good", "bad", cut).won for cut in (0.5, 0.8)] == [True, False]


@pytest.mark.parametrize(
    ("scaling", "leaks"), [("standard", False), ("min-max", False), ("headroom", False), ("whole-series", True)]
)
def test_only_the_papers_own_scaling_sees_the_test_period(scaling, leaks, tmp_path):
    write(tmp_path, ["SPX"])
    forecasts = []
    for _ in range(2):
        protocol = Protocol("paper-4", scaling, 40, "MAE", BRIEF)
        study = Lab(tmp_path, True, False, None).study(protocol, "SPX", "2010-01-01", "2020-01-01")
        forecasts.append(study.forecast(tc.Bpnn(), BRIEF, 0))
        frame = pd.read_csv(tmp_path / "SPX.csv")
        frame.loc[300:, ["open", "high", "low", "close"]] *= 3  # from the first close that is forecast
        frame.to_csv(tmp_path / "SPX.csv", index=False)
    assert (forecasts[0][0] != forecasts[1][0]) == leaks


@pytest.mark.parametrize(
    ("paper", "symbols", "claims", "rows"),
    [
        ("attention", ["000001.SH"], 4, 9),
        ("sar-gan", [sar_gan.INDEX, *sar_gan.STOCKS], 3, 7 * 7),
        ("hfcm", ["^GSPC", *list(hfcm.CUTS)[1:]], 8, 10 * 5),
    ],
)
def test_a_paper_runs_from_a_folder(paper, symbols, claims, rows, tmp_path, monkeypatch):
    for name in ("bpnn-hfcm", "hfcm", "fcm"):
        monkeypatch.setitem(hfcm.BEST_FIRST[name], "iterations", 10)
    write(tmp_path, symbols)
    options = ["--data", str(tmp_path), "--out", str(tmp_path / "run"), "--quick", "--no-ablations", "--epochs", "1"]
    output = CliRunner().invoke(app, ["reproduce", paper, *options], catch_exceptions=False).output
    assert f"of {claims} claims hold" in output
    assert "and in the paper from" in output
    assert len(json.loads((tmp_path / "run" / "summary.json").read_text())["claims"]) == claims
    results = pd.read_csv(tmp_path / "run" / "results.csv")
    assert len(results) == rows
    assert results.query("model != 'no change'")[["p_against_no_change", "net_return"]].notna().all(axis=None)


def test_the_ablations_are_judged_by_the_values_that_they_name():
    class Planted:
        """Larger values err more."""

        def compare(self, title, models):
            sizes = {label: float(label.partition(", ")[2] or 0) for label in models} | {NO_CHANGE: 1}
            entries = {label: Entry(np.full((1, 9), 101.0 + size)) for label, size in sizes.items()}
            return Comparison(title, "MAE", np.arange(9), np.full(9, 100.0), entries, 0)

    comparisons, claims = attention.ablations(Planted())
    assert [len(comparison.entries) - 1 for comparison in comparisons] == [30, 30, 32, 5, 5]
    assert [claim.holds for claim in claims] == [True, False, True, True, True, False, False, True]


def test_a_missing_file_is_named(tmp_path):
    write(tmp_path, ["SPX"])
    with pytest.raises(tc.TidecastError, match=r"no file for RUT\. Add its daily bars as RUT\.csv"):
        tc.reproduce("hfcm", tmp_path)


@pytest.mark.parametrize(
    ("symbol", "span", "test", "measure", "error"),
    [
        ("000001.SH", ("1991-07-01", "2019-04-01"), 121, "MAPE", 0.01075),
        ("000001.SH", ("2009-01-01", "2020-12-31"), 0.25, "RMSE", 36.78),
        ("SPX", ("2010-01-04", "2020-10-22"), 0.1, "MAE", 36.44),
    ],
)
def test_no_change_errs_as_measured_elsewhere(symbol, span, test, measure, error, real_data):
    study = Lab(real_data / "prices", True, False, None).study(
        Protocol("paper-4", "standard", test, measure, BRIEF), symbol, *span
    )
    assert study.judge("", {}).error(NO_CHANGE) == pytest.approx(error, rel=5e-4)
