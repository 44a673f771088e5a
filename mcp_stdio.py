#!/usr/bin/env python3
"""fstate's MCP server: one JSON-RPC message a line, on standard input and output.

- Requests are served in order. A thread reads ahead, so that a cancellation or the client's roots
  are seen while a call is waiting.
- A cancelled call gets no reply and delivers nothing. Unless its save had begun, it writes nothing.
- Each request picks its own protocol era. A handshake, if there is one, only tells who the client
  is and whether it can list its roots.
- The split tools are one command each, and answer as the command line does. ``hledit`` is one tool
  with an ``op``, and answers as the server that it replaces did. Both come from the table.
"""

# Old Pythons must get as far as the check below, so no annotation here may need __future__.
import sys

_OLDEST: tuple = (3, 8)  # type: ignore[type-arg]  # ERROR: fstate needs Python 3.8 or newer
if sys.version_info < _OLDEST:
    sys.stderr.write("ERROR: fstate needs Python 3.8 or newer; install one, and run this with it\n")
    sys.exit(2)

import argparse
import json
import os
import re
import signal
import threading
from collections import deque
from contextlib import ExitStack, suppress
from functools import partial
from typing import (
    Any,
    BinaryIO,
    Deque,
    Dict,
    Iterable,
    Iterator,
    List,
    Optional,
    Sequence,
    Set,
    Tuple,
    Union,
)

from fstate_cache import Memory, ServerMemory
from fstate_call import Budget, Call, Door, Page, Session
from fstate_commands import (
    EDIT_OPTIONS,
    HOW_TO_READ,
    OPERATIONS,
    VERSION,
    Arguments,
    Json,
    Offer,
    Operation,
    Option,
    loads,
    perform,
    read_arguments,
    suggested,
)
from fstate_files import Fault, Refusal, Workspace, bare, switched_on
from fstate_hosts import CODEX_FOLDERS, HOOK_TOOL, LEAST_BUDGET, Client, keep_recent, shell_caller
from hledit_core import Opcode, Range, notice, spell

__all__ = ["main"]

_HLEDIT = "hledit"
_DSH_PREFIX = "fstate_"  # DSH has a grep of its own, and gives a plugin's tools no namespace
_JSON_TYPES = {str: "string", int: "integer", bool: "boolean", list: "array", dict: "array"}
_MAX_MESSAGE_BYTES = 10 * 1024 * 1024
_MAX_REPLY_CHARS = _MAX_MESSAGE_BYTES // 13  # a character takes up to 12 bytes when escaped
_MAX_BATCH = 100
_ROOTS_SECONDS = 2.0  # that a call waits for the client's roots
_LEGACY = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
_MODERN = "2026-07-28"
_META = "io.modelcontextprotocol/"
_SERVER = {"name": "fstate", "version": VERSION}
_CACHEABLE = {"ttlMs": 3_600_000, "cacheScope": "private"}
_LIST_ROOTS = {"method": "roots/list"}
_NO_RECEIPT = "\n-- no receipt, as this is more than the host passes on whole --"

_PARSE_ERROR = -32700
_INVALID_REQUEST = -32600
_METHOD_NOT_FOUND = -32601
_INVALID_PARAMS = -32602
_INTERNAL_ERROR = -32603
_UNSUPPORTED_VERSION = -32022


def main(
    argv: Optional[List[str]] = None,
    *,
    stdin: Optional[BinaryIO] = None,
    stdout: Optional[BinaryIO] = None,
) -> int:
    """Serve until the input ends. The streams default to the process's own."""
    options, others = _parser().parse_known_args(argv)
    # Hosts add arguments of their own, but a misspelt --read-only must not pass for one.
    for word in others:
        if word.lstrip("-").startswith(("read", "tool")):
            _parser().error(f"unrecognized argument {word}")
    tools = _tools(options.tools, options.read_only, _DSH_PREFIX if options.dsh else "")
    # Closing our own stream drops what a client that has gone could not take.
    with suppress(OSError, KeyboardInterrupt), ExitStack() as stack:
        stdout = stdout or stack.enter_context(open(sys.stdout.fileno(), "wb", closefd=False))
        # Not sys.stdin: at exit Python would stop on its lock, if the thread is still reading.
        wire = _Wire(stdin or open(sys.stdin.fileno(), "rb", closefd=False), stdout)
        server = _Server(wire, tools, options.read_only, options.dsh)
        stack.callback(server.close)
        if not stdin:
            _end_on_signals()
        for line in wire.lines():
            answer = server.answer_line(line)
            if answer:
                wire.send(answer)
            server.answers_arrived()
    return 0


