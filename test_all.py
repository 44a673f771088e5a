"""Run every test in tests/: standard library only, offline.

Test classes are dealt to a pool of processes as each falls idle. The last line is
`N passed, N failed`. Before it come the skipped tests, counted by reason, and with --times the
slowest classes.
"""

import io
import os
import sys
import tempfile
import time
import unittest
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent
MAX_WORKERS = 8
# Started first, so that no long class is left to run alone at the end.
LONG_MODULES = ("tests.test_model", "tests.test_kills", "tests.test_packaging")


class Outcome(NamedTuple):
    """What became of one class's tests."""

    name: str
    passed: int
    failed: int
    skipped: Counter  # by reason
    seconds: float
    report: str


class CountingResult(unittest.TextTestResult):
    passed = 0

    def addSuccess(self, test):
        super().addSuccess(test)
        self.passed += 1


def class_names(module):
    """A module's test classes; or the module itself if it won't import, to fail with the cause."""
    loader = unittest.TestLoader()
    try:
        suites = loader.loadTestsFromName(module)
    except Exception:
        return [module]
    if loader.errors:
        return [module]
    return sorted({test.id().rpartition(".")[0] for suite in suites for test in suite})


def run_class(name):
    report = io.StringIO()
    started = time.monotonic()
    try:
        suite = unittest.defaultTestLoader.loadTestsFromName(name)
    except Exception as error:
        return Outcome(name, 0, 1, Counter(), 0.0, f"{name} can't be loaded: {error!r}")
    result = unittest.TextTestRunner(report, resultclass=CountingResult).run(suite)
    # A test with several failed subtests counts once.
    failed = {getattr(test, "test_case", test).id() for test, _ in result.failures + result.errors}
    seconds = time.monotonic() - started
    skipped = Counter(reason for _, reason in result.skipped)
    return Outcome(name, result.passed, len(failed), skipped, seconds, report.getvalue())


def run_all(names):
    """Print each module's count, and its failures, as soon as it is done."""
    outcomes = []
    # One more than the cores, as tests also wait: for locks, disks and other processes.
    with ProcessPoolExecutor(min((os.cpu_count() or 1) + 1, MAX_WORKERS)) as pool:
        results = pool.map(run_class, names)
        for module, group in groupby(results, lambda outcome: outcome.name.split(".")[1]):
            classes = list(group)
            print(f"tests.{module}: {sum(one.passed + one.failed for one in classes)} run")
            for outcome in classes:
                if outcome.failed:
                    print(outcome.report)
            sys.stdout.flush()
            outcomes += classes
    return outcomes


def main():
    sys.stdout.reconfigure(errors="backslashreplace")  # A Windows pipe can't take every report.
    sys.path.insert(0, str(ROOT))
    modules = [f"tests.{path.stem}" for path in sorted(ROOT.glob("tests/test_*.py"))]
    modules.sort(key=lambda module: module not in LONG_MODULES)
    with tempfile.TemporaryDirectory() as bytecode:
        os.environ["FSTATE_TEST_BYTECODE"] = bytecode  # Every worker's programs compile once.
        outcomes = run_all([name for module in modules for name in class_names(module)])

    if "--times" in sys.argv:
        for outcome in sorted(outcomes, key=lambda outcome: -outcome.seconds)[:25]:
            print(f"{outcome.seconds:5.1f} s  {outcome.name}")
    passed = sum(outcome.passed for outcome in outcomes)
    failed = sum(outcome.failed for outcome in outcomes)
    skipped = sum((outcome.skipped for outcome in outcomes), Counter())
    print(f"{sum(skipped.values())} skipped")
    for reason, count in skipped.most_common():
        print(f"{count:5}  {reason}")
    print(f"{passed} passed, {failed} failed")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main())
