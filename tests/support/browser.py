"""The Chromium fixture of the tests with the `browser` marker."""

import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    executable_path = shutil.which("chromium")
    assert executable_path, "The browser tests need chromium on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable_path)
