from fastapi import FastAPI, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

from app.counterfactuals import letters
from app.letters import documents as notices
from app.reports import page as reports

# With Trusted Types and no policy, the browser refuses every way of turning text into markup.
# Letters and reports are fetched with the key and framed as blobs. They inherit this policy, so it names
# their style sheets, and allows the logo that is inside a notice.
POLICY = (
    "default-src 'none'; script-src 'self'; img-src 'self' data:; connect-src 'self'; frame-src blob:; "
    f"style-src 'self' {letters.PAGE.style_hash} {notices.PAGE.style_hash} {reports.PAGE.style_hash}; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
HEADERS = {
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    # The browser asks each time, so an upgrade never mixes old modules with new ones.
    "Cache-Control": "no-cache",
}


class ConsoleFiles(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(HEADERS)
        return response


def add_console(api: FastAPI) -> None:
    api.add_route("/console", _to_the_folder, include_in_schema=False)
    api.mount("/console", ConsoleFiles(packages=[("app.console", "static")], html=True), name="console")


async def _to_the_folder(_: Request) -> Response:
    """Redirect to the console's folder. The address is relative, so that it works behind a proxy."""
    return RedirectResponse("console/")