def _end_on_signals() -> None:
    """Hosts stop a server by signal. End as on Ctrl-C, so that it clears up after its callers."""
    if threading.current_thread() is not threading.main_thread():
        return
    for number in signal.Signals:
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fstate-mcp",
        description="fstate's MCP server, on standard input and output, in HLEDIT_CWD",
        # Without a width, argparse imports shutil and three compressors to ask the terminal's.
        formatter_class=partial(argparse.HelpFormatter, width=100),
        allow_abbrev=False,
    )
    parser.add_argument(
        "--tools",
        type=_tool_groups,
        default=_HLEDIT,
        help="split (show, grep, patch and changes), hledit (the default) or split,hledit",
    )
    parser.add_argument("--read-only", action="store_true", help="offer nothing that writes")
    parser.add_argument("--dsh", action="store_true", help="for the DSH plugin, which starts it")
    parser.add_argument("--version", action="version", version=f"fstate-mcp {VERSION}")
    return parser


def _tool_groups(text: str) -> List[str]:
    words = [word.strip() for word in text.split(",")]
    if not set(words) <= {"split", _HLEDIT}:
        raise argparse.ArgumentTypeError("give split, hledit or split,hledit")
    return words


def _number_variable(name: str, default: int, least: int) -> int:
    value = os.environ.get(name, "").strip()
    is_number = value.isdecimal() and len(value) < 12
    return int(value) if is_number and int(value) >= least else default


# The protocol


class _RpcError(Exception):
    def __init__(self, code: int, message: str, **data: object) -> None:
        self.error: Json = {"code": code, "message": message}
        if data:
            self.error["data"] = data

    def answer(self, request_id: object = None) -> Json:
        if request_id is None:
            return {"jsonrpc": "2.0", "error": self.error}
        return {"jsonrpc": "2.0", "id": request_id, "error": self.error}


class _Cancelled(BaseException):
    """Ends a call. It is no ``Exception``, so that nothing on the way takes it for a failure."""


