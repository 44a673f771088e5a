"""A model does real tasks with one set of file tools, and each call and reply is counted.

See README.md, beside this file.
"""

from __future__ import annotations

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import reports
import runs
import scores
from runs import Progress, Run, Settings

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fstate-trial"
TOKENIZER = CACHE / "tokenizer"

BRIEF = (
    "Do the coding tasks in {folder}/TASKS.md on the repository {folder}/repo, well and"
    " economically: as few turns and tokens as a careful engineer can. Every look at, search of or"
    " change to the repository must go through `{folder}/x`, which runs the shell text on its stdin"
    " inside the repository and counts as one turn (several commands may share a turn). Call x at"
    " most once per shell call; your shell cuts output at 30,000 characters. Read nothing else but"
    " TASKS.md and TOOLS.md. `{folder}/t` runs the tests (`t next` gives the next task, `t format`"
    " runs a formatter); it is not counted. Your tools inside x: {tools}. Afterwards, say what cost"
    " you turns or tokens, and what you wished for.\n"
)
ARM_TOOLS = {
    "shell": "any shell tools (rg, sed, cat, git, Python one-offs)",
    "host": "only `rg`, `ls`, `git diff`, `Read FILE [OFFSET [LIMIT]]`, and `Edit` and `Write` with"
    " JSON on stdin",
    "skill": "only `fstate`, as TOOLS.md (a copy of SKILL.md) describes it; another tool only where"
    " fstate can't do the job",
    "mcp": "only `tool NAME` with JSON on stdin, as TOOLS.md (the tool list) describes it; another"
    " tool only where fstate can't do the job",
}


def set_folder(name: str) -> Path:
    for folder in (HERE / name, Path(name).resolve()):
        if (folder / "set.sh").is_file():
            return folder
    known = ", ".join(sorted(path.parent.name for path in HERE.glob("*/set.sh")))
    raise argparse.ArgumentTypeError(f"{name} is neither a folder with a set.sh nor one of {known}")


def existing_run(folder: str) -> Run:
    run = Run(folder)
    if not run.log.exists():
        raise argparse.ArgumentTypeError(f"{folder} wasn't made by setup")
    return run


def in_set(task_set: Path, code: str) -> str:
    """Runs shell text with the set's functions, outside any run, and returns what it printed."""
    variables = {"TOOLS": str(CACHE / task_set.name)}
    done = runs.set_shell(task_set, variables, code, stdout=subprocess.PIPE, check=True)
    return done.stdout.strip()


def install(options: argparse.Namespace) -> None:
    npm = ["npm", "install", "--silent", "--ignore-scripts", "--prefix", str(TOKENIZER)]
    subprocess.run([*npm, scores.TOKENIZER], check=True)
    for task_set in options.sets:
        in_set(task_set, 'mkdir -p "$TOOLS" && install >&2 && touch "$TOOLS/complete"')
        source = in_set(task_set, 'echo "$SOURCE"')
        print(f"{task_set.name} is ready. Its repository: git clone --bare {source}")


def git(folder: Path, *args: str) -> str:
    return subprocess.check_output(["git", "-C", str(folder), *args], text=True).strip()


def check_out(upstream: Path, commit: str, repo: Path) -> None:
    """Brings that commit and a few before it, and nothing that says where they came from."""
    repo.mkdir()
    git(repo, "init", "--quiet", "--initial-branch=main")
    git(repo, "fetch", "--quiet", "--no-tags", "--depth=20", upstream.as_uri(), commit)
    git(repo, "reset", "--quiet", "--hard", commit)
    (repo / ".git/FETCH_HEAD").unlink()


def copy_product(product: Path, run: Run) -> str:
    """Returns its commit."""
    (run.rig / "product").mkdir()
    for path in [*product.glob("*.py"), product / "SKILL.md"]:
        shutil.copy(path, run.rig / "product")
    if not (product / ".git").exists():
        return product.name
    return git(product, "describe", "--always", "--dirty")


