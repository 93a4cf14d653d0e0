"""Logs the calls of one export. OTLP never resends a refused span, so one bad span must not cost the others."""

from collections import defaultdict
from collections.abc import Sequence

from django.db import transaction

from budgets.spend.intake import Batch, require_batch_size
from budgets.spend.otlp.spans import Span
from budgets.tiers.names import quoted
from budgets.tiers.telemetry.cells import Unreadable
from budgets.tiers.telemetry.frames import FrameReader, TooLarge
from egbe_site.errors import Invalid
from egbe_site.organizations.access import Actor
from egbe_site.organizations.roles import Permission


def log_spans(*, actor: Actor, spans: Sequence[Span]) -> list[str]:
    """Returns why each rejected span was rejected. An exporter sends every few seconds, so no audit fact is written."""
    actor.require(Permission.LOG_CALLS)
    require_batch_size(len(spans))
    by_service = defaultdict(list)
    for span in spans:
        by_service[span.service].append(span)

    rejections = []
    reader = FrameReader(needed=("tier", "at"))  # A call with no agent is kept, and flagged.
    for project in actor.organization.projects.all():
        if project.slug not in by_service:
            continue
        batch = Batch(project)
        for span in by_service.pop(project.slug):
            try:
                batch.add(reader.read(span.row()))
            except (Unreadable, TooLarge, Invalid) as error:
                rejections.append(f"{span}: {str(error).removeprefix(f'{span}: ')}")
        with transaction.atomic():
            batch.store()

    for service, unplaced in by_service.items():
        mend = "Set it to the project in egbe.toml, and run `egbe push` once."
        rejections += [f"service.name {quoted(service)} is not a project here. {mend}"] * len(unplaced)
    return rejections
