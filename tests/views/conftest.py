"""One headless Chromium for all the tests of a file."""

import shutil

import pytest

from tests.support.pages import settle

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-default-apps",
    "--disable-domain-reliability",
    "--disable-sync",
    "--no-first-run",
    "--no-pings",
]


@pytest.fixture(scope="module")
def browser():
    for program in "chromium", "dot":
        if shutil.which(program) is None:
            pytest.skip(f"needs `{program}` on the PATH")
    api = pytest.importorskip("playwright.sync_api", reason="needs playwright")
    with api.sync_playwright() as playwright:
        # Scroll bars take room, as they do on most desktops.
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=QUIET, ignore_default_args=["--hide-scrollbars"]
        )


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_context(offline=True, reduced_motion="reduce").new_page()


@pytest.fixture
def visit(tab, tmp_path):
    """Opens a page. Whatever a test then does must ask for nothing more, and log nothing."""
    path, requests, complaints = tmp_path / "page.html", [], []
    listeners = {
        "request": lambda request: requests.append(request.url),
        "console": lambda message: complaints.append(message.text),
        "pageerror": lambda error: complaints.append(error.stack),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def open_page(html, width=1400, scheme="light"):
        path.write_text(html, encoding="utf-8")
        tab.set_viewport_size({"width": width, "height": 900})
        tab.emulate_media(color_scheme=scheme)
        tab.mouse.move(0, 0)
        tab.goto(path.as_uri())
        settle(tab)
        return tab

    yield open_page
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert complaints == []
    assert set(requests) == {path.as_uri()}
