"""The JUnit report. A CI system that reads it shows red exactly when the verdict is blocked, or a case failed."""

import re
from xml.etree.ElementTree import tostring

from junitparser import Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

from gates.engine.rendering.json_report import Json

_RESULTS = {"failed": Failure, "error": Error, "skipped": Skipped}
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def junit_report(report: Json) -> str:
    xml = JUnitXml(report["project"])
    for gate in report["gates"]:
        for suite in gate["suites"]:
            name = f"{gate['id']}/{suite['id']}"
            xml.append(_suite(name, [_case(name, c["id"], c["status"], c["reasons"]) for c in suite["cases"]]))
        if gate["problems"] or not gate["suites"]:
            status = "passed" if gate["ok"] else "failed"
            xml.append(_suite(gate["id"], [_case(gate["id"], gate["id"], status, gate["problems"])]))
    for gate_id in report["skipped"]:
        xml.append(_suite(gate_id, [_case(gate_id, gate_id, "skipped", ["left out of this run"])]))
    xml.update_statistics()
    text = tostring(xml._elem, encoding="unicode", xml_declaration=True)
    return _NOT_XML.sub("\N{REPLACEMENT CHARACTER}", text) + "\n"


def _suite(name: str, cases: list[TestCase]) -> TestSuite:
    suite = TestSuite(name)
    suite.add_testcases(cases)
    return suite


def _case(classname: str, name: str, status: str, reasons: list[str]) -> TestCase:
    case = TestCase(name, classname)
    if status in _RESULTS:
        result = _RESULTS[status](reasons[0] if reasons else status)
        result.text = "\n".join(reasons)
        case.result = [result]
    return case
