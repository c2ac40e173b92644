"""The viewer in JupyterLab, with a real server and kernel on the loopback interface."""

import json
import os
import secrets
import subprocess
import sys
import time

import nbformat
import pytest
from playwright.sync_api import expect

TIMEOUT_SECONDS = 180
CELL = """
import ipywidgets, numpy as np, projpursuit as pp
X = np.random.default_rng(0).normal(size=(400, 4))
X[:100, 2] += 8
viewer = pp.tour.grand(X, color=["first"] * 200 + ["second"] * 200).show()
label, button = ipywidgets.Label(), ipywidgets.Button(description="Assign")
viewer.observe(lambda change: setattr(label, "value", f"sum {change.new.sum()}"), "selection")
button.on_click(lambda _: setattr(viewer, "view", ("x2", "x3")))
display(ipywidgets.HBox([label, button]))
viewer
"""


def create_server_config(root_directory, token):
    """Return the configuration of a server that makes no network requests."""
    return {
        "ServerApp": {
            "ip": "127.0.0.1",
            "port": 0,
            "root_dir": str(root_directory),
            "allow_root": True,
            "terminals_enabled": False,
            "jpserver_extensions": {"jupyter_lsp": False},
        },
        "IdentityProvider": {"token": token},
        "LabApp": {
            "open_browser": False,
            "expose_app_in_browser": True,
            "news_url": None,
            "check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
            "extension_manager": "readonly",
        },
    }


def wait_for_server_url(process, runtime_directory, log_path):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        for path in runtime_directory.glob("jpserver-*.json"):
            if (text := path.read_text()).endswith("}"):
                return json.loads(text)["url"]
        time.sleep(0.1)
    pytest.fail(f"JupyterLab did not start:\n{log_path.read_text()}")


@pytest.fixture
def server(browser, tmp_path):
    """The URL and token of a server whose configuration and state are all in `tmp_path`."""
    token, root_directory = secrets.token_hex(16), tmp_path / "root"
    root_directory.mkdir()
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(CELL.strip())])
    notebook.cells[0].metadata.jupyter = {"source_hidden": True}
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, root_directory / "tour.ipynb")
    config_path, log_path = tmp_path / "config.json", tmp_path / "server.log"
    config_path.write_text(json.dumps(create_server_config(root_directory, token)))
    variables = (
        *("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"),
        *("JUPYTERLAB_SETTINGS_DIR", "JUPYTERLAB_WORKSPACES_DIR"),
    )
    environment = os.environ | {name: str(tmp_path / name) for name in variables}
    command = [sys.executable, "-m", "jupyterlab", f"--config={config_path}"]
    with (
        log_path.open("w") as log,
        subprocess.Popen(command, env=environment, stdout=log, stderr=log) as process,
    ):
        try:
            yield wait_for_server_url(process, tmp_path / "JUPYTER_RUNTIME_DIR", log_path), token
        finally:
            process.terminate()
            try:
                process.wait(30)
            except subprocess.TimeoutExpired:
                process.kill()


@pytest.fixture
def lab_page(browser, server):
    """The open notebook. An uncaught error in the viewer fails the test."""
    url, token = server
    page = browser.new_page(viewport={"width": 1400, "height": 1100}, reduced_motion="reduce")
    page.set_default_timeout(1000 * TIMEOUT_SECONDS)
    page.route(lambda request_url: not request_url.startswith(url), lambda route: route.abort())
    errors = []
    page.on("pageerror", lambda error: "blob:" in (error.stack or "") and errors.append(error))
    page.goto(f"{url}lab/tree/tour.ipynb?token={token}")
    yield page
    page.close()
    assert errors == []


def wait_for_kernel(page):
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
    )


def run_command(page, name, **arguments):
    page.evaluate(
        "async (call) => { await jupyterapp.commands.execute(...call); }", [name, arguments]
    )


def test_viewer_in_jupyterlab(lab_page):
    page = lab_page
    wait_for_kernel(page)
    run_command(page, "notebook:run-all-cells")
    viewer, picture = page.locator(".pp-tour"), page.get_by_alt_text("A view of the tour")
    viewer.wait_for()
    expect(picture).to_have_count(1)
    expect(picture).to_be_hidden()
    first_picture = picture.get_attribute("src")

    # Python observes a selection, and searches it.
    viewer.get_by_role("button", name="first").click()
    expect(page.get_by_text(f"sum {sum(range(200))}")).to_be_visible()
    viewer.get_by_role("button", name="Search selection").click()
    expect(viewer.get_by_role("status")).to_contain_text("The best view")
    expect(viewer).to_contain_text("200 of 400 rows")
    expect(viewer.get_by_role("button", name="Play")).to_be_visible()

    # Python assigns a view, which the picture follows.
    page.get_by_role("button", name="Assign").click()
    expect(viewer.locator(".pp-readout")).to_have_text("manual")
    expect(viewer.locator(".pp-axes text:not(:empty)")).to_have_text(["x2", "x3"])
    expect(picture).not_to_have_attribute("src", first_picture)

    expect(viewer).to_have_css("color-scheme", "light")
    run_command(page, "apputils:change-theme", theme="JupyterLab Dark")
    expect(viewer).to_have_css("color-scheme", "dark")

    # Without a kernel, the button does not stay disabled.
    run_command(page, "docmanager:save")
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
    button = viewer.get_by_role("button", name="Climb from here")
    button.click()
    expect(viewer.get_by_role("status")).to_contain_text("disconnected")
    expect(button).to_be_enabled()

    # The reopened notebook has a new kernel, which has none of the widget models.
    run_command(page, "docmanager:save")
    page.on("dialog", lambda dialog: dialog.accept())
    page.reload()
    picture.wait_for()
    last_output = page.locator(".jp-OutputArea-output").last
    expect(last_output).to_contain_text("model not found", timeout=1000 * TIMEOUT_SECONDS)
    expect(last_output).to_be_hidden()
    expect(picture).to_be_visible()
