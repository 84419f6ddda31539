"""A short run in Firefox. Playwright needs a build of its own, so this one is driven by WebDriver BiDi."""

import json
import re
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from websockets.sync.client import connect

from tests.app.harness import eventually

# Firefox's automation mode switches off its own traffic, except that to these settings' server.
PREFERENCES = 'user_pref("services.settings.server", "data:,#remote-settings-dummy/v1");'


class Firefox:
    """One tab. `faults` has the errors that its pages have logged."""

    def __init__(self, socket):
        self._socket, self.faults = socket, []
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])
        self._tab = {"context": self.send("browsingContext.create", type="tab")["context"]}

    def send(self, method, **params):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        while (message := json.loads(self._socket.recv(120)))["type"] == "event":
            self.faults.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    def open(self, url):
        self.send("browsingContext.navigate", url=url, wait="complete", **self._tab)

    def value(self, expression):
        answer = self.send("script.evaluate", expression=expression, target=self._tab, awaitPromise=False)
        assert answer["type"] == "success", answer
        return answer["result"].get("value")

    def wait_for(self, text):
        eventually(
            lambda: text in self.value("document.querySelector('main:not([aria-busy])')?.innerText ?? ''")
        )

    def click(self, text):
        clickable = "[...document.querySelectorAll('a, button, summary')]"
        self.value(f"{clickable}.find((each) => each.innerText.startsWith({text!r})).click()")


@contextmanager
def running_firefox(program, folder):
    (folder / "user.js").write_text(PREFERENCES)
    command, log = (
        [program, "--headless", "--profile", folder, "--remote-debugging-port", "0"],
        folder / "log",
    )
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            address = eventually(lambda: re.search(r"BiDi listening on (\S+)", log.read_text()))[1]
            with connect(f"{address}/session", proxy=None) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()


def test_every_view_and_a_letter_work_in_firefox(family, tmp_path):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("firefox is not on PATH")
    console = f"{family.service.url}/console/#"
    family.calibrate()
    with running_firefox(program, tmp_path) as firefox:
        firefox.open(f"{console}/explain?model=demo&analyst=1")
        firefox.wait_for("Share of scores")
        firefox.click("Store the advice")
        # The letter's own style sheet is in force, under both content security policies.
        font = "frames[0]?.document.querySelector('h1') && getComputedStyle(frames[0].document.body).font"
        assert "Georgia" in eventually(lambda: firefox.value(font))
        for control, text in (
            ("Their history", "A return is decided"),
            ("Letters", "Latest notices"),
            ("Creditor and wording", "Placeholders"),
            ("Models", "Variants"),
            ("Edit", "Mark all as reviewed"),
            ("Yearly income", "Label in Spanish"),
        ):
            firefox.click(control)
            firefox.wait_for(text)
        firefox.open(f"{console}/promise?model={family.id}")
        firefox.wait_for("Get the promise")
        for control, text in (("Calibration", "Validity after retraining"), ("Jobs", "See the curve")):
            firefox.click(control)
            firefox.wait_for(text)
        assert not firefox.faults