class _Server:
    def __init__(
        self, wire: "_Wire", tools: Dict[str, "_Tool"], read_only: bool, in_dsh: bool
    ) -> None:
        self._wire = wire
        self._tools = tools
        self._read_only = read_only
        self._in_dsh = in_dsh
        self._client = Client()
        self._roots = _Roots(wire, self._client)
        self._sessions: Dict[str, Session] = {}  # by the name of a caller that shares the server
        self._answered: Dict[object, Memory] = {}  # by the id of a call
        self._recent: Dict[str, bytes] = {}
        self._unconfirmed: List[Tuple[Call, bool]] = []  # not yet written out; whether each fits

    def answer_line(self, line: bytes) -> Any:
        if len(line) > _MAX_MESSAGE_BYTES:
            problem = "The message is over the limit of 10 MiB; split the work"
            return _RpcError(_INVALID_REQUEST, problem).answer()
        if not line.strip():
            return None
        try:
            message = loads(line.decode("utf-8-sig"), strict=True)
        except ValueError as error:
            problem = f"Parse error: {error}; send one JSON message a line, in UTF-8"
            return _RpcError(_PARSE_ERROR, problem).answer()
        if not isinstance(message, list):
            return self._answer(message)
        if not 0 < len(message) <= _MAX_BATCH:
            return _RpcError(_INVALID_REQUEST, f"A batch holds 1 to {_MAX_BATCH} messages").answer()
        return [answer for answer in map(self._answer, message) if answer]

    def answers_arrived(self) -> None:
        while self._unconfirmed:
            call, is_whole = self._unconfirmed.pop(0)
            call.arrived(is_whole)

    def close(self) -> None:
        for session in self._sessions.values():
            if isinstance(session.memory, ServerMemory):
                session.memory.close(session.workspace.folder)

    def _answer(self, message: object) -> Optional[Json]:
        fields = message if isinstance(message, dict) else {}
        method = fields.get("method")
        params = fields.get("params")
        is_sound = fields.get("jsonrpc") == "2.0" and isinstance(method, str)
        is_response = method is None and ("result" in fields or "error" in fields)
        if is_response or (is_sound and "id" not in fields):
            self._hear(fields)
            return None
        request_id = _readable_id(fields.get("id"))
        if not is_sound or request_id is None:
            problem = "Invalid request: it needs jsonrpc 2.0, a method, and a string or integer id"
            return _RpcError(_INVALID_REQUEST, problem).answer(request_id)
        if not isinstance(params, (dict, type(None))):
            return _RpcError(_INVALID_PARAMS, "params must be an object").answer(request_id)
        return self._guarded(str(method), params or {}, request_id)

    def _hear(self, message: Json) -> None:
        """A notification, or an answer."""
        method = message.get("method")
        if method in ("notifications/initialized", "notifications/roots/list_changed"):
            self._roots.ask()
        elif method is None:
            self._roots.hear(message)
        elif _cancelled_id(message) in self._answered:  # it crossed our reply, which is dropped
            self._answered.pop(_cancelled_id(message)).lose_replies()

    def _guarded(self, method: str, params: Json, request_id: object) -> Optional[Json]:
        """Whatever goes wrong in one request, the next is served."""
        self._answered.pop(request_id, None)
        try:
            self._stop_if_cancelled(request_id)
            return {"jsonrpc": "2.0", **self._dispatch(method, params, request_id)}
        except _Cancelled:
            return None
        except _RpcError as error:
            return error.answer(request_id)
        except Exception as error:
            if switched_on("FSTATE_DEBUG"):
                sys.excepthook(type(error), error, error.__traceback__)
            return _RpcError(_INTERNAL_ERROR, _safe(repr(error), 300)).answer(request_id)

    def _dispatch(self, method: str, params: Json, request_id: object) -> Json:
        """The members of the answer, beside ``jsonrpc``."""
        if not _is_modern(params):
            return {"id": request_id, "result": self._legacy_result(method, params, request_id)}
        self._client.introduce(params["_meta"].get(_META + "clientInfo"))
        if method == "subscriptions/listen":  # it stays open, so this is all that it gets
            acknowledged = {"notifications": {}, "_meta": {_META + "subscriptionId": request_id}}
            return {"method": "notifications/subscriptions/acknowledged", "params": acknowledged}
        result = self._modern_result(method, params, request_id)
        result = {"resultType": "complete", **result, "_meta": {_META + "serverInfo": _SERVER}}
        return {"id": request_id, "result": result}

    def _legacy_result(self, method: str, params: Json, request_id: object) -> Json:
        if method == "initialize":
            self._client.introduce(params.get("clientInfo"))
            self._roots.offer(params.get("capabilities"))
            asked = params.get("protocolVersion")
            version = asked if asked in _LEGACY else _LEGACY[-1]
            return {"protocolVersion": version, "serverInfo": _SERVER, **self._about()}
        if method == "ping":
            return {}
        return self._tools_result(method, params, request_id)

    def _modern_result(self, method: str, params: Json, request_id: object) -> Json:
        if method == "server/discover":
            return {"supportedVersions": [_MODERN], **self._about(), **_CACHEABLE}
        is_call = method == "tools/call" and str(params.get("name")) in self._tools
        if is_call and not self._roots.come_with(params):
            return {"resultType": "input_required", "inputRequests": {"roots": _LIST_ROOTS}}
        result = self._tools_result(method, params, request_id)
        return {**result, **_CACHEABLE} if method == "tools/list" else result

    def _about(self) -> Json:
        instructions = HOW_TO_READ
        if list(self._tools) == [_HLEDIT]:
            verbs = "Read and find" if self._read_only else "Read, find and edit"
            instructions = f"{verbs} text files with the hledit tool."
        capabilities: Json = {"tools": {}}
        if self._client.is_codex:
            capabilities["experimental"] = {CODEX_FOLDERS: {}}
        return {"capabilities": capabilities, "instructions": instructions}

    def _tools_result(self, method: str, params: Json, request_id: object) -> Json:
        if method == "tools/list":
            if params.get("cursor"):
                raise _RpcError(_INVALID_PARAMS, "Invalid cursor: the list has only one page")
            return {"tools": [tool.describe() for tool in self._tools.values()]}
        if method != "tools/call":
            raise _RpcError(_METHOD_NOT_FOUND, f"Method not found: {_safe(method)}")
        name = str(params.get("name"))
        arguments = params.get("arguments") or {}
        meta = params.get("_meta")
        if name == HOOK_TOOL and self._client.hear_hook(arguments, meta):
            return _tool_result("", failed=False)  # any text would go into the model's context
        if name not in self._tools or not isinstance(arguments, dict):
            problem = "Unknown tool, or its arguments are no object"
            raise _RpcError(_INVALID_PARAMS, f"{problem}; the tools are {', '.join(self._tools)}")
        return self._call_tool(self._tools[name], arguments, meta, request_id)

    def _call_tool(self, tool: "_Tool", arguments: Json, meta: object, request_id: object) -> Json:
        chosen = min(_number_variable("HLEDIT_MAX_CHARS", 0, LEAST_BUDGET), _MAX_REPLY_CHARS)
        door = tool.door(self._client.budget(meta, chosen))
        door.stop_if_cancelled = partial(self._stop_if_cancelled, request_id)
        op = "call"
        try:
            operation = tool.operation(arguments)
            op = operation.name
            values, ignored = tool.arguments(operation, arguments)
            _check_required(operation, values)
            session = self._session(meta, operation.writes)
        except Refusal as refusal:
            return _tool_result("\n".join(door.failure(op, refusal, refusal.message)), failed=True)
        door.stop_if_cancelled()
        call = perform(session, door, operation, values, ignored)
        if self._wire.is_cancelled(request_id):
            call.arrived(whole=False)
            raise _Cancelled
        reply = "\n".join(call.text + call.errors)
        is_whole = self._client.fits(reply, meta)
        self._unconfirmed.append((call, is_whole))
        keep_recent(self._answered, request_id, session.memory)
        if not is_whole and self._client.is_cut_with_others(meta):
            session.memory.lose_replies()
        if not is_whole and door.needs_receipt:  # it would survive a cut, but won't be honoured
            reply = re.sub(r"\n-- receipt \S+ --$", _NO_RECEIPT, reply, flags=re.MULTILINE)
        result = _tool_result(reply, failed=bool(call.errors))
        if self._in_dsh:  # DSH's own edit must be told which versions the model knows
            result["structuredContent"] = {"known": call.known_versions()}
        return result

    def _stop_if_cancelled(self, request_id: object) -> None:
        if self._wire.is_cancelled(request_id):
            raise _Cancelled

    def _session(self, meta: object, writing: bool) -> Session:
        if self._in_dsh:
            # The plugin starts us for each call, as a shell command. So the conversation is that
            # of the model's own commands, and DSH's sandbox does the confining.
            return Session(Workspace(os.getcwd()), Memory(shell_caller().conversation))
        self._roots.settle()
        workspace = self._client.workspace(meta, writing)
        name = self._client.caller(meta)
        session = self._sessions.get(name) or Session(workspace, ServerMemory(self._recent))
        session.workspace = workspace
        keep_recent(self._sessions, name, session)
        return session


