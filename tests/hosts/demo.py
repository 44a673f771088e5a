"""Checks docs/demo.md against a real session. To rewrite it: bash .ci/run python tests/hosts/demo.py --write"""

import argparse
import difflib
import json
import re
import sys
import tempfile
from pathlib import Path

from clients import python_client
from harness import ROOT

PAGE = ROOT / "docs/demo.md"
SOURCE = """\
def find_user(users, name):
    if name in users:
        return users[name]
    return None


def find_group(groups, name):
    if name in groups:
        return groups[name]
    return None
"""
ADDED = '''\
"""Look-ups by name.

Names are case-sensitive.
"""


'''


def transcript(call, path):
    """The page's paragraphs. Each call's outcome is checked, so the prose can't outlive the behaviour."""
    page = []

    def step(prose, op, fails=False, **arguments):
        arguments = {"op": op, "path": path.name, **arguments}
        failed, reply = call(**arguments)
        assert failed == fails, reply
        page.extend([prose, f"```json\n{json.dumps(arguments)}\n```", f"```text\n{reply}\n```"])
        return reply

    def receipt(reply):
        return re.search(r"\b[0-9a-f]{6,}:[\d,-]+", reply.splitlines()[-1])[0]

    page += [
        "# Demo",
        "A session with the `hledit` tool, recorded through the official Python MCP client. Each call is followed by\n"
        "its whole reply. To record it again, run `bash .ci/run python tests/hosts/demo.py --write`.",
        "## A stale write is refused",
    ]
    path.write_text(SOURCE)
    anchor = re.search(
        r"^10#\w+", step("The agent reads a file. Each line has an anchor.", "read"), re.M
    )[0]

    path.write_text(ADDED + SOURCE)
    change = "    raise KeyError(name)"
    refusal = step(
        "Someone else adds six lines at the top. Line 10 is now the `return None` of `find_user`: the same text\n"
        "under the same number. The agent, unaware, edits line 10 to change `find_group`. Nothing is written.",
        "edit",
        fails=True,
        anchor=anchor,
        content=change,
    )
    assert path.read_text() == ADDED + SOURCE

    page.append("## The remap lands")
    remap = re.search(rf"{anchor} -> (\S+)", refusal)[1]
    step(
        "The refusal says where the line went, so the retry needs no read.",
        "edit",
        anchor=remap,
        content=change,
    )
    assert path.read_text().splitlines() == [*(ADDED + SOURCE).splitlines()[:-1], change]

    page.append("## A cached read")
    since = receipt(step("A read ends with a receipt.", "read"))
    reply = step("Passed back as `since`, it makes the next read one line.", "read", since=since)
    assert "unchanged" in reply and "\n" not in reply, reply
    path.write_text(path.read_text().replace("users[name]", "users[name].copy()"))
    reply = step(
        "After someone else changes a line, the same call gives the difference.",
        "read",
        since=since,
    )
    assert ".copy()" in reply and "find_group" not in reply, reply
    return "\n\n".join(page) + "\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="rewrite the page")
    write = parser.parse_args().write
    with tempfile.TemporaryDirectory() as project, tempfile.TemporaryDirectory() as home:
        with python_client("auto", {"HLEDIT_CWD": project, "HOME": home, "FSTATE_HOME": home}) as (
            _,
            _,
            call,
        ):
            fresh = transcript(call, Path(project, "lookup.py"))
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
