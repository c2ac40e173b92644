"""The browser fixtures of the viewer's tests."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("the viewer's tests need chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser):
    """An offline page, on which an error or a request for anything but a file fails the test."""
    page = browser.new_page(viewport={"width": 1000, "height": 760}, offline=True)
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("request", lambda r: r.url.startswith(("file:", "blob:")) or errors.append(r.url))
    yield page
    page.close()
    assert errors == []
