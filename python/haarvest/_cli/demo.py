"""`haarvest demo`."""

import os
import re
import shlex
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from haarvest._cli.arguments import Force
from haarvest._util.files import OutputFile
from haarvest._util.terminal import tell
from haarvest.errors import SettingError


def command(
    folder: Annotated[Path, typer.Argument(help="Where to write the examples. It is made if it does not exist.")],
    force: Force = False,
) -> None:
    """Start here: write example pictures, and print commands to try."""
    from haarvest._demo.files import SPLITS, demo_files  # The list of commands in --help must not pay for this.

    folder = Path(os.path.expanduser(folder))  # noqa: PTH111
    if not str(folder).isprintable():
        raise SettingError(f"the name {str(folder)!r} cannot be shown in a command; choose one of printable characters")
    files = demo_files()
    # Every file is checked before the first is written.
    outputs = [OutputFile(folder / name, "demo file", force) for name in files]
    for output, content in zip(outputs, files.values(), strict=True):
        output.write(content)

    signs, model, report = (_quoted(folder / name) for name in ("signs", "signs.hv", "report.html"))
    tell(
        f"Wrote {SPLITS['train']} pictures of road signs to learn from and {SPLITS['test']} to test on, "
        "and the other files that the manual's examples use."
    )
    if "video.mp4" not in files:
        tell('note: video.mp4 was left out, as it needs: pip install "haarvest[video]"')
    if not (find_spec("starlette") and find_spec("uvicorn")):
        tell('note: the last command below needs: pip install "haarvest[studio]"')
    tell("Now train a detector, measure it, and open the pictures in your browser:\n")
    print(f"haarvest train {signs} --out {model}")
    print(f"haarvest evaluate {model} {signs} --report {report}")
    print(f"haarvest studio {signs}")


def _quoted(path: Path) -> str:
    """Write a path so that neither the shell nor haarvest takes any of it for something else."""
    text = f".{os.sep}{path}" if str(path).startswith(("-", "~")) else str(path)
    if os.name == "nt":  # Double quotes are the only ones that both cmd and PowerShell know.
        return text if re.fullmatch(r"[\w.:\\-]+", text) else f'"{text}"'
    return shlex.quote(text)
