"""Judge patch's warnings by pyflakes, go vet and tsc, and by PyYAML and tomllib.

    python bench/check_warnings.py commits --typescript FOLDER REPOSITORY...
    python bench/check_warnings.py configs REPOSITORY...

`commits` replays each repository's latest commits as diffs, through the MCP server.

- False warnings. Where a commit gets one, its language's tool runs before and after. A warning is
  borne out if each of its names is in a new diagnostic of a file that it quotes, or if it has one
  name and a new diagnostic lies on a line that it quotes. Any other counts as false, though
  pyflakes sees nothing across files.
- Missed warnings. One hunk is left out that changes an import, or uses a definition whose head the
  commit changes. It is a break if the tool then reports one of the COVERED kinds in that file,
  as it does neither before nor after the whole commit. It is warned of if it bears out a warning.

`configs` checks every version of each YAML and TOML file, whole and with one seeded slip.

It needs Python 3.11 with pyflakes and PyYAML, go and node on PATH, and a folder in which
`npm install typescript` was run.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter, namedtuple
from pathlib import Path

import pyflakes.api
import tomllib
import yaml
from rig import ROOMY, ROOT, Server

SUFFIXES = {"Python": (".py",), "Go": (".go",), "TypeScript": (".ts", ".tsx")}
MOST_FILES = 40  # in a commit
IMPORT_ROW = r'(?m)^[-+](?:\s*(?:import|from) .*|\t(?:\w+ )?"[\w./-]+"|\s+(?:type )?\w+,)$'
DEFINED_NAME = (
    r"(?m)^-(?:\s*(?:async )?def |class |func (?:\(.*?\) )?|type |var "
    r"|(?:export )?(?:async )?(?:function|const|class|type|interface) )(\w+)"
)
# The diagnostics that the table in docs/patch.md covers. The group, if any, is the name.
COVERED = (
    r"undefined name '(\w+)'",
    r"(\w+)' imported but unused",
    r"undefined: (?:\w+\.)?(\w+)",
    r"(\w+) undefined \(type",
    r'(\w+)"? (?:imported )?and not used',
    r"arguments in call to .*?(\w+)$",
    r"'(\w+)' is declared but (?:its value is )?never",
    r"All imports in import declaration are unused()",
    r"Cannot find name '(\w+)'",
    r"no exported member (?:named )?'(\w+)'",
    r"Cannot find module()",
    r"Expected .* arguments, but got()",
    r"Property '(\w+)' does not exist",
)
# For each line of input, a list of files: their diagnostics, as one line of JSON.
TSC = """
const ts = require("typescript");
const options = { noEmit: true, noUnusedLocals: true, skipLibCheck: true, types: [],
  allowImportingTsExtensions: true, jsx: ts.JsxEmit.Preserve, target: ts.ScriptTarget.ESNext,
  module: ts.ModuleKind.ESNext, moduleResolution: ts.ModuleResolutionKind.Bundler };
