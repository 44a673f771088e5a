r"""A grep pattern: which lines of a text it matches. Pure.

1. The syntax is Python's, and the lines found are ripgrep's. So a pattern sees one line at a time,
   without its ``\n`` but with any ``\r``; ``\w``, ``\b`` and whole words count accents and vowel
   signs as letters; and ignoring case does not make the Turkish ``İ`` and ``ı`` an ``i``.
2. Ripgrep's spellings that Python would misread, such as ``[[:alpha:]]``, are translated. What
   can't be translated is refused, with the remedy.
3. ``re`` is slow and ``bytes.find`` is fast. So the pattern is read for text that every match must
   hold, and ``re`` sees only the lines that hold it. That is a filter: it never decides a match.

Text is UTF-8, and lines count from 0.
"""

from __future__ import annotations

import functools
import re
import warnings
from itertools import accumulate, compress, count
from typing import Tuple

from fstate_file import Fault, Refusal
from fstate_syntax import word_character
from fstate_walk import POSIX_CLASSES

__all__: list[str] = []

Choice = Tuple[bytes, ...]  # texts, of which a matching line holds at least one

_QUANTIFIER = r"(?:[*+?]|\{\d+}|\{\d*,\d*})[?+]?"
_TOKEN = rf"""(?xs)
    \\ (?: [xN]\{{[^}}]*}} | x\w{{2}} | u\w{{4}} | U\w{{8}} | \d{{1,3}} | . )
  | \[ \^? ]? (?: \[:\w+:] | \\. | [^]\\] )* ]
  | \(\? (?: P?<\w+> | P=\w+\) | <?[=!] | > | [a-zA-Z-]*[:)] )
  | {_QUANTIFIER}
  | .
"""
_LOOKAROUNDS = ("(?=", "(?!", "(?<=", "(?<!")
_ANY_UNICODE = b"\xff"  # in a choice: some character outside ASCII. No UTF-8 holds this byte.
_FOLDS_TO_ASCII = "\u212a\u017f"  # the Kelvin sign and the long s
_TURKISH_AS_CASELESS = {0x130: 0x1C0, 0x131: 0x1C1}  # to letters that have no other case
_SPARSE = 120  # bytes of text for each occurrence; with fewer, it is faster to try every line
_SURELY_RARE = 3  # bytes of required text, from which its occurrences are not worth counting


# What every match must hold


def _character_of(token: str) -> str:
    """The one character that a token spells, or ""."""
    if len(token) == 1:
        return "" if token in ".^$(" else token
    if re.fullmatch(r"\\(?:x\w{2}|u\w{4}|U\w{8})", token):
        return chr(int(token[2:], 16))
    if len(token) == 2 and token[0] == "\\" and not token[1].isalnum():
        return token[1]
    return {r"\t": "\t", r"\r": "\r"}.get(token, "")


def _strength(choice: Choice) -> int:
    return min(len(text.strip()) for text in choice)


class _Requirements:
    """Reads a valid pattern's tokens for choices. A matching line satisfies them all."""

    def __init__(self, tokens: list[str], folds_case: bool) -> None:
        self._unread = tokens[::-1]
        self._folds_case = folds_case

    def of_alternatives(self) -> list[Choice]:
        """Reads to the end of the group, or of the pattern."""
        branches = [self._of_sequence()]
        while self._unread and self._unread.pop() == "|":
            branches.append(self._of_sequence())
        if len(branches) == 1:
            return branches[0]
        if not all(branches):
            return []
        return [tuple(text for branch in branches for text in max(branch, key=_strength))]

    def _of_sequence(self) -> list[Choice]:
        choices = []
        runs = [""]  # of literal characters
        while self._unread and self._unread[-1] not in ("|", ")"):
            literal, inner = self._of_atom()
            quantifier = self._take_quantifier()
            if not re.match(r"[*?]|\{0*[,}]", quantifier):  # it occurs at least once
                choices += inner
                runs[-1] += literal
            if quantifier or not literal:
                runs.append("")
        return choices + [(run.encode("utf-8", "replace"),) for run in runs if run]

    def _of_atom(self) -> tuple[str, list[Choice]]:
        """A character that can be sought as bytes, or else what the atom requires."""
        token = self._unread.pop()
        if token.startswith("(") and not token.endswith(")"):
            inner = self.of_alternatives()
            return "", [] if token in _LOOKAROUNDS else inner
        character = _character_of(token)
        if not self._folds_case:
            return character, []
        if character.isascii() or character.lower() == character.upper():
            return character.lower(), []
        if character in _FOLDS_TO_ASCII + "İı":
            return "", []
        return "", [(_ANY_UNICODE,)]  # its other cases have other bytes

    def _take_quantifier(self) -> str:
        if self._unread and re.fullmatch(_QUANTIFIER, self._unread[-1]):
            return self._unread.pop()
        return ""


