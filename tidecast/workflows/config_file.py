"""Settings from TOML, `--set` or Python."""

import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from tidecast.errors import TidecastError, suggest
from tidecast.feeds.news.settings import ARCHIVE
from tidecast.feeds.sources import is_sample
from tidecast.section import Section
from tidecast.strategies.contract import Strategy
from tidecast.usercode import is_reference
from tidecast.workflows.choices import SettingError
from tidecast.workflows.config import STRATEGIES, Config, validate
from tidecast.workflows.model_choice import as_section
from tidecast.workflows.own_strategy import UserStrategy
from tidecast.workflows.paper.settings import SECRETS

Settings = str | os.PathLike[str] | Mapping[str, Any] | Config
Sections = dict[str, dict[str, Any]]

MAX_BYTES, MAX_DEPTH = 4 * 1024**2, 20
DOTTED = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){100}""")  # quadratic in tomllib
SECTIONS = [field.name for field in fields(Config)]
SOURCES = [*(("data", key) for key in ("bars", "benchmark", "instruments", "members", "actions")), ("model", "path")]
SOURCES += [("news", "files"), ("news", "archive"), ("data", "store")]


def load_config(settings: Settings, overrides: Sequence[str] = ()) -> tuple[Config, list[str]]:
    """Paths in a file are relative to that file; all others, to the working folder."""
    if isinstance(settings, Config):
        settings = vars(settings)
    path = None if isinstance(settings, Mapping) else Path(settings)
    text = read_config(path) if path else ""
    try:
        given = settings if isinstance(settings, Mapping) else parse_toml(text, str(path))
        sections = anchored(to_sections(given), path.parent if path else Path())
    except tomllib.TOMLDecodeError as error:
        raise TidecastError(f"{path} is not valid TOML: {error}. Put text in quotes, and use / in paths.") from None
    except SettingError as error:
        raise TidecastError(f"{place_in(path, text, error)}{error}") from None
    changes = anchored(to_sections(parse_overrides(overrides)), Path())
    news = sections["news"] | changes["news"]
    if (news.get("rss") or news.get("akshare")) and not news.get("archive"):
        sections["news"]["archive"] = str((path.with_name(ARCHIVE) if path else Path(ARCHIVE)).absolute())
    secrets = {key: os.environ[name] for key, name in SECRETS.items() if os.environ.get(name)}
    sections["paper"] = secrets | sections["paper"]
    try:
        return validate({name: sections[name] | changes[name] for name in SECTIONS})
    except SettingError as error:
        place = "--set " if error.key in changes[error.section] else place_in(path, text, error)
        raise TidecastError(f"{place}{error}") from None


def read_config(path: Path) -> str:
    if path.suffix.lower() in (".csv", ".parquet", ".xlsx", ".xls"):
        raise TidecastError(f"{path} is data, not a config. Run `tidecast init`, then add --set data.bars={path}")
    try:
        with path.open("rb") as file:
            if len(content := file.read(MAX_BYTES + 1)) > MAX_BYTES:
                raise TidecastError(f"{path} is over {MAX_BYTES >> 20} MiB. Name long lists of files by a glob.")
        return re.sub(r"\r\n?", "\n", content.decode("utf-8-sig"))
    except FileNotFoundError:
        raise TidecastError(f"There is no {path}. `tidecast init` writes a config to start from.") from None
    except (OSError, UnicodeError) as error:
        raise TidecastError(f"{path} cannot be read ({error}). Give a TOML file, saved as UTF-8.") from None


def parse_toml(text: str, place: str) -> dict[str, Any]:
    try:
        if not DOTTED.search(text) and depth(values := tomllib.loads(text)) <= MAX_DEPTH:
            return values
    except RecursionError:
        pass
    except tomllib.TOMLDecodeError:
        raise
    except ValueError:
        raise TidecastError(f"{place} has a number with thousands of digits. Correct it.") from None
    raise TidecastError(f"{place} is nested over {MAX_DEPTH} deep. Remove some brackets or dots.")


def depth(value: Any) -> int:
    parts = list(value.values()) if isinstance(value, dict) else value
    return 1 + max(map(depth, parts), default=0) if isinstance(parts, list) else 0


def place_in(path: Path | None, text: str, error: SettingError) -> str:
    section, key = re.escape(error.section), re.escape(error.key)
    line = rf"^[ \t]*\[{section}\].*(\n(?![ \t]*\[).*)*?\n[ \t]*{key}\s*=" if key else rf"^[ \t]*\[?{section}\b"
    if found := re.search(line, text, re.MULTILINE):
        number = text.count("\n", 0, found.end()) + 1
        return f"{path}, line {number}: "
    return f"{path}: " if path else ""


def to_sections(given: Mapping[str, Any]) -> Sections:
    sections: Sections = {name: {} for name in SECTIONS}
    for name, values in given.items():
        if name not in sections:
            raise SettingError(name, "", f"is not a section. {suggest(name, SECTIONS)}")
        if name == "news" and values is None:
            continue
        if name == "model" and not isinstance(values, int | float | list):
            values = as_section(values)
        elif isinstance(values, UserStrategy):
            values = {"name": values.kind, **values.parameters, **values.overlays.model_dump(exclude_defaults=True)}
        elif isinstance(values, Strategy) and type(values) not in STRATEGIES.values():
            values = {**dict(values), "name": type(values)}
        elif (isinstance(values, str) or callable(values)) and name == "strategy":
            values = {"name": values}
        if not isinstance(values, Mapping | Section):
            raise SettingError(name, "", f"is a section: write [{name}], with its settings below.")
        sections[name] = dict(values)
    return sections


def parse_overrides(overrides: Sequence[str]) -> Sections:
    sections: Sections = {}
    for override in overrides:
        if not (parts := re.fullmatch(r"\s*(\w+)\.(\w+)\s*=\s*(.+)", override)):
            key = re.split(r"[^\w.]", override.strip())[0]  # the rest may be a secret
            raise TidecastError(f"--set {key}: write it as section.key=value, such as account.cash=50000.")
        section, key, text = parts.groups()
        try:
            value = parse_toml(f"value = {text}", f"--set {section}.{key}")["value"]
        except tomllib.TOMLDecodeError:
            # The shell has taken the quotes.
            value = [part.strip() for part in text[1:-1].split(",")] if re.fullmatch(r"\[.*\]", text) else text
        sections.setdefault(section, {})[key] = value
    return sections


def map_sources(source: Any, change: Any) -> Any:
    if isinstance(source, dict):
        return {symbol: map_sources(part, change) for symbol, part in source.items()}
    return [map_sources(part, change) for part in source] if isinstance(source, list | tuple) else change(source)


def anchored(sections: Sections, folder: Path) -> Sections:
    def absolute(part: Any) -> Any:
        if isinstance(part, str | Path) and not is_sample(part):
            return os.path.abspath(folder / os.path.expanduser(part))  # noqa: PTH100, PTH111
        return part

    def with_code(part: Any) -> Any:
        """References to code may sit at any depth, as among an ensemble's members."""
        if isinstance(part, dict):
            return {
                key: with_code(value) if key in ("name", "features", "members") else value
                for key, value in part.items()
            }
        if isinstance(part, list):
            return [with_code(item) for item in part]
        return absolute(part) if is_reference(part) else part

    for section, key in SOURCES:
        if key in sections[section]:
            sections[section][key] = map_sources(sections[section][key], absolute)
    if sections["news"].get("model", "built-in") not in ("built-in", "returns"):
        sections["news"]["model"] = absolute(sections["news"]["model"])
    for section in ("model", "strategy"):
        sections[section] = with_code(sections[section])
    return sections