const host = ts.createCompilerHost(options), read = host.getSourceFile, library = {};
host.getSourceFile = (name, ...rest) =>
  name.includes("node_modules") ? (library[name] ??= read(name, ...rest)) : read(name, ...rest);
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const names = JSON.parse(line), program = ts.createProgram(names, options, host);
  const found = names.map((name) => program.getSourceFile(name)).flatMap((file) =>
    [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)]);
  console.log(JSON.stringify(found.map((each) => [each.file.fileName,
    each.file.getLineAndCharacterOfPosition(each.start).line + 1,
    ts.flattenDiagnosticMessageText(each.messageText, " ")])));
});
"""

Diagnostic = namedtuple("Diagnostic", "path line text")
Warned = namedtuple("Warned", "name is_alone text places")  # one for each name that a warning has


def git(folder, *words, stdin=b""):
    command = ["git", "-C", str(folder), *words]
    return subprocess.run(command, input=stdin, capture_output=True, check=True).stdout


class Flakes(list):
    """A reporter for pyflakes, which keeps the diagnostics."""

    def flake(self, found):
        self.append(Diagnostic(found.filename, found.lineno, found.message % found.message_args))

    def syntaxError(self, path, problem, line, *_):  # noqa: N802
        self.append(Diagnostic(path, line, problem))

    def unexpectedError(self, path, problem):  # noqa: N802
        self.append(Diagnostic(path, 0, problem))


class Replay:
    """A scratch clone of one repository."""

    def __init__(self, repository, scratch, tsc):
        self.work = scratch / "work"
        self._tsc = tsc
        git(scratch, "clone", "--shared", str(repository), "work")
        env = {
            "FSTATE_HOME": str(scratch / "cache"),
            "HLEDIT_CWD": str(self.work),
            "HLEDIT_MAX_CHARS": ROOMY,
        }
        command = [sys.executable, ROOT / "mcp_stdio.py", "--tools", "split"]
        self.server = Server(command, {**os.environ, **env})
        names = self.git("ls-files").split("\n")
        self.language = max(SUFFIXES, key=lambda each: sum(map(self._has(each), names)))
        self.is_source = self._has(self.language)

    @staticmethod
    def _has(language):
        return lambda name: name.endswith(SUFFIXES[language])

    def git(self, *words, stdin=""):
        output = git(self.work, *words, stdin=stdin.encode(errors="surrogateescape"))
        return output.decode(errors="surrogateescape")

    def commits(self):
        """Those that change the language's files, latest first."""
        globs = ["*" + suffix for suffix in SUFFIXES[self.language]]
        for commit in self.git(
            "rev-list", "--no-merges", "--min-parents=1", "HEAD", "--", *globs
        ).split():
            rows = self.git("diff", "--numstat", commit + "^", commit).splitlines()
            if len(rows) <= MOST_FILES and not any(row.startswith("-") for row in rows):
                yield commit

    def go_to(self, commit):
        self.git("checkout", "--force", "--detach", commit)
        self.git("clean", "-dffx")

    def warnings(self, commit, diff):
        """What a diff is warned of, on the commit's parent. None if it is refused."""
        self.go_to(commit + "^")
        try:
            reply = self.server.call("patch", patch=diff, force=True)
        except AssertionError as refusal:
            print(f"  refused: {commit[:8]} {str(refusal)[:150]!r}", flush=True)
            return None
        found, path = [], ""
        for row in reply.split("\n"):
            if row.startswith("-- warning: "):
                subject = re.match(r"(?:([^ :]+(?:, [^ :]+)*): )?", row[12:])[1] or ""
                names = [name.rpartition(".")[2] for name in subject.split(", ")]
                places = set()
                found += [Warned(name, len(names) == 1, row[12:-3], places) for name in names]
            elif header := re.match(r"(\S+) @\w+$", row):
                path = header[1]
            elif found and (number := re.match(r"(\d+):", row)):
                places.add((path, int(number[1])))
        return found

    def diagnostics(self, paths):
        paths = [path for path in paths if self.is_source(path) and (self.work / path).exists()]
        if self.language == "Python":
            flakes = Flakes()
            for path in paths:
                pyflakes.api.check((self.work / path).read_bytes(), path, flakes)
            return flakes
        if self.language == "Go":
            return [each for path in {*map(os.path.dirname, paths)} for each in self._vet(path)]
        print(
            json.dumps([str(self.work / path) for path in paths]), file=self._tsc.stdin, flush=True
        )
        found = json.loads(self._tsc.stdout.readline())
        return [Diagnostic(os.path.relpath(path, self.work), *rest) for path, *rest in found]

    def _vet(self, folder):
        command = ["go", "vet", "-atomic", "."]  # one quick analyzer: type errors are what we want
        modules = "on" if (self.work / "go.mod").exists() else "off"
        env = {**os.environ, "GO111MODULE": modules, "GOPROXY": "off", "CGO_ENABLED": "0"}
        done = subprocess.run(
            command, cwd=self.work / folder, env=env, capture_output=True, text=True
        )
        for name, line, text in re.findall(r"([\w.-]+\.go):(\d+):\d+: (.*)", done.stderr):
            yield Diagnostic(os.path.join(folder, name), int(line), text)

    def news(self, found, commits, paths):
        """The diagnostics that none of these commits has."""
        for commit in commits if found else ():
            self.go_to(commit)
            known = {(each.path, each.text) for each in self.diagnostics(paths)}
            found = [each for each in found if (each.path, each.text) not in known]
        return found