def _required(source: str, folds_case: bool) -> list[Choice]:
    """The strongest few choices, strongest first."""
    if re.search(r"\(\?(?:[#(]|[a-zA-Z]*x)", source):  # comments and conditions aren't read here
        return []
    choices = _Requirements(re.findall(_TOKEN, source), folds_case).of_alternatives()
    strong = [choice for choice in choices if _strength(choice) >= _SURELY_RARE]
    return sorted(strong or choices, key=_strength, reverse=True)[:3]


# From ripgrep's spelling to Python's


def _in_python(token: str) -> str:
    if token == r"\z":
        return r"\Z"
    if re.fullmatch(r"\\x\{[0-9a-fA-F]+}", token):
        return r"\U" + token[3:-1].zfill(8)
    if re.fullmatch(r"\(\?<\w+>", token):
        return "(?P" + token[2:]
    if token.startswith("["):
        inside = re.sub(r"\[:(\w+):]", lambda name: POSIX_CLASSES.get(name[1], name[0]), token[1:])
        return "[" + inside
    return token


def _with_marks(token: str) -> str:
    """A token in which a word's letters include marks, which Python's ``\\w`` lacks."""
    letter = word_character("")  # one character class
    if token.startswith("["):
        return re.sub(r"\\.", lambda part: letter[1:-1] if part[0] == r"\w" else part[0], token)
    spellings = {
        r"\w": letter,
        r"\W": f"[^{letter[1:]}",
        r"\b": f"(?:(?<={letter})(?!{letter})|(?<!{letter})(?={letter}))",
        r"\B": f"(?:(?<={letter})(?={letter})|(?<!{letter})(?!{letter}))",
    }
    return spellings.get(token, token)


def _compile(source: str, flags: int) -> re.Pattern[str]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # "[[" is a plain bracket today
        warnings.simplefilter("error", DeprecationWarning)  # what a newer Python refuses
        return re.compile(source, flags)


def _remedy(source: str, fixed_option: str) -> str:
    if re.search(r"\\[pP]", source):
        return r"Python has no \p classes: use [^\W\d_] for a letter, or a range"
    if source.startswith("*"):
        return "the pattern is a regex, not a glob: write .* for any text"
    return f"escape ( ) [ {{ * + ? with a backslash, or pass {fixed_option} for literal text"


