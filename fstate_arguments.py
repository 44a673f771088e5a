"""JSON arguments as models really send them, turned into the table's values. No I/O.

Loose types are accepted where they have one meaning, and so are other tools' names for an option.
Filler (``null``, ``""``, ``[]``, ``0``, ``false``) counts as not given. An argument that is left
over is noted by a call that only looks. A call that writes refuses it by name if it could have
meant anything, and in a batch's edit all but a remark: a misspelt key must not become a deletion.
"""

from __future__ import annotations

import json
import re
from typing import Any, Dict, Iterable, Mapping, NamedTuple

from fstate_file import Fault, Refusal
from fstate_ops import EDIT, OPERATIONS, WRITE, Offer, Operation, Option
from hledit_core import Edit, make_edit

__all__: list[str] = []

Json = Dict[str, Any]

MAX_NESTING = 64
MAX_EDITS = 1000
# Inside a batch, `op` is the action.
EDIT_OPTIONS = tuple(
    option._replace(mcp_name="op", aliases=("action",)) if option.name == "action" else option
    for option in EDIT.options
    if option.offer is not Offer.SHELL and option.name not in ("check", "force", "encoding")
)
# An unknown argument with one of these words in its name is an instruction, not a remark.
_TELLING_WORDS = frozenset(
    """action after all anchor anchors append apply at backup before case check column command
    content contents count create delete dest destination diff dry edit edits end expected file
    first flags from fuzzy hash head if indent index insert last length line lines match max method
    mode move n new newline nth number occurrence occurrences offset old only operation overwrite
    patch path paths pattern pos position prepend preview range regex regexp remove rename replace
    replacement replacements save scope search simulate start steps strategy string symbol tail
    target text times to type undo validate value write""".split()
)
_IMPLIED = ("apply", "create", "overwrite", "save", "write")  # only `false` would say anything
# Some models fill in every field of the schema. These can't move an edit that has one place.
_READING_KEYS = ("offset", "symbol", "grep", "limit", "column", "context", "since", "query")
_REMARKS = ("description", "explanation", "rationale", "reason")  # no misspelling of an edit's key
_RANGE_KEYS = ("view_range", "line_range", "range", "lines")


class Arguments(NamedTuple):
    values: dict[str, Any]  # by option name
    ignored: list[str]


def loads(text: str, strict: bool = False) -> Any:
    """Raises ValueError unless it is JSON within our limits. Strings may hold raw newlines."""

    def integer(digits: str) -> float:
        return int(digits) if len(digits) < 100 else float(digits)  # a long int is quadratic

    try:
        value = json.loads(text, strict=strict, parse_int=integer, parse_constant=int)
        if _is_shallow(value):
            return value
    except (RecursionError, MemoryError):
        pass
    raise ValueError(f"nested over {MAX_NESTING} levels deep, or too large")


def _is_shallow(value: object) -> bool:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        objects = [item.values() for item in level if isinstance(item, dict)]
        arrays = [item for item in level if isinstance(item, list)]
        if not objects and not arrays:
            return True
        level = [child for children in (*objects, *arrays) for child in children]
    return False


def read_arguments(operation: Operation, arguments: Json, lists: bool) -> Arguments:
    """One call's arguments. Without ``lists``, the schema has one string where we take several."""
    options = [option for option in operation.options if option.offer is not Offer.SHELL]
    values, rest = _take(options, arguments) if lists else _take_singly(options, arguments)
    if operation is EDIT:
        _take_lines(values, rest)
    if operation.name == "read":
        _take_range(values, rest)
    if not operation.writes:
        noted = [key[:40] for key in rest if _is_worth_a_note(key, rest[key], lists)]
        return Arguments(values, noted)
    for key, value in rest.items():
        if _could_change_meaning(operation, values, _plain(key), value):
            known = ", ".join(option.key for option in options)
            problem = f"{operation.name} does not understand {key[:40]!r}, so nothing was written"
            raise Refusal(Fault.INVALID, f"{problem}; it takes {known}")
    return Arguments(values, [])


def _plain(key: str) -> str:
    """``endAnchor`` and ``end-anchor`` as ``end_anchor``."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[- ]", "_", key[:80].lstrip("-")).lower()


def _take(options: Iterable[Option], arguments: Json) -> tuple[dict[str, Any], Json]:
    """The values of these options, and the arguments that are left."""
    by_key = {alias: option for option in options for alias in option.aliases}
    by_key.update({"-" + option.short: option for option in options if option.short})
    by_key.update({option.key: option for option in options})
    values: dict[str, Any] = {}
    spellings: dict[str, str] = {}
    rest = {}
    for key, raw in arguments.items():
        option = by_key.get(key) or by_key.get(_plain(key))
        if option is None:
            rest[key] = raw
            continue
        value = _converted(option, key, raw)
        if value is None or (value == "" and option.name in values):
            continue
        if values.get(option.name) not in (None, "", value):
            problem = f"{spellings[option.name]} and {key} disagree"
            raise Refusal(Fault.INVALID, f"{problem}; give only {option.key}")
        values[option.name] = value
        spellings[option.name] = key
    return values, rest


def _take_singly(options: list[Option], arguments: Json) -> tuple[dict[str, Any], Json]:
    plural = {option.name for option in options if option.kind is list}
    singular = [each._replace(kind=str) if each.name in plural else each for each in options]
    values, rest = _take(singular, arguments)
    return {name: [value] if name in plural else value for name, value in values.items()}, rest


def _take_range(values: dict[str, Any], rest: Json) -> None:
    """Other tools give a read's first and last line as one value: ``[10, 40]`` or ``"10-40"``."""
    for key in list(rest):
        if _plain(key) not in _RANGE_KEYS or values.keys() & {"start", "end"}:
            continue
        ends = re.fullmatch(r"\[?([0-9]{1,9}) ?[-,:] ?(?:([0-9]{1,9})|-1)\]?", str(rest[key]))
        if ends:
            values.update(start=int(ends[1]), end=int(ends[2] or 0))
            del rest[key]


