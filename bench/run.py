"""Measure fstate beside a shell and its peers, on the standard library's own code.

Needs npm, node, rg, git and GNU sed on PATH. It prints the tables of docs/benchmarks.md.
"""

import argparse
import os
import platform
import subprocess
import tempfile
from pathlib import Path

import speed
import tokens
from rig import ROOT, Rig

PAGE = ROOT / "docs/benchmarks.md"


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cells) + " |" for cells in lines)


def token_table(rig, seed):
    manuals = tokens.manuals(rig)
    rows = []
    for flow, spent in tokens.measure(rig, seed):
        native = spent[tokens.NATIVE]
        cells = [f"{spent[who] / native:.2f}" if who in spent else "" for who in manuals]
        rows.append([flow, f"{native:,.0f}", *cells])
    rows.append(["the manual or schemas, once, in tokens", "", *map(str, manuals.values())])
    return table(["flow", "native, tokens", *manuals], rows)


def figure(value):
    return f"{value:.2f}" if value < 10 else f"{value:.0f}"


def verdict(row):
    if row.target is None:
        return ""
    outcome = "met" if round(row.ratio, 2) <= row.target else "**missed**"
    against = f" of {row.against}" if row.against else ""
    return f"{row.target}{against} ({outcome})"


def speed_table(measured):
    rows = []
    for row in measured:
        values = ", ".join(f"{name} {figure(value)}" for name, value in row.values.items())
        rows.append([row.work, f"{values} {row.unit}", f"{row.ratio:.2f}", verdict(row)])
    return table(["work", "measured", "ratio", "target"], rows)


def setting():
    node = subprocess.check_output(["node", "--version"], text=True).strip().lstrip("v")
    machine = f"{platform.system()} {platform.machine()} with {os.cpu_count()} cores"
    return f"Measured on {machine}, Python {platform.python_version()} and Node {node}."


def measure(rig, only, seed):
    """Each section's name in the page, and its text."""
    yield "setting", setting()
    if only in (None, "tokens"):
        yield "tokens", token_table(rig, seed)
    if only in (None, "speed", "peers"):
        yield "peers", speed_table(speed.beside_peers(rig))
    if only in (None, "speed"):
        yield "own", speed_table(speed.on_its_own(rig))


def write_section(name, text):
    opening = f"<!-- {name} -->\n"
    above, rest = PAGE.read_text("utf-8").split(opening)
    below = rest[rest.index("<!-- end -->") :]
    PAGE.write_text(f"{above}{opening}{text}\n{below}", "utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--hledit-mcp", metavar="COMMAND", help="how to start hledit-mcp; else it is left out"
    )
    parser.add_argument(
        "--only", choices=["tokens", "speed", "peers"], help="peers is the first table of speed"
    )
    parser.add_argument("--seed", type=int, default=0, help="picks what the token flows work on")
    parser.add_argument("--write", action="store_true", help="put the tables in the page too")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        rig = Rig(Path(scratch).resolve(), options.hledit_mcp)
        for name, text in measure(rig, options.only, options.seed):
            print(text, end="\n\n", flush=True)
            if options.write:
                write_section(name, text)


if __name__ == "__main__":
    main()
