"""Keeps the recorded scores, and shows them as a table and a chart.

A ratio is a mean over the mean of the same set's latest round of shell runs. A run that failed its
check counts like any other, and the table says how many passed. A run that changed files other
than through x is left out, and the note below the table says how many did.
"""

from __future__ import annotations

import json
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import scores
from arms import ARMS, MAIN_ARMS
from scores import Score

CHART_WIDTH = 760
BARS_LEFT = 280
BARS_WIDTH = 400
ROW_HEIGHT = 20


class Group(NamedTuple):
    """The runs of one set, arm and round."""

    task_set: str
    arm: str
    round: int
    runs: list[Score]
    shell_runs: list[Score]

    def values(self, field: str) -> list[int]:
        return [getattr(run, field) for run in self.runs]

    def ratios(self, field: str) -> list[float]:
        if not self.shell_runs:
            return []
        shell = mean(getattr(run, field) for run in self.shell_runs)
        return [value / shell for value in self.values(field)]


def load(path: Path) -> list[Score]:
    if not path.exists():
        return []
    return [Score(**row) for row in json.loads(path.read_text("utf-8"))]


def record(path: Path, results: list[Score]) -> None:
    """A run that is recorded again replaces its earlier row."""
    runs = {(score.round, score.run): score for score in [*load(path), *results]}
    rows = ",\n".join(json.dumps(runs[key]._asdict()) for key in sorted(runs))
    path.write_text(f"[\n{rows}\n]\n", "utf-8")


def rounds_of(results: list[Score], task_set: str, arm: str) -> list[list[Score]]:
    runs = [score for score in results if (score.task_set, score.arm) == (task_set, arm)]
    numbers = sorted({run.round for run in runs})
    return [[run for run in runs if run.round == number] for number in numbers]


def grouped(results: list[Score], every_round: bool = False) -> list[Group]:
    results = [score for score in results if not score.changed_outside]
    groups = []
    for task_set in sorted({score.task_set for score in results}):
        shell_rounds = rounds_of(results, task_set, "shell")
        shell_runs = shell_rounds[-1] if shell_rounds else []
        for arm in ARMS:
            rounds = rounds_of(results, task_set, arm)
            for runs in rounds if every_round else rounds[-1:]:
                groups.append(Group(task_set, arm, runs[0].round, runs, shell_runs))
    return groups


def tables(results: list[Score], every_round: bool = False) -> str:
    note = (
        "The bill is in input tokens. The context starts at"
        f" {scores.START_TOKENS:,} tokens plus the manual, which costs {scores.ADD_PRICE} a token."
        f"\nEach turn costs {scores.RESEND_PRICE} for each token already in the context,"
        f" {scores.WRITE_PRICE} for each that the model writes, and {scores.ADD_PRICE} for each"
        "\nthat it adds. These weights are a model of a provider's prices. A model made every run."
    )
    if left_out := sum(bool(score.changed_outside) for score in results):
        note += f"\nRuns left out because they changed files outside the rig: {left_out}."
    return f"{overview(grouped(results))}\n{details(grouped(results, every_round))}\n{note}\n"


def overview(groups: list[Group]) -> str:
    """A row for each arm: the mean of its sets' ratios."""
    rows = [["against the shell", "sets", "runs", "passed", "bill", "by set", "tokens", "turns"]]
    for arm in ARMS:
        sets = [group for group in groups if group.arm == arm and group.shell_runs]
        if not sets or arm == "shell":
            continue
        passed = [value for group in sets for value in group.values("passed")]
        bill, tokens, turns = (
            [mean(group.ratios(field)) for group in sets] for field in ("bill", "tokens", "turns")
        )
        row = [ARMS[arm].label, str(len(sets)), str(len(passed)), str(sum(passed))]
        row += [f"**{ratio(bill)}**", spread(bill), ratio(tokens), ratio(turns)]
        rows.append(row)
    return markdown(rows)


def details(groups: list[Group]) -> str:
    header = ["set", "arm", "round", "runs", "passed", "bill", "of shell", "by run"]
    rows = [[*header, "tokens", "of shell", "turns", "of shell"]]
    for group in groups:
        row = [group.task_set, ARMS[group.arm].label, str(group.round)]
        row += [str(len(group.runs)), str(sum(group.values("passed")))]
        row += [f"{mean(group.values('bill')):,.0f}", ratio(group.ratios("bill"))]
        row += [spread(group.ratios("bill"))]
        row += [f"{mean(group.values('tokens')):,.0f}", ratio(group.ratios("tokens"))]
        row += [f"{mean(group.values('turns')):.1f}", ratio(group.ratios("turns"))]
        rows.append(row)
    return markdown(rows)


def ratio(ratios: list[float]) -> str:
    return f"{mean(ratios):.2f}" if ratios else ""


def spread(ratios: list[float]) -> str:
    return f"{min(ratios):.2f}-{max(ratios):.2f}" if ratios else ""


def markdown(rows: list[list[str]]) -> str:
    header, *body = rows
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *body])


def bar(group: Group, top: int, scale: float) -> list[str]:
    ratios = group.ratios("bill")
    label, colour = ARMS[group.arm].label, ARMS[group.arm].colour
    figure = f"{ratio(ratios)} (n={len(ratios)})"
    shapes = [
        f'<text x="{BARS_LEFT - 8}" y="{top + 12}" text-anchor="end">{label}</text>',
        f'<rect x="{BARS_LEFT}" y="{top}" width="{mean(ratios) * scale:.0f}" height="16"'
        f' fill="{colour}"/>',
        f'<text x="{CHART_WIDTH - 8}" y="{top + 12}" text-anchor="end">{figure}</text>',
    ]
    for share in ratios:
        shapes.append(
            f'<circle cx="{BARS_LEFT + share * scale:.0f}" cy="{top + 8}" r="3"'
            ' fill="#222" stroke="white"/>'
        )
    return shapes


def chart(groups: list[Group]) -> str:
    """Draws the main arms of the sets that have shell runs to compare with."""
    groups = [group for group in groups if group.shell_runs and group.arm in MAIN_ARMS]
    largest = max((share for group in groups for share in group.ratios("bill")), default=1)
    scale = BARS_WIDTH / largest
    shapes = [
        '<text x="12" y="22" font-weight="bold">'
        "A model's bill for real tasks with fstate as installed, as a share of a shell's</text>",
        '<text x="12" y="40" fill="#555">'
        "A bar is the mean of n runs, and a dot is one run."
        " The bill's weights are a model of a provider's prices.</text>",
    ]
    top = 44
    for group in groups:
        if group.arm == "shell":  # Each set opens with it.
            top += 14
            shapes.append(f'<text x="12" y="{top + 12}" font-weight="bold">{group.task_set}</text>')
        shapes += bar(group, top, scale)
        top += ROW_HEIGHT
    shapes.append(
        f'<path d="M{BARS_LEFT + scale:.0f} 52V{top + 2}" stroke="#555" stroke-dasharray="3"/>'
    )
    size = f'width="{CHART_WIDTH}" height="{top + 12}"'
    opening = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">',
        f'<rect {size} fill="white"/>',
    ]
    return "\n".join([*opening, *shapes, "</svg>\n"])
