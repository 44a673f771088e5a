#!/usr/bin/env python3
"""fstate's command line: argparse built from the table of commands, and the shell's wording.

- Exit code 0: done. 2: failed, with ERROR: on standard error.
- Options may stand anywhere, and a value or a file's name may begin with a dash.
- A command that a reply suggests runs as printed, in a POSIX shell or in PowerShell.
- A reply counts as delivered once it is written, and only if the host will keep all of it.
"""

# Old Pythons must get as far as the check below, so no annotation here may need __future__.
import os
import sys

_OLDEST: tuple = (3, 8)  # type: ignore[type-arg]  # ERROR: fstate needs Python 3.8 or newer
if sys.version_info < _OLDEST:
    sys.stderr.write("ERROR: fstate needs Python 3.8 or newer; install one, and run this with it\n")
    sys.exit(2)

import argparse
import re
from contextlib import suppress
from functools import partial
from typing import (
    Any,
    BinaryIO,
    Dict,
    Iterator,
    List,
    NamedTuple,
    NoReturn,
    Optional,
    Sequence,
    Union,
)

from fstate_cache import Memory
from fstate_call import Budget, Door, Session, quote
from fstate_commands import (
    COMMON,
    OPERATIONS,
    VERSION,
    Operation,
    Option,
    loads,
    parse_edits,
    perform,
    suggested,
)
from fstate_files import (
    MAX_BYTES,
    Fault,
    Refusal,
    Workspace,
    from_os,
    io_refusal,
    switched_on,
    write_all,
)
from fstate_hosts import ShellCaller, shell_call, shell_caller

__all__ = ["main"]


_BUDGET = Budget(20_000, 45_000)
_Stream = Union[BinaryIO, int]  # or a descriptor, which may be closed
_GUARD = ":"  # goes in front of each value, as argparse mistakes those that begin with a dash
_OVERVIEW = """\
usage: fstate COMMAND [OPERAND...] [OPTIONS]

{commands}

fstate COMMAND --help lists a command's options. --version gives the version.
Exit code 0: done. 2: failed, with ERROR: on standard error."""


def main(
    argv: Optional[List[str]] = None,
    *,
    stdin: _Stream = 0,
    stdout: _Stream = 1,
    stderr: _Stream = 2,
) -> int:
    """Run one command, and return its exit code."""
    words = [from_os(word) for word in sys.argv[1:]] if argv is None else list(argv)
    at = _find_command(words)
    command = "" if at is None else words.pop(at)
    try:
        return _run(command, words, stdin, stdout, stderr)
    except Refusal as refusal:
        errors = _ShellDoor(_BUDGET).failure(command, refusal, refusal.message)
    except OSError as error:
        errors = [f"ERROR: io: {error.strerror or error}"]
    except KeyboardInterrupt:  # a save holds it back, so it may come after a whole one
        errors = ["ERROR: interrupted; all was saved or nothing, and `changes` says which"]
    except Exception as error:
        if switched_on("FSTATE_DEBUG"):
            raise
        errors = [f"ERROR: stopped by {error!r:.300}; FSTATE_DEBUG=1 shows where"]
    with suppress(OSError):
        _emit(stderr, errors)
    return 2


def serve() -> int:
    """The installed ``fstate-mcp``. A user's package called mcp_stdio would hide ours by name."""
    from importlib import util

    path = os.path.join(os.path.dirname(__file__), "mcp_stdio.py")
    spec = util.spec_from_file_location("mcp_stdio", path)
    assert spec and spec.loader
    server = util.module_from_spec(spec)
    spec.loader.exec_module(server)
    return int(server.main())


def _run(command: str, words: List[str], stdin: _Stream, stdout: _Stream, stderr: _Stream) -> int:
    operation = OPERATIONS.get(command)
    found = _sort_words(operation, words) if operation else _CommandWords(words, [])
    if "--version" in found.flags:
        _emit(stdout, [f"fstate {VERSION}"])
        return 0
    ignores_h = operation and "h" in operation.ignored_letters and found.operands
    if "--help" in found.flags or ("-h" in found.flags and not ignores_h):
        _emit(stdout, [_parser(operation).format_help().rstrip() if operation else _overview()])
        return 0
    if not operation:
        raise _usage(f"unknown command {command[:40]!r}; use one of {', '.join(OPERATIONS)}")
    return _perform(operation, found, stdin, stdout, stderr)


