"""The JUnit report. It holds a failure whenever the verdict is blocked, and one for each case that failed."""

# mypy: allow-untyped-calls
# Parts of junitparser have no annotations.

import re
from collections.abc import Iterator

from junitparser import Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

from gates.engine.rendering.json_report import Json

_RESULTS = {"failed": Failure, "error": Error, "skipped": Skipped}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def junit_report(report: Json) -> str:
    xml = JUnitXml(report["project"])
    for gate in report["gates"]:
        for suite in gate["suites"]:
            name = f"{gate['id']}/{suite['id']}"
            xml.append(_suite(name, list(_cases(name, suite))))
        if gate["problems"] or not gate["suites"]:
            status = "passed" if gate["ok"] else "failed"
            xml.append(_suite(gate["id"], [_case(gate["id"], gate["id"], status, gate["problems"])]))
    if weakenings := report.get("weakenings"):
        xml.append(_suite("bundle", [_case("bundle", "is not weakened", "failed", weakenings)]))
    for gate_id in report["skipped"]:
        xml.append(_suite(gate_id, [_case(gate_id, gate_id, "skipped", ["left out of this run"])]))
    xml.update_statistics()
    return f'<?xml version="1.0" encoding="utf-8"?>\n{xml.tostring().decode()}\n'


def _cases(name: str, suite: Json) -> Iterator[TestCase]:
    for case in suite["cases"]:
        yield _case(name, case["id"], case["status"], case["reasons"])
    if not suite["ok"] and not any(case["status"] in ("failed", "error") for case in suite["cases"]):
        yield _case(name, suite["id"], "failed", [f"{suite['passed']} of its {suite['total']} cases passed"])


def _suite(name: str, cases: list[TestCase]) -> TestSuite:
    suite = TestSuite(_xml_text(name))
    suite.add_testcases(cases)
    return suite


def _case(classname: str, name: str, status: str, reasons: list[str]) -> TestCase:
    case = TestCase(_xml_text(name), _xml_text(classname))
    if status in _RESULTS:
        result = _RESULTS[status](_xml_text(reasons[0]) if reasons else status)
        result.text = _xml_text("\n".join(reasons))
        case.result = [result]
    return case


def _xml_text(text: str) -> str:
    return _NOT_XML.sub("\N{REPLACEMENT CHARACTER}", text)
