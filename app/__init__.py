"""The service: routes, the worker pool, jobs and the command line."""