def _is_filler(value: object) -> bool:
    if isinstance(value, str):
        return value.strip().lower() in ("", "false", "null", "0", "[]")
    return value in (None, False, [])


def _converted(option: Option, key: str, value: object) -> object:
    """The value in the option's kind; None if it is filler. Where it matters, "" and 0 are not."""
    if option.kind is str and isinstance(value, str):
        if not value:
            return "" if option.unset is None else None
        return option.checked(value, key)
    if option.kind is list and value:
        return _texts(key, value)
    if option.kind is int and option.least == 0 and value is not False and value in (0, "0"):
        return 0
    if _is_filler(value):
        return None
    if option.kind is Edit:
        return parse_edits(value)
    return _number_or_switch(option, key, value)


def _number_or_switch(option: Option, key: str, value: object) -> object:
    word = value.strip().lower() if isinstance(value, str) else json.dumps(value)[:40]
    if option.kind is int:
        if not re.fullmatch(r"[0-9]{1,19}(\.0)?", word):
            raise Refusal(Fault.RANGE, f"{key} must be a whole number, 0 or more, not {word[:40]}")
        return int(word.partition(".")[0]) or None
    if option.kind is bool and word in ("true", "1"):
        return True
    wanted = "true or false" if option.kind is bool else "text"
    raise Refusal(Fault.INVALID, f"{key} must be {wanted}, not {word[:40]}")


def _as_list(text: str) -> list[object] | None:
    try:
        value = loads(text)
    except ValueError:
        return None
    return value if isinstance(value, list) else None


def _texts(key: str, value: object) -> list[str] | None:
    if isinstance(value, str):
        listed = _as_list(value)
        is_list = listed is not None and all(isinstance(item, str) for item in listed)
        value = listed if is_list else [value]
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise Refusal(Fault.INVALID, f"{key} must be a list of strings")
    return [item for item in value if item] or None


def _is_worth_a_note(key: str, value: object, has_own_schema: bool) -> bool:
    """Only in the schema that all operations share can a reading key be a filled-in blank."""
    may_be_blank = _plain(key) in _READING_KEYS and not has_own_schema
    return not may_be_blank and _is_instruction(_plain(key), value)


def _is_instruction(key: str, value: object) -> bool:
    if key in _IMPLIED:
        return value is False or value == "false"
    if _is_filler(value) or (key, value) == ("action", "replace") or key == "force":
        return False
    if value is True or value == "true" or not _TELLING_WORDS.isdisjoint(key.split("_")):
        return True
    options = [option for each in OPERATIONS.values() for option in each.options]
    return any(key == option.key for option in options if option.offer is not Offer.SHELL)


def _could_change_meaning(
    operation: Operation, values: Mapping[str, Any], key: str, value: object
) -> bool:
    if key not in _READING_KEYS:
        return _is_instruction(key, value)
    narrows = (
        key in ("offset", "symbol", "grep") and not _is_filler(value) and value not in (1, "1")
    )
    edits_all = values.get("all") or any(edit.all for edit in values.get("edits", []))
    return narrows and (operation is WRITE or edits_all)


# A batch's edits


def _take_lines(values: dict[str, Any], rest: Json) -> None:
    """Make an edit's ``lines`` its content."""
    lines = rest.pop("lines", None)
    if isinstance(lines, str):
        listed = _as_list(lines)
        if listed is not None:
            lines = listed
        else:
            lines = [re.sub(r"\n\Z", "", lines)] if lines else None
    if lines is None or lines == 0:
        return
    if not isinstance(lines, list) or not all(isinstance(line, str) for line in lines):
        raise Refusal(Fault.INVALID, "lines must be a list of strings")
    if lines and values.get("new"):
        raise Refusal(Fault.INVALID, "give lines or content, not both")
    if not values.get("new"):
        values["new"] = "\n".join(lines if values.get("old") else [*lines, ""])


def parse_edits(value: object) -> list[Edit]:
    """A batch's edits, from a list or one object, either of which may come as JSON text."""
    items = _decoded(value)
    if isinstance(items, dict):
        items = [items]
    if not items or not isinstance(items, list):
        raise Refusal(Fault.INVALID, "edits must be a list of one or more edits")
    if len(items) > MAX_EDITS:
        problem = f"a batch holds at most {MAX_EDITS} edits, not {len(items)}"
        raise Refusal(Fault.TOO_LARGE, f"{problem}; split it")
    edits = []
    for position, item in enumerate(items):
        try:
            edits.append(_edit(_decoded(item))._replace(position=position))
        except Refusal as refusal:
            raise refusal.of_edit(position) from None
    return edits


def _decoded(value: object) -> object:
    try:
        return loads(value) if isinstance(value, str) else value
    except ValueError as error:
        problem = f"the edits are not valid JSON ({error})"
        raise Refusal(Fault.INVALID, f"{problem}; send a list of objects") from None


def _edit(fields: object) -> Edit:
    if not isinstance(fields, dict):
        raise Refusal(Fault.INVALID, "an edit must be a JSON object")
    values, rest = _take(EDIT_OPTIONS, fields)
    _take_lines(values, rest)
    if unknown := rest.keys() - _REMARKS:
        known = ", ".join([*(option.key for option in EDIT_OPTIONS), "lines"])
        raise Refusal(Fault.INVALID, f"unknown key {min(unknown)[:40]!r} in an edit; use {known}")
    path = values.pop("path", "")
    return make_edit(content=values.pop("new", None), **values)._replace(path=path)
