"""An account's forecasts, from the fits that the backtest would use on the same day."""

import hashlib
import threading
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from datetime import date

import numpy as np
from safetensors.numpy import load, save

from tidecast.engine.journal.store import Journal
from tidecast.fingerprints import fingerprint
from tidecast.market.calendar import next_day
from tidecast.market.panel import Panel
from tidecast.market.rules import Floats
from tidecast.models import cache, fusion
from tidecast.models.contract import Model
from tidecast.models.dataset import lookback, sources_of
from tidecast.models.schedule import periods_of, plan_folds
from tidecast.usercode import describe_failure, is_reference, load_class
from tidecast.workflows.config import Config
from tidecast.workflows.forecasting import Source, first_decision, forecast
from tidecast.workflows.fusing import check_learns
from tidecast.workflows.model_choice import Scores
from tidecast.workflows.paper.history import History
from tidecast.workflows.paper.newsroom import mood_in
from tidecast.workflows.saved import Trained, fit_on_all


@dataclass(frozen=True)
class Edition:
    """All that is fitted for one period."""

    period: int
    fits: dict[str, Trained] = field(default_factory=dict)  # plain, and with news as a feature
    weights: tuple[float, ...] = (0.0, 0.0)  # of a shift


def depth_for(source: Source) -> int | None:
    """How many traded bars the newest forecast needs; None for all."""
    model = source.model if isinstance(source, Trained) else source
    depths = [None] if isinstance(model, Scores) else [lookback(part) for _, part in model.parts()]
    return None if None in depths else max(filter(None, depths))


class Forecaster:
    def __init__(self, settings: Config, source: Source, journal: Journal, history: History) -> None:
        self.news, self.training, self.source = settings.news, settings.training, source
        self.journal, self.history = journal, history
        self.edition: Edition | None = None
        self.ahead: tuple[np.datetime64, Future[Edition]] | None = None
        fusing = self.news and self.news.model_dump(include={"model", "fusion", "weight", "decide_at"})
        training = self.training.model_dump(exclude={"workers", "scheduler"})
        self.key = hashlib.sha256(repr((identity(source), training, fusing, cache.code_digest())).encode()).hexdigest()

    def scores(self) -> Floats:
        """For the last bar."""
        panel, period = self.history.panel, int(periods_of(self.history.panel.dates[-1:], self.training)[0])
        edition = self.edition or self.stored()
        self.edition = edition = edition if edition and edition.period == period else self.refit(period, edition)
        source, mood = edition.fits.get("plain", self.source), mood_in(panel)

        def ask(source: Source, panel: Panel) -> Floats:
            if isinstance(source, Trained):
                training = self.training.model_copy(update={"test_start": None})  # which came before this fit
                return np.asarray(source.forecast(panel, training, len(panel.dates) - 1).scores[-1])
            return np.asarray(forecast(source, self.training, panel, []).scores[-1])

        scores, latest = ask(source, panel), fusion.Mood(mood.own[-1:], mood.market[-1:])
        if informed := edition.fits.get("informed"):
            with_news = ask(informed, fusion.as_features(mood, panel, informed.model)[0])
            return np.where(np.isnan(latest.sentiment[0]), scores, with_news)
        return np.asarray(scores + fusion.shift(latest, np.array([edition.weights]))[0])

    def refit(self, period: int, last: Edition | None) -> Edition:
        ahead, self.ahead = self.ahead, None
        try:
            is_ready = ahead and ahead[0] == self.history.panel.dates[-2]
            edition = (
                replace(ahead[1].result(), period=period)
                if ahead and is_ready
                else self.train(self.history.whole(), period)
            )
        except Exception as error:
            if last is None:
                raise
            month = self.history.panel.days[-1].astype("datetime64[M]")
            self.journal.notice(
                "model", f"Retraining failed in {month}, so the last model is kept. {describe_failure(error)}"
            )
            return replace(last, period=period)
        self.store(edition)
        return edition

    def train(self, panel: Panel, period: int, end: int | None = None) -> Edition:
        """For the fold that the panel ends in, or for one that starts on bar `end`."""
        news, source, training, mood, fits = self.news, self.source, self.training, mood_in(panel), {}
        if isinstance(source, Model):
            start = end or plan_folds(panel.dates, training)[-1].first
            fits["plain"] = fit_on_all(panel, source, training, end=start)
        if news and news.fusion == "feature":
            fits["informed"] = fit_on_all(*fusion.as_features(mood, panel, check_learns(source)), training, end=start)
        if not news or news.fusion != "shift":
            return Edition(period, fits)
        if news.weight is not None:
            return Edition(period, fits, (news.weight, news.weight))
        past = forecast(source, training, panel, [])
        start = end or fusion.refits(panel, training, first_decision(panel, past, training))[-1].first
        return Edition(period, fits, fusion.weigher(mood, past.scores, panel, training.horizon)(start))

    def train_ahead(self) -> None:
        """Beside the loop, once the last bar of a period is in."""
        panel = self.history.panel
        days = np.array([panel.days[-1], next_day(panel.market, panel.days[-1])])
        now, then = periods_of(days, self.training).tolist()
        if then == now or not panel.ends_day[-1] or (self.ahead and self.ahead[0] == panel.dates[-1]):
            return
        future: Future[Edition] = Future()
        whole, self.ahead = self.history.whole(), (panel.dates[-1], future)

        def work() -> None:
            try:
                future.set_result(self.train(whole, then, len(whole.dates)))
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=work, daemon=True).start()  # so that Ctrl-C need not wait for it

    def store(self, edition: Edition) -> None:
        self.journal.run("DELETE FROM fits")
        if any(array.dtype == object for fit in edition.fits.values() for array in fit.weights.values()):
            return self.journal.state("edition", None)  # only pickle could hold it
        packed = {
            role: save({k: np.array(v, order="C") for k, v in fit.weights.items()})
            for role, fit in edition.fits.items()
        }
        self.journal.add("fits", ["role", "weights"], packed.items())
        until = {role: fit.until.isoformat() for role, fit in edition.fits.items()}
        return self.journal.state(
            "edition", {"key": self.key, "period": edition.period, "weights": edition.weights, "until": until}
        )

    def stored(self) -> Edition | None:
        """None if the settings or the code have changed since."""
        about, panel, fits = self.journal.fact("edition"), self.history.panel, {}
        if not about or about["key"] != self.key:
            return None
        for role, packed in self.journal.run("SELECT role, weights FROM fits"):
            assert isinstance(self.source, Model)
            model = self.source if role == "plain" else fusion.as_features(mood_in(panel), panel, self.source)[1]
            until = date.fromisoformat(about["until"][role])
            fits[role] = Trained(model, self.training.horizon, panel.intraday, until, load(packed))
        return Edition(about["period"], fits, tuple(about["weights"]))


def identity(source: Source) -> object:
    if isinstance(source, Scores):
        return source.name
    if isinstance(source, Trained):
        return identity(source.model), source.until

    def of_feature(feature: object) -> object:
        function = load_class(str(feature)) if is_reference(feature) else feature
        return fingerprint(function, function) if callable(function) else function

    return [(share, part.identity(), [of_feature(each) for each in sources_of(part)]) for share, part in source.parts()]
