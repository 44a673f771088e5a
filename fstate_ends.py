"""What a patch left broken, across its files and the tree."""

from __future__ import annotations

from typing import Mapping, Sequence

from fstate_call import Call
from fstate_history import Saved

__all__: list[str] = []


def loose_end_notes(
    call: Call, results: Sequence[Saved], renamed: Mapping[str, str], is_check: bool
) -> list[str]:
    """The warnings for a patch's reply. ``renamed`` has the pairs of its renames."""
    return [
        f"{each.change.file.source.name}: {text}" if len(results) > 1 else text
        for each in results
        for text in each.warnings
    ]