class Pattern:
    """One pattern. ``fixed_option`` is how the caller would ask for ``fixed``, for refusals."""

    def __init__(
        self,
        source: str,
        *,
        fixed: bool = False,
        ignore_case: bool = False,
        word: bool = False,
        fixed_option: str = "-F",
    ) -> None:
        tokens = re.findall(_TOKEN, re.escape(source) if fixed else source)
        if "\n" in source or r"\n" in tokens:
            remedy = "search for one line, and ask for context to see the next"
            raise Refusal(Fault.INVALID, f"a pattern can't match a line break; {remedy}")
        regex = "".join(map(_in_python, tokens))
        self._flags = re.IGNORECASE if ignore_case else 0
        self._folds_case = ignore_case or bool(re.search(r"\(\?[a-zA-Z]*i", regex))
        self.has_line_end = "$" in tokens
        try:
            _compile(regex, self._flags)
            self._choices = _required(regex, self._folds_case)
            # ".*x" matches the same lines as "x", but takes quadratic time on the others.
            regex = re.sub(r"^\.\*\??(?![+{])", "^.*" if word else "", regex)
            self._regex = _as_whole_word(regex) if word else regex
            self._for_ascii = _compile(self._regex, self._flags)
        except (re.error, DeprecationWarning, OverflowError, RecursionError, ValueError) as error:
            problem = f"bad pattern {source[:80]!r}: {error}"
            raise Refusal(Fault.INVALID, f"{problem}; {_remedy(source, fixed_option)}") from None

    @functools.cached_property
    def _for_unicode(self) -> re.Pattern[str]:
        """Slower to compile and to run, so it is kept for the lines that need it."""
        regex = self._regex.translate(_TURKISH_AS_CASELESS) if self._folds_case else self._regex
        try:
            return _compile("".join(map(_with_marks, re.findall(_TOKEN, regex))), self._flags)
        except re.error:
            return self._for_ascii

    def search(self, line: str) -> re.Match[str] | None:
        if line.isascii():
            return self._for_ascii.search(line)
        if self._folds_case:
            line = line.translate(_TURKISH_AS_CASELESS)
        return self._for_unicode.search(line)

    def rules_out(self, data: bytes) -> bool:
        """Whether a file surely has no match, from its bytes in any encoding that extends ASCII."""
        if not self._choices:
            return False
        choice = self._choices[0]
        if self._folds_case or not all(map(bytes.isascii, choice)):
            if not data.isascii():
                return False
            data = data.lower() if self._folds_case else data
        return not any(text in data for text in choice)

    def matching_lines(self, body: bytes) -> list[int]:
        starts = self._sparse_matches(body)
        if starts is None:
            return self._dense_matches(body)
        ordered = sorted(starts)
        gaps = (body.count(b"\n", low, high) for low, high in zip([0, *ordered], ordered))
        return list(accumulate(gaps))

    def count_lines(self, body: bytes) -> int:
        """Faster than numbering them."""
        starts = self._sparse_matches(body)
        return len(self._dense_matches(body) if starts is None else starts)

    def _sparse_matches(self, body: bytes) -> set[int] | None:
        """The offsets of the matching lines; None if no required text is rare in this body."""
        haystack = body.lower() if self._folds_case else body
        choice = self._rare_choice(body, haystack)
        if not choice:
            return None
        starts = set()
        for text in choice:
            at = haystack.find(text)
            while at >= 0:
                start = body.rfind(b"\n", 0, at) + 1
                end = body.find(b"\n", at)
                if end < 0:
                    end = len(body)
                if self.search(body[start:end].decode("utf-8", "replace")):
                    starts.add(start)
                at = haystack.find(text, end + 1)
        return starts

    def _rare_choice(self, body: bytes, haystack: bytes) -> Choice:
        """``haystack`` is the body, lowered if case is ignored."""
        choices = self._choices
        if self._folds_case and not body.isascii():
            if any(odd.encode() in body for odd in _FOLDS_TO_ASCII):
                return ()
            choices = [choice for choice in choices if _ANY_UNICODE not in choice]
        if not choices:
            return ()
        if len(choices) == 1 and _strength(choices[0]) >= _SURELY_RARE:
            return choices[0]
        occurrences, rarest = min((sum(map(haystack.count, choice)), choice) for choice in choices)
        return rarest if occurrences * _SPARSE <= len(body) else ()

    def _dense_matches(self, body: bytes) -> list[int]:
        lines = body.decode("utf-8", "replace").split("\n")
        if not lines[-1]:
            lines.pop()
        search = self._for_ascii.search if body.isascii() else self.search
        return list(compress(count(), map(search, lines)))


def _as_whole_word(regex: str) -> str:
    """As ripgrep's ``-w``: no letter on either side, whatever the match begins and ends with."""
    body = re.sub(r"^(?:\(\?[a-zA-Z]+\))+", "", regex)
    flags = regex[: len(regex) - len(body)]  # they must stay in front
    return rf"{flags}(?<!\w)(?:{body})(?!\w)"
