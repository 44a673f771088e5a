"""A model does real tasks with and without fstate, and each run gets a bill.

See README.md, beside this file.
"""

from __future__ import annotations

import argparse
import compileall
import itertools
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import arms
import breakdown
import host
import relay
import reports
import scores
from arms import ARMS, MAIN_ARMS
from runs import Progress, Run, Settings, git, set_shell

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
SETS = sorted(path.parent.name for path in HERE.glob("*/set.sh"))
# A skill's path is billed, so this one is short: the whole is about as long as in a real home.
HOME = Path(os.environ.get("FSTATE_TRIAL") or Path(tempfile.gettempdir(), "trial")).resolve()
TOKENIZER = HOME / "tools/tokenizer"
RIG_FILES = ("host.py", "relay.py", "runs.py", "common.sh")
NOT_INSTALLED = ("bench/", "tests/")  # bench/ holds the checks, which a model must not see
PROMPT = "Read {brief} and do what it says."


def main() -> None:
    options = make_parser().parse_args()
    try:
        options.action(options)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"trial.py: {error}")


def set_folder(name: str) -> Path:
    for folder in (HERE / name, Path(name).resolve()):
        if (folder / "set.sh").is_file():
            return folder
    known = ", ".join(SETS)
    raise argparse.ArgumentTypeError(f"{name} is neither a folder with a set.sh nor one of {known}")


# install


def install(options: argparse.Namespace) -> None:
    task_set = options.task_set
    if not TOKENIZER.exists():
        npm = ["npm", "install", "--silent", "--ignore-scripts", "--prefix", str(TOKENIZER)]
        subprocess.run([*npm, scores.TOKENIZER], check=True)
    in_set(task_set, 'mkdir -p "$TOOLS" && install >&2')
    upstream = HOME / "upstream" / task_set.name
    if not upstream.exists():
        upstream.parent.mkdir(exist_ok=True)
        if options.clone:
            upstream.symlink_to(options.clone.resolve(strict=True))
        else:
            git(HOME, "clone", "--bare", in_set(task_set, 'echo "$SOURCE"'), str(upstream))
    make_template(task_set, upstream)
    print(f"{task_set.name} is ready.")


def in_set(task_set: Path, code: str) -> str:
    """Runs shell text with the set's functions, outside any run, and returns what it printed."""
    variables = {"TOOLS": str(HOME / "tools" / task_set.name)}
    return set_shell(task_set, variables, code, stdout=subprocess.PIPE, check=True).stdout.strip()


def make_template(task_set: Path, upstream: Path) -> None:
    """A repository of one commit, so that it holds nothing of the project's later history."""
    commit, *paths = in_set(task_set, 'printf "%s\\n" "$COMMIT" "${LEFT_OUT[@]}"').splitlines()
    with tempfile.TemporaryDirectory(dir=HOME) as scratch:
        repo = Path(scratch, "repo")
        repo.mkdir()
        excluded = [f":!{path}" for path in paths]
        archive = Path(scratch, "tree.tar")
        git(upstream, "archive", f"--output={archive}", commit, "--", *excluded)
        subprocess.run(["tar", "-xf", archive, "-C", repo], check=True)
        git(repo, "init", "--quiet", "--initial-branch=main")
        # A copy keeps each file's size and time, so git needn't read the tree again in each run.
        git(repo, "config", "core.checkStat", "minimal")
        git(repo, "config", "core.trustctime", "false")
        git(repo, "config", "user.name", "Developer")
        git(repo, "config", "user.email", "developer@example.com")
        git(repo, "add", "--all", "--force")
        git(repo, "commit", "--quiet", "--no-gpg-sign", "--message=Import the project")
        git(repo, "repack", "-adq", "--window=0")
        compileall.compile_dir(repo / "src", quiet=2)
        template = HOME / "templates" / task_set.name
        shutil.rmtree(template, ignore_errors=True)
        template.parent.mkdir(exist_ok=True)
        repo.rename(template)


# prepare


