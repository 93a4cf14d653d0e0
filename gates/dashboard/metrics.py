"""Prometheus metrics. They are read from the database at each scrape, so every web process gives the same answer."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from http import HTTPStatus

from django.conf import settings
from django.db.models import Count, F, Min, Q, Sum
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from budgets.results.models import Hold, HoldStatus
from egbe_site.operations.models import Heartbeat
from gates.runs.models import ACTIVE, Run, RunStatus, Shard

RUN_SECONDS = (1, 5, 15, 60, 300, 900, 3600, 4 * 3600)


class MetricsMiddleware:
    """Answers /metrics, if there is a token. Like a probe, a scrape comes by IP address and over plain HTTP."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        if request.path_info != "/metrics" or not settings.EGBE_METRICS_TOKEN:
            return self.get_response(request)
        if not constant_time_compare(request.headers.get("Authorization", ""), f"Bearer {settings.EGBE_METRICS_TOKEN}"):
            return HttpResponse(
                "Send EGBE_METRICS_TOKEN as a bearer token.\n",
                content_type="text/plain",
                status=HTTPStatus.UNAUTHORIZED,
                headers={"WWW-Authenticate": "Bearer"},
            )
        return HttpResponse(
            generate_latest(DatabaseCollector()), CONTENT_TYPE_PLAIN_0_0_4, headers={"Cache-Control": "no-store"}
        )


class DatabaseCollector(Collector):
    def collect(self) -> Iterator[Metric]:
        yield from _queue()
        yield _active_runs()
        yield _run_times()
        yield from _admissions()
        yield from _unknown_holds()


def _queue() -> Iterator[Metric]:
    waiting = Shard.objects.claimable().aggregate(count=Count("pk"), oldest=Min("run__created_at"))
    yield GaugeMetricFamily("egbe_workers", "Workers that are taking messages.", Heartbeat.objects.fresh().count())
    yield GaugeMetricFamily("egbe_queue_shards", "Shards that wait for a worker.", waiting["count"])
    yield GaugeMetricFamily(
        "egbe_queue_age_seconds", "The age of the oldest run with a waiting shard.", _age(waiting["oldest"])
    )


def _active_runs() -> Metric:
    metric = GaugeMetricFamily("egbe_active_runs", "Runs that have not ended.", labels=["status"])
    counts = Run.objects.filter(status__in=ACTIVE).aggregate(
        **{status.value: Count("pk", filter=Q(status=status)) for status in ACTIVE}
    )
    for status, count in counts.items():
        metric.add_metric([status], count)
    return metric


def _run_times() -> Metric:
    metric = HistogramMetricFamily(
        "egbe_run_duration_seconds", "The time from a finished run's admission to its end.", labels=["source"]
    )
    finished = Run.objects.filter(status=RunStatus.FINISHED).alias(took=F("ended_at") - F("created_at"))
    within = {f"within_{bound}": Count("pk", filter=Q(took__lte=timedelta(seconds=bound))) for bound in RUN_SECONDS}
    for row in finished.values("source").annotate(count=Count("pk"), sum=Sum("took"), **within).order_by("source"):
        buckets = [(str(float(bound)), row[f"within_{bound}"]) for bound in RUN_SECONDS]
        metric.add_metric([row["source"]], [*buckets, ("+Inf", row["count"])], row["sum"].total_seconds())
    return metric


def _admissions() -> Iterator[Metric]:
    labels = ["organization", "source"]
    admissions = CounterMetricFamily("egbe_admissions", "Runs and imports that reserved results.", labels=labels)
    admitted = CounterMetricFamily("egbe_admitted_results", "Results that they reserved.", labels=labels)
    committed = CounterMetricFamily("egbe_committed_results", "Results that they were charged for.", labels=labels)
    holds = Hold.objects.values_list("organization__slug", "source").order_by("organization__slug", "source")
    for organization, source, *totals in holds.annotate(Count("pk"), Sum("reserved"), Sum("committed")):
        for metric, total in zip((admissions, admitted, committed), totals, strict=True):
            metric.add_metric([organization, source], total)
    yield from (admissions, admitted, committed)


def _unknown_holds() -> Iterator[Metric]:
    holds = Hold.objects.filter(status=HoldStatus.UNKNOWN)
    unknown = holds.aggregate(count=Count("pk"), results=Sum("reserved", default=0), oldest=Min("created_at"))
    yield GaugeMetricFamily("egbe_unknown_holds", "Holds that wait for an admin to reconcile them.", unknown["count"])
    yield GaugeMetricFamily("egbe_unknown_hold_results", "Results that those holds keep reserved.", unknown["results"])
    yield GaugeMetricFamily("egbe_unknown_hold_age_seconds", "The age of the oldest of them.", _age(unknown["oldest"]))


def _age(moment: datetime | None) -> float:
    return max((timezone.now() - moment).total_seconds(), 0) if moment else 0
