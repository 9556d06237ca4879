"""The [backtrader] section: what a script would have added to its Cerebro."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from tidecast.section import Section


def as_table(part: Any) -> Any:
    table = dict(part) if isinstance(part, dict) else {"name": part}
    if not isinstance(table.get("name"), str | type):
        raise ValueError('give a name, or a table such as { name = "PercentSizer", percents = 90 }')
    return table


Part = Annotated[dict[str, Any], BeforeValidator(as_table)]  # the name of a class, and its params


class Backtrader(Section):
    sizer: Part | None = Field(
        default=None, description="a sizer's class, by name or as a table of its name and params"
    )
    analyzers: list[Part] = Field(default=[], description="a list of analyzers, each given like the sizer")
    always: bool = Field(default=False, description="whether to run any strategy under Cerebro")

    @property
    def wanted(self) -> bool:
        """For a strategy that does not itself need Cerebro."""
        return self.always or bool(self.analyzers)
