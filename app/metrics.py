"""This replica's metrics. No label holds the name of a model, a client or an applicant."""

from collections.abc import Mapping

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._requests = Counter("trex_requests", "Requests.", ["operation", "status"], registry=registry)
        self._latency = Histogram(
            "trex_request_duration_seconds", "Latency.", ["operation"], buckets=BUCKETS, registry=registry
        )
        self.answers = Counter("trex_answers", "Counterfactuals by status.", ["status"], registry=registry)
        self.cache = Counter(
            "trex_cache_lookups", "Hits and misses for risks.", ["result"], registry=registry
        )
        self.line = Gauge("trex_line_length", "Calls that wait for a worker.", registry=registry)
        self.workers = Gauge("trex_workers_warm", "Workers that can compute.", registry=registry)
        self._jobs = Gauge("trex_jobs", "Jobs of all replicas.", ["kind", "status"], registry=registry)
        self.applicants = Gauge(
            "trex_applicants", "Applicants of all models, from letter to loan.", ["stage"], registry=registry
        )
        self.validity = Gauge("trex_validity", "As promised and as realized.", ["kind"], registry=registry)
        self.default_rate = Gauge(
            "trex_default_rate", "Of loans after a letter.", ["loans"], registry=registry
        )
        self.stopped_promises = Gauge(
            "trex_stopped_promises", "Models whose results stopped their promise.", registry=registry
        )
        # Until this time on the monotonic clock, the four gauges of the results are not counted anew.
        self.results_kept_until = 0.0
        self._series: dict[tuple[str, int], tuple[Counter, Histogram]] = {}

    def count_request(self, operation: str, status: int, seconds: float) -> None:
        if (series := self._series.get((operation, status))) is None:
            series = self._requests.labels(operation, status), self._latency.labels(operation)
            self._series[operation, status] = series
        series[0].inc()
        series[1].observe(seconds)

    def render(self, jobs: Mapping[tuple[str, str], int]) -> bytes:
        """Return the metrics as text for Prometheus. `jobs` has the number of jobs by kind and status."""
        self._jobs.clear()
        for labels, count in jobs.items():
            self._jobs.labels(*labels).set(count)
        return generate_latest(self._registry)
