"""What hosts tell us: who is calling, from which checkout, and how much of a reply they keep.

Only the host's own channels are believed: the environment, its settings files, a request's
``_meta``, MCP roots, and Claude Code's hooks. A model writes a tool's arguments, so nothing here is
taken from them.

- What a host would cut is not sent. If it was sent all the same, it is not delivered.
- Where a host can drop text without telling us, "unchanged" needs the caller's receipt.
- Where the caller's checkout is in doubt, a relative path is refused, never guessed.

The limits are those of the versions that .ci pins. VS Code's was not measured.
"""

from __future__ import annotations

import json
import os
import re
import stat
import sys
import time
from typing import Any, NamedTuple, Sequence

from fstate_cache import Cache, Conversation, key_for
from fstate_call import Budget
from fstate_files import Fault, Refusal, Workspace, checkouts, folders_up, is_inside, read_setting

__all__: list[str] = []

HOOK_TOOL = "hook"  # not in the list of tools, so a host lets no model call it
CODEX_FOLDERS = "codex/sandbox-state-meta"  # a capability: Codex then sends them with each call
LEAST_BUDGET = 200

_CLAUDE_CODE = "claude-code"
_CLAUDE_SESSION = "CLAUDE_CODE_SESSION_ID"
_TOOL_USE_ID = "claudecode/toolUseId"
_DSH_SESSION = "DSH_SESSION_ID"
_SESSION_VARIABLES = (_DSH_SESSION, _CLAUDE_SESSION, "CODEX_THREAD_ID", "CURSOR_CONVERSATION_ID")
# These hosts compact or rewind a conversation, or cut a reply, with no sign that a command can see.
_SILENT_HOSTS = (_CLAUDE_SESSION, "CODEX_THREAD_ID", "CURSOR_CONVERSATION_ID", "GEMINI_CLI")
# Each of these starts the real Python as its child.
_WINDOWS_LAUNCHER = r"(py|python[\d.]*|fstate|uvx?)\.exe"
_PAUSE_SECONDS = 5.0
_MOST_KEPT = 1000  # of tool uses, scripts, callers or requests


# Limits


class _LimitSetting(NamedTuple):
    """A way for the user to lower a host's limit."""

    name: str  # a variable; or a key, if there are files
    chars: int  # that each of its units lets through
    files: tuple[str, ...] = ()  # a relative one may be in the working folder, or any above it

    def values(self) -> list[int]:
        if not self.files:
            numbers = re.findall(r"^\s*([0-9]{1,12})", os.environ.get(self.name, ""))
        else:
            text = "\n".join(map(read_setting, self._paths()))
            key = rf"""^(?![ \t]*(?:#|//)).*\b{self.name}["']?\s*[:=]\s*([0-9][0-9_]{{0,11}})"""
            numbers = re.findall(key, text, re.MULTILINE)
        return [int(number.replace("_", "")) for number in numbers]

    def _paths(self) -> set[str]:
        try:
            folders = list(folders_up(os.getcwd()))
        except OSError:  # it has been removed
            folders = [""]
        names = [os.path.expandvars(os.path.expanduser(name)) for name in self.files]
        return {os.path.join(folder, name) for folder in folders for name in names}


class _Limit(NamedTuple):
    """The most that a host passes on whole."""

    usual: Budget
    settings: tuple[_LimitSetting, ...] = ()

    def now(self) -> Budget:
        """The lowest of all settings wins, as we can't tell which profile or scope is in force."""
        lowered = [each.chars * value for each in self.settings for value in each.values() if value]
        # A host counts its own wrapping too.
        return _scaled(self.usual, min([self.usual.chars, *(chars - 200 for chars in lowered)]))