def bears_out(diagnostic, warning):
    is_named = warning.name and re.search(rf"\b{re.escape(warning.name)}\b", diagnostic.text)
    return bool(is_named) or (warning.is_alone and diagnostic[:2] in warning.places)


def replay_whole(replay, commit, tally):
    warnings = replay.warnings(commit, replay.git("diff", "-M", commit + "^", commit))
    tally["refused" if warnings is None else "commits"] += 1
    if not warnings:
        return
    paths = {path for each in warnings for path, _ in each.places}
    news = replay.news(replay.diagnostics(paths), [commit + "^"], paths)
    false = [each for each in warnings if not any(bears_out(one, each) for one in news)]
    tally["warned"] += 1
    tally["falsely"] += bool(false)
    for each in false:
        print(f"  false: {commit[:8]} {each.text} {sorted(each.places)[:2]}", flush=True)


def needed_hunks(replay, commit):
    """Each hunk that may be needed: its file, itself as a diff, and the heads that changed."""
    diff = replay.git("diff", "-U0", "--diff-filter=MD", "--no-renames", commit + "^", commit)
    heads = set(re.findall(DEFINED_NAME, diff))
    for section in re.split(r"(?m)^(?=diff --git)", diff)[1:]:
        header, *hunks = re.split(r"(?m)^(?=@@ )", section)
        path = "".join(re.findall(r"(?m)^\+\+\+ b/(.*)", header))
        for hunk in hunks if replay.is_source(path) else ():
            rows = hunk.partition("\n")[2]
            removed = set(re.findall(r"\w+", "".join(re.findall(r"(?m)^-.*", rows))))
            if re.search(DEFINED_NAME, rows):
                continue
            if not re.sub(IMPORT_ROW, "", rows).strip("+-\n"):
                yield "import", path, header + hunk, set(re.findall(r"\w+", rows))
            elif removed & heads:
                yield "caller", path, header + hunk, removed & heads


def replay_broken(replay, commit, hunk, tally):
    kind, path, diff, names = hunk
    replay.go_to(commit)
    replay.git("apply", "--reverse", "--unidiff-zero", stdin=diff)
    broken = replay.git("diff", "-M", commit + "^")
    old_words = re.findall(r"\w+", replay.git("show", f"{commit}^:{path}"))

    def is_covered(diagnostic):
        found = next(filter(None, (re.search(each, diagnostic.text) for each in COVERED)), None)
        if not found or diagnostic.path != path or (found[1] and found[1] not in names):
            return False
        if "Cannot find name" in found[0]:  # the table has no new names in TypeScript
            return found[1] in old_words and kind == "caller"
        return not ("unused" in found[0] and path.endswith("__init__.py"))

    found = list(filter(is_covered, replay.diagnostics([path]))) if broken else []
    breaks = replay.news(found, [commit, commit + "^"], [path])
    warnings = replay.warnings(commit, broken) if breaks else None
    if warnings is None:
        return
    tally[f"{kind} breaks"] += 1
    if any(bears_out(one, each) for one in breaks for each in warnings):
        tally[f"{kind} warned of"] += 1
    else:
        print(f"  missed: {commit[:8]} {breaks[0]}", flush=True)


