#!/usr/bin/env python3
"""fstate's MCP server: one JSON-RPC message a line, on standard input and output.

Each request picks its own protocol era, so there is no handshake to remember.
"""

# Old Pythons must get as far as the check below, so no annotation here may need __future__.
import os
import sys

_OLDEST: tuple = (3, 8)  # type: ignore[type-arg]  # ERROR: fstate needs Python 3.8 or newer
if sys.version_info < _OLDEST:
    sys.stderr.write("ERROR: fstate needs Python 3.8 or newer; install one, and run this with it\n")
    sys.exit(2)

import argparse
import json
from contextlib import ExitStack, suppress
from typing import Any, BinaryIO, Iterator, List, Optional, Sequence

import mcp_tools
from fstate_arguments import Json, loads
from fstate_file import Fault, Refusal, Workspace, switched_on
from fstate_ops import OPERATIONS, VERSION, perform
from fstate_reply import Budget
from fstate_session import Call, ServerMemory, Session

__all__ = ["main"]

_MAX_MESSAGE_BYTES = 10 * 1024 * 1024
_MAX_REPLY_CHARS = _MAX_MESSAGE_BYTES // 13  # a character takes up to 12 bytes when escaped
_MAX_BATCH = 100
_LEGACY = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
_MODERN = "2026-07-28"
_META = "io.modelcontextprotocol/"
_SERVER = {"name": "fstate", "version": VERSION}
_CACHEABLE = {"ttlMs": 3_600_000, "cacheScope": "private"}

_PARSE_ERROR = -32700
_INVALID_REQUEST = -32600
_METHOD_NOT_FOUND = -32601
_INVALID_PARAMS = -32602
_INTERNAL_ERROR = -32603
_UNSUPPORTED_VERSION = -32022


def _workspace() -> Workspace:
    """Hosts start servers in odd places. Better to refuse than to take a whole disk for one."""
    home = os.path.realpath(os.path.expanduser("~"))
    here = os.path.dirname(os.path.realpath(__file__))
    named = [os.environ.get(name, "") for name in ("HLEDIT_CWD", "CLAUDE_PROJECT_DIR")]
    given = next((os.path.expanduser(value) for value in named if value and "${" not in value), "")
    remedy = "set HLEDIT_CWD to the project's folder in this server's configuration"
    if given and not os.path.isdir(given):
        raise Refusal(Fault.INVALID, f"the workspace {given} is not a folder; {remedy}")
    folder = os.path.realpath(given or os.curdir)
    is_unfit = folder in (home, here, os.path.dirname(folder)) or (any(named) and not given)
    if is_unfit and not (named[0] and "${" not in named[0]):
        raise Refusal(
            Fault.INVALID, f"no workspace is set (the server stands in {folder}); {remedy}"
        )
    allowed = filter(None, os.environ.get("HLEDIT_ALLOW", "").split(os.pathsep))
    more = [os.path.realpath(os.path.join(folder, os.path.expanduser(path))) for path in allowed]
    return Workspace(folder, [folder, *more])


class _RpcError(Exception):
    def __init__(self, code: int, message: str, **data: object) -> None:
        self.error: Json = {"code": code, "message": message}
        if data:
            self.error["data"] = data

    def answer(self, request_id: object = None) -> Json:
        if request_id is None:
            return {"jsonrpc": "2.0", "error": self.error}
        return {"jsonrpc": "2.0", "id": request_id, "error": self.error}


def _safe(text: str, most: int = 80) -> str:
    return text[:most].encode("utf-8", "replace").decode()


def _readable_id(message: Json) -> object:
    value = message.get("id")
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


