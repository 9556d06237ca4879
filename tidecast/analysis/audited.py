"""A finished audit."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import pandas as pd

from tidecast.analysis.dossier import Dossier, Part
from tidecast.analysis.tables import Figures


class Check(NamedTuple):
    name: str
    result: Literal["pass", "fail", "skipped"]
    detail: str


@dataclass(frozen=True, repr=False)
class Audit(Dossier):
    title: str = field()
    checks: list[Check]  # in the order in which a leak would spread
    notes: list[str] = field()
    settings: str

    @property
    def failures(self) -> list[Check]:
        return [check for check in self.checks if check.result == "fail"]

    @property
    def skipped(self) -> list[str]:
        return [check.name for check in self.checks if check.result == "skipped"]

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def headline(self) -> str:
        if not self.passed:
            return f"Do not trust this backtest. {self.failures[0].detail}"
        count, gap = sum(check.result == "pass" for check in self.checks), ", ".join(self.skipped)
        return f"No leak found, in {count} check{'s' * (count != 1)}." + f" Not checked: {gap}." * bool(gap)

    @property
    def tone(self) -> str:
        return "fails" if self.failures else "" if self.skipped else "profitable"

    def facts(self) -> dict[str, Any]:
        return {"passed": self.passed, "checks": [check._asdict() for check in self.checks]}

    def sheets(self) -> dict[str, pd.DataFrame]:
        return {"checks": pd.DataFrame(self.checks)}

    def settings_text(self) -> str:
        return self.settings

    def parts(self) -> list[Part]:
        rows = [
            (result.upper() if result == "fail" else result, f"{name}: {text}") for name, result, text in self.checks
        ]
        text = "Nothing up to a bar may change when the bars after it are cut off or altered."
        return [Part("Checks", text, Figures(("Result", "Check"), rows), prose=True)]
