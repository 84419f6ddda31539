"""The service: its routes by resource, the pool of workers, and the command line."""

# This turns off onnxruntime's telemetry, so it has to come before any module that imports onnxruntime.
import core  # noqa: F401
