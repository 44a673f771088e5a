"""A short stretch of bench/check_edits.py, on modules of the running Python's standard library."""

import itertools
import sys
import sysconfig
import unittest
from pathlib import Path

from tests.support import PRODUCT, ROOT, clean_environment

sys.path.append(str(ROOT / "bench"))
import check_edits  # noqa: E402
from edit_makers import KINDS  # noqa: E402
from edit_parsers import PYTHON  # noqa: E402

# Small, in every version from 3.8 on, and between them rich in decorators, comments and strings.
MODULES = ("abc", "code", "codeop", "fnmatch", "json/tool", "numbers", "queue", "sched", "secrets")
EDITS_OF_A_KIND = 6


def standard_sources():
    library = Path(sysconfig.get_path("stdlib"))
    return check_edits.read_sources([library / f"{name}.py" for name in MODULES], PYTHON)


class SeededEdits(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        sources = {"Python": standard_sources()}
        cls.cases = [
            case
            for kind in KINDS
            for case in itertools.islice(
                check_edits.make_cases(sources, [kind], seed=1), EDITS_OF_A_KIND
            )
        ]

    def test_right_edits_land_and_none_lands_wrong(self):
        results = list(check_edits.play_all(iter(self.cases), PRODUCT, clean_environment()))
        self.assertEqual(len(results), len(KINDS) * EDITS_OF_A_KIND)
        failures = [check_edits.describe(result) for result in results if result.is_failure]
        if failures:
            self.fail("\n".join(failures))

    def test_the_judge_rejects_an_edit_that_did_nothing(self):
        for case in self.cases:
            unchanged = [file.text for file in case.edit.files]
            self.assertTrue(case.edit.fault(unchanged), case.edit.patch)