def _tool_result(reply: str, failed: bool) -> Json:
    text = reply.encode("utf-8", "backslashreplace").decode()
    return {"content": [{"type": "text", "text": text}], "isError": failed}


def _safe(text: str, most: int = 80) -> str:
    return text[:most].encode("utf-8", "replace").decode()


def _readable_id(value: object) -> object:
    is_text = isinstance(value, str) and _safe(value, 4096) == value
    return value if is_text or type(value) is int else None


def _is_modern(params: Json) -> bool:
    meta = params.get("_meta")
    if not isinstance(meta, dict) or _META + "protocolVersion" not in meta:
        return False
    version = meta[_META + "protocolVersion"]
    if isinstance(version, str) and version != _MODERN:
        message = "Unsupported protocol version"
        raise _RpcError(
            _UNSUPPORTED_VERSION, message, supported=[_MODERN], requested=_safe(version)
        )
    if version != _MODERN or not isinstance(meta.get(_META + "clientCapabilities"), dict):
        message = f"_meta needs {_META}protocolVersion and {_META}clientCapabilities"
        raise _RpcError(_INVALID_PARAMS, message)
    return True


class _Wire:
    """The lines that come in, and the messages that go out."""

    def __init__(self, stdin: BinaryIO, stdout: BinaryIO) -> None:
        self._stdin = stdin
        self._stdout = stdout
        self._changed = threading.Condition()  # guards the next three
        self._waiting: Deque[bytes] = deque()  # read, but not yet served. An empty one is the end
        self._waiting_bytes = 0
        self._cancelled: Set[object] = set()  # the ids that those lines, or the one in hand, cancel
        threading.Thread(target=self._read_ahead, daemon=True).start()

    def send(self, message: object) -> None:
        self._stdout.write(json.dumps(message, separators=(",", ":")).encode() + b"\n")
        self._stdout.flush()

    def lines(self) -> Iterator[bytes]:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting)
                line = self._waiting.popleft()
                self._waiting_bytes -= len(line)
                self._changed.notify()
            if not line:
                return
            yield line
            with self._changed:
                self._cancelled -= _cancelled_by(line)

    def is_cancelled(self, request_id: object) -> bool:
        return request_id in self._cancelled

    def await_answer(self, request_id: str, seconds: float) -> Json:
        """Look ahead for the answer to a request of ours. Each line is still served in turn."""

        def answers() -> List[Json]:
            found = [each for line in self._waiting for each in _messages(line, b"roots")]
            return [each for each in found if each.get("id") == request_id and "method" not in each]

        with self._changed:
            self._changed.wait_for(lambda: answers() or b"" in self._waiting, seconds)
            return next(iter(answers()), {})

    def _read_ahead(self) -> None:
        line = b"\n"
        while line:
            line = self._read_line()
            cancelled = _cancelled_by(line)
            with self._changed:
                self._waiting.append(line)
                self._waiting_bytes += len(line)
                self._cancelled |= cancelled
                self._changed.notify()
                self._changed.wait_for(lambda: self._waiting_bytes <= _MAX_MESSAGE_BYTES)

    def _read_line(self) -> bytes:
        """Of a line that is over the limit, only enough to tell."""
        try:
            line = rest = self._stdin.readline(_MAX_MESSAGE_BYTES + 1)
            while len(rest) > _MAX_MESSAGE_BYTES and not rest.endswith(b"\n"):
                rest = self._stdin.readline(_MAX_MESSAGE_BYTES + 1)
        except (OSError, MemoryError):
            return b""
        return line


