"""What the dashboard's browser tests share: a scripted model, a workspace and a page."""

import json
import os
import tempfile
import threading
import unittest
from pathlib import Path
from typing import ClassVar

from browser import Workspace, chromium, proposal, role
from playwright.sync_api import Browser, Page, expect
from scripted import Json, Request, Server, judgement, reading

BINARY = Path(os.environ.get("SKILLOPT", "target/debug/skillopt"))
SKILL = "---\nname: news\n---\n# News\n\n## Steps\n1. Read the feed.\n2. Sum it up.\n"
RULE = "Do BETTER."
MARKUP = "\"'></p></summary><i class=planted>x</i><script>document.title='ran'</script>"

expect.set_options(timeout=20_000)


def case(number: int, extra: str = "") -> Json:
    return {
        "id": f"c{number}",
        "input": f"request-{number}.{extra}",
        "output": f"recorded-{number}.{extra}",
        "user_signal": "negative" if number % 2 else "satisfied",
        "user_followup": f"gripe-{number}.{extra}",
    }


class Model:
    """Its actor does better under a skill that has the rule. All that it says ends in `extra`."""

    def __init__(self) -> None:
        self.extra = ""
        self.score = 5
        self.may_answer = threading.Event()
        self.may_answer.set()

    def __call__(self, request: Request) -> str:
        match role(request):
            case "proposal":
                return proposal("Steps", RULE, "Thin.", "A rule will fill them out.")
            case "reading":
                return json.dumps(reading(request, "Be full." + self.extra))
            case "check":
                question = {"test": "question", "value": "Is it full?" + self.extra}
                return json.dumps({"fixed": "full answer"} | question)
            case "judgement":
                score = self.score if "full answer" in request.prompt else 2
                return json.dumps(judgement("So judged." + self.extra, score))
            case _:
                self.may_answer.wait()
                kind = "full" if RULE in request.system else "thin"
                return f"{kind} answer{self.extra}"


class BrowserTest(unittest.TestCase):
    browser: ClassVar[Browser]

    @classmethod
    def setUpClass(cls) -> None:
        cls.browser = cls.enterClassContext(chromium())

    def setUp(self) -> None:
        self.model = Model()
        self.page = self.enterContext(self.browser.new_context()).new_page()
        self.requests: list[str] = []
        self.errors: list[str] = []
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.on("console", lambda message: self.errors.append(message.text))

    def tearDown(self) -> None:
        """No page loads anything from elsewhere, or breaks its own policy."""
        own = ("http://127.0.0.1:", "file:", "data:")
        self.assertEqual([url for url in self.requests if not url.startswith(own)], [])
        self.assertEqual([text for text in self.errors if "Policy" in text], [])

    def prepare(self, mode: str, name: str = "news", extra: str = "") -> Workspace:
        home = Path(self.enterContext(tempfile.TemporaryDirectory()))
        server = self.enterContext(Server(self.model))
        workspace = Workspace(BINARY, home, server.url, f"mode = '{mode}'")
        workspace.add(name, SKILL + extra)
        workspace.record(name, [case(number, extra) for number in range(16)])
        return workspace

    def visit(self, workspace: Workspace, *args: str) -> Page:
        self.page.goto(self.enterContext(workspace.dashboard(*args)))
        return self.page

    def follow(self, *names: str) -> None:
        for name in names:
            self.page.get_by_role("link", name=name, exact=True).first.click()
