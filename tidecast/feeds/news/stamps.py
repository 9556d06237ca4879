"""From a date as it is written to a moment in UTC. Where it could be two moments, it is the later."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from tidecast.feeds.days import EXCEL_EPOCH
from tidecast.feeds.table import Table
from tidecast.feeds.times import read_moments

MOMENT = "datetime64[us, UTC]"
REST_OF_DAY = pd.Timedelta(seconds=86_399)
HOURS = {
    **{"": 0, "Z": 0, "UT": 0, "UTC": 0, "GMT": 0, "BST": 1, "CET": 1, "CEST": 2, "HKT": 8, "SGT": 8, "JST": 9},
    **{"EDT": -4, "EST": -5, "CDT": -5, "CST": -6, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8},
}
UP_TO_ZONE = r"^(.*?\d:\d\d(?::\d\d)?(?:\.\d+)?(?: ?[AaPp]\.?[Mm]\b\.?)?|\d{8}T\d+|.*)"
OFFSET = re.compile(r"([A-Z]*) ?(?:([+-])([01]?\d):?(\d\d)?)?(?: \(?[A-Z ]+\)?)?")
SINCE_1970 = r"(?:[3-9]\d{8}|1[0-8]\d{8})(?:\d{3}){0,3}(?:\.\d+)?"  # seconds, or thousandths of them, or finer
ISO = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:[\d:.]+)?"


def zone_named(name: str, home: ZoneInfo) -> tzinfo | None:
    """None if it is not understood."""
    name = name.strip().upper()
    if not name:
        return home
    if name == "ET":
        return ZoneInfo("America/New_York")
    if name == "CST" and home.utcoffset(datetime(2020, 1, 1)) == timedelta(hours=8):
        return timezone(timedelta(hours=8))  # China's, not Chicago's
    if not (parts := OFFSET.fullmatch(name)) or parts[1] not in HOURS:
        return None
    if not parts[2]:
        return timezone(timedelta(hours=HOURS[parts[1]]))
    return timezone(timedelta(hours=int(parts[3]), minutes=int(parts[4] or 0)) * (-1 if parts[2] == "-" else 1))


def read_claim(text: str, home: ZoneInfo) -> datetime | None:
    """The date that a feed gives a story, if it is believable. feedparser's own reading can be days early."""
    import dateparser

    _, local, name = re.split(UP_TO_ZONE, " ".join(text[:100].split()), maxsplit=1)
    settings = {"STRICT_PARSING": True, "PARSERS": ["absolute-time"]}
    moment: datetime | None = dateparser.parse(local, languages=["en", "zh"], settings=settings)
    zone = zone_named(name, home)
    if moment is None or zone is None or not 1980 < moment.year < 2200:
        return None
    moment = moment if ":" in local else moment + REST_OF_DAY
    return moment.replace(tzinfo=zone, fold=1).astimezone(UTC)


def in_utc(local: pd.Series, zone: tzinfo) -> pd.Series:
    return local.dt.tz_localize(zone, ambiguous=False, nonexistent="shift_forward").dt.tz_convert(UTC).astype(MOMENT)


def read_stamps(table: Table, home: ZoneInfo) -> pd.DataFrame:
    """For each row: its stamp as `written`, whether that is `date_only`, and the moment that it was `known_at`."""
    cells = stamp_cells(table)
    table.refuse({"the date is missing. Give each headline one, or delete the row.": cells.isna()})
    if pd.api.types.is_datetime64_any_dtype(cells):
        local, timed = cells.dt.tz_localize(None), True
        moments = in_utc(local, home) if cells.dt.tz is None else cells.dt.tz_convert(UTC).astype(MOMENT)
    else:
        local, moments, timed = read_written(table, cells, home)
    too_early = "the date is before 1980, as a missing one often is. Correct it, or delete the row."
    table.refuse({too_early: moments < pd.Timestamp("1980", tz=UTC)})

    known, dated = moments, pd.Series(False, cells.index)
    # A date may have been saved as midnight, and that midnight then converted to another zone.
    for clock in (local, moments.dt.tz_convert(home).dt.tz_localize(None)):
        midnight = clock == clock.dt.normalize()
        stands_for_day = midnight.all() or (midnight.sum() > 10 and midnight.mean() > 0.05)
        whole = midnight if stands_for_day else midnight & np.logical_not(timed)
        if whole.any():
            # The day must have ended at home, and in the stamp's own zone if that is another.
            ends = in_utc(clock + REST_OF_DAY, home)
            ends = ends.mask(moments > in_utc(clock, home), moments + REST_OF_DAY)
            known, dated = known.mask(whole & (ends > known), ends), dated | whole
    return pd.DataFrame({"written": local.dt.as_unit("us").astype("int64"), "date_only": dated, "known_at": known})


def stamp_cells(table: Table) -> pd.Series:
    """With the time of day, if that has a column of its own."""
    if "clock" not in table.rows:
        return table.rows["date"]
    days, clocks = table.text("date"), table.text("clock")
    clocks = clocks.str.replace(r"^(\d\d?)(\d\d)(\d\d)(?:\.0)?$", r"\1:\2:\3", regex=True)
    clocks = clocks.str.replace(r"^(\d\d?)(\d\d)(?:\.0)?$", r"\1:\2", regex=True)
    joined = (days.str.replace(r"[ T]00:00.*", "", regex=True) + " " + clocks).fillna(days)
    joined = joined.mask(clocks.str.contains(r"\d[-/年]\d+[-/月]\d|\d{8}"), clocks)
    return joined.mask(days.str.contains(r"\d:\d\d") & ~days.str.contains("[ T]00:00"), days)


def read_written(table: Table, cells: pd.Series, home: ZoneInfo) -> tuple[pd.Series, pd.Series, pd.Series]:
    """Each cell on its own clock, in UTC, and whether it states a time."""
    text = cells.astype("str").str.strip().str.strip("'=\"")
    if (unix := text.str.fullmatch(SINCE_1970)).any():
        table.refuse({"the date is not a Unix time, as others are. Write them all one way.": ~unix})
        finer = (text.str.replace(r"\..*", "", regex=True).str.len() - 9) // 3
        local = pd.to_datetime(text.astype(float) / 1000.0**finer, unit="s").dt.round("ms")
        return local, in_utc(local, UTC), unix
    if text.str.fullmatch(r"\d{5}(?:\.\d+)?").all():
        local = EXCEL_EPOCH + pd.to_timedelta((text.astype(float) * 86_400).round(), unit="s")
        return local, in_utc(local, home), local != local.dt.normalize()
    names, text = (
        text.str.replace(UP_TO_ZONE, "", n=1, regex=True),
        text.str.replace(UP_TO_ZONE + ".*", r"\1", regex=True),
    )
    local = pd.to_datetime(text.where(text.str.fullmatch(ISO)), format="ISO8601", errors="coerce")
    if local.isna().any():
        local = pd.Series(read_moments(replace(table, rows=text.to_frame("date")), "plain", True), text.index)
    moments = pd.Series(pd.NaT, text.index, MOMENT)
    for name, part in local.groupby(names):
        if (zone := zone_named(name, home)) is None:
            table.fail(names == name, f"the time zone {name.strip()[:20]!r} is not known. Write it as +08:00.")
        moments[names == name] = in_utc(part, zone)
    return local, moments, text.str.contains(r":|\d{12}|\d{8}[ T]\d")
