"""The HTTP client through which commands reach the service."""

import ipaddress
import json
import os
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Annotated, Any
from urllib.parse import quote
from urllib.request import getproxies

import httpx
import typer

from app.cli.output import CommandFailed

DEFAULT_URL = "http://127.0.0.1:8000"
BUSY = (429, 502, 503, 504)
Url = Annotated[str, typer.Option(envvar="TREX_URL", help="The service. Its key is read from TREX_API_KEY.")]


def url_option(url: str) -> list[str]:
    """Return the `--url` option that a suggested command needs to reach the same service, if any."""
    return [] if url == DEFAULT_URL else ["--url", url]


def is_this_machine(host: str) -> bool:
    """Return whether a host is loopback in any spelling, or is 0.0.0.0 or ::, which also reach loopback."""
    if host.rstrip(".").rpartition(".")[2] == "localhost":
        return True
    try:
        addresses = [ipaddress.ip_address(found[4][0]) for found in socket.getaddrinfo(host, None)]
    except (OSError, UnicodeError):  # Behind a proxy, only the proxy may be able to look up a remote name.
        return False
    unmapped = (getattr(address, "ipv4_mapped", None) or address for address in addresses)
    return any(address.is_loopback or address.is_unspecified for address in unmapped)


class NoAnswer(CommandFailed):
    """Raised when the service is down or busy, and may be back soon."""


class Client:
    """Sends requests to the service.

    It returns answers as JSON data, and raises `CommandFailed` for errors.
    """

    def __init__(self, url: str) -> None:
        key = os.environ.get("TREX_API_KEY", "").strip()
        self._url = url.rstrip("/")
        self._headers = {b"Authorization": f"Bearer {key}".encode()} if key else {}

    def request(self, method: str, path: str, body: object = None) -> Any:
        return self._send(method, path, "application/json", None if body is None else json.dumps(body))

    def upload(self, file: Path) -> str:
        name = "".join(character if character.isprintable() else "?" for character in file.name)
        with file.open("rb") as content:
            return self._send("POST", f"/v1/files?name={quote(name)}", "application/octet-stream", content)[
                "id"
            ]

    def download(self, path: str, file: IO[bytes]) -> None:
        with self._response("GET", path) as response:
            file.writelines(response.iter_bytes())

    @cached_property
    def _bypasses_proxy(self) -> bool:
        """True if a proxy is set and the service runs on this machine.

        The proxy would see the key and the applicant, and could not reach that service anyway.
        """
        return bool(getproxies()) and is_this_machine(httpx.URL(self._url).host)

    def _send(self, method: str, path: str, media_type: str, content: Any) -> Any:
        with self._response(method, path, media_type, content) as response:
            response.read()
        if response.status_code == httpx.codes.NO_CONTENT:
            return None
        if "json" not in response.headers.get("content-type", ""):
            raise CommandFailed(_complaint(response))
        return response.json()

    @cached_property
    def _certificates(self) -> ssl.SSLContext:
        """The trusted authorities. Reading them takes far longer than a request, so it is done once."""
        return httpx.create_ssl_context()

    @contextmanager
    def _response(
        self, method: str, path: str, media_type: str = "application/json", content: Any = None
    ) -> Iterator[httpx.Response]:
        headers = httpx.Headers(self._headers)
        headers["Content-Type"] = media_type
        timeout = httpx.Timeout(300, connect=5)
        try:
            # httpx reads the proxy variables only for a client that is given no transport.
            transport = httpx.HTTPTransport(verify=self._certificates) if self._bypasses_proxy else None
            with (
                httpx.Client(transport=transport, verify=self._certificates, timeout=timeout) as client,
                client.stream(method, self._url + path, content=content, headers=headers) as response,
            ):
                if not response.is_success:
                    response.read()
                    raise (NoAnswer if response.status_code in BUSY else CommandFailed)(_complaint(response))
                yield response
        except (httpx.TransportError, httpx.InvalidURL) as error:
            advice = "Start it with `trex serve`, or give its address with --url."
            raise NoAnswer(f"No answer from the service at {self._url} ({error}). {advice}") from None


def _complaint(response: httpx.Response) -> str:
    if response.headers.get("content-type") != "application/problem+json":
        return f"{response.url} answered {response.status_code}, and not as this service does. Check --url."
    problem = response.json()
    if problem["code"] == "unauthorized":
        return "The service needs a valid key. Put one in TREX_API_KEY."
    if holds := problem.get("holds"):
        return "\n".join(["The letter is held.", *(f"{hold['code']}: {hold['message']}" for hold in holds)])
    return (
        "\n".join(f"{error['field']}: {error['message']}" for error in problem["errors"]) or problem["detail"]
    )