def _perform(
    operation: Operation, words: "_CommandWords", stdin: _Stream, stdout: _Stream, stderr: _Stream
) -> int:
    values = {**_flag_values(operation, words.flags), **_operand_values(operation, words.operands)}
    _fetch_texts(operation, values, stdin)
    unused = [each for each in COMMON if each.name in values and not operation.option(each.name)]
    for option in unused:
        del values[option.name]
    caller = _caller(operation, words.operands, values, stdin)
    memory = Memory(caller.conversation)
    session = Session(Workspace(os.getcwd()), memory)
    shell = None
    if isinstance(stdout, int):
        shell = shell_call(stdout, memory.open_cache(session.workspace.folder))
    budget = shell.budget(_BUDGET) if shell else _BUDGET
    if "max_chars" in values:
        budget = Budget(values["max_chars"])
    door = _ShellDoor(budget, hashed="anchors" in values)
    door.needs_receipt = caller.needs_receipt
    call = perform(session, door, operation, values, [option.long_flag for option in unused])
    _emit(stdout, call.text)
    _emit(stderr, call.errors)
    is_whole = not shell or shell.fits([*call.text, *call.errors], failed=bool(call.errors))
    call.arrived(is_whole)
    if not is_whole:  # the cut may fall on what the shell call's earlier commands sent
        memory.lose_replies()
    return 2 if call.errors else 0


def _caller(
    operation: Operation, operands: List[str], values: Dict[str, Any], stdin: _Stream
) -> ShellCaller:
    hooked = _hooked_session(_read_text("-", stdin)) if "hook" in values else ""
    texts = [value for value in values.values() if isinstance(value, str)]
    caller = shell_caller(["fstate", operation.name, " ".join(operands), *texts], hooked)
    if operation.writes and not caller.is_known:
        problem = "another agent is running a command like this one, so whose it is can't be told"
        raise Refusal(Fault.INVALID, f"{problem}; run it again")
    return caller


def _hooked_session(event: str) -> str:
    try:
        return str(loads(event)["session_id"])
    except (ValueError, KeyError, TypeError):
        message = "--hook expects a JSON object with session_id on standard input"
        raise Refusal(Fault.INVALID, message) from None


def _emit(stream: _Stream, lines: List[str]) -> None:
    data = "".join(line + "\n" for line in lines).encode("utf-8", "backslashreplace")
    if isinstance(stream, int):
        write_all(stream, data)
    else:
        stream.write(data)


# The shell's wording


class _ShellDoor(Door):
    def option(self, op: str, name: str) -> str:
        option = OPERATIONS[op].option(name)
        return _flag(option) if option else "--" + name

    def takes_edits(self, op: str) -> bool:
        return OPERATIONS[op].takes_edits

    def sources(self, op: str, name: str) -> str:
        return f"--{name}-file, --stdin or --{name}"

    def call(self, op: str, operands: Sequence[str], options: Dict[str, object]) -> str:
        flags = []
        for option, value in suggested(op, options):
            if value is True:
                flags.append(_flag(option))
                continue
            for item in value if isinstance(value, list) else [value]:
                text = f"{item:g}" if isinstance(item, float) else str(item)
                flags += [_flag(option), _quote(text)]
        words = [_quote(operand) for operand in operands]
        if any(operand.startswith("-") for operand in operands):
            return " ".join([_program(), op, *flags, "--", *words])
        return " ".join([_program(), op, *words, *flags])


def _flag(option: Option) -> str:
    return "-" + option.short if option.short else option.long_flag


def _spellings(option: Option) -> List[str]:
    flags = [_flag(option), option.long_flag, "--" + option.name.replace("_", "-")]
    return list(dict.fromkeys(flags))


def _program() -> str:
    """How to run this program again, as briefly as PATH allows."""
    words = [sys.executable, sys.argv[0]] if sys.argv[0].endswith(".py") else [sys.argv[0]]
    folder, name = os.path.split(words[0])
    folders = os.environ.get("PATH", "").split(os.pathsep)
    holders = (path for path in folders if os.path.isfile(os.path.join(path, name)))
    if next(holders, None) == folder and "UV" not in os.environ:  # uv's PATH lasts for one run
        words[0] = name
    line = " ".join(_quote(from_os(word).replace(os.sep, "/")) for word in words)
    return "& " + line if _is_powershell() and line.startswith("'") else line  # else it is a string


def _is_powershell() -> bool:
    """On Windows, hosts run PowerShell or Git Bash. The latter sets MSYSTEM."""
    return sys.platform == "win32" and "MSYSTEM" not in os.environ


