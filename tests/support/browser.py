"""Headless Chromium on a local file, driven through the DevTools protocol on a pair of pipes."""
import contextlib
import json
import os
import select

from support.tool import TIMEOUT_SECONDS

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--window-size=1400,1400", "--remote-debugging-pipe"]


class Page:
    def __init__(self, tool, path):
        flags = FLAGS + [f"--user-data-dir={tool.directory / 'browser'}"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")  # or it refuses to start
        # Chromium takes commands on descriptor 3, and answers on 4.
        self._process = tool.spawn("sh", "-c", 'exec chromium "$@" 3<&0 4>&1 <&- >/dev/null 2>&1',
                                   "sh", *flags, "about:blank")
        self._tool = tool
        self._received = b""
        self._last_id = 0
        self._session = {}
        self.events = []
        target = self.ask("Target.createTarget", url="about:blank")
        self._session = self.ask("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.ask(f"{domain}.enable")
        self.open(path)

    def _read(self):
        output = self._process.stdout.fileno()
        while b"\0" not in self._received:
            assert select.select([output], [], [], TIMEOUT_SECONDS)[0], "Chromium does not answer"
            more = os.read(output, 1 << 16)
            assert more, "Chromium has ended"
            self._received += more
        message, self._received = self._received.split(b"\0", 1)
        return json.loads(message)

    def ask(self, method, **params):
        self._last_id += 1
        request = {"id": self._last_id, "method": method, "params": params} | self._session
        os.write(self._process.stdin.fileno(), json.dumps(request).encode() + b"\0")
        while (message := self._read()).get("id") != self._last_id:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def open(self, path):
        self.ask("Page.navigate", url=path.as_uri())
        self.value("new Promise(done => document.readyState == 'complete' ? done() "
                   ": addEventListener('load', () => done()))")

    def value(self, expression):
        answer = self.ask("Runtime.evaluate", expression=expression, returnByValue=True,
                          awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector):
        return self.value(f"[...document.querySelectorAll({json.dumps(selector)})]"
                          ".map(node => node.textContent)")

    def click(self, selector, x=None, y=None):
        """With the mouse: in the element's middle, or that far from its top left corner."""
        box = self.value(f"""{{
            const node = document.querySelector({json.dumps(selector)});
            node.scrollIntoView({{block: 'nearest'}});
            node.getBoundingClientRect().toJSON(); }}""")
        place = {"x": box["x"] + (x or box["width"] / 2), "y": box["y"] + (y or box["height"] / 2)}
        for kind in ("mousePressed", "mouseReleased"):
            self.ask("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)

    def search(self, text):
        self.value("{ const box = document.getElementById('search'); box.focus(); box.select(); }")
        self.ask("Input.insertText", text=text)

    def events_of(self, *methods):
        return [event["params"] for event in self.events if event.get("method") in methods]

    @property
    def problems(self):
        return self.events_of("Runtime.exceptionThrown", "Log.entryAdded")

    @property
    def requests(self):
        return [event["request"]["url"] for event in self.events_of("Network.requestWillBeSent")]

    def close(self):
        self._session = {}
        with contextlib.suppress(AssertionError):  # it may end before it answers
            self.ask("Browser.close")
        self._tool.finish(self._process, status=None)
