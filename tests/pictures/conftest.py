import json
import os
import shutil
import subprocess

import numpy as np
import pytest

from deepcnf.records import MAPPINGS, SS8, TRACKS, Prediction


@pytest.fixture
def predict():
    """Make a prediction with all four tracks; its `ss8` is a helix, a strand and a loop in turn."""

    def make(name="protein", length=30):
        def repeat(pattern):
            return (pattern * length)[:length]

        ss8 = repeat("HHHHHEEELL")
        ss3 = ss8.translate(str.maketrans(SS8.states, MAPPINGS["standard"]))
        labels = {"ss8": ss8, "ss3": ss3, "acc": repeat("BME"), "disorder": repeat("DOOOO")}
        states = dict(TRACKS.values())
        probabilities = {
            track: np.where(
                np.array(list(text))[:, None] == list(states[track]),
                0.85,
                0.15 / (len(states[track]) - 1),
            )
            for track, text in labels.items()
        }
        sequence = repeat("MQIFVKTLTG")
        return Prediction(name, sequence, labels, probabilities, states, 0.85, None, "tiny@0")

    return make


class Browser:
    """Headless Chromium, driven by the DevTools protocol over a pipe."""

    def __init__(self, profile):
        # Chromium takes commands on descriptor 3 and answers on 4. The sandbox needs privileges
        # that containers lack, and no host name resolves, so nothing can leave the machine.
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", "--headless",
             "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--remote-debugging-pipe",
             "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND",
             "--window-size=1500,1000", f"--user-data-dir={profile}", "about:blank"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0,
        )  # fmt: skip
        self.unread, self.events, self.session = b"", [], {}
        page = self.send("Target.createTarget", url="about:blank")
        self.session = self.send("Target.attachToTarget", flatten=True, **page)
        for domain in ("Page", "Network", "Runtime", "Log"):
            self.send(f"{domain}.enable")

    def receive(self):
        while b"\0" not in self.unread:
            chunk = os.read(self.process.stdout.fileno(), 1 << 20)
            assert chunk, "Chromium has stopped"
            self.unread += chunk
        message, self.unread = self.unread.split(b"\0", 1)
        self.events.append(json.loads(message))
        return self.events[-1]

    def send(self, method, **params):
        command = {"id": 1, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(command).encode() + b"\0")
        while "id" not in (message := self.receive()):
            pass
        return message["result"]

    def open(self, path):
        self.events.clear()
        self.send("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self.receive()

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def run(self, code):
        answer = self.send(
            "Runtime.evaluate", expression=code, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer
        return answer["result"].get("value")

    def texts(self, selector):
        return self.run(f"[...document.querySelectorAll({selector!r})].map(x => x.textContent)")

    def shows(self, name):
        """Whether the picture's heading comes to be `name`; pictures unpack in the background."""
        return self.run(f"""(async () => {{
            const there = () => document.querySelector("#name").textContent === {json.dumps(name)};
            for (let k = 0; k < 2000 && !there(); k++) await new Promise(r => setTimeout(r, 10));
            return there();
        }})()""")

    def search(self, text):
        self.run("document.querySelector('#search').select()")
        self.send("Input.insertText", text=text)

    def close(self):
        self.session = {}
        self.send("Browser.close")
        self.process.communicate()


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    started = Browser(tmp_path_factory.mktemp("chromium"))
    yield started
    started.close()
