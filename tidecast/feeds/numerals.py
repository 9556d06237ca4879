"""Numbers as people write them: 1,234.5, 1.234,5, $12, 61.35B, 1.3万."""

import numpy as np
import pandas as pd

from tidecast.market.rules import Floats, Mask

BLANKS = ["", "-", "--", "---", "\u2014", ".", "na", "n/a", "#n/a", "nan", "null", "none"]
MULTIPLES = {"%$": "e-2", "k$": "e3", "m$": "e6", "b$": "e9", "万亿$": "e12", "[万萬]$": "e4", "[亿億]$": "e8"}
FLAGS = {**dict.fromkeys(["true", "yes", "y", "是"], "1"), **dict.fromkeys(["false", "no", "n", "否"], "0")}
ORNAMENTS = "^(?:hk|us|nt)\\$|元$|[\\s\u00a0\u202f$¥￥€£'\u2019=\"]"


def tidy(cells: pd.Series) -> pd.Series:
    """Digits, marks and an exponent; missing where blank."""
    text = cells.astype("str").copy()
    dressed = text.notna() & ~text.str.fullmatch(r"[0-9.,]*[0-9]")
    if dressed.any():
        bare = text[dressed].str.normalize("NFKC").str.lower().str.replace(ORNAMENTS, "", regex=True)
        bare = bare.str.replace("\u2212", "-")
        bare = bare.mask(bare.isin(BLANKS)).replace(FLAGS)
        for suffix, exponent in MULTIPLES.items():
            bare = bare.str.replace(suffix, exponent, regex=True)
        text[dressed] = bare.array
    return text


def parse_numbers(text: pd.Series, decimal_commas: bool) -> tuple[Floats, Mask]:
    """Of tidy text: the numbers, and where there is something else."""
    if decimal_commas:
        well_formed = r"[+-]?((\d+|\d{1,3}(\.\d{3})+)(,\d*)?|,\d+)(e[+-]?\d+)?"
        plain = text.str.replace(".", "").str.replace(",", ".")
    else:
        well_formed = r"[+-]?((\d+|\d{1,3}(,\d{2,3})*,\d{3})(\.\d*)?|\.\d+)(e[+-]?\d+)?"
        plain = text.str.replace(",", "")
    good = text.str.fullmatch(well_formed.replace(r"\d", "[0-9]"))  # not the digits of other scripts
    return plain.where(good).astype("float64[pyarrow]").to_numpy(float, na_value=np.nan), (
        text.notna() & ~good
    ).to_numpy()


def decimal_mark(cells: pd.Series) -> str | None:
    """The one that any cell proves: 1,5 and 0,125 do, and 1,500 does not. A point outweighs a comma."""
    if cells.str.contains(r"\.(?:\d{1,2}|\d{4,})(?:e|$)|^-?(?:0|\d{4,})\.\d|,\d{3}[.,]\d").any():
        return "."
    if cells.str.contains(r",(?:\d{1,2}|\d{4,})(?:e|$)|^-?(?:0|\d{4,}),\d|\.\d{3}[.,]\d").any():
        return ","
    return None