def _messages(line: bytes, word: bytes) -> List[Json]:
    """The messages of a line that holds this word. Other lines are not parsed before their turn."""
    try:
        found = loads(line.decode("utf-8-sig"), strict=True) if word in line else []
    except ValueError:
        return []
    batch = found if isinstance(found, list) else [found]
    return [each for each in batch if isinstance(each, dict)]


def _cancelled_by(line: bytes) -> Set[object]:
    return {_cancelled_id(message) for message in _messages(line, b"cancelled")} - {None}


def _cancelled_id(message: Json) -> object:
    params = message.get("params")
    if message.get("method") != "notifications/cancelled" or not isinstance(params, dict):
        return None
    return _readable_id(params.get("requestId"))


class _Roots:
    """Keeps a client's roots up to date, if it offers them.

    After a handshake we ask, and again when told of a change. In the modern era nothing tells of a
    change and we may send no request, so each call is sent back to be repeated with the roots.
    """

    def __init__(self, wire: _Wire, client: Client) -> None:
        self._wire = wire
        self._client = client
        self._is_offered = False
        self._requests = 0
        self._awaited = ""  # the last request's id, until it is answered
        self._is_worth_waiting = False

    def offer(self, capabilities: object) -> None:
        self._is_offered = _offers_roots(capabilities)

    def ask(self) -> None:
        if self._is_offered:
            self._requests += 1
            self._awaited = f"roots-{self._requests}"
            self._is_worth_waiting = True
            self._client.expect_roots()
            self._wire.send({"jsonrpc": "2.0", "id": self._awaited, **_LIST_ROOTS})

    def hear(self, answer: Json) -> None:
        if self._awaited and answer.get("id") == self._awaited:
            self._awaited = ""
            self._client.take_roots(answer.get("result"))

    def come_with(self, params: Json) -> bool:
        """Take the roots from a modern call. False if the client has yet to be asked for them."""
        if not _offers_roots(params["_meta"][_META + "clientCapabilities"]):
            return True
        answers = params.get("inputResponses")
        if isinstance(answers, dict):
            self._client.take_roots(answers.get("roots"))
        return isinstance(answers, dict)

    def settle(self) -> None:
        """A call may overtake the answer. A client that never answers holds up only one call."""
        if self._awaited and self._is_worth_waiting:
            self._is_worth_waiting = False
            self.hear(self._wire.await_answer(self._awaited, _ROOTS_SECONDS))