class _Server:
    def __init__(self, tools: Sequence[str], read_only: bool) -> None:
        self._tools = tools
        self._read_only = read_only
        self._memory = ServerMemory()
        self._session: Optional[Session] = None
        self._unconfirmed: List[Call] = []  # answered, but not yet written out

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
            self._unconfirmed.pop(0).arrived()

    def close(self) -> None:
        if self._session:
            self._memory.close(self._session.workspace.folder)

    def _answer(self, message: object) -> Optional[Json]:
        fields = message if isinstance(message, dict) else {}
        method = fields.get("method")
        params = fields.get("params")
        is_sound = fields.get("jsonrpc") == "2.0" and isinstance(method, str)
        is_response = method is None and ("result" in fields or "error" in fields)
        if is_response or (is_sound and "id" not in fields):
            return None
        request_id = _readable_id(fields)
        if not is_sound or request_id is None:
            needs = "jsonrpc 2.0, a method, and a string or integer id"
            return _RpcError(_INVALID_REQUEST, f"Invalid request: it needs {needs}").answer(
                request_id
            )
        if not isinstance(params, (dict, type(None))):
            return _RpcError(_INVALID_PARAMS, "params must be an object").answer(request_id)
        return self._guarded(str(method), params or {}, request_id)

    def _guarded(self, method: str, params: Json, request_id: object) -> Json:
        """Whatever goes wrong in one request, the next is served."""
        try:
            return {"jsonrpc": "2.0", **self._dispatch(method, params, request_id)}
        except _RpcError as error:
            return error.answer(request_id)
        except Exception as error:
            if switched_on("FSTATE_DEBUG"):
                sys.excepthook(type(error), error, error.__traceback__)
            return _RpcError(_INTERNAL_ERROR, _safe(repr(error), 300)).answer(request_id)

    def _dispatch(self, method: str, params: Json, request_id: object) -> Json:
        """The members of the answer, beside ``jsonrpc``."""
        if not _is_modern(params):
            return {"id": request_id, "result": self._legacy_result(method, params)}
        if method == "subscriptions/listen":  # it stays open, so this is all that it gets
            acknowledged = {"notifications": {}, "_meta": {_META + "subscriptionId": request_id}}
            return {"method": "notifications/subscriptions/acknowledged", "params": acknowledged}
        result = self._modern_result(method, params)
        result.update(resultType="complete", _meta={_META + "serverInfo": _SERVER})
        return {"id": request_id, "result": result}

    def _legacy_result(self, method: str, params: Json) -> Json:
        if method == "initialize":
            asked = params.get("protocolVersion")
            version = asked if asked in _LEGACY else _LEGACY[-1]
            return {"protocolVersion": version, "serverInfo": _SERVER, **self._about()}
        if method == "ping":
            return {}
        return self._tools_result(method, params)

    def _modern_result(self, method: str, params: Json) -> Json:
        if method == "server/discover":
            return {"supportedVersions": [_MODERN], **self._about(), **_CACHEABLE}
        result = self._tools_result(method, params)
        return {**result, **_CACHEABLE} if method == "tools/list" else result

    def _about(self) -> Json:
        tools = "the hledit tool" if self._tools == [mcp_tools.HLEDIT] else "these tools"
        verbs = "Read and find" if self._read_only else "Read, find and edit"
        return {"capabilities": {"tools": {}}, "instructions": f"{verbs} text files with {tools}."}

    def _tools_result(self, method: str, params: Json) -> Json:
        if method == "tools/list":
            return {
                "tools": [mcp_tools.describe_tool(name, self._read_only) for name in self._tools]
            }
        if method != "tools/call":
            raise _RpcError(_METHOD_NOT_FOUND, f"Method not found: {_safe(method)}")
        tool = params.get("name")
        arguments = params.get("arguments") or {}
        if tool not in self._tools or not isinstance(arguments, dict):
            problem = "Unknown tool, or its arguments are no object"
            raise _RpcError(_INVALID_PARAMS, f"{problem}; the tools are {', '.join(self._tools)}")
        return self._call_tool(str(tool), arguments)

    def _call_tool(self, tool: str, arguments: Json) -> Json:
        chars = min(mcp_tools.setting("HLEDIT_MAX_CHARS", 40_000, 200), _MAX_REPLY_CHARS)
        door = mcp_tools.door_for(tool, Budget(chars))
        op = "call"
        try:
            operation = mcp_tools.operation_of(tool, arguments, self._read_only)
            op = operation.name
            values, ignored = mcp_tools.arguments_of(tool, operation, arguments)
            self._session = self._session or Session(_workspace(), self._memory)
        except Refusal as refusal:
            return _tool_result([], door.failure(op, refusal, refusal.message))
        call = perform(self._session, door, operation, values, ignored)
        self._unconfirmed.append(call)
        return _tool_result(call.text, call.errors)


def _tool_result(text: List[str], errors: List[str]) -> Json:
    reply = "\n".join(text + errors).encode("utf-8", "backslashreplace").decode()
    return {"content": [{"type": "text", "text": reply}], "isError": bool(errors)}


def _tool_names(text: str) -> List[str]:
    groups = {"split": mcp_tools.SPLIT_TOOLS, mcp_tools.HLEDIT: (mcp_tools.HLEDIT,)}
    words = [word.strip() for word in text.split(",")]
    if not set(words) <= set(groups):
        raise argparse.ArgumentTypeError("give split, hledit or split,hledit")
    return list(dict.fromkeys(name for word in words for name in groups[word]))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fstate-mcp",
        description="fstate's MCP server, on standard input and output, in HLEDIT_CWD",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--tools",
        type=_tool_names,
        default=mcp_tools.HLEDIT,
        help="split (show, grep, patch and changes), hledit (the default) or split,hledit",
    )
    parser.add_argument("--read-only", action="store_true", help="offer nothing that writes")
    parser.add_argument("--version", action="version", version=f"fstate-mcp {VERSION}")
    return parser


def _lines(stdin: BinaryIO) -> Iterator[bytes]:
    """Each line; of one that is over the limit, only enough to tell."""
    while True:
        line = rest = stdin.readline(_MAX_MESSAGE_BYTES + 1)
        if not line:
            return
        while len(rest) > _MAX_MESSAGE_BYTES and not rest.endswith(b"\n"):
            rest = stdin.readline(_MAX_MESSAGE_BYTES + 1)
        yield line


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
    tools = options.tools
    if options.read_only:
        tools = [name for name in tools if name not in OPERATIONS or not OPERATIONS[name].writes]
    server = _Server(tools, options.read_only)
    # Closing this stream drops what a client that has gone could not take.
    with suppress(OSError, KeyboardInterrupt), ExitStack() as stack:
        stdout = stdout or stack.enter_context(open(sys.stdout.fileno(), "wb", closefd=False))
        for line in _lines(stdin or sys.stdin.buffer):
            answer = server.answer_line(line)
            if answer:
                stdout.write(json.dumps(answer, separators=(",", ":")).encode() + b"\n")
                stdout.flush()
            server.answers_arrived()
    server.close()
    return 0


if __name__ == "__main__":
    sys.exit(main())
