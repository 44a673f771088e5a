"""Shows where a bill went.

A call is charged for all that its tokens cost until the run's end: written, added, and sent again
in each later turn. So the charges add up to the bill. Within a shell call they are shared among the
commands by characters, and a pipeline goes to its first program.
"""

from __future__ import annotations

import re
from collections import defaultdict
from typing import Callable, Iterable, NamedTuple

import relay
import scores
from runs import Call, Run
from scores import ADD_PRICE, RESEND_PRICE, START_TOKENS, WRITE_PRICE

GLUE = "(shell glue)"  # all that only joins commands together
GLUE_WORDS = {"", ":", "[", "[[", "case", "cd", "echo", "exit", "export", "false", "for"}
GLUE_WORDS |= {"local", "printf", "read", "set", "shift", "test", "true"}

# A Python one-off may be an edit or an experiment, so it is a kind of its own.
KINDS = {
    "read by shell": r"cat|sed|head|tail|awk|nl|Read",
    "read by fstate": r"(fstate|mcp) (show|read|digest)",
    "search by shell": r"rg|grep|git grep|find|ls|wc|git ls-files",
    "search by fstate": r"(fstate|mcp) (grep|explore)",
    "edit by shell": r"sed -i|cat >|perl|tee|patch|git apply|Edit|Write",
    "edit by fstate": r"(fstate|mcp) (patch|edit|write|undo)",
    "python one-offs": r"python",
    "review by git": r"git (diff|status|show|log)",
    "review by fstate": r"(fstate|mcp) (changes|diff)",
    "tests and tasks": r"t|t next|t format|pytest",
    "manual": r"\(manual\)|Skill",
    "starting context": r"\(starting context\)",
}
WARNING = re.compile(r"^\W*warning: .*$", re.M)
PEEK = re.compile(r"\.rig\b|/upstream/")


class Step(NamedTuple):
    """A tool call, or one command or pipeline of a shell call."""

    name: str  # such as "rg", "fstate show" or "mcp show"
    text: str
    output: str


class Charge(NamedTuple):
    run: str
    turn: int
    step: Step
    written: float
    read: float
    cost: float
    refused: bool = False

    @property
    def where(self) -> str:
        return f"run {self.run} turn {self.turn}"


def summary(title: str, runs: list[Run], tokens: dict[str, int], top: int) -> str:
    charges = [charge for run in runs for charge in charges_of(run, tokens)]
    bill = sum(charge.cost for charge in charges) / len(runs)
    turns = sum(len(run.turns()) for run in runs) / len(runs)
    lines = [f"## {title}: {len(runs)} runs; a run's mean is {bill:,.0f} in {turns:.1f} turns"]
    lines += shares("kind", charges, len(runs), kind_of)
    lines += shares("command", charges, len(runs), lambda name: name)[: 2 * top + 2]
    made = [charge for charge in charges if charge.turn]
    largest = sorted(made, key=lambda charge: charge.read, reverse=True)[:top]
    lines += section(
        "largest replies",
        (f"{c.where}: {c.read:,.0f} tokens: {brief(c.step.text)}" for c in largest),
    )
    lines += section(
        "refused",
        (f"{c.where}, {c.step.name}: {brief(c.step.output, 240)}" for c in made if c.refused),
    )
    edits = [charge for charge in made if kind_of(charge.step.name) == "edit by fstate"]
    lines += section(
        "warnings",
        (f"{c.where}: {brief(row, 240)}" for c in edits for row in WARNING.findall(c.step.output)),
    )
    lines += section("to look at", (remark for run in runs for remark in remarks(run)))
    return "\n".join(lines) + "\n"


def by_turn(run: Run, tokens: dict[str, int]) -> str:
    turns = run.turns()
    sizes = [scores.sizes(turn, tokens) for turn in turns]
    costs = scores.turn_costs(tokens[run.settings().manual], sizes)
    lines = ["turn task written    read     cost  commands"]
    for number, (turn, (written, read), cost) in enumerate(zip(turns, sizes, costs), 1):
        names = [step.name for call in turn.calls for step in steps_of(call) if step.name != GLUE]
        listed = ", ".join(dict.fromkeys(names))
        if any(call.failed for call in turn.calls):
            listed += " (failed)"
        lines.append(f"{number:>4}{turn.task:>5}{written:>8,}{read:>8,}{cost:>9,.0f}  {listed}")
    return "\n".join(lines) + "\n"


def transcript(run: Run, numbers: list[int], reply_lines: int | None) -> str:
    lines = []
    for number, turn in enumerate(run.turns(), 1):
        if numbers and number not in numbers:
            continue
        for call in turn.calls:
            reply = call.reply.splitlines()
            lines += [f"=== turn {number}, {call.tool}", call.text, f"--- {len(reply)} lines"]
            lines += reply[:reply_lines]
    return "\n".join(lines)


