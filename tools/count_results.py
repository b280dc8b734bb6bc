"""Prints "N passed, N failed" for a run of `bazel test`, and fails if any did.

usage: count_results.py BUILD_EVENTS_JSON [FAILED_STEP...]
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


def main(events: Path, failed_steps: list[str]) -> int:
    """Prints the totals. A failed step that no test case accounts for is one failure."""
    counts: Counter[str] = Counter()
    for line in events.read_text().splitlines():
        if result := json.loads(line).get("testResult"):
            counts += count_program(result)
    for step in failed_steps:
        print(f"The {step} step failed.")
        counts["failed"] += step != "test" or counts["failed"] == 0
    print(f"{counts['skipped']} skipped")
    print(f"{counts['passed']} passed, {counts['failed']} failed")
    return 1 if counts["failed"] or not counts["passed"] else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
