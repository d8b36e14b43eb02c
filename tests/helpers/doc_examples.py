"""The examples of a Markdown page. As a script, it runs those of one page in the current folder.

Every `python` block runs, in one namespace. An `sh` block runs if it starts with `haarvest `, a line at a time and
with no shell; the studio is ended once it has served its page. Blocks of other languages, such as `py`
and `console`, are only shown.
"""

import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

_BLOCK = re.compile(r"^( *)```(\w*)[^\n]*\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


def examples_of(text):
    """The language, the number of lines before it, and the code of each block that runs."""
    blocks = ((m[2], text.count("\n", 0, m.start(3)), textwrap.dedent(m[3])) for m in _BLOCK.finditer(text))
    return [b for b in blocks if b[0] == "python" or (b[0] == "sh" and b[2].startswith("haarvest "))]


def run_command(words):
    if words[1] != "studio":
        subprocess.run([sys.executable, "-m", *words], check=True)
        return
    with subprocess.Popen([sys.executable, "-m", *words, "--no-browser"], stdout=subprocess.PIPE, text=True) as studio:
        try:
            with build_opener(ProxyHandler({})).open(studio.stdout.readline().strip(), timeout=60) as page:
                assert b"haarvest" in page.read()
        finally:
            studio.terminate()


def run(page):
    namespace = {"__name__": "__main__"}
    for language, lines_before, code in examples_of(page.read_text("utf-8")):
        if language == "python":
            exec(compile("\n" * lines_before + code, page, "exec"), namespace)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            if words := shlex.split(line, comments=True):
                assert words[0] == "haarvest", f"{page}: only haarvest's own commands can run, unlike {line}"
                run_command(words)


if __name__ == "__main__":
    run(Path(sys.argv[1]))
