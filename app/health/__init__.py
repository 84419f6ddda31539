"""The routes for probes of liveness and readiness, and for metrics."""