def _offers_roots(capabilities: object) -> bool:
    return isinstance(capabilities, dict) and isinstance(capabilities.get("roots"), dict)


# The tools


def _tools(groups: Sequence[str], read_only: bool, prefix: str) -> Dict[str, "_Tool"]:
    offered = [each for each in OPERATIONS.values() if not (read_only and each.writes)]
    tools: List[_Tool] = []
    for group in groups:
        if group == _HLEDIT:
            tools.append(_HleditTool([each for each in offered if each.hledit_help]))
        else:
            tools += [_SplitTool(each, prefix) for each in offered if each.tool_help]
    return {tool.name: tool for tool in tools}


class _SplitTool:
    def __init__(self, operation: Operation, prefix: str) -> None:
        self.name = prefix + operation.name
        self._operation = operation
        self._prefix = prefix

    def describe(self) -> Json:
        schema: Json = {"type": "object", "properties": _properties(self._operation.options)}
        if _required(self._operation):
            schema["required"] = [option.key for option in _required(self._operation)]
        return {
            "name": self.name,
            "description": self._operation.tool_help,
            "inputSchema": schema,
            "annotations": _annotations(self._operation.writes),
        }

    def operation(self, arguments: Json) -> Operation:
        return self._operation

    def arguments(self, operation: Operation, arguments: Json) -> Arguments:
        return read_arguments(operation, arguments, lists=True)

    def door(self, budget: Budget) -> Door:
        return _SplitDoor(budget, self._prefix)


class _HleditTool:
    name = _HLEDIT

    def __init__(self, operations: Sequence[Operation]) -> None:
        self._operations = {operation.name: operation for operation in operations}
        self._hashed = os.environ.get("HLEDIT_FORMAT", "").strip().lower() != "plain"

    def describe(self) -> Json:
        operations = self._operations.values()
        writes = any(operation.writes for operation in operations)
        options = [
            option._replace(kind=str) if option.kind is list else option
            for operation in operations
            for option in operation.options
        ]
        properties = {"op": {"type": "string", "enum": list(self._operations)}}
        properties.update(_properties(options))
        opening = "Read and find text files."
        if writes:
            opening = (
                "Read, find and edit text files. Edits name lines by anchor."
                " A stale anchor is refused: retry with its remap."
            )
        rows = "numbered lines under a TAG (line 12's anchor is 12@TAG)"
        if self._hashed:
            rows = "lines as ANCHOR:text"
        lines = [f"{each.name}: {each.hledit_help.format(rows=rows)}" for each in operations]
        return {
            "name": self.name,
            "title": "Hashline Edit",
            "description": "\n".join([opening, *lines]),
            "inputSchema": {"type": "object", "properties": properties, "required": ["op", "path"]},
            "annotations": _annotations(writes),
        }

    def operation(self, arguments: Json) -> Operation:
        op = str(arguments.get("op"))
        if op in self._operations:
            return self._operations[op]
        is_withheld = op in OPERATIONS and OPERATIONS[op].hledit_help
        why = "this server is read-only, so " if is_withheld else ""
        raise Refusal(Fault.INVALID, f"{why}op must be one of {', '.join(self._operations)}")

    def arguments(self, operation: Operation, arguments: Json) -> Arguments:
        rest = {key: value for key, value in arguments.items() if key != "op"}
        return read_arguments(operation, rest, lists=False)

    def door(self, budget: Budget) -> Door:
        return _HleditDoor(budget, self._hashed)