def _quote(word: str) -> str:
    if not _is_powershell():
        return quote(word)
    if re.fullmatch(r"[\w./:][\w./:@%+=-]*", word):
        return word
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"  # curly ones count too


# The parser


def _usage(message: str) -> Refusal:
    return Refusal(Fault.INVALID, f"{message}; see --help")


class _ArgumentParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise _usage(message[:200])


def _flags_of(operation: Operation) -> List[Option]:
    """Its options that are flags, then those that stand for other sources of their text."""
    own = [each for each in operation.options if each.offer.in_shell and not each.operand]
    flags = [option for option in own if not option.piped]
    for option in own:
        if option.file_flag:
            about = f"Take the {option.name} text from this file"
            flags.append(Option(option.file_flag.replace("-", "_"), str, about))
    if any(option.file_flag or option.piped for option in own):
        flags.append(Option("stdin", bool, "Take the text from standard input"))
    return flags + [each._replace(help="") for each in COMMON if not operation.option(each.name)]


def _parser(operation: Operation) -> argparse.ArgumentParser:
    operands = [option.operand for option in operation.options if option.operand]
    inputs = [
        f"  {option.operand.strip('[].') or 'standard input'}: {option.help}"
        for option in operation.options
        if option.operand or option.piped
    ]
    formatter = partial(argparse.RawDescriptionHelpFormatter, max_help_position=32, width=100)
    parser = _ArgumentParser(
        prog=f"fstate {operation.name}",
        usage=" ".join(["%(prog)s", *operands, "[OPTIONS]"]),
        description="\n".join([operation.summary, "", *inputs]),
        formatter_class=formatter,
        argument_default=argparse.SUPPRESS,
        add_help=False,
        allow_abbrev=False,
    )
    for option in _flags_of(operation):
        names = _spellings(option)
        about = option.help or argparse.SUPPRESS
        if option.unset:
            about += f" (default {option.unset})"
        if option.kind is bool:
            parser.add_argument(*names, dest=option.name, action="store_true", help=about)
        else:
            shown = "|".join(option.choices) or ("N" if option.kind in (int, float) else "TEXT")
            parser.add_argument(
                *names, dest=option.name, action="append", metavar=shown, help=about
            )
    for letter in operation.ignored_letters:
        parser.add_argument(f"-{letter}", dest="_", action="store_true", help=argparse.SUPPRESS)
    return parser


def _overview() -> str:
    rows = [f"  {operation.name:<8} {operation.summary}" for operation in OPERATIONS.values()]
    return _OVERVIEW.format(commands="\n".join(rows))


def _find_command(words: List[str]) -> Optional[int]:
    """Where the command stands, as options may come before it."""
    switches = {"--stdin", "--help", "--version", "-h", "--"}
    for operation in OPERATIONS.values():
        flags = [each for each in operation.options if each.offer.in_shell]
        switches.update(option.long_flag for option in flags if option.kind is bool)
    is_value = False
    for at, word in enumerate(words):
        if not is_value and not word.startswith("--") and word != "-h":
            return at
        is_value = not is_value and word not in switches and "=" not in word
    return None


class _CommandWords(NamedTuple):
    flags: List[str]  # each joined to its guarded value
    operands: List[str]


def _sort_words(operation: Operation, words: List[str]) -> _CommandWords:
    """A value, or a file's name, may begin with a dash."""
    valued = {}
    for option in _flags_of(operation):
        if option.kind is not bool:
            valued.update(dict.fromkeys(_spellings(option), option.long_flag))
    has_letters = any(option.short for option in operation.options)
    found = _CommandWords([], [])
    rest = iter(words)
    for word in rest:
        if word == "--":
            found.operands.extend(rest)
        elif word.startswith("--") or word == "-h":
            flag, equals, value = word.partition("=")
            if flag in valued:
                word = f"{valued[flag]}={_GUARD}{value if equals else _next_value(flag, rest)}"
            found.flags.append(word)
        elif has_letters and re.match(r"-\w", word):
            found.flags.extend(_split_letters(word, valued, rest))
        else:
            found.operands.append(word)
    return found


def _split_letters(word: str, valued: Dict[str, str], rest: Iterator[str]) -> Iterator[str]:
    """``-wC2`` as ``-w`` and ``--context=2``."""
    for at, letter in enumerate(word[1:], 2):
        flag = "-" + letter
        if flag in valued:
            yield f"{valued[flag]}={_GUARD}{word[at:] or _next_value(flag, rest)}"
            return
        yield flag


