"""Keeps the recorded scores, and shows them as a table and a chart.

A ratio is a mean over the mean of the same set's latest round of shell runs. A run that failed its
check counts like any other, and the table says how many passed.
"""

from __future__ import annotations

import json
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from scores import Score

COLOURS = {"shell": "#b9b9b9", "host": "#d9c9a3", "skill": "#2f9e77", "mcp": "#8fd3bc"}
LABELS = {"shell": "shell", "host": "host's tools", "skill": "fstate, skill", "mcp": "fstate, MCP"}
CHART_WIDTH = 740
BARS_LEFT = 200
BARS_WIDTH = 470
ROW_HEIGHT = 20


class Group(NamedTuple):
    """The runs of one set, arm and round."""

    task_set: str
    arm: str
    round: int
    runs: list[Score]
    shell_runs: list[Score]

    def ratios(self, field: str) -> list[float]:
        if not self.shell_runs:
            return []
        shell = mean(getattr(run, field) for run in self.shell_runs)
        return [getattr(run, field) / shell for run in self.runs]


def load(path: Path) -> list[Score]:
    if not path.exists():
        return []
    return [Score(**row) for row in json.loads(path.read_text("utf-8"))]


def record(path: Path, scores: list[Score]) -> None:
    """A run that is recorded again replaces its earlier row."""
    runs = {(score.name, score.started): score for score in [*load(path), *scores]}
    rows = ",\n".join(json.dumps(score._asdict()) for score in runs.values())
    path.write_text(f"[\n{rows}\n]\n", "utf-8")


def rounds_of(scores: list[Score], task_set: str, arm: str) -> list[list[Score]]:
    runs = [score for score in scores if (score.task_set, score.arm) == (task_set, arm)]
    numbers = sorted({run.round for run in runs})
    return [[run for run in runs if run.round == number] for number in numbers]


def grouped(scores: list[Score], every_round: bool) -> list[Group]:
    groups = []
    for task_set in sorted({score.task_set for score in scores}):
        shell_rounds = rounds_of(scores, task_set, "shell")
        shell_runs = shell_rounds[-1] if shell_rounds else []
        for arm in LABELS:
            rounds = rounds_of(scores, task_set, arm)
            for runs in rounds if every_round else rounds[-1:]:
                groups.append(Group(task_set, arm, runs[0].round, runs, shell_runs))
    return groups


def figures(group: Group, field: str, decimals: int) -> list[str]:
    """The mean, the range and the ratio."""
    values = [getattr(run, field) for run in group.runs]
    ratios = group.ratios(field)
    ratio = f"{mean(ratios):.2f}" if ratios else ""
    return [f"{mean(values):,.{decimals}f}", f"{min(values):,}-{max(values):,}", ratio]


def table(groups: list[Group]) -> str:
    header = ["set", "arm", "round", "runs", "passed"]
    header += ["tokens", "range", "of shell", "turns", "range", "of shell"]
    rows = [header, ["---" for _ in header]]
    for group in groups:
        passed = [run for run in group.runs if run.passed]
        row = [group.task_set, LABELS[group.arm], str(group.round)]
        row += [str(len(group.runs)), str(len(passed))]
        rows.append(row + figures(group, "tokens", 0) + figures(group, "turns", 1))
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def bar(group: Group, top: int, scale: float) -> list[str]:
    ratios = group.ratios("tokens")
    shapes = [
        f'<text x="{BARS_LEFT - 8}" y="{top + 12}" text-anchor="end">{LABELS[group.arm]}</text>',
        f'<rect x="{BARS_LEFT}" y="{top}" width="{mean(ratios) * scale:.0f}" height="16"'
        f' fill="{COLOURS[group.arm]}"/>',
        f'<text x="{CHART_WIDTH - 16}" y="{top + 12}" text-anchor="end">{mean(ratios):.2f}</text>',
    ]
    for ratio in ratios:
        shapes.append(
            f'<circle cx="{BARS_LEFT + ratio * scale:.0f}" cy="{top + 8}" r="3"'
            ' fill="#222" stroke="white"/>'
        )
    return shapes


def chart(groups: list[Group]) -> str:
    """Draws the sets that have shell runs to compare with."""
    groups = [group for group in groups if group.shell_runs]
    largest = max((ratio for group in groups for ratio in group.ratios("tokens")), default=1)
    scale = BARS_WIDTH / largest
    shapes = [
        '<text x="12" y="22" font-weight="bold">'
        "Tokens that a model spent on real tasks, as a share of a plain shell's</text>",
        '<text x="12" y="40" fill="#555">'
        "Calls, replies and manual. A bar is the mean, and a dot is one run.</text>",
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
