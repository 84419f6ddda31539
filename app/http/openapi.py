"""The parts of the OpenAPI document that no route declares."""

from typing import Any

from fastapi import FastAPI

from app.http.problems import Problem

DESCRIPTION = """\
Tells a declined applicant the smallest realistic change that gets them approved, and keeps them approved
after the model is retrained.

Responses may gain fields, and their enums and codes may gain values: a client should tolerate both.
"""


class Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        components = document["components"]
        problem = Problem.model_json_schema(ref_template="#/components/schemas/{model}")
        components["schemas"] |= {**problem.pop("$defs"), "Problem": problem}
        components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        for path, operations in document["paths"].items():
            for operation in operations.values():
                operation["security"] = [{"key": []}] if path.startswith("/v1") else []
        return document
