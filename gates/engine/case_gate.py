"""Gates that put cases to a target."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

from egbe_site.formats.problems import Flaw
from egbe_site.formats.schema import Name
from gates.engine.kind import Bundle, Gate, GateOptions
from gates.engine.reports import GateReport, SuiteReport
from gates.engine.suite_rules import suite_file_flaws
from gates.engine.suites import Suite, SuiteFile


class CaseGateOptions(GateOptions):
    target: Name = "default"


class CaseGate(Gate[CaseGateOptions, SuiteFile]):
    options_schema = CaseGateOptions
    suite_schema: ClassVar[type[Suite]]

    @classmethod
    def file_flaws(cls, document: Any) -> Iterable[Flaw]:
        return suite_file_flaws(document)

    def suite_ids(self) -> list[str]:
        return [suite.id for suite in self.file.suites]

    def refusals(self, bundle: Bundle) -> list[str]:
        """Why the gate must not run at all."""
        return []

    def local_refusals(self, bundle: Bundle) -> list[str]:
        """Why it must not run without a server."""
        return self.refusals(bundle)

    def expectations(self, bundle: Bundle) -> Iterable[Any]:
        """What the rest of the bundle fixes about each case, such as the models that answer it."""
        return ()

    def figures(self, suites: Sequence[SuiteReport]) -> dict[str, Any]:
        return {}

    def summarize(self, suites: Sequence[SuiteReport], problems: Iterable[str] = ()) -> GateReport:
        return GateReport(self.id, self.kind, list(problems), self.figures(suites), list(suites))