def check_commits(options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    total = Counter()
    with subprocess.Popen(["node", "-e", TSC], cwd=options.typescript, **pipes) as tsc:
        for repository in options.repositories:
            tally = Counter()
            chance = random.Random(options.seed)
            with tempfile.TemporaryDirectory() as scratch:
                replay = Replay(repository.resolve(), Path(scratch).resolve(), tsc)
                left = {"import": options.breaks, "caller": options.breaks}
                for _, commit in zip(range(options.depth), replay.commits()):
                    if tally["commits"] < options.commits:
                        replay_whole(replay, commit, tally)
                    hunks = list(needed_hunks(replay, commit)) if any(left.values()) else []
                    for kind in left:
                        fit = [hunk for hunk in hunks if hunk[0] == kind]
                        if fit and left[kind]:
                            left[kind] -= 1
                            replay_broken(replay, commit, chance.choice(fit), tally)
                replay.server.close()
            print(
                f"{repository.name} ({replay.language}): {dict(sorted(tally.items()))}", flush=True
            )
            total += tally
    breaks = total["import breaks"] + total["caller breaks"]
    caught = total["import warned of"] + total["caller warned of"]
    print(f"{total['falsely']} of {total['commits']} commits got a false warning")
    print(f"{caught} of {breaks} breaks were warned of")
    return total["falsely"] <= 0.02 * total["commits"] and caught >= 0.9 * breaks


def is_accepted(name, text):
    try:
        if name.endswith(".toml"):
            tomllib.loads(text)
        else:
            list(yaml.compose_all(text, yaml.CSafeLoader))
    except (tomllib.TOMLDecodeError, yaml.YAMLError):
        return False
    return True


def with_a_slip(text, chance):
    lines = text.split("\n")
    at = chance.randrange(len(lines))
    row = lines[at]
    slips = ["", " " + row, "  " + row, row[1:], row[2:], row[:-1], chance.choice(lines)]
    lines[at] = chance.choice([*slips, row + ": x", row.replace(": ", ': "', 1), f"{row}\n{row}"])
    return "\n".join(lines)


def check_configs(options):
    sys.path.insert(0, str(ROOT))
    from fstate_files import Text
    from fstate_outline import Revision

    def warning(name, text):
        new = Text(text.encode(), "utf-8")
        ends = Revision(name, Text(b"", "utf-8"), new, [(0, 0, 0, len(new.lines))]).loose_ends()
        return ends[0].message if ends else ""

    tally = Counter()
    chance = random.Random(options.seed)
    for repository in options.repositories:
        listing = git(repository, "rev-list", "--objects", "--missing=allow-any", "HEAD").decode()
        for blob, name in re.findall(r"(?m)^(\w+) (.*\.(?:ya?ml|toml))$", listing):
            text = git(repository, "cat-file", "blob", blob).decode("utf-8-sig")
            if len(text) > 100_000:
                continue
            kind = "TOML" if name.endswith(".toml") else "YAML"
            for version, each in (("real", text), ("slipped", with_a_slip(text, chance))):
                said = warning(name, each)
                verdict = "accepted" if is_accepted(name, each) else "rejected"
                # PyYAML lets the last of two equal keys win, which YAML forbids.
                outcome = "a key twice" if "there twice" in said else "warned" if said else "silent"
                tally[kind, version, verdict, outcome] += 1
                if verdict == "accepted" and said and (version == "real" or outcome == "warned"):
                    print(f"  fired: {repository.name} {blob[:8]} {name} ({version}): {said}")
    for key, number in sorted(tally.items()):
        print(f"{', '.join(key)}: {number}")
    return not any(key[2:] == ("accepted", "warned") for key in tally)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("check", choices=["commits", "configs"])
    parser.add_argument("repositories", nargs="+", type=Path)
    parser.add_argument("--typescript", default=".")
    parser.add_argument("--commits", type=int, default=80, help="to replay whole, of each")
    parser.add_argument("--breaks", type=int, default=25, help="hunks of each kind to leave out")
    parser.add_argument("--depth", type=int, default=400, help="commits to look through")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_intermixed_args()
    return not {"commits": check_commits, "configs": check_configs}[options.check](options)


if __name__ == "__main__":
    sys.exit(main())
