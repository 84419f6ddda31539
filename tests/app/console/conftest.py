"""Headless Chromium, against the shared services."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.app.harness import ok
from tests.app.retraining.family import Family, shifted

PATIENCE_MS = 120_000


@pytest.fixture(scope="package")
def browser():
    """Playwright holds the thread's event loop while it runs, so it must end before the other tests."""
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


@pytest.fixture
def family(embedded_service):
    """It has three retrains, and the candidate `next`, which approves all that the live file does."""
    family = Family(embedded_service, low=-0.2, middle=-0.1, high=0.1)
    ok(family.add("next", shifted(0.3), weight=0), 201)
    ok(embedded_service.patch(f"/v1/models/{family.id}", json={"defaults": {"tau": 0.45, "sigma": 0.02}}))
    return family