def _next_value(flag: str, rest: Iterator[str]) -> str:
    value = next(rest, None)
    if value is None:
        raise _usage(f"{flag} needs a value")
    return value


def _flag_values(operation: Operation, flags: List[str]) -> Dict[str, Any]:
    parsed, unknown = _parser(operation).parse_known_args(flags)
    if unknown:
        raise _usage(f"{operation.name} has no option {unknown[0].partition('=')[0][:40]}")
    values: Dict[str, Any] = {}
    for option in _flags_of(operation):
        given = getattr(parsed, option.name, None)
        if given is True:
            values[option.name] = True
        elif given:
            values[option.name] = _value(option, [text[len(_GUARD) :] for text in given])
    return values


def _value(option: Option, texts: List[str]) -> object:
    flag = _flag(option)
    if option.kind is list:
        return texts
    if len(texts) > 1 and not option.short:  # as in rg, the last -C wins
        raise _usage(f"{flag} is given twice")
    digits = r"[0-9]{1,11}" if option.kind is int else r"[0-9]+\.?[0-9]*|\.[0-9]+"
    if option.kind is not str and not re.fullmatch(digits, texts[-1]):
        raise option.not_a_number(texts[-1], flag)
    return option.checked(option.kind(texts[-1]), flag)


def _operand_values(operation: Operation, operands: List[str]) -> Dict[str, Any]:
    options = [option for option in operation.options if option.operand]
    problem = f"{operation.name} got {len(operands)} operands"
    if len(operands) < sum(option.is_needed_operand for option in options):
        raise _usage(f"{problem}, and needs more")
    if len(operands) > len(options) and not any(option.kind is list for option in options):
        piped = [option.name for option in operation.options if option.piped]
        hint = f"; give the {piped[0]} on standard input" if piped else ""
        raise _usage(f"{problem}, and takes {len(options)}{hint}")
    return {
        option.name: operands[at:] if option.kind is list else operands[at]
        for at, option in enumerate(options[: len(operands)])
    }


# Text from files and standard input


def _fetch_texts(operation: Operation, values: Dict[str, Any], stdin: _Stream) -> None:
    """Put the text of each file that a flag names, and of standard input, in its option's place."""
    options = [option for option in operation.options if option.file_flag or option.piped]
    for option in options:
        path = values.pop(option.file_flag.replace("-", "_"), None)
        if path is None:
            continue
        if option.name in values:
            raise _usage(f"the {option.name} text is given twice")
        values[option.name] = _read_text(path, stdin, option.keeps_bytes)
    _fetch_piped([option for option in options if option.name not in values], values, stdin)
    for option in options:
        if option.kind is dict:
            values[option.name] = parse_edits(values[option.name])


def _fetch_piped(lacking: List[Option], values: Dict[str, Any], stdin: _Stream) -> None:
    """Standard input stands for the last text that is lacking."""
    is_asked = values.pop("stdin", False)
    option = next((each for each in reversed(lacking) if each.needless_with not in values), None)
    if option and (is_asked or option.piped):
        values[option.name] = _read_text("-", stdin, option.keeps_bytes)
    elif is_asked and not any(each.piped for each in lacking):
        raise _usage("the text is given twice")


def _read_text(path: str, stdin: _Stream, keeps_bytes: bool = False) -> str:
    """A file's text, or standard input's for "-": UTF-8, or UTF-16 with a BOM."""
    source = stdin if path == "-" else path.encode("utf-8", "surrogateescape")
    try:
        if isinstance(source, (int, bytes)):
            with open(source, "rb", closefd=path != "-") as stream:
                data = stream.read(2 * MAX_BYTES + 1)
        else:
            data = source.read(2 * MAX_BYTES + 1)
    except OSError as error:
        raise io_refusal(path, error) from None
    if len(data) > 2 * MAX_BYTES:
        raise Refusal(Fault.TOO_LARGE, "the input is over 16 MB; split it")
    try:
        if data.startswith((b"\xff\xfe", b"\xfe\xff")):  # as PowerShell 5's `>` writes it
            return data.decode("utf-16")
        return data.decode("utf-8-sig", "surrogateescape" if keeps_bytes else "strict")
    except UnicodeError as error:
        name = "stdin" if path == "-" else path
        raise Refusal(Fault.INVALID, f"{name} is not UTF-8 ({error}); save it as UTF-8") from None


if __name__ == "__main__":
    sys.exit(main())
