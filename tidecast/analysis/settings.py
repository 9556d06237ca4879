"""The [report] section."""

from pydantic import Field

from tidecast.section import Section


class Report(Section):
    trials: int | None = Field(
        None, ge=1, le=10**12, strict=True, description="the variants tried in all, where the record has fewer"
    )