_Tool = Union[_SplitTool, _HleditTool]


def _required(operation: Operation) -> List[Option]:
    return [each for each in operation.options if each.is_needed_operand or each.mcp_required]


def _check_required(operation: Operation, values: Json) -> None:
    for option in _required(operation):
        if option.name not in values:
            remedy = f"give {option.help[:1].lower()}{option.help[1:]}"
            if option.key == "path":
                remedy = "name a file in the workspace"
            raise Refusal(Fault.INVALID, f"{option.key} is missing; {remedy}")


def _annotations(writes: bool) -> Json:
    if writes:
        return {"readOnlyHint": False, "destructiveHint": True, "openWorldHint": False}
    return {"readOnlyHint": True, "openWorldHint": False}


def _properties(options: Iterable[Option]) -> Json:
    properties: Json = {}
    for option in options:
        if option.offer in (Offer.BOTH, Offer.MCP):
            properties.setdefault(option.key, _property(option))
    return properties


def _property(option: Option) -> Json:
    schema: Json = {"type": _JSON_TYPES[option.kind]}
    description = option.help if option.mcp_help is None else option.mcp_help
    if description:
        schema["description"] = description
    if option.choices:
        schema["enum"] = list(option.choices)
    if option.kind is list:
        schema["items"] = {"type": "string"}
    if option.kind is dict:
        # The top level describes those that it lists too.
        fields = [
            each._replace(offer=Offer.MCP)
            if each.offer is Offer.EDITS
            else each._replace(mcp_help="")
            for each in EDIT_OPTIONS
        ]
        fields += [Option(each.lines_alias, list, "") for each in fields if each.lines_alias]
        schema["items"] = {"type": "object", "properties": _properties(fields)}
    return schema


# The tools' wording


class _McpDoor(Door):
    def option(self, op: str, name: str) -> str:
        option = OPERATIONS[op].option(name)
        return (option.implied_by or option.key) if option else name

    def takes_edits(self, op: str) -> bool:
        return OPERATIONS[op].takes_edits


class _SplitDoor(_McpDoor):
    def __init__(self, budget: Budget, prefix: str) -> None:
        super().__init__(budget)
        self._prefix = prefix

    def call(self, op: str, operands: Sequence[str], options: Dict[str, object]) -> str:
        stand_in = OPERATIONS[op].as_place
        if stand_in:
            return self.call(stand_in, [_as_place(operands[0], options)], {})
        return _spelled(self._prefix + op, _suggested_arguments(op, operands, options, lists=True))


def _as_place(path: str, options: Dict[str, object]) -> str:
    if options.get("column"):
        return f"{path}:{options['start']}:{options['column']}"
    if options.get("start"):
        return f"{path}:{options['start']}-{options.get('end') or ''}"
    return path