def prepare(options: argparse.Namespace) -> None:
    """Adds runs to a round. A run's folder is a number, which tells the model nothing."""
    for task_set in options.sets:
        if not (HOME / "templates" / task_set.name).exists():
            sys.exit(f"First run: trial.py install {task_set}")
    last = max((int(run.folder.name) for run in runs_of(options.round)), default=0)
    plan = itertools.product(range(options.runs), options.sets, options.arms)
    with tempfile.TemporaryDirectory() as scratch:
        product = Path(scratch, "fstate")
        commit = copy_product(options.product, product)
        for number, (_, task_set, arm) in enumerate(plan, last + 1):
            run = Run(HOME / f"r{options.round}/{number:02}")
            prepare_run(run, options.round, task_set, arm, product, commit)
            print(f"{task_set.name:<12}{arm:<12}{PROMPT.format(brief=run.folder / 'BRIEF.md')}")
        for sentence in arms.stale_advice(product):
            print(f"Note: advice.md has a sentence that SKILL.md lacks: {sentence}")


def copy_product(checkout: Path, product: Path) -> str:
    """Copies the checkout's files as they stand, and returns its commit."""
    names = git(checkout, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    for name in names.split("\0"):
        if (checkout / name).is_file() and not name.startswith(NOT_INSTALLED):
            (product / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(checkout / name, product / name)
    compileall.compile_dir(product, maxlevels=0, quiet=1)
    return git(checkout, "describe", "--always", "--dirty")


def prepare_run(
    run: Run, round_number: int, task_set: Path, arm: str, product: Path, commit: str
) -> None:
    shutil.copytree(task_set, run.rig / "set")
    for name in RIG_FILES:
        shutil.copy(HERE / name, run.rig)
    (run.rig / "trace.sh").write_text(host.TRACE, "utf-8")
    write_launcher(run, run.folder / "x")
    write_launcher(run, run.rig / "bin/t")
    subprocess.run(["cp", "-a", HOME / "templates" / task_set.name, run.repo], check=True)

    equipment = arms.equip(run, ARMS[arm], product)
    settings = Settings(
        round=round_number,
        task_set=task_set.name,
        arm=arm,
        product=commit if run.skill.exists() or run.server.exists() else "",
        tool_names=equipment.tool_names,
        manual=equipment.manual,
        upstream=str(HOME / "upstream" / task_set.name),
        packages=str(HOME / "tools" / task_set.name),
    )
    run.save("settings", settings._asdict())
    run.save("progress", Progress())
    run.save("unprinted", "")
    run.save("passed_at_turn", None)
    run.in_set("prepare", check=True)
    run.remember_tree()
    run.log.touch()
    (run.folder / "BRIEF.md").write_text(arms.brief(run, ARMS[arm], equipment), "utf-8")


def write_launcher(run: Run, path: Path) -> None:
    command = [sys.executable, str(run.rig / "host.py"), str(run.folder), path.name]
    path.parent.mkdir(exist_ok=True)
    path.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n', "utf-8")
    path.chmod(0o755)


# score, breakdown, log and report


def runs_of(round_number: int) -> list[Run]:
    return [Run(folder) for folder in sorted(HOME.glob(f"r{round_number}/[0-9]*"))]


def chosen_runs(round_number: int, numbers: list[int]) -> list[Run]:
    """The runs with these numbers, or all of the round, that have had a turn."""
    runs = [run for run in runs_of(round_number) if not numbers or int(run.folder.name) in numbers]
    begun = [run for run in runs if run.log.exists() and run.log.stat().st_size]
    if not begun:
        sys.exit(f"No such run has begun in {HOME}/r{round_number}.")
    if waiting := [run.folder.name for run in runs if run not in begun]:
        print(f"Not begun: {' '.join(waiting)}")
    return begun


def score(options: argparse.Namespace) -> None:
    runs = chosen_runs(options.round, options.runs)
    tokens = scores.count_tokens(runs, TOKENIZER)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for run, result in zip(runs, pool.map(lambda run: scores.score(run, tokens), runs)):
            reports.record(options.results, [result])
            if result.passed:
                relay.stop(run)
            print(scores.describe(run, result), flush=True)
    print(f"\n{reports.tables(reports.load(options.results))}", end="")


def show_breakdown(options: argparse.Namespace) -> None:
    groups: dict[str, list[Run]] = {}
    for run in chosen_runs(options.round, options.runs):
        arm, task_set = run.settings().arm, run.settings().task_set
        if arm in options.arms and (not options.sets or task_set in options.sets):
            title = f"{arm}, {task_set}" if options.sets or options.runs else arm
            title = f"run {run.folder.name}, {title}" if options.runs else title
            groups.setdefault(title, []).append(run)
    tokens = scores.count_tokens([run for runs in groups.values() for run in runs], TOKENIZER)
    for title, runs in groups.items():
        print(breakdown.summary(title, runs, tokens, options.top))
        if options.runs:
            print(breakdown.by_turn(runs[0], tokens))


def show_log(options: argparse.Namespace) -> None:
    (run,) = chosen_runs(options.round, [options.run])
    print(breakdown.transcript(run, options.turns, options.lines))


def report(options: argparse.Namespace) -> None:
    results = reports.load(options.results)
    if not results:
        sys.exit(f"{options.results} has no runs. Add some with: trial.py score ROUND")
    tables = reports.tables(results, options.every_round)
    print(tables, end="")
    if not options.write:
        return
    page = ROOT / "docs/benchmarks.md"
    section = re.compile(r"(<!-- trial -->\n).*?(<!-- end -->)", re.S)
    text, found = section.subn(lambda marks: marks[1] + tables + marks[2], page.read_text("utf-8"))
    if not found:
        sys.exit(f"{page} needs the lines <!-- trial --> and <!-- end -->.")
    page.write_text(text, "utf-8")
    (ROOT / "docs/tokens.svg").write_text(reports.chart(reports.grouped(results)), "utf-8")


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    results = argparse.ArgumentParser(add_help=False)
    results.add_argument("--results", type=Path, default=HERE / "results.json", metavar="FILE")
    a_round = argparse.ArgumentParser(add_help=False)
    a_round.add_argument("round", type=int, metavar="ROUND")

    command = commands.add_parser("install", help="install a set's packages and repository")
    command.add_argument("task_set", type=set_folder, metavar="SET", help="a name or a folder")
    command.add_argument("--clone", type=Path, help="a clone of its project, to save making one")
    command.set_defaults(action=install)

    command = commands.add_parser("prepare", parents=[a_round], help="add runs to a round")
    command.add_argument("--arms", nargs="+", choices=ARMS, default=MAIN_ARMS)
    command.add_argument("--sets", nargs="+", type=set_folder, default=[HERE / s for s in SETS])
    command.add_argument("--runs", type=int, default=3, help="of each arm on each set; default: 3")
    command.add_argument("--product", type=Path, default=ROOT, help="default: this checkout")
    command.set_defaults(action=prepare)

    command = commands.add_parser("score", parents=[a_round, results], help="check and record runs")
    command.add_argument("runs", nargs="*", type=int, metavar="RUN", help="default: all")
    command.set_defaults(action=score)

    command = commands.add_parser("breakdown", parents=[a_round], help="show where the bill went")
    command.add_argument("runs", nargs="*", type=int, metavar="RUN", help="each alone, and by turn")
    command.add_argument("--arms", nargs="+", choices=ARMS, default=list(ARMS))
    command.add_argument("--sets", nargs="+", help="each of these alone")
    command.add_argument("--top", type=int, default=8, help="how many of the largest replies")
    command.set_defaults(action=show_breakdown)

    command = commands.add_parser("log", parents=[a_round], help="print a run's calls and replies")
    command.add_argument("run", type=int, metavar="RUN")
    command.add_argument("turns", nargs="*", type=int, metavar="TURN", help="default: all")
    command.add_argument("--lines", type=int, help="print only so many lines of each reply")
    command.set_defaults(action=show_log)

    command = commands.add_parser("report", parents=[results], help="tabulate the recorded runs")
    command.add_argument("--every-round", action="store_true", help="not only each arm's latest")
    command.add_argument(
        "--write", action="store_true", help="update docs/benchmarks.md and docs/tokens.svg"
    )
    command.set_defaults(action=report)
    return parser


if __name__ == "__main__":
    main()
