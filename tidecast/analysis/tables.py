"""The figures as a reader sees them, the same in the terminal and in the report."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from tidecast.analysis.comparison import Comparison
from tidecast.analysis.evaluation import Evaluation
from tidecast.analysis.significance import Interval, mean_interval
from tidecast.analysis.waterfall import Waterfall

PERCENT, RATIO, IC, MONEY = "{:+,.1%}", "{:.2f}", "{:+.3f}", "{:,.0f}"


class Figures(NamedTuple):
    header: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]


def show(value: float | None, form: str) -> str:
    return "n/a" if value is None else form.format(value)


def span(interval: Interval | None, form: str) -> str:
    return "n/a" if interval is None else f"{show(interval.low, form)} to {show(interval.high, form)}"


def describe(run: Evaluation) -> str:
    symbols, summary = run.panel.symbols, run.summary
    universe = symbols[0] if len(symbols) == 1 else f"{len(symbols)} symbols"
    return f"{run.title}, on {universe}, {summary['first_date']} to {summary['last_date']}"


def money_figures(run: Evaluation) -> Figures:
    ours, theirs, summary = run.strategy, run.market, run.summary
    capital = float(run.equity["equity"].iloc[0])
    paired = [
        ("Final equity", summary["final_equity"], capital * run.benchmark[-1], MONEY),
        ("Total return", ours.total_return, theirs.total_return, PERCENT),
        ("Annual return", ours.annual_return, theirs.annual_return, PERCENT),
        (f"Sharpe ({run.panel.days_a_year} bars a year)", ours.sharpe, theirs.sharpe, RATIO),
        ("Max drawdown", ours.max_drawdown, theirs.max_drawdown, "{:.1%}"),
    ]
    alone = [
        ("Excess return a year", show(summary["excess_return"], PERCENT)),
        ("Information ratio", show(summary["information_ratio"], RATIO)),
        ("Alpha a year, 95% interval", span(run.alpha, PERCENT)),
        ("Turnover a year", show(summary["turnover"], "{:.1f}x")),
        (f"Costs of {len(run.fills):,} fills", show(summary["costs"], MONEY)),
    ]
    extras = {"Dividends": "dividends", "Borrow fees, in the costs": "borrow_fees", "Ambiguous bars": "ambiguous_bars"}
    alone += [(name, show(summary[key], MONEY)) for name, key in extras.items() if summary[key]]
    return Figures(
        ("Money", "Strategy", run.benchmark_name),
        [(name, show(a, form), show(b, form)) for name, a, b, form in paired] + [(*row, "") for row in alone],
    )


def forecast_figures(run: Evaluation) -> Figures:
    accuracy = run.accuracy
    rows = [
        ("RMSE", show(accuracy.rmse, "{:.3%}"), show(accuracy.rmse_no_change, "{:.3%}")),
        ("MAE", show(accuracy.mae, "{:.3%}"), show(accuracy.mae_no_change, "{:.3%}")),
        ("RMSE ratio", show(accuracy.rmse_ratio, "{:.3f}"), "1.000"),
        ("Hit rate", show(accuracy.hit_rate, "{:.1%}"), show(accuracy.majority_rate, "{:.1%} (majority)")),
        ("Rank IC", show(accuracy.rank_ic, IC), ""),
        ("Skill, 95% interval", span(accuracy.skill, IC), ""),
    ]
    if ics := run.seed_ics:
        rows.append((f"Rank IC of {len(ics)} seeds", f"{show(min(ics), IC)} to {show(max(ics), IC)}", ""))
    return Figures((f"Accuracy, {run.horizon}-bar return", "Forecast", "No change"), rows)


def evidence_figures(run: Evaluation) -> Figures:
    def chance(p: float | None) -> str:
        return "p < 0.001" if p is not None and p < 0.001 else show(p, "p = {:.3f}")

    rows = [
        ("Rank IC", chance(run.evidence.rank_ic)),
        ("Direction", chance(run.evidence.direction)),
        ("Diebold-Mariano, against no change", chance(run.evidence.diebold_mariano)),
        ("Excess a year, 95% bootstrap", span(run.excess, PERCENT)),
        ("Variants tried", f"{run.trials.variants:,}"),
        ("Deflated Sharpe", show(run.deflated_sharpe, "{:.1%}")),
        ("Deflated Sharpe of alpha", show(run.deflated_alpha, "{:.1%}")),
    ]
    return Figures(("Could it be luck?", "Test"), rows)


def break_even_figures(run: Evaluation) -> Figures:
    def cost(rate: float | None) -> str:
        return "loses even if free" if rate is not None and rate < 0 else show(rate, "{:.3%}")

    even, accuracy = run.break_even, run.accuracy
    needed = "more than perfect" if even.rank_ic and even.rank_ic > 1 else show(even.rank_ic, IC)
    rows = [
        ("Cost of a trade, for a net gain", cost(even.cost), cost(even.cost_paid)),
        ("Cost of a trade, for alpha", cost(even.cost_for_alpha), cost(even.cost_paid)),
        ("Rank IC, to earn the costs", needed, show(accuracy.rank_ic, IC)),
        ("Hit rate at that rank IC", show(even.hit_rate, "{:.1%}"), ""),
    ]
    return Figures(("Break-even", "Lies at", "This run"), rows)


def waterfall_rows(waterfall: Waterfall) -> list[tuple[str, str]]:
    """The levels are rounded and not the steps, so that they add up as printed too."""
    steps = waterfall.steps(waterfall.annual)
    levels = [round(level, 4) for level in accumulate(list(steps.values())[:-1])]
    changes = [*(after - before for before, after in pairwise([0, *levels])), levels[-1]]
    return [(step, f"{change:+z,.2%}") for step, change in zip(steps, changes, strict=True)]


def waterfall_figures(waterfall: Waterfall) -> Figures:
    return Figures(("Where the return went", "A year" if waterfall.annual else "In all"), waterfall_rows(waterfall))


def news_figures(run: Evaluation, without: Evaluation) -> Figures:
    lines = [
        ("Rank IC", "rank_ic", IC),
        ("Hit rate", "hit_rate", "{:.1%}"),
        ("RMSE ratio", "rmse_ratio", "{:.3f}"),
        ("Total return", "total_return", PERCENT),
        ("Sharpe", "sharpe", RATIO),
        ("Costs", "costs", MONEY),
        ("Verdict", "verdict", "{}"),
    ]
    rows = [(name, show(run.summary[key], form), show(without.summary[key], form)) for name, key, form in lines]
    gain = mean_interval(run.panel.days_a_year * (run.returns[0] - without.returns[0]))
    return Figures(("News", "With", "Without"), [*rows, ("Gain a year, 95% interval", span(gain, PERCENT), "")])


def run_figures(run: Evaluation) -> list[Figures]:
    news = [news_figures(run, run.news.without)] if run.news else []
    return [money_figures(run), forecast_figures(run), *news, evidence_figures(run), break_even_figures(run)]


def comparison_figures(comparison: Comparison, brief: bool = False) -> Figures:
    columns = {
        "model": ("Model", "{}"),
        "mae": ("MAE", "{:#.4g}"),
        "rmse": ("RMSE", "{:#.4g}"),
        "mape": ("MAPE", "{:.3%}"),
        "rmspe": ("RMSPE", "{:.3%}"),
        "correlation": ("Correlation", "{:.3f}"),
        "ratio_to_no_change": ("Over no change", "{:.2f}x"),
        "p_against_no_change": ("p", "{:.3f}"),
        "net_return": ("Traded", PERCENT),
        "verdict": ("Verdict", "{}"),
    }
    left_out = {"mae", "rmse", "mape", "rmspe", "correlation"} - {comparison.measure.lower()} if brief else set()
    columns = {key: column for key, column in columns.items() if key not in left_out}
    rows = [
        tuple(show(row[key], columns[key][1]) for key in columns) for row in map(comparison.row, comparison.entries)
    ]
    return Figures(tuple(name for name, _ in columns.values()), rows)
