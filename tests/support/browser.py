"""Headless Chromium, over its DevTools pipe, in a network namespace of its own."""

import base64
import itertools
import json
import shutil
import subprocess

import pytest
from harness import isolated


class Browser:
    def __init__(self, profile):
        if not shutil.which("chromium"):
            pytest.skip("chromium is not installed")
        flags = "--headless --no-sandbox --disable-gpu --no-first-run --remote-debugging-pipe"
        script = f'exec chromium {flags} --user-data-dir="$0" 3<&0 4>&1 >/dev/null 2>&1'
        self.process = subprocess.Popen(
            [*isolated("--net"), "sh", "-c", script, profile],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.ids, self.unread, self.events, self.session = itertools.count(1), b"", [], {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Log", "Network", "Runtime"):
            self.call(f"{domain}.enable")

    def receive(self):
        while b"\0" not in self.unread:
            more = self.process.stdout.read1(1 << 20)
            assert more, "Chromium ended"
            self.unread += more
        message, _, self.unread = self.unread.partition(b"\0")
        self.events.append(json.loads(message))
        return self.events[-1]

    def call(self, method, **params):
        id = next(self.ids)
        request = {"id": id, "method": method, "params": params} | self.session
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while (message := self.receive()).get("id") != id:
            continue
        assert "error" not in message, message
        return message["result"]

    def heard(self, *methods):
        return [event["params"] for event in self.events if event.get("method") in methods]

    def open(self, path, width):
        size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self.events.clear()
        self.call("Page.navigate", url=path.resolve().as_uri())
        while not self.heard("Page.loadEventFired"):
            self.receive()

    def evaluate(self, expression):
        result = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")

    def screenshot(self, path, top=0, height=900):
        clip = {
            "x": 0,
            "y": top,
            "width": self.evaluate("innerWidth"),
            "height": height,
            "scale": 1,
        }
        image = self.call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
        path.write_bytes(base64.b64decode(image["data"]))

    def close(self):
        self.session = {}
        self.call("Browser.close")
        self.process.communicate(timeout=30)
