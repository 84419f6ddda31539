"""Serve the API's documentation. All addresses are relative, so that it works behind a proxy."""

from fastapi import FastAPI, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import JSONResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles

DOCUMENT = "docs.json"


def add_docs(api: FastAPI) -> None:
    routes = {"/": _to_the_page, "/docs/": _to_the_page, "/docs": _page, f"/{DOCUMENT}": _document}
    for path, endpoint in routes.items():
        api.add_route(path, endpoint, include_in_schema=False)
    api.mount("/swagger", StaticFiles(packages=[("fastapi_swagger", "resources")]), name="swagger")


async def _to_the_page(request: Request) -> Response:
    return RedirectResponse("docs" if request.url.path == "/" else "../docs")


async def _page(request: Request) -> Response:
    return get_swagger_ui_html(
        openapi_url=DOCUMENT,
        title=request.app.title,
        swagger_js_url="swagger/swagger-ui-bundle.js",
        swagger_css_url="swagger/swagger-ui.css",
        swagger_favicon_url="swagger/favicon-32x32.png",
        swagger_ui_parameters={"tryItOutEnabled": True, "validatorUrl": None},
    )


async def _document(request: Request) -> Response:
    """Return the OpenAPI document for the page, with a relative server.

    The public document lacks that entry, since generated clients would take it for their address.
    """
    return JSONResponse({**request.app.openapi(), "servers": [{"url": "."}]})
