"""Print the service's OpenAPI document, as openapi.json holds it."""

import json

from app.api import create_api

print(json.dumps(create_api().openapi(), indent=1))
