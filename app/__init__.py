"""The service: routes by resource, the worker pool and the command line."""
