"""Counts a run's log.

The totals are exact: o200k tokens of each call, each reply and the manual. The split by command
is close: a pipeline goes to its first program, and a call's tokens are shared among its commands
by their length.
"""

from __future__ import annotations

import json
import re
import subprocess
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from runs import Run

TOKENIZER = "gpt-tokenizer@4.1.2"
COUNT_TOKENS = """
const { encode } = require("gpt-tokenizer/encoding/o200k_base");
const texts = JSON.parse(require("fs").readFileSync(0, "utf8"));
console.log(JSON.stringify(texts.map((t) => encode(t, { disallowedSpecial: new Set() }).length)));
"""

OWN_PROGRAMS = {
    "host": {"rg", "ls", "git diff", "Read", "Edit", "Write"},
    "skill": {"fstate"},
    "mcp": {"tool"},
}
SHELL = "(shell)"  # the name for all that only joins commands together
SHELL_WORDS = {"", ":", "[", "[[", "case", "cd", "echo", "exit", "export", "false", "for"}
SHELL_WORDS |= {"local", "printf", "read", "set", "shift", "test", "true"}


class Step(NamedTuple):
    """One command or pipeline of a turn."""

    names: list[str]  # of its programs, such as "rg" or "fstate show"
    text: str
    output: str

    @property
    def name(self) -> str:
        return next((name for name in self.names if name != SHELL), SHELL)


class Turn(NamedTuple):
    call: str
    steps: list[Step]

    @property
    def reply(self) -> str:
        """Without what t printed, which is free wherever it is called from."""
        return "".join(step.output for step in self.steps if step.name != "t")


class Score(NamedTuple):
    name: str
    task_set: str
    arm: str
    started: str
    product: str
    passed: bool
    turns: int
    tokens: int
    written: int
    read: int
    manual: int
    commands: dict[str, dict[str, int]]  # for each: calls, written and read
    other_tools: dict[str, int]  # calls of programs that aren't the arm's own
    round: int = 1


def command_name(text: str) -> str:
    first_line = text.partition("\n")[0]
    unassigned = re.sub(r"""^(\w+=("[^"]*"|'[^']*'|\$\(.*\)|\S*)\s*)+""", "", first_line)
    program, argument, *_ = [*unassigned.split(), "", ""]
    program = program.strip("\"'").rpartition("/")[2]
    feeds_a_pipe = program == "cat" and argument.startswith("<<") and ">" not in first_line
    if program in SHELL_WORDS or program.startswith("((") or feeds_a_pipe:
        return SHELL
    if program in ("fstate", "tool", "git"):
        return f"{program} {argument}".strip()
    return re.sub(r"^python[\d.]*$", "python", program)


def parse_turn(entry: dict[str, Any]) -> Turn:
    call = entry["call"]
    steps: list[Step] = []
    for text, output in entry["steps"]:
        step = Step([command_name(text)], text, output)
        opening = r"\s+".join(map(re.escape, text.partition("\n")[0].split()[:2]))
        is_piped = re.search(rf"(?<!\|)\|\s*{opening}", call)
        if steps and is_piped and not steps[-1].output:
            source = steps.pop()
            step = Step(source.names + step.names, f"{source.text} | {text}", output)
        if text or output:
            steps.append(step)
    return Turn(call, steps)


def count_tokens(texts: list[str], tokenizer: Path) -> dict[str, int]:
    command = ["node", "-e", COUNT_TOKENS]
    counts = subprocess.check_output(command, cwd=tokenizer, input=json.dumps(texts), text=True)
    return dict(zip(texts, json.loads(counts)))


def by_command(turns: list[Turn], tokens: dict[str, int]) -> dict[str, dict[str, int]]:
    calls: Counter[str] = Counter()
    written: Counter[str] = Counter()
    read: Counter[str] = Counter()
    for turn in turns:
        # A loop's body runs many times, but was written once.
        names = {step.text: step.name for step in turn.steps}
        length = sum(tokens[text] for text in names) or 1
        for text, name in names.items():
            written[name] += round(tokens[turn.call] * tokens[text] / length)
        for step in turn.steps:
            calls[step.name] += 1
            if step.name != "t":
                read[step.name] += tokens[step.output]
    return {
        name: {"calls": calls[name], "written": written[name], "read": read[name]}
        for name, _ in (written + read).most_common()
    }


def other_tools(turns: list[Turn], arm: str) -> dict[str, int]:
    if arm not in OWN_PROGRAMS:
        return {}
    allowed = {SHELL, "t", *OWN_PROGRAMS[arm]}
    steps = [step for turn in turns for step in turn.steps if step.name != "t"]
    names = [name for step in steps for name in step.names]
    return dict(Counter(name for name in names if not {name, name.split()[0]} & allowed))


def passes_check(run: Run) -> bool:
    """Leaves the check's output in .rig/check.log."""
    with (run.rig / "check.log").open("w", encoding="utf-8") as log:
        left = len(run.tasks()) - run.progress().tasks_given
        if left:
            print(f"{left} tasks were never asked for.", file=log, flush=True)
        status = run.in_set("check", stdout=log, stderr=log).returncode
    return status == 0 and not left


def score(run: Run, tokenizer: Path) -> Score:
    settings = run.settings()
    turns = [parse_turn(json.loads(line)) for line in run.log.read_text("utf-8").splitlines()]
    manual = run.manual.read_text("utf-8")
    texts = [manual]
    for turn in turns:
        texts += [turn.call, turn.reply]
        texts += [text for step in turn.steps for text in (step.text, step.output)]
    tokens = count_tokens(texts, tokenizer)
    written = sum(tokens[turn.call] for turn in turns)
    read = sum(tokens[turn.reply] for turn in turns)
    return Score(
        name=run.folder.name,
        task_set=settings.task_set,
        arm=settings.arm,
        started=settings.started,
        product=settings.product,
        passed=passes_check(run),
        turns=len(turns),
        tokens=written + read + tokens[manual],
        written=written,
        read=read,
        manual=tokens[manual],
        commands=by_command(turns, tokens),
        other_tools=other_tools(turns, settings.arm),
    )


def describe(result: Score) -> str:
    verdict = "passes" if result.passed else "FAILS (see .rig/check.log)"
    lines = [
        f"{result.name} ({result.task_set}, {result.arm}): {result.turns} turns;"
        f" {result.written} written + {result.read} read + {result.manual} manual"
        f" = {result.tokens} tokens; check {verdict}"
    ]
    for name, spent in result.commands.items():
        share = (spent["written"] + spent["read"]) / result.tokens
        lines.append(
            f"  {name:<16}{spent['calls']:>4} calls{spent['written']:>7} written"
            f"{spent['read']:>7} read{share:>5.0%}"
        )
    if result.other_tools:
        uses = ", ".join(f"{name} ({count})" for name, count in result.other_tools.items())
        lines.append(f"  other tools used: {uses}")
    return "\n".join(lines)
