"""Counts the test cases of several runs of `bazel test`.

usage: count_results.py tally BUILD_EVENTS_JSON...   prints a run's counts, before the next run
                                                     overwrites its reports
       count_results.py total [FAILED_STEP...]       reads those lines, and prints "N passed, N failed"
"""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree


def verdict(case: ElementTree.Element) -> str:
    """Says how one <testcase> ended."""
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "passed" if case.find("skipped") is None else "skipped"


def count_program(result: dict[str, Any]) -> Counter[str]:
    """Counts the cases of one test program. One that crashed counts as a failure."""
    counts: Counter[str] = Counter()
    for output in result.get("testActionOutput", []):
        if output["name"] == "test.xml":
            report = ElementTree.parse(unquote(urlparse(output["uri"]).path))
            counts.update(verdict(case) for case in report.iter("testcase"))
    if result["status"] != "PASSED":
        counts["failed"] = max(counts["failed"], 1)
    return counts


def tally(events: list[Path]) -> int:
    """Prints the counts of these runs as one line of JSON."""
    counts: Counter[str] = Counter()
    for line in (line for path in events for line in path.read_text().splitlines()):
        if result := json.loads(line).get("testResult"):
            counts += count_program(result)
    print(json.dumps(counts))
    return 0


def total(failed_steps: list[str]) -> int:
    """Prints the totals. They show at least one failure for each step that failed."""
    counts: Counter[str] = Counter()
    for line in sys.stdin:
        counts += Counter(json.loads(line))
    for step in failed_steps:
        print(f"The {step} step failed.")
    counts["failed"] = max(counts["failed"], len(failed_steps))
    print(f"{counts['skipped']} skipped")
    print(f"{counts['passed']} passed, {counts['failed']} failed")
    return 1 if counts["failed"] or not counts["passed"] else 0


if __name__ == "__main__":
    rest = sys.argv[2:]
    sys.exit(tally([Path(name) for name in rest]) if sys.argv[1] == "tally" else total(rest))
