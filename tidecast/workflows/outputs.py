"""The folders and files that users keep. Each is written whole, and never over another."""

import os
import shutil
import uuid
from collections.abc import Callable
from pathlib import Path

from tidecast.errors import TidecastError
from tidecast.folders import write_whole


def fill_folder(folder: str | os.PathLike[str], write: Callable[[Path], None]) -> Path:
    """With all that `write` writes, or nothing."""
    folder = Path(folder).resolve()
    check_free(folder)
    draft = folder.with_name(f".{folder.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        draft.mkdir(parents=True)
        write(draft)
        if folder.exists():
            folder.rmdir()  # fails, as does the rename, if another run has just filled it
        draft.rename(folder)
    except OSError as error:
        raise TidecastError(f"The run cannot be saved in {folder}: {error.strerror}. Choose another folder.") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return folder


def check_free(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise TidecastError(f"{folder} already exists, and a run never overwrites anything. Choose another folder.")
    if folder.resolve() == Path.cwd():
        raise TidecastError("A run needs a folder of its own. Name one inside the working folder.")


def check_absent(out: Path) -> None:
    if out.exists():
        raise TidecastError(f"{out} already exists, and is never overwritten. Choose another name with --out.")


def write_new(out: Path, write: Callable[[Path], object]) -> None:
    check_absent(out)
    write_whole(out, write)
