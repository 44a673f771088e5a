"""What a word is, and whether an edit broke a file's syntax. Pure.

1. A word is a run of letters, digits, marks and underscores, in any script. `$` counts only in
   languages where it is part of a name. Every command takes its rule from `word_pattern`.
2. The syntax check only warns, and only about a file that was sound before the edit.
3. Its cost follows the edit where it can: the whole file is checked only if the lines around the
   edit cannot show that it is harmless.
"""

from __future__ import annotations

import functools
import json
import re
import symtable
import warnings
from typing import Callable, NamedTuple, Sequence

from fstate_languages import Language, Scanner, _suffix, language_of, mask, regex

__all__: list[str] = []

_JSON_SUFFIXES = (".json", ".ipynb")
_MAX_MASKED_BYTES = 3_000_000  # about a second's work
_MAX_PARSED_BYTES = 1024 * 1024  # parsing more Python takes seconds and hundreds of megabytes
_MAX_LOCAL_HUNKS = 20  # from here on, one check of the whole file is the cheaper way
_DEFINITION_WORDS = (b"def ", b"class ", b"async def ")
_CONTINUATION_WORDS = (b"else", b"elif", b"except", b"finally", b")", b"]", b"}")
_LONG_STRING_MARKS = (b'"""', b"'''", b"\\")  # what can carry a string past the end of its line
_NO_CODE = 1000  # the indentation of a blank line or a comment: it ends no block

_PAIRS = ("()", "[]", "{}")
# A bracket, or whatever can hide one in some language. A string or a comment that holds no such
# sign is passed over. Any other counts as its signs, so that changing it asks for the full check.
_INERT_TEXT = r"""[^][(){}"'`\\\n]*"""
_SIGN = (
    rf"""(?<!")"{_INERT_TEXT}"(?!")|(?<!')'{_INERT_TEXT}'(?!')|(?://|\#\x20)[\w\x20.,:;-]*\r?\n"""
    r"""|([][(){}"'`\\#]|/[/*]|\*/|<<|</?script|<\?|\?>)"""
)


class _Changed(NamedTuple):
    """Old lines that became new ones. Lines count from 0, and a stop is exclusive."""

    old_start: int
    old_stop: int
    new_start: int
    new_stop: int


def syntax_warning(
    path: str, old: list[bytes], new: list[bytes], hunks: Sequence[tuple[int, int, int, int]]
) -> str:
    """A warning if the file was sound before these hunks and no longer is; otherwise ""."""
    changes = [_Changed(*hunk) for hunk in hunks]
    language = language_of(path)
    fault = ""
    if _suffix(path) in _JSON_SUFFIXES:
        fault = _new_json_fault(b"".join(old), b"".join(new), language)
    elif language and language.scanner is Scanner.PYTHON:
        if not _python_blocks_parse(old, new, changes):
            fault = _new_fault(_python_fault, b"".join(old), b"".join(new))
    elif language and language.brackets and not _hunks_keep_brackets(old, new, changes):
        fault = _new_bracket_fault(b"".join(old), b"".join(new), language)
    return f"warning: no longer parses, {fault}" if fault else ""


def _new_fault(find_fault: Callable[[bytes], str], old: bytes, new: bytes) -> str:
    fault = find_fault(new)
    return fault if fault and not find_fault(old) else ""


def _new_json_fault(old: bytes, new: bytes, language: Language | None) -> str:
    fault = _json_fault(new)
    if not fault or not _json_fault(old):
        return fault
    if language is None or not old.strip():
        return ""
    # It may be JSON with comments, as tsconfig.json is.
    return _new_bracket_fault(old, new, language)


def _new_bracket_fault(old: bytes, new: bytes, language: Language) -> str:
    fault = _bracket_fault(language, new)
    if not fault or not _bracket_fault(language, old):
        return fault
    # Parentheses may be uneven in a sound file, as when each branch of an `#if` opens one.
    only_braces = language._replace(brackets="{}")
    return _new_fault(functools.partial(_bracket_fault, only_braces), old, new)


def _json_fault(source: bytes) -> str:
    try:
        json.loads(source.decode(), parse_int=float)  # `int` refuses very long numbers
    except json.JSONDecodeError as error:
        return f"line {error.lineno}: {error.msg}"
    except (RecursionError, MemoryError):
        return "nested too deeply"
    return ""


def _python_fault(source: bytes) -> str:
    if len(source) >= _MAX_PARSED_BYTES:
        return ""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            # `symtable` stops at a depth where building an `ast` would crash Python 3.8.
            symtable.symtable(source.decode(), "", "exec")
    except SyntaxError as error:
        return f"line {error.lineno or 1}: {error.msg}"
    except ValueError as error:
        return f"line 1: {error}"
    except (RecursionError, MemoryError):
        return "nested too deeply"
    return ""