class _HleditDoor(_McpDoor):
    needs_receipt = True
    is_hledit_tool = True
    max_lines = 2000

    def call(self, op: str, operands: Sequence[str], options: Dict[str, object]) -> str:
        options = dict(options)
        options.pop("max_lines", None)  # here a limit says which lines, not how large a page is
        start = options.get("start")
        end = options.pop("end", 0)
        is_range = not options.get("column") and not options.get("grep")
        if is_range and end and isinstance(start, int) and isinstance(end, int):
            options["max_lines"] = end - start + 1
        arguments = _suggested_arguments(op, operands, options, lists=False)
        arguments.setdefault("path", ".")  # the schema requires it
        return _spelled(op, arguments)

    def head(self, page: Page, summary: str, essential: bool = False) -> List[str]:
        if page.named:
            return super().head(page, summary)
        return self._facts(page, summary if essential else "")

    def _facts(self, page: Page, summary: str = "") -> List[str]:
        facts = [f"anchors are N@{page.tag}"] if page.tag else []
        facts += [trait for trait in page.traits if trait == page.doc.text.encoding]
        if summary:
            facts.append(summary)
        return [notice("; ".join(facts))] if facts else []

    def edit_head(self, page: Page, verb: str, ranges: List[Range], counts: str) -> List[str]:
        rows = [f"File: {page.label}"] if page.named else []
        if ranges and ranges[-1][1]:
            span = spell([(ranges[0][0], ranges[-1][1])], 1)
            rows.append(f"Changed lines: {span}" if "-" in span else f"Changed line: {span}")
        else:
            rows.append(verb.capitalize() + ".")
        return [*rows, f"Lines: {counts}", *self._facts(page)]

    def success(self, op: str, edits: int) -> List[str]:
        rows = [f"{op.capitalize()} ok."]
        if self.takes_edits(op):
            rows.append(f"Edits applied: {edits}")
        return rows

    def failure(self, op: str, refusal: Refusal, message: str) -> List[str]:
        rows = [f"{op.capitalize()} failed.", f"Error: {refusal.kind.value}", f"Message: {message}"]
        if refusal.edit is not None and self.takes_edits(op):
            rows.append(f"Failed edit: {refusal.edit}")
        return rows

    def diff_block(
        self, old: List[bytes], new: List[bytes], hunks: List[Opcode], room: int
    ) -> List[str]:
        if not hunks or not switched_on("HLEDIT_MCP_DIFF"):
            return []
        context = _number_variable("HLEDIT_MCP_DIFF_CONTEXT", 2, 0)
        cells = sum(
            min(hunk.removed + 2 * context, len(old)) * min(hunk.added + 2 * context, len(new))
            for hunk in hunks
        )
        if cells > _number_variable("HLEDIT_MCP_DIFF_MAX_CELLS", 40_000, 1):
            why = f"{cells} cells is over HLEDIT_MCP_DIFF_MAX_CELLS"
            return [notice(f"diff omitted: {why}; see op=diff")]
        rows = _cut(list(_numbered_diff(old, new, hunks, context)), room - 100)
        fence = "```"
        while any(fence in row for row in rows):
            fence *= 2
        return [fence + "diff", *rows, fence]


def _suggested_arguments(
    op: str, operands: Sequence[str], options: Dict[str, object], lists: bool
) -> Json:
    arguments: Json = {}
    takers = [option for option in OPERATIONS[op].options if option.operand]
    for at, option in enumerate(takers[: len(operands)]):
        if option.kind is list:
            arguments[option.key] = list(operands[at:]) if lists else " ".join(operands[at:])
        else:
            arguments[option.key] = operands[at]
    for option, value in suggested(op, options):
        if option.offer is not Offer.SHELL:
            arguments[option.key] = value
    return arguments


def _spelled(name: str, arguments: Json) -> str:
    """A call as ``read path="a.py" offset=3``."""
    words = [
        f"{key}={json.dumps(value, ensure_ascii=False, separators=(',', ':'))}"
        for key, value in arguments.items()
    ]
    return " ".join([name, *words])


def _numbered_diff(
    old: List[bytes], new: List[bytes], hunks: List[Opcode], context: int
) -> Iterator[str]:
    limits = [*(hunk.new_start for hunk in hunks[1:]), len(new)]
    done = 0
    for hunk, limit in zip(hunks, limits):
        first = max(hunk.new_start - context, done)
        done = min(hunk.new_stop + context, limit)
        for mark, side, start, stop in (
            (" ", new, first, hunk.new_start),
            ("-", old, hunk.old_start, hunk.old_stop),
            ("+", new, hunk.new_start, hunk.new_stop),
            (" ", new, hunk.new_stop, done),
        ):
            for index in range(start, stop):
                yield f"{mark}{index + 1} {bare(side[index]).decode()}"


def _cut(rows: List[str], room: int) -> List[str]:
    """The rows that fit, where the line limit includes the row that counts the rest."""
    most = _number_variable("HLEDIT_MCP_DIFF_MAX_LINES", 80, 3)
    kept = rows[: most if len(rows) <= most else most - 1]
    while kept and sum(map(len, kept)) + len(kept) > room:
        kept.pop()
    if len(kept) < len(rows):
        return [*kept, f"... {len(rows) - len(kept)} more rows omitted; see op=diff"]
    return kept


if __name__ == "__main__":
    sys.exit(main())
