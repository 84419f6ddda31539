"""The processes that compute, so that the event loop never does.

A *task* is a module-level function whose first argument is a `Workspace`. Most are in modules named `tasks`.
Their modules import nothing of HTTP, and reach torch only through `core`'s lazy names.
"""