def write_launcher(run: Run, path: Path, command: list[str]) -> None:
    folders = [str(run.rig / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]
    search_path = shlex.quote(os.pathsep.join(folders))
    script = f'#!/bin/sh\nexport PATH={search_path}\nexec {shlex.join(command)} "$@"\n'
    path.write_text(script, "utf-8")
    path.chmod(0o755)


def rig_command(run: Run, program: str) -> list[str]:
    return [sys.executable, str(run.rig / "runs.py"), str(run.folder), program]


def start_relay(run: Run) -> None:
    errors = run.rig / "relay.log"
    with errors.open("w") as log:
        relay = subprocess.Popen(
            rig_command(run, "relay"),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,
        )
    assert relay.stdout
    if not relay.stdout.readline():
        sys.exit(f"The MCP server didn't start:\n{errors.read_text('utf-8')}")


def equip(run: Run, arm: str) -> None:
    """Gives the run its arm's programs and manual."""
    programs = run.rig / "bin"
    programs.mkdir()
    run.manual.touch()
    for name in ("x", "t"):
        write_launcher(run, run.folder / name, rig_command(run, name))
    if arm == "host":
        for name in ("Read", "Edit", "Write"):
            write_launcher(run, programs / name, rig_command(run, name))
    elif arm == "skill":
        variables = [f"FSTATE_HOME={run.rig / 'cache'}", "FSTATE_SESSION=trial"]
        script = str(run.rig / "product/fstate.py")
        write_launcher(run, programs / "fstate", ["env", *variables, sys.executable, script])
        shutil.copy(run.rig / "product/SKILL.md", run.manual)
    elif arm == "mcp":
        write_launcher(run, programs / "tool", rig_command(run, "tool"))
        start_relay(run)


def setup(options: argparse.Namespace) -> None:
    run = Run(options.folder)
    task_set = options.task_set
    tools = CACHE / task_set.name
    upstream = options.repo.resolve()
    commit = in_set(task_set, 'echo "$COMMIT"')
    if run.folder.exists():
        sys.exit(f"{run.folder} exists. Each run needs a new folder.")
    if not (tools / "complete").exists():
        sys.exit(f"First run: trial.py install {task_set}")
    git(upstream, "cat-file", "-e", f"{commit}^{{commit}}")

    shutil.copytree(task_set, run.rig / "set")
    shutil.copy(HERE / "runs.py", run.rig)
    shutil.copy(HERE / "common.sh", run.rig)
    (run.rig / "trace.sh").write_text(runs.TRACE, "utf-8")
    product = copy_product(options.product, run) if options.arm in ("skill", "mcp") else ""
    settings = Settings(
        arm=options.arm,
        task_set=task_set.name,
        started=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        product=product,
        server_args=shlex.split(options.server_args),
        upstream=str(upstream),
        tools=str(tools),
    )
    run.save(settings)
    run.save(Progress())
    run.log.touch()

    check_out(upstream, commit, run.repo)
    run.in_set("prepare", check=True)
    equip(run, options.arm)
    (run.folder / "TASKS.md").write_text(run.tasks()[0].text, "utf-8")
    brief = BRIEF.format(folder=run.folder, tools=ARM_TOOLS[options.arm])
    (run.folder / "BRIEF.md").write_text(brief, "utf-8")
    print(f"Read {run.folder}/BRIEF.md and do what it says")


def score(options: argparse.Namespace) -> None:
    if not TOKENIZER.exists():
        sys.exit("First run: trial.py install")
    results = []
    for run in options.runs:
        result = scores.score(run, TOKENIZER)._replace(round=options.round)
        print(scores.describe(result), flush=True)
        results.append(result)
    if options.record:
        reports.record(options.results, results)


def report(options: argparse.Namespace) -> None:
    results = reports.load(options.results)
    if not results:
        sys.exit(f"{options.results} has no runs. Add some with: trial.py score --record DIR...")
    table = reports.table(reports.grouped(results, options.every_round))
    print(table, end="")
    if not options.write:
        return
    page = ROOT / "docs/benchmarks.md"
    section = re.compile(r"(<!-- trial -->\n).*?(<!-- end -->)", re.S)
    text, found = section.subn(lambda marks: marks[1] + table + marks[2], page.read_text("utf-8"))
    if not found:
        sys.exit(f"{page} needs the lines <!-- trial --> and <!-- end -->.")
    page.write_text(text, "utf-8")
    chart = reports.chart(reports.grouped(results, every_round=False))
    (ROOT / "docs/tokens.svg").write_text(chart, "utf-8")


def stop(options: argparse.Namespace) -> None:
    for run in options.runs:
        try:
            runs.ask_relay(run, None)
        except (FileNotFoundError, ConnectionRefusedError):
            print(f"{run.folder.name} has no relay running.")


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    results = argparse.ArgumentParser(add_help=False)
    results.add_argument("--results", type=Path, default=HERE / "results.json", metavar="FILE")

    command = commands.add_parser("install", help="install the tokenizer, and what sets need")
    command.add_argument("sets", nargs="*", type=set_folder, metavar="SET")
    command.set_defaults(action=install)

    command = commands.add_parser("setup", help="make one run's folder")
    command.add_argument("folder", metavar="DIR")
    command.add_argument("arm", choices=ARM_TOOLS)
    command.add_argument("task_set", type=set_folder, metavar="SET", help="a name or a folder")
    command.add_argument("repo", type=Path, metavar="REPO", help="a clone of the set's project")
    command.add_argument("--product", type=Path, default=ROOT, help="default: this checkout")
    command.add_argument(
        "--server-args",
        default="--tools split",
        metavar="WORDS",
        help="for mcp_stdio.py; default: --server-args='%(default)s'",
    )
    command.set_defaults(action=setup)

    command = commands.add_parser("score", parents=[results], help="count runs, and check them")
    command.add_argument("runs", nargs="+", type=existing_run, metavar="DIR")
    command.add_argument("--record", action="store_true", help="add them to the results")
    command.add_argument("--round", type=int, default=1, help="the round to record them under")
    command.set_defaults(action=score)

    command = commands.add_parser("report", parents=[results], help="tabulate the recorded runs")
    command.add_argument("--every-round", action="store_true", help="not only each arm's latest")
    command.add_argument(
        "--write", action="store_true", help="update docs/benchmarks.md and docs/tokens.svg"
    )
    command.set_defaults(action=report)

    command = commands.add_parser("stop", help="end the MCP servers of runs")
    command.add_argument("runs", nargs="+", type=existing_run, metavar="DIR")
    command.set_defaults(action=stop)
    return parser


def main() -> None:
    options = make_parser().parse_args()
    try:
        options.action(options)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"trial.py: {error}")


if __name__ == "__main__":
    main()
