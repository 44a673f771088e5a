"""A run's bill, and whether it passed its check.

The bill is in input tokens. The context starts at 20,000 tokens, which every arm has cached, plus
the manual, which costs 1.25 a token. Each turn then costs 0.1 for each token already in the
context, 5 for each that the model writes, and 1.25 for each that it adds, call and reply. These
weights are a model of a provider's prices.
"""

from __future__ import annotations

import json
import subprocess
from pathlib import Path
from typing import NamedTuple

from runs import Run, Turn

START_TOKENS = 20_000
RESEND_PRICE = 0.1
WRITE_PRICE = 5
ADD_PRICE = 1.25

TOKENIZER = "gpt-tokenizer@4.1.2"
COUNT_TOKENS = """
const { encode } = require("gpt-tokenizer/encoding/o200k_base");
const texts = JSON.parse(require("fs").readFileSync(0, "utf8"));
console.log(JSON.stringify(texts.map((t) => encode(t, { disallowedSpecial: new Set() }).length)));
"""


class Score(NamedTuple):
    round: int
    run: str
    task_set: str
    arm: str
    product: str
    passed: bool
    bill: int
    tokens: int  # each once: written + read + manual
    turns: int
    written: int
    read: int
    manual: int
    changed_outside: list[str]  # If there are any, the run went round x and its bill is unknown.


def count_tokens(runs: list[Run], tokenizer: Path) -> dict[str, int]:
    """The size of every manual, call and reply of these runs."""
    calls = [call for run in runs for turn in run.turns() for call in turn.calls]
    manuals = {run.settings().manual for run in runs}
    texts = list(manuals | {text for call in calls for text in (call.text, call.reply)})
    command = ["node", "-e", COUNT_TOKENS]
    counts = subprocess.check_output(command, cwd=tokenizer, input=json.dumps(texts), text=True)
    return dict(zip(texts, json.loads(counts)))


def sizes(turn: Turn, tokens: dict[str, int]) -> tuple[int, int]:
    """The tokens written and read."""
    written = sum(tokens[call.text] for call in turn.calls)
    return written, sum(tokens[call.reply] for call in turn.calls)


def turn_costs(manual: int, turn_sizes: list[tuple[int, int]]) -> list[float]:
    context = START_TOKENS + manual
    costs = []
    for written, read in turn_sizes:
        costs.append(RESEND_PRICE * context + WRITE_PRICE * written + ADD_PRICE * (written + read))
        context += written + read
    return costs


def score(run: Run, tokens: dict[str, int]) -> Score:
    settings = run.settings()
    turns = run.turns()
    turn_sizes = [sizes(turn, tokens) for turn in turns]
    written, read = map(sum, zip(*turn_sizes))
    manual = tokens[settings.manual]
    outside = {name for turn in turns for name in turn.changed_before} | {*run.changed_files()}
    return Score(
        round=settings.round,
        run=run.folder.name,
        task_set=settings.task_set,
        arm=settings.arm,
        product=settings.product,
        passed=passes_check(run),
        bill=round(ADD_PRICE * manual + sum(turn_costs(manual, turn_sizes))),
        tokens=written + read + manual,
        turns=len(turns),
        written=written,
        read=read,
        manual=manual,
        changed_outside=sorted(outside),
    )


def passes_check(run: Run) -> bool:
    """Leaves the check's output in .rig/check.log. A check that passed is not run again."""
    turns = run.progress().turns
    if run.load("passed_at_turn") == turns:
        return True
    with (run.rig / "check.log").open("w", encoding="utf-8") as log:
        left = len(run.tasks()) - run.progress().tasks_given
        if left:
            print(f"{left} tasks were never asked for.", file=log)
        passed = not left and run.in_set("check", stdout=log, stderr=log).returncode == 0
    if passed:
        run.save("passed_at_turn", turns)
    return passed


def describe(run: Run, result: Score) -> str:
    verdict = "passes" if result.passed else f"FAILS: see {run.rig}/check.log"
    if result.changed_outside:
        verdict += f"; WENT ROUND x, so it is left out: {' '.join(result.changed_outside[:3])}"
    return (
        f"{result.run} {result.task_set:<12}{result.arm:<12}bill {result.bill:>8,}"
        f"  tokens {result.tokens:>7,}  turns {result.turns:>3}  {verdict}"
    )
