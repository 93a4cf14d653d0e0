"""Whether things still stand as they did when a proposal was made."""

from budgets.providers.days import read_day
from budgets.results.ledger import read_month
from gates.copilot.models import Proposal
from gates.runs.models import Run


def newest_attempt(run: Run) -> Run:
    return run.project.runs.filter(candidate=run.candidate, gate__name=run.gate.name, shadow=run.shadow).latest("pk")


def why_stale(proposal: Proposal) -> str | None:
    if run := proposal.run:
        if (newest := newest_attempt(run)).pk != proposal.revision:
            return f"{newest.started_by} has since started {run.gate} again, as {newest}."
        release = None if run.shadow else run.project.releases.filter(name=run.release).first()
        if release and (release.candidate, release.version_id) != (run.candidate, run.gate.version_id):
            return f"Release {release.name} has moved on to another candidate or bundle version than that of {run}."
        return None
    organization = proposal.organization
    budget = read_month(organization).budget if proposal.is_of_results else read_day(organization).budget
    if budget.revision != proposal.revision:
        return f"The limit has since been changed: it is at revision {budget.revision}, not {proposal.revision}."
    return None
