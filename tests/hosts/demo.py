"""Checks docs/demo.md against a real exchange.

To rewrite it: bash .ci/run python tests/hosts/demo.py --write
"""

import argparse
import difflib
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from clients import python_client
from harness import FSTATE, ROOT

PAGE = ROOT / "docs/demo.md"
SOURCE = """\
RATE = 0.2


def total(items):
    return sum(items)


def tax(amount):
    return amount * RATE
"""
TOTAL = """\
*** cart.py
@@ ::total
+def total(items):
+    return sum(item.price for item in items)
*** rename RATE=TAX_RATE .
"""
TAX = """\
*** cart.py
@@ ::tax
+def tax(amount):
+    return round({} * TAX_RATE, 2)
"""
INTRODUCTION = """\
# Demo

A recorded exchange, with each reply whole. The agent looks at two functions by name, then replaces
one and renames a constant. Someone else edits `tax`, so the agent's next patch is refused, and the
refusal shows their line."""
OVER_MCP = """\
## The same over MCP

Through the official Python client, with `--tools split`. To record this page again, run
`bash .ci/run python tests/hosts/demo.py --write`."""


def exchange(run, path):
    """Each outcome is checked, so the prose can't outlive the behaviour."""

    def step(tool, argument, fails=False):
        failed, reply = run(tool, argument)
        assert failed == fails, reply
        return reply

    path.write_text(SOURCE)
    step("show", ["::total", "::tax"])
    step("patch", TOTAL)
    theirs = path.read_text().replace("return amount", "return abs(amount)")
    path.write_text(theirs)
    refusal = step("patch", TAX.format("amount"), fails=True)
    assert re.search(r"stale.*abs\(amount\)", refusal, re.S) and path.read_text() == theirs
    step("patch", TAX.format("abs(amount)"))
    assert path.read_text().endswith("round(abs(amount) * TAX_RATE, 2)\n")


def in_the_shell(project, env):
    rows = []

    def run(tool, argument):
        command = f"patch <<'EOF'\n{argument}EOF"
        if tool == "show":
            command = " ".join([tool, *argument])
        done = subprocess.run(
            ["/bin/sh", "-c", f"{FSTATE} {command}"],
            cwd=project,
            env=env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        if done.returncode:
            rows.append("$ # someone else edits tax\n")
        rows.append("$ fstate " + command.replace("\n", "\n> ") + "\n" + done.stdout)
        return bool(done.returncode), done.stdout

    exchange(run, Path(project, "cart.py"))
    return f"```console\n{''.join(rows)}```"


def over_mcp(project, env):
    rows = []
    with python_client("auto", {**env, "HLEDIT_CWD": project}, "--tools", "split") as (*_, call):

        def run(tool, argument):
            arguments = {"places" if tool == "show" else "patch": argument}
            failed, reply = call(tool, **arguments)
            rows.append(f"> {tool} {json.dumps(arguments)}\n{reply}\n")
            return failed, reply

        exchange(run, Path(project, "cart.py"))
    return "```text\n" + "\n".join(rows) + "```"


def recorded(door):
    with tempfile.TemporaryDirectory() as project, tempfile.TemporaryDirectory() as home:
        return door(project, {"HOME": home, "FSTATE_HOME": home})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="rewrite the page")
    write = parser.parse_args().write
    fresh = "\n\n".join([INTRODUCTION, recorded(in_the_shell), OVER_MCP, recorded(over_mcp)]) + "\n"
    if write:
        PAGE.write_text(fresh)
    drift = "".join(
        difflib.unified_diff(
            PAGE.read_text().splitlines(True), fresh.splitlines(True), "kept", "now"
        )
    )
    if drift:
        sys.exit(f"{drift}\n{__doc__}")
    print("docs/demo.md is current")


if __name__ == "__main__":
    main()
