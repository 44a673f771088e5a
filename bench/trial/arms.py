"""The arms: what each one installs, and the brief that presents it to the model.

No brief speaks of economy or counting, and none prefers a tool. The arms that exist only for
reference do say what the shell may be used for.
"""

from __future__ import annotations

import re
import shutil
from pathlib import Path
from typing import NamedTuple

import host
import relay
from runs import Run

ADVICE = Path(__file__).with_name("advice.md")

BRIEF = """\
# Your workplace

You are a coding agent, and the user's request is at the end of this page. The user's repository
is reached only through the program below, which stands for your tools. Use your own shell only
to run it, exactly in this form, with nothing before or after it and no pipe. Don't read,
search, run or change anything in any other way, don't use any other tool of your own, and don't
look outside the repository for answers.

```sh
{x} <<'END_OF_CALLS'
@call Bash
git status --short
END_OF_CALLS
```

Each line `@call TOOL` starts a tool call. If you intend to make several calls and none needs
another's reply, put them in the same block: they run in order. Send one block, and read its
reply before you send the next.

When the work is done, answer with one line: `done`, or `not done:` and the reason.

# Tools

`@call Bash`, then shell text on the lines below: runs it in a new shell at the repository's
root. Output is limited to 30,000 characters. There, `t [ARGUMENTS]` runs the project's tests,
and `t format` its formatter.{shell_rule}

{tools}# The user's request

{request}"""

SKILL_TOOL = """\
`@call Skill {"skill": "NAME"}`: loads a skill's instructions. When a task matches a skill's
description, load the skill first. The following skills are available:"""

MCP_TOOLS = """\
`@call NAME {JSON arguments}`: calls one of the tools below. An argument named `patch` is left
out of the JSON, and written as plain lines below the `@call` line, with no quoting or escaping.
The JSON may be left out if it is empty."""

HOST_TOOLS = """\
`@call Read {"file_path": ..., "offset": 1, "limit": 2000}`: gives a file's numbered lines.

`@call Edit {"file_path": ..., "old_string": ..., "new_string": ..., "replace_all": false}`:
replaces exact, unique text.

`@call Write {"file_path": ...}`, then the content on the lines below: writes a file."""


class Arm(NamedTuple):
    label: str
    colour: str
    extra: str = ""  # what it has beside the shell
    shell_only_for: str = ""


ARMS = {
    "shell": Arm("shell", "#b9b9b9"),
    "advice": Arm("shell and advice (control)", "#d9c9a3", "advice"),
    "both": Arm("shell and fstate's skill", "#2f9e77", "loaded skill"),
    "both-mcp": Arm("shell and fstate's MCP tools", "#8fd3bc", "mcp"),
    "both-unloaded": Arm("shell and the skill, not yet loaded", "#6f9fc9", "skill"),
    "host": Arm("a host's own tools", "#c9a3a3", "host", "`t`, `rg`, `ls` and `git diff`"),
    "skill": Arm("the skill alone", "#6f9fc9", "loaded skill", "`t` and fstate"),
    "mcp": Arm("the MCP tools alone", "#a9c6e0", "mcp", "`t`"),
}
MAIN_ARMS = ["shell", "advice", "both", "both-mcp"]


class Equipment(NamedTuple):
    tool_names: list[str]
    usage: str = ""  # the host's own words, which are part of every starting context
    manual: str = ""  # what the arm adds to that context, and pays for


def equip(run: Run, arm: Arm, product: Path) -> Equipment:
    if arm.extra == "advice":
        return Equipment([], manual=ADVICE.read_text("utf-8").strip())
    if arm.extra == "host":
        return Equipment(["Read", "Edit", "Write"], HOST_TOOLS)
    if arm.extra == "mcp":
        shutil.copytree(product, run.server)
        server = relay.Server(run.server, run.repo, {"FSTATE_HOME": str(run.rig / "cache")})
        with server.process:
            tools = server.tools()
        manual = "\n".join([server.instructions, *map(relay.compact, tools)]).strip()
        return Equipment([tool["name"] for tool in tools], MCP_TOOLS, manual)
    if arm.extra in ("skill", "loaded skill"):
        shutil.copytree(product, run.skill)
        fields, _ = host.read_skill(run.skill)
        listing = f"- {fields['name']}: {fields['description']}"
        if arm.extra == "skill":
            return Equipment(["Skill"], SKILL_TOOL, listing)
        manual = f"{listing}\n\n{host.load_skill(run, fields['name'])}"
        return Equipment([], "This skill is loaded:", manual)
    return Equipment([])


def brief(run: Run, arm: Arm, equipment: Equipment) -> str:
    rule = f" Use the shell only for {arm.shell_only_for}." if arm.shell_only_for else ""
    tools = "".join(f"{part}\n\n" for part in (equipment.usage, equipment.manual) if part)
    request = run.tasks()[0].text
    return BRIEF.format(x=run.folder / "x", shell_rule=rule, tools=tools, request=request)


def stale_advice(product: Path) -> list[str]:
    """The sentences of the control's advice that the manual no longer has."""
    manual = " ".join((product / "SKILL.md").read_text("utf-8").split())
    sentences = re.split(r"(?<=\.) ", " ".join(ADVICE.read_text("utf-8").split()))
    return [sentence for sentence in sentences if sentence not in manual]
