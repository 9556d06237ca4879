"""Writes a config to start from."""

from pathlib import Path

from tidecast.errors import TidecastError, suggest

TEMPLATES = {path.stem: path for path in (Path(__file__).parent / "templates").glob("*.toml")}


def write_template(name: str, path: Path) -> None:
    if name not in TEMPLATES:
        raise TidecastError(f"There is no template {name}. {suggest(name, TEMPLATES)}")
    try:
        with path.open("xb") as file:
            file.write(TEMPLATES[name].read_bytes())
    except FileExistsError:
        raise TidecastError(f"{path} already exists. Move it away, or run this in another folder.") from None