def _scaled(limit: Budget, chars: int) -> Budget:
    chars = max(chars, LEAST_BUDGET)
    return Budget(chars, limit.bytes * chars // limit.chars, limit.quoted)


def _rest_of(limit: Budget, used: int) -> Budget:
    """What a shared limit leaves for one more reply, so that later ones can still name a call."""
    return _scaled(limit, limit.chars - used - limit.chars // 8)


_CLAUDE_FILES = (
    "$CLAUDE_CONFIG_DIR/settings.json",
    "~/.claude/settings.json",
    ".claude/settings.json",
    ".claude/settings.local.json",
)
_CLAUDE_SHELL = (
    _LimitSetting("BASH_MAX_OUTPUT_LENGTH", 1),
    _LimitSetting("bashOutputMaxChars", 1, _CLAUDE_FILES),
)
_CODEX_FILES = ("$CODEX_HOME/config.toml", "~/.codex/config.toml", ".codex/config.toml")
_CODEX = (_LimitSetting("tool_output_token_limit", 4, _CODEX_FILES),)
_GEMINI_FILES = (
    "$GEMINI_CLI_HOME/.gemini/settings.json",
    "~/.gemini/settings.json",
    ".gemini/settings.json",
)
_GEMINI = (_LimitSetting("truncateToolOutputThreshold", 1, _GEMINI_FILES),)

# By the variable that names the host. One host may run inside another, so the tightest is first.
_SHELL_LIMITS = {
    "CODEX_THREAD_ID": _Limit(Budget(10_000, 10_000), _CODEX),  # a shell is not told the model
    "DSH_PTY_SESSION_ID": _Limit(Budget(16_000, 48_000)),
    _CLAUDE_SESSION: _Limit(Budget(30_000, 30_000), _CLAUDE_SHELL),
    "GEMINI_CLI": _Limit(Budget(39_500, 64_000), _GEMINI),
    _DSH_SESSION: _Limit(Budget(49_800, 49_800)),
}
_CLAUDE_FAILURE_CHARS = 9_950  # what Claude Code keeps of a call that exits with an error

_USUAL_REPLY = Budget(40_000)
# By the start of the MCP client's name.
_CLIENT_LIMITS = {
    # 50,000 characters, or 25,000 tokens
    _CLAUDE_CODE: _Limit(Budget(49_500, 68_000), (_LimitSetting("MAX_MCP_OUTPUT_TOKENS", 2),)),
    "codex": _Limit(Budget(11_800, 11_800, quoted=True), _CODEX),
    "dsh-fstate": _SHELL_LIMITS[_DSH_SESSION],
    "gemini-cli": _Limit(Budget(39_800, 65_000), _GEMINI),  # 40,000 characters, or 64 KiB
    "visual studio code": _Limit(Budget(8_000, 8_000)),
    "code - oss": _Limit(Budget(8_000, 8_000)),
}
# Codex keeps 10,000 tokens of 4 bytes for the models in its catalogue.
_CODEX_MODELS = ("gpt-5.5", "gpt-5.6", "gpt-6", "gpt-daybreak")
_CODEX_MODEL_LIMIT = _Limit(Budget(39_800, 39_800, quoted=True), _CODEX)


# A command in a host's shell


class ShellCaller(NamedTuple):
    conversation: Conversation
    is_known: bool = True  # else it may be any of several agents, and nothing is remembered for it
    needs_receipt: bool = False  # as ``Door`` has it


def shell_caller(clues: Sequence[str] = (), hooked_session: str = "") -> ShellCaller:
    """Whose command this is.

    ``clues`` are texts whose words the command that ran us is likely to hold, the surest first.
    """
    variables = {name: os.environ.get(name, "") for name in _SESSION_VARIABLES}
    if hooked_session:
        variables[_CLAUDE_SESSION] = hooked_session
    parts = [f"{name}={value}" for name, value in variables.items() if value]
    named = os.environ.get("FSTATE_SESSION")
    generation = os.environ.get("DSH_FSTATE_EPOCH", "")  # from our plugin
    lapses = not (named or generation)
    is_bare_dsh = bool(variables[_DSH_SESSION]) and not generation
    needs_receipt = not named and (is_bare_dsh or any(map(os.environ.get, _SILENT_HOSTS)))
    losses = ""
    if variables[_CLAUDE_SESSION] and not hooked_session:
        note = _hooks_note(variables[_CLAUDE_SESSION])
        agent, *others = _agents_running(note, clues)
        if others and not named:
            return ShellCaller(Conversation(os.urandom(10).hex(), relayed=True), is_known=False)
        if agent:
            parts.append(f"agent={agent}")
        losses = _text(note, "cuts", agent)
        generation += _text(note, "start") + _text(note, "generations", agent)
    relayed = os.environ.get("DSH_FSTATE_RELAYED") == "1"
    key = key_for(named or "\0".join(["", *parts]))
    return ShellCaller(Conversation(key, generation, lapses, relayed, losses), True, needs_receipt)


def _hooks_note(session: str) -> object:
    try:
        return json.loads(Cache([]).note(f"hooks {session}"))
    except (ValueError, RecursionError):
        return None


def _agents_running(note: object, clues: Sequence[str]) -> list[str]:
    """The agents whose running commands fit the clues best. The main one is ""."""
    commands = _items(note, "running")
    for clue in clues if len(commands) > 1 else []:
        words = _words(clue)
        fitting = [command for command in commands if words <= _words(_text(command, "text"))]
        commands = fitting or commands
    return sorted({_text(command, "agent") for command in commands}) or [""]


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


def shell_call(output: int, cache: Cache) -> ShellCall | None:
    """The call that this descriptor belongs to, if a known host reads it."""
    host = next((name for name in _SHELL_LIMITS if os.environ.get(name)), "")
    if not host:
        return None
    status = os.fstat(output)
    is_redirected = stat.S_ISREG(status.st_mode) and not os.path.samestat(status, os.fstat(2))
    is_null_device = stat.S_ISCHR(status.st_mode) and not os.isatty(output)
    return None if is_redirected or is_null_device else ShellCall(host, output, cache)


class ShellCall:
    """The output of one shell call, which a host cuts as a whole, however many commands wrote it.

    Commands of one call share their standard output. Where that is a file, its size says how much
    is used. Otherwise fstate's commands keep a tally in the cache. A stream may outlive its call,
    so after a pause no reply is held back, and on a terminal the tally starts again.
    """

    def __init__(self, host: str, output: int, cache: Cache) -> None:
        self._host = host
        self._output = output
        self._cache = cache
        self._limit = _SHELL_LIMITS[host].now()
        status = os.fstat(output)
        self._is_file = stat.S_ISREG(status.st_mode)
        # Gemini CLI opens a terminal for each call. Other hosts keep theirs from call to call.
        self._is_lasting = os.isatty(output) and host != "GEMINI_CLI"
        # A stream's number may be used again, and on Windows a pipe has none.
        stream = f"{status.st_dev} {status.st_ino} {_shell_process()}"
        self._tally = f"output {stream} {os.environ[host]}"

    def budget(self, usual: Budget) -> Budget:
        """The usual budget, or what is left of the host's limit if that is less."""
        used = 0
        if self._is_file:
            used = os.fstat(self._output).st_size
        elif not self._is_lasting:
            used = self._tallied(since_pause=True)
        rest = _rest_of(self._limit, used)
        return Budget(min(usual.chars, rest.chars), min(usual.bytes, rest.bytes))

    def fits(self, reply: Sequence[str], failed: bool) -> bool:
        """Count a reply that is out, and say whether the host will keep all that the call wrote."""
        if self._is_file:
            total = os.fstat(self._output).st_size
        else:
            cost = sum(map(self._limit.cost, reply))
            total = self._tallied(since_pause=self._is_lasting) + cost
            self._cache.extend_note(self._tally, f"{cost} {int(time.time())}\n")
        if failed and self._host == _CLAUDE_SESSION:
            return total <= min(self._limit.chars, _CLAUDE_FAILURE_CHARS)
        return total <= self._limit.chars

    def _tallied(self, since_pause: bool) -> int:
        rows = re.findall(r"^(\d{1,12}) (\d{1,12})$", self._cache.note(self._tally), re.MULTILINE)
        total = 0
        later = time.time()
        for cost, when in reversed(rows):
            if since_pause and abs(later - int(when)) > _PAUSE_SECONDS:
                break
            total += int(cost)
            later = int(when)
        return total


def _shell_process() -> int:
    """A number that all commands of one shell call share."""
    if sys.platform != "win32":
        return os.getsid(0)
    import ctypes  # the os module can't see above our parent, which may be a launcher

    kernel = ctypes.windll.kernel32
    process_id = os.getppid()
    for _ in range(4):
        process = kernel.OpenProcess(0x1000, False, process_id)  # to query only
        path = ctypes.create_unicode_buffer(1024)
        facts = (ctypes.c_size_t * 6)()  # PROCESS_BASIC_INFORMATION, which ends with the parent
        kernel.QueryFullProcessImageNameW(process, 0, path, ctypes.byref(ctypes.c_ulong(len(path))))
        ctypes.windll.ntdll.NtQueryInformationProcess(process, 0, facts, ctypes.sizeof(facts), None)
        kernel.CloseHandle(process)
        if not re.fullmatch(_WINDOWS_LAUNCHER, os.path.basename(path.value).lower()):
            break
        process_id = facts[-1]
    return process_id


# A call from an MCP client


class Client:
    """What the server knows of its host. ``meta`` is always a request's ``_meta``."""

    def __init__(self) -> None:
        self._name = ""
        self._roots: list[str] = []
        self._had_roots = False
        self._are_roots_due = False
        self._hooks = _Hooks()
        self._printed: dict[str, int] = {}  # by Codex script, whose output is cut as one
        self._usual_workspace: Workspace | None = None

    @property
    def is_codex(self) -> bool:
        return self._name.startswith("codex")

    def introduce(self, info: object) -> None:
        self._name = _text(info, "name").lower() or self._name

    def expect_roots(self) -> None:
        self._are_roots_due = True

    def take_roots(self, answer: object) -> None:
        """``answer`` is the client's, to ``roots/list``."""
        folders = [_local_folder(_text(root, "uri")) for root in _items(answer, "roots")]
        self._roots = [folder for folder in folders if folder]
        self._had_roots = self._had_roots or bool(folders)
        self._are_roots_due = False
        self._usual_workspace = None

    def hear_hook(self, event: object, meta: object) -> bool:
        """Says whether this call of ``HOOK_TOOL`` came from a hook. A model's has a tool-use id."""
        is_hook = self._name == _CLAUDE_CODE and _field(meta, _TOOL_USE_ID) is None
        if is_hook:
            self._hooks.hear(event)
        return is_hook

    def _limit(self, meta: object) -> Budget | None:
        if _text(meta, "x-codex-turn-metadata", "model").startswith(_CODEX_MODELS):
            return _CODEX_MODEL_LIMIT.now()
        name = next(filter(self._name.startswith, _CLIENT_LIMITS), "")
        return _CLIENT_LIMITS[name].now() if name else None

    def budget(self, meta: object, chosen: int) -> Budget:
        """``chosen`` is the user's own limit in characters, or 0."""
        if chosen:
            return Budget(chosen)
        limit = self._limit(meta)
        if not limit:
            return _USUAL_REPLY
        rest = _rest_of(limit, self._printed.get(_text(meta, "itemId"), 0))
        return rest._replace(chars=min(rest.chars, _USUAL_REPLY.chars))

    def fits(self, reply: str, meta: object) -> bool:
        """Count a reply, and say whether the host will pass all of it on."""
        limit = self._limit(meta)
        if not limit:
            return True
        total = limit.cost(reply)
        if script := _text(meta, "itemId"):
            total += self._printed.get(script, 0)
            keep_recent(self._printed, script, total + 100)  # the result's JSON around the text
        return total <= limit.chars

    def is_cut_with_others(self, meta: object) -> bool:
        """Whether a reply that does not fit may take earlier ones with it."""
        return bool(_text(meta, "itemId"))

    def _hooked(self, meta: object) -> _ToolUser | None:
        use = _text(meta, _TOOL_USE_ID)
        return self._hooks.callers.get(use) if use else None

    def caller(self, meta: object) -> str:
        """The name of the conversation that a call belongs to; "" where the host gives none."""
        hooked = self._hooked(meta)
        return hooked.name if hooked else _text(meta, "threadId")

    def workspace(self, meta: object, writing: bool) -> Workspace:
        """The folders that a call may reach."""
        hooked = self._hooked(meta)
        if folders := _codex_folders(meta):
            return _workspace(_project(self._roots, folders[0]), folders[0], folders[1:])
        if writing and not hooked and (doubt := self._doubt_of_roots()):
            return _workspace(_project(self._roots), "", self._roots, doubt)
        if self._name == _CLAUDE_CODE:
            return self._claude_workspace(hooked)
        if not self._usual_workspace:
            self._usual_workspace = _workspace(_project(self._roots), "", self._roots)
        return self._usual_workspace

    def _doubt_of_roots(self) -> str:
        """Why a relative path might lead to a folder that is not among the client's roots."""
        if _folder_variable("HLEDIT_CWD"):
            return ""
        if self._are_roots_due:
            return "the client has not answered roots/list, and HLEDIT_CWD is not set"
        if self._had_roots and not self._roots:
            return "none of the client's roots is a folder here, and HLEDIT_CWD is not set"
        return ""

    def _claude_workspace(self, hooked: _ToolUser | None) -> Workspace:
        project = _project(self._roots)
        if hooked and hooked.folder:
            standing = _local_folder(hooked.folder)
            doubt = "" if standing else f"your folder {hooked.folder} is gone"
            return _workspace(project, standing, self._roots, doubt)
        # The first root is the session's folder, and follows it into a worktree.
        standing = self._roots[0] if self._roots and any(checkouts(self._roots[0])) else ""
        doubt = ""
        if _has_isolated_agent(project):
            doubt = "a sub-agent is at work in a worktree, and only fstate's plugin knows who calls"
        return _workspace(project, standing, self._roots, doubt)


# Claude Code's hooks


class _ToolUser(NamedTuple):
    name: str  # the conversation; "" where the host names none
    folder: str  # where it stands; "" where the host does not say


class _Hooks:
    """What Claude Code's hooks have told the server.

    A hook calls ``HOOK_TOOL`` before each tool use, with the id that the use itself will carry in
    ``_meta``. A shell command carries no such id, and to rewrite it would break the user's
    permission rules. So the running commands are noted in the cache, for ``shell_caller``.
    """

    def __init__(self) -> None:
        self.callers: dict[str, _ToolUser] = {}  # by tool use
        self._running: dict[str, dict[str, str]] = {}  # by tool use: its agent and its text
        self._generations: dict[str, str] = {}  # by agent; changes when its context is compacted
        self._cuts: dict[str, str] = {}  # by agent; changes when a command's output was cut
        self._start = os.urandom(4).hex()  # a resumed conversation has a new server

    def hear(self, event: object) -> None:
        kind = _text(event, "hook_event_name")
        session = _text(event, "session_id")
        agent = _text(event, "agent_id")
        use = _text(event, "tool_use_id")
        if kind == "PreToolUse" and _text(event, "tool_name").startswith("mcp__"):
            keep_recent(self.callers, use, _ToolUser(f"{session} {agent}", _text(event, "cwd")))
            return
        if kind == "PreToolUse":
            keep_recent(self._running, use, {"agent": agent, "text": _text(event, "command")})
        elif kind in ("PostToolUse", "PostToolUseFailure"):
            if "fstate" in _text(self._running.pop(use, None), "text") and _was_cut(event):
                keep_recent(self._cuts, agent, os.urandom(4).hex())
        elif kind == "PostCompact":
            keep_recent(self._generations, agent, os.urandom(4).hex())
        else:  # the turn has ended, and with it the agent's commands that were denied
            others = {use: each for use, each in self._running.items() if each["agent"] != agent}
            if others == self._running:
                return
            self._running = others
        self._publish(session)

    def _publish(self, session: str) -> None:
        commands = list(self._running.values())
        if not any(command["agent"] for command in commands):
            commands = []  # with no one to tell apart, the user's commands need not be stored
        note = {
            "running": commands,
            "start": self._start,
            "generations": self._generations,
            "cuts": self._cuts,
        }
        cache = Cache([])
        cache.keep_note(f"hooks {session}", json.dumps(note))
        cache.close()


def _was_cut(event: object) -> bool:
    return bool(_text(event, "saved_to")) or " characters truncated] ..." in _text(event, "error")


# Folders and checkouts


def _local_folder(uri: str) -> str:
    """The real folder that a ``file:`` URI or a full path names, or ""."""
    path = uri
    try:
        if found := re.match(r"file://(?:localhost)?(/.*)", uri, re.DOTALL):
            escaped = found[1].encode()
            raw = re.sub(rb"%([0-9A-Fa-f]{2})", lambda code: bytes([int(code[1], 16)]), escaped)
            path = os.fsdecode(raw)
            if os.name == "nt":
                path = path[1:]  # /C:/project
        return os.path.realpath(path) if os.path.isabs(path) and os.path.isdir(path) else ""
    except ValueError:
        return ""


def _codex_folders(meta: object) -> list[str]:
    """Where a Codex thread stands, then the other folders that its sandbox may write."""
    state = _field(meta, CODEX_FOLDERS)
    if not state:
        return []
    standing = _local_folder(_text(state, "sandboxCwd"))
    entries = _items(state, "permissionProfile", "file_system", "entries")
    writable = [entry for entry in entries if _text(entry, "access") == "write"]
    added = [_local_folder(_text(entry, "path", "path")) for entry in writable]
    return [standing, *filter(None, added)] if standing else []


def _folder_variable(name: str) -> str:
    """A folder from the environment. Some hosts pass ``${...}`` on unexpanded."""
    value = os.environ.get(name, "")
    return "" if "${" in value else os.path.expanduser(value)


def _is_too_wide(folder: str) -> bool:
    return folder in (os.path.realpath(os.path.expanduser("~")), os.path.dirname(folder))


def _project(roots: list[str], named: str = "") -> str:
    """The folder that relative paths start from. ``named`` is the one that the call came with.

    Hosts start servers in odd places, so the working folder is passed over if it is fstate's own,
    a whole disk, the home folder, or outside the client's roots.
    """
    remedy = "set HLEDIT_CWD to the project's folder in this server's configuration"
    pinned = _folder_variable("HLEDIT_CWD")
    given = pinned or named or _folder_variable("CLAUDE_PROJECT_DIR")
    if given and not os.path.isdir(given):
        if roots and not pinned:  # the session began in a worktree that has since been removed
            return _project([], roots[0])
        raise Refusal(Fault.INVALID, f"the workspace {given} is not a folder; {remedy}")
    folder = os.path.realpath(given or os.curdir)
    if pinned:
        return folder
    is_ours = folder == os.path.dirname(os.path.realpath(__file__)) and not named
    is_unexpanded = not given and any(map(os.environ.get, ("HLEDIT_CWD", "CLAUDE_PROJECT_DIR")))
    is_astray = bool(roots) and not any(is_inside(folder, root) for root in roots)
    candidates = roots if is_ours or is_unexpanded or is_astray else [folder, *roots]
    for candidate in candidates:
        if not _is_too_wide(candidate):
            return candidate
    raise Refusal(Fault.INVALID, f"no workspace is set (the server stands in {folder}); {remedy}")


def _workspace(project: str, standing: str, added: list[str], doubt: str = "") -> Workspace:
    """The project as seen from where the caller is ``standing``, with the folders ``added``."""
    folder = _in_checkout_of(standing, project)
    added = [root for root in added if not _is_too_wide(root)]
    if folder != project:  # a caller in a worktree has no business in the other checkouts
        added = [root for root in added if _in_checkout_of(standing, root) == root]
    if folder != project or _folder_variable("HLEDIT_CWD"):
        added = [root for root in added if not is_inside(project, root)]
    allowed = filter(None, os.environ.get("HLEDIT_ALLOW", "").split(os.pathsep))
    added += [os.path.realpath(os.path.join(folder, os.path.expanduser(path))) for path in allowed]
    if standing and not _is_at_home(standing, folder):
        doubt = f"you are in {standing}, but this server's workspace is {folder}"
    return Workspace(folder, [folder, *added], doubt)


def _is_at_home(standing: str, folder: str) -> bool:
    """Whether a caller stands in the workspace, above it, or elsewhere in its checkout."""
    top = next((checkout.top for checkout in checkouts(folder)), folder)
    return is_inside(standing, top) or is_inside(folder, standing)


def _in_checkout_of(standing: str, folder: str) -> str:
    """A folder's twin in the worktree where the caller stands, if that is another one."""
    ours = None if standing in ("", folder) else next(checkouts(folder), None)
    if not ours:
        return folder
    for theirs in checkouts(standing):
        if theirs.repository == ours.repository:
            twin = os.path.realpath(os.path.join(theirs.top, os.path.relpath(folder, ours.top)))
            return twin if is_inside(twin, theirs.top) else theirs.top
    return folder


def _has_isolated_agent(project: str) -> bool:
    """Claude Code locks a sub-agent's worktree for as long as that agent runs."""
    checkout = next(checkouts(project), None)
    worktrees = os.path.join(checkout.repository, "worktrees") if checkout else ""
    names = os.listdir(worktrees) if os.path.isdir(worktrees) else []
    locks = (read_setting(os.path.join(worktrees, name, "locked")) for name in names)
    return any(reason.startswith("claude agent") for reason in locks)


# JSON from a host, of any shape


def _field(value: object, *keys: str) -> Any:
    """A member of nested JSON objects, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _text(value: object, *keys: str) -> str:
    member = _field(value, *keys)
    return member if isinstance(member, str) else ""


def _items(value: object, *keys: str) -> list[Any]:
    member = _field(value, *keys)
    return member if isinstance(member, list) else []


def keep_recent(recent: dict[Any, Any], key: object, value: object) -> None:
    """Store a value, and forget the one stored longest ago if there are too many."""
    recent.pop(key, None)
    recent[key] = value
    if len(recent) > _MOST_KEPT:
        del recent[next(iter(recent))]
