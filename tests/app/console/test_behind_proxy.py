"""The pages in a browser, behind a proxy that ends TLS and adds a path prefix."""

import re
import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from playwright.sync_api import expect

from tests.app.console.steps import card, framed, press, sign_in
from tests.app.harness import ok

PREFIX = "/lending/trex"
# The words of a page that run over the end of a line. Code may break anywhere.
BROKEN_WORDS = """(body) => {
  const texts = document.createTreeWalker(body, NodeFilter.SHOW_TEXT), broken = [];
  for (let text; (text = texts.nextNode()); )
    for (const { 0: word, index } of text.data.matchAll(/\\p{L}+/gu)) {
      if (text.parentElement.closest("code")) break;
      const range = document.createRange();
      range.setStart(text, index);
      range.setEnd(text, index + word.length);
      if (range.getClientRects().length > 1) broken.push(word);
    }
  return broken;
}"""


@contextmanager
def proxy_to(service, folder):
    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            if not self.path.startswith(f"{PREFIX}/"):
                self.send_error(404)
                return
            url = service.url + self.path.removeprefix(PREFIX)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            answer = upstream.request(self.command, url, headers=dict(self.headers), content=body)
            self.send_response_only(answer.status_code)
            for header in answer.headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(answer.content)

        do_GET = do_POST = forward

    pem = folder / "proxy.pem"
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost"]
    subprocess.run([*command, "-keyout", pem, "-out", pem], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    with httpx.Client(timeout=120) as upstream, ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"https://127.0.0.1:{server.server_port}{PREFIX}"
        server.shutdown()


@pytest.fixture(scope="module")
def proxy(embedded_service, tmp_path_factory):
    with proxy_to(embedded_service, tmp_path_factory.mktemp("proxy")) as url:
        yield url


@pytest.fixture
def page(browser):
    with browser.new_page(ignore_https_errors=True) as page:
        page.set_default_timeout(120_000)
        yield page


def test_the_docs_page_sends_its_requests_through_the_proxy(page, proxy):
    ends = {page.request.get(proxy + path).url for path in ("/", "/docs/")}
    assert ends == {f"{proxy}/docs"}
    page.goto(f"{proxy}/")
    page.get_by_text("/health/live").click()
    with page.expect_response("**/health/live") as sent:
        page.get_by_role("button", name="Execute").click()
    assert (sent.value.url, sent.value.status) == (f"{proxy}/health/live", 200)


def test_the_console_works_through_the_proxy(page, proxy):
    responses = []
    page.on("response", lambda response: responses.append(response))
    page.goto(f"{proxy}/console#/models?model=demo")
    expect(card(page, "Variants").get_by_text("base")).to_be_visible()
    assert any("/v1/" in response.url for response in responses)
    assert all(response.url.startswith(proxy) and response.status < 400 for response in responses)


def test_letters_and_reports_open_with_their_own_style_through_the_proxy_and_a_key(
    page, deployed_service, tmp_path
):
    service, complaints = deployed_service, []
    body = {
        "model_id": "demo",
        "file_id": ok(service.get("/v1/models/demo"))["reference_file_id"],
        "sample": 30,
    }
    report = ok(service.post("/v1/reports", json=body), 202)
    with proxy_to(service, tmp_path) as proxy:
        page.goto(f"{proxy}/console#/explain?model=demo")
        sign_in(page, service)
        page.on("console", lambda line: complaints.append(line.text))
        press(page, "Store the advice and open its letter")
        expect(framed(page)).to_contain_text("Demo Lender")
        expect(framed(page)).to_have_css("font-family", "Georgia, serif")
        page.goto(f"{proxy}/console/#/report?model=demo&id={report['id']}")
        expect(framed(page)).to_contain_text("All applicants")
        page.set_viewport_size({"width": 340, "height": 700})
        assert framed(page).evaluate(BROKEN_WORDS) == []
        assert not re.search(r"[a-z]\.[A-Z]", framed(page).inner_text())
        assert framed(page).evaluate("() => document.styleSheets.length") == 1
    assert not complaints
