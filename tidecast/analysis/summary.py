"""A run's figures as plain values, for JSON."""

from typing import TYPE_CHECKING, Any

import numpy as np

from tidecast.analysis import performance

if TYPE_CHECKING:
    from tidecast.analysis.evaluation import Evaluation


def summarise(run: "Evaluation") -> dict[str, Any]:
    bars_a_year, accuracy = run.panel.days_a_year, run.accuracy
    excess = np.subtract(*run.returns)
    return {
        "verdict": run.verdict[0],
        "verdict_sentence": run.verdict[1],
        "simulated": run.panel.simulated,
        "first_date": f"{run.equity['date'].iloc[0]:%Y-%m-%d}",
        "last_date": f"{run.equity['date'].iloc[-1]:%Y-%m-%d}",
        "bars_a_year": bars_a_year,
        "final_equity": float(run.equity["equity"].iloc[-1]),
        **vars(run.strategy),
        "turnover": performance.turnover(run.fills, run.equity, len(excess) / bars_a_year),
        "costs": round(float((run.fills["fees"] + run.fills["slippage"]).sum()) - run.cash_from("borrow-fee"), 4),
        "dividends": run.cash_from("distribution"),
        "borrow_fees": abs(run.cash_from("borrow-fee")),
        "ambiguous_bars": run.statement.ambiguous_bars,
        "benchmark": {"name": run.benchmark_name, **vars(run.market)},
        "excess_return": float(excess.mean() * bars_a_year) if len(excess) else None,
        "information_ratio": performance.sharpe(excess, bars_a_year),
        "alpha": run.alpha and run.alpha._asdict(),
        "excess": run.excess and run.excess._asdict(),
        "p_values": run.evidence._asdict(),
        "deflated_sharpe": run.deflated_sharpe,
        "deflated_alpha": run.deflated_alpha,
        "trials": run.trials._asdict(),
        "rank_ic": accuracy.rank_ic,
        "rank_ic_by_seed": run.seed_ics,
        "skill": accuracy.skill and accuracy.skill._asdict(),
        "hit_rate": accuracy.hit_rate,
        "majority_rate": accuracy.majority_rate,
        "rmse": accuracy.rmse,
        "rmse_no_change": accuracy.rmse_no_change,
        "rmse_ratio": accuracy.rmse_ratio,
        "news": run.news and run.news.summary,
        "failed_fits": run.failed_fits,
        "notes": run.notes,
    }


def explain(run: "Evaluation") -> dict[str, Any]:
    waterfall = run.waterfall
    return {
        "waterfall": waterfall and waterfall.steps(),
        "annual_waterfall": waterfall.steps(annual=True) if waterfall and waterfall.annual else None,
        "break_even": run.break_even._asdict(),
    }
