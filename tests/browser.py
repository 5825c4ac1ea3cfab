"""A real browser for the tests of pages."""

import shutil
from contextlib import contextmanager

from outside import lacking
from playwright.sync_api import sync_playwright

FLAGS = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-background-networking"]


@contextmanager
def chromium():
    """A browser's context, and the list of its pages' errors, which must be empty in the end."""
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        lacking("Chromium on the PATH")
    faults = []
    with sync_playwright() as playwright:
        context = playwright.chromium.launch(executable_path=program, args=FLAGS).new_context()
        context.on("weberror", lambda failure: faults.append(failure.error))
        context.on("console", lambda message: message.type == "error" and faults.append(message.text))
        yield context, faults
    assert faults == []
