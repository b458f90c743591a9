"""`/metrics`: one profile's figures, in Prometheus's text format."""

from collections.abc import Iterator
from datetime import datetime

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from filterd.store.journal import Journal, State
from filterd.web.api import status
from filterd.web.site import Visitor, threaded


class _Figures(Collector):
    def __init__(self, visitor: Visitor) -> None:
        self._visitor = visitor

    def collect(self) -> Iterator[Metric]:
        visitor, facts = self._visitor, status(self._visitor)
        engine, accounts = visitor.site.engine, facts["accounts"]

        def family(name: str, text: str, label: str, values: dict[str, float]) -> Metric:
            kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            metric = kind(f"filterd_{name}", text, labels=["profile", label])
            for key, value in values.items():
                metric.add_metric([visitor.name, key], value)
            return metric

        def up(reports: dict[str, dict[str, str]]) -> dict[str, float]:
            working = ("ok", "warning", "learning")
            return {name: each["state"] in working for name, each in reports.items()}

        decided = {each: engine.decided[visitor.name, each] for each in ("ham", "unsure", "spam")}
        yield family("decisions_total", "Verdicts since the daemon started.", "label", {**decided})
        yield family("examples", "Examples that the model holds.", "label", facts["learned"])
        yield family("account_up", "Whether the account is watched.", "account", up(accounts))
        yield family("worker_up", "Whether a door works.", "worker", up(facts["workers"]))
        for what in ("mail", "lesson"):
            stamps = {name: each[f"last_{what}"] for name, each in accounts.items()}
            times = {name: datetime.fromisoformat(s).timestamp() for name, s in stamps.items() if s}
            name = f"last_{what}_timestamp_seconds"
            yield family(name, f"When the account's last {what} came.", "account", times)
        waiting = {
            name: float(len(Journal(engine.database, name).having(State.PLANNED)))
            for name in accounts
        }
        yield family("moves_waiting", "Moves planned but not yet made.", "account", waiting)


def _metrics(visitor: Visitor, _: Request) -> Response:
    registry = CollectorRegistry()
    registry.register(_Figures(visitor))
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)


ROUTES = [Route("/metrics", threaded(_metrics))]
