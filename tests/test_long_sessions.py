"""A server that runs for long keeps its memory level, and its oldest anchors never go wrong."""

import os

from tests.support import Project, needs_proc

ROUNDS = 300


def resident_megabytes(process):
    with open(f"/proc/{process.pid}/statm") as stream:
        return int(stream.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


class LongSession(Project):
    @needs_proc
    def test_memory_levels_off_and_old_anchors_are_never_wrong(self):
        door = self.mcp()
        # A queue: each round takes a block from the top and adds one at the end, so that every
        # line number is given to a new twin again and again.
        self.put("f", "".join(f"job {number}\npass\n" for number in range(60)))
        kept = []
        sizes = []
        for number in range(ROUNDS):
            at = door.read("f").anchors
            if number % 50 == 0:
                kept += [at[2], at[60], at[120]]
                sizes.append(resident_megabytes(door.process))
            take = {"op": "delete", "anchor": at[1], "end_anchor": at[2]}
            add = {"anchor": at[120], "after": True, "lines": [f"job {number + 60}", "pass"]}
            self.ok(door.batch("f", [take, add]))
        self.assertLess(sizes[-1] - sizes[len(sizes) * 2 // 3], 1.5, sizes)

        before = self.get("f")
        for anchor in kept[:-6]:  # Those name lines that have left the queue.
            self.refused(door.edit("f", "wrong", anchor=anchor), "stale")
        self.assertFile("f", before)
        self.ok(door.edit("f", "right", anchor=door.read("f").anchors[2]))