def shares(title: str, charges: list[Charge], runs: int, key: Callable[[str], str]) -> list[str]:
    groups = defaultdict(list)
    for charge in charges:
        groups[key(charge.step.name)].append(charge)
    costs = {name: sum(charge.cost for charge in group) for name, group in groups.items()}
    lines = ["", f"{title:<22}{'calls':>7}{'written':>9}{'read':>9}{'bill':>10}{'share':>7}"]
    for name in sorted(costs, key=costs.__getitem__, reverse=True):
        group = groups[name]
        calls = sum(charge.turn > 0 for charge in group) / runs
        written = sum(charge.written for charge in group) / runs
        read = sum(charge.read for charge in group) / runs
        lines.append(
            f"{name[:21]:<22}{calls:>7.1f}{written:>9,.0f}{read:>9,.0f}"
            f"{costs[name] / runs:>10,.0f}{costs[name] / sum(costs.values()):>7.0%}"
        )
    return lines


def section(title: str, rows: Iterable[str]) -> list[str]:
    indented = [f"  {row}" for row in rows]
    return ["", f"{title}:", *indented] if indented else ["", f"{title}: none"]


def brief(text: str, width: int = 120) -> str:
    return re.sub(r"\S*/scripts/(?=fstate)", "", " | ".join(text.splitlines()))[:width]


def kind_of(name: str) -> str:
    return next((kind for kind, names in KINDS.items() if re.fullmatch(names, name)), "other")


def remarks(run: Run) -> Iterable[str]:
    turns = run.turns()
    tools = {call.tool for turn in turns for call in turn.calls}
    if "Skill" in run.settings().tool_names and "Skill" not in tools:
        yield f"run {run.folder.name} never loaded the skill"
    for number, turn in enumerate(turns, 1):
        where = f"run {run.folder.name} turn {number}"
        if turn.changed_before:
            yield f"{where}: changed outside x: {brief(' '.join(turn.changed_before))}"
        for call in turn.calls:
            if call.was_cut:
                yield f"{where}: the host cut the reply to: {brief(call.text)}"
            if PEEK.search(call.text):
                yield f"{where}: names the rig's own files: {brief(call.text)}"


def charges_of(run: Run, tokens: dict[str, int]) -> list[Charge]:
    name = run.folder.name
    turns = run.turns()
    manual = tokens[run.settings().manual]
    resent = RESEND_PRICE * len(turns)
    charges = [
        Charge(name, 0, Step("(starting context)", "", ""), 0, 0, resent * START_TOKENS),
        Charge(name, 0, Step("(manual)", "", ""), 0, manual, (ADD_PRICE + resent) * manual),
    ]
    for number, turn in enumerate(turns, 1):
        price = ADD_PRICE + RESEND_PRICE * (len(turns) - number)
        for call in turn.calls:
            steps = steps_of(call)
            # A loop's body runs many times, but was written once.
            texts = [step.text for step in steps]
            lengths = [len(text) / texts.count(text) for text in texts]
            writes = shared(tokens[call.text], lengths)
            reads = shared(tokens[call.reply], [len(step.output) for step in steps])
            for step, written, read in zip(steps, writes, reads):
                cost = WRITE_PRICE * written + price * (written + read)
                charges.append(Charge(name, number, step, written, read, cost, refused(call, step)))
    return charges


def shared(total: int, weights: list[float]) -> list[float]:
    whole = sum(weights)
    return [total * weight / whole if whole else total / len(weights) for weight in weights]


def refused(call: Call, step: Step) -> bool:
    if call.tool != "Bash":
        return call.failed
    return step.name.startswith("fstate") and bool(re.search(r"^ERROR", step.output, re.M))


def steps_of(call: Call) -> list[Step]:
    if not call.commands:
        return [Step(call.tool.replace(relay.PREFIX, "mcp "), call.text, call.reply)]
    steps: list[Step] = []
    for text, output in call.commands:
        step = Step(command_name(text, call.text), text, output)
        opening = r"\s+".join(map(re.escape, text.partition("\n")[0].split()[:2]))
        is_piped = re.search(rf"(?<!\|)\|\s*{opening}", call.text)
        # Bash reports a call of a function twice, and then the commands of its body.
        is_in_function = '"$@"' in text or (steps and steps[-1].text == text)
        if steps and not steps[-1].output and (is_piped or is_in_function):
            first = steps.pop()
            name = step.name if first.name == GLUE else first.name
            step = Step(name, f"{first.text} | {text}" if is_piped else first.text, output)
        steps.append(step)
    return steps


def command_name(text: str, script: str) -> str:
    """``script`` is the whole call, which may give fstate a short name by variable or function."""
    line = text.partition("\n")[0]
    line = re.sub(r"""^(\w+=("[^"]*"|'[^']*'|\$\(.*\)|\S*)\s*)+""", "", line)
    line = re.sub(r"""^(sh|bash|python3?) (?=\S*fstate|"?\$)""", "", line)
    program, argument, *_ = [*line.split(), "", ""]
    program = program.strip("\"'").rpartition("/")[2]
    is_short_name = program.startswith("$") or re.search(rf"\b{re.escape(program)} ?\(\)", script)
    if program in GLUE_WORDS or program.startswith("(("):
        return GLUE
    if program.startswith("fstate") or (is_short_name and "scripts/fstate" in script):
        return f"fstate {argument}"
    if program == "git" or (program == "t" and argument in ("next", "format")):
        return f"{program} {argument}"
    if program == "sed" and re.search(r" -\w*i", line):
        return "sed -i"
    if program == "cat" and re.search(r"(?<!2)>", line):
        return "cat >"
    if program == "cat" and argument.startswith("<<"):
        return GLUE
    return re.sub(r"^python[\d.]*$", "python", program)
