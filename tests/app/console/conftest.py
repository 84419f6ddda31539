"""Headless Chromium, against the shared services."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 120_000


@pytest.fixture(scope="module")
def browser():
    """Playwright holds the thread's event loop while it runs, so it must end before other modules' tests."""
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """A test fails if its page throws, or is stopped by the content security policy."""
    page, faults = browser.new_page(), []
    page.set_default_timeout(PATIENCE_MS)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Failed to load resource" in line.text or faults.append(line.text))
    yield page
    page.close()
    assert not faults
