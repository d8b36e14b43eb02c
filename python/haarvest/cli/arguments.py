"""Arguments that several commands share."""

import json
import os
from pathlib import Path
from typing import Any

from haarvest.errors import OutputError, SettingError

_OWN_OPTIONS = {"data", "images", "classes", "negatives", "method", "seed", "threads", "progress", "order"}


def parse_setting(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals or name in _OWN_OPTIONS:
        raise SettingError(f"--set takes one of the method's settings and its value, such as rounds=200, not {text!r}")
    try:
        return name.replace("-", "_"), json.loads(f"[{value.strip('()[]')}]" if "," in value else value.lower())
    except ValueError:
        return name.replace("-", "_"), value


def check_output(out: Path) -> None:
    """Refuse now what would fail, or destroy the user's data, after the training."""
    folder = next(parent for parent in out.absolute().parents if parent.exists())
    if out.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise OutputError(
            f"cannot write {out}: {'it is a folder' if out.is_dir() else f'{folder} is not a writable folder'}"
        )
    if out.is_file() and out.suffix.lower() != ".hv" and out.stat().st_size:
        raise SettingError(f"{out} exists and may not be a model, so it is not overwritten; end --out in .hv")