def _bracket_fault(language: Language, source: bytes) -> str:
    """The first bracket, outside comments and literals, that has no partner."""
    if len(source) > _MAX_MASKED_BYTES:
        return ""
    text = "\n" + source.decode(errors="replace").replace("\r\n", "\n") + "\n"
    code = mask(text, language)

    def line(offset: int) -> int:
        return text.count("\n", 0, offset)

    openings: list[int] = []
    for found in regex(f"[{re.escape(language.brackets)}]").finditer(code):
        bracket = found[0]
        if bracket in "([{":
            openings.append(found.start())
            continue
        if not openings:
            return f"line {line(found.start())}: unmatched '{bracket}'"
        opening = openings.pop()
        if code[opening] + bracket not in _PAIRS:
            partner = f"'{code[opening]}' on line {line(opening)}"
            return f"line {line(found.start())}: '{bracket}' does not match {partner}"
    if openings:
        return f"line {line(openings[-1])}: '{code[openings[-1]]}' was never closed"
    return ""


def _hunks_keep_brackets(old: list[bytes], new: list[bytes], hunks: list[_Changed]) -> bool:
    """The fast path: whether each hunk leaves as much open or closed as the lines it replaces."""
    return all(
        _loose_ends(old[hunk.old_start : hunk.old_stop])
        == _loose_ends(new[hunk.new_start : hunk.new_stop])
        for hunk in hunks
    )


def _loose_ends(lines: list[bytes]) -> list[str]:
    """The brackets, quotes and comment marks that these lines do not pair among themselves."""
    ends: list[str] = []
    for sign in regex(_SIGN).findall(b"".join(lines).decode(errors="replace")):
        if ends and ends[-1] + sign in _PAIRS:
            ends.pop()
        elif sign:
            ends.append(sign)
    return ends


class _Statements(NamedTuple):
    """The old lines around a hunk that should parse by themselves, counted from 0."""

    start: int
    stop: int
    is_definition: bool
    prefix: bytes  # makes indented lines a whole program
    suffix: bytes  # stands for the methods that are left out of a class


def _python_blocks_parse(old: list[bytes], new: list[bytes], hunks: list[_Changed]) -> bool:
    """The fast path: whether the statements around each hunk show that it is harmless."""
    if len(hunks) >= _MAX_LOCAL_HUNKS:
        return False
    for hunk in hunks:
        added = new[hunk.new_start : hunk.new_stop]
        block = _block_around(old, hunk, added)
        for other in hunks:
            if (
                other is not hunk
                and other.old_start <= block.stop
                and other.old_stop >= block.start
            ):
                return False
        if not _is_harmless(old, hunk, added, block):
            return False
    return True


def _indentation(line: bytes) -> int:
    code = line.lstrip()
    if not code or code.startswith(b"#"):
        return _NO_CODE
    return len(line) - len(code)


def _block_around(lines: list[bytes], hunk: _Changed, added: list[bytes]) -> _Statements:
    changed = lines[hunk.old_start : hunk.old_stop] + added
    hunk_level = min(map(_indentation, changed), default=_NO_CODE)

    # 1. Go up to the enclosing definition, or else to the start of a top-level statement.
    level = hunk_level
    start = hunk.old_start
    is_definition = False
    while start > 0 and not is_definition:
        start -= 1
        line = lines[start]
        indentation = _indentation(line)
        level = min(level, indentation)
        is_definition = indentation == level and line.startswith(_DEFINITION_WORDS, level)
        if indentation == 0 and not line.startswith(_CONTINUATION_WORDS):
            break
    prefix = b"if 1:\n" if level > 0 and start > 0 else b""

    # 2. Go down to its end, or to the next method of a class.
    stop = hunk.old_stop
    suffix = b""
    while stop < len(lines):
        line = lines[stop]
        indentation = _indentation(line)
        if indentation <= level and not line.startswith(_CONTINUATION_WORDS, level):
            break
        if indentation <= hunk_level and line.startswith(_DEFINITION_WORDS, indentation):
            suffix = line[:indentation] + b"def _(): pass\n"
            break
        stop += 1
    return _Statements(start, stop, is_definition, prefix, suffix)


def _is_harmless(
    lines: list[bytes], hunk: _Changed, added: list[bytes], block: _Statements
) -> bool:
    above = block.prefix + b"".join(lines[block.start : hunk.old_start])
    below = b"".join(lines[hunk.old_stop : block.stop]) + block.suffix
    before = b"".join(lines[hunk.old_start : hunk.old_stop])
    after = b"".join(added)
    may_move_a_quote = any(mark in before + after for mark in _LONG_STRING_MARKS)

    parses = not _python_fault(above + after + below)
    if parses and block.is_definition and not may_move_a_quote:
        return True
    if not _python_fault(above + before + below):
        return parses
    # The block never was code by itself. It may be prose, in a long docstring.
    quotes_above = b"".join(lines[: hunk.old_start]).count(b'"""')
    return quotes_above % 2 == 1 and not may_move_a_quote
