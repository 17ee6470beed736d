#!/usr/bin/env python3
"""Uses the dashboard and the report in headless Chromium, on rounds run with a scripted model.

python e2e/dashboard.py [-k NAME]     SKILLOPT names the binary (target/debug/skillopt)
"""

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
                score = 5 if "full answer" in request.prompt else 2
                return json.dumps(judgement("So judged." + self.extra, score))
            case _:
                self.may_answer.wait()
                kind = "full" if RULE in request.system else "thin"
                return f"{kind} answer{self.extra}"


class Dashboard(unittest.TestCase):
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

    def visit(self, workspace: Workspace) -> Page:
        self.page.goto(self.enterContext(workspace.dashboard()))
        return self.page

    def follow(self, *names: str) -> None:
        for name in names:
            self.page.get_by_role("link", name=name, exact=True).first.click()

    def test_an_edit_is_reviewed_and_accepted_by_keyboard(self) -> None:
        workspace = self.prepare("review")
        self.assertEqual(workspace.run("round")["outcome"], "staged")
        page = self.visit(workspace)
        expect(page.locator("h1")).to_have_text("1 edit waits for your review")
        self.press("Review the edit")
        expect(page.locator(".diff ins")).to_contain_text(RULE)
        for text in ["gripe-", "A rule will", "thin answer", "full answer", "judged"]:
            expect(page.get_by_text(text).first).to_be_visible()
        self.assertEqual(workspace.skill("news").read_text(), SKILL)

        self.press("Accept the edit")
        expect(page.get_by_role("status")).to_contain_text("on news is accepted")
        self.assertIn(RULE, workspace.skill("news").read_text())
        expect(page.get_by_role("button", name="Accept")).to_have_count(0)

    def press(self, text: str) -> None:
        """Tabs to the control that says `text`, and follows it."""
        for _ in range(20):
            self.page.keyboard.press("Tab")
            if self.page.locator(":focus").inner_text() == text:
                with self.page.expect_navigation():
                    self.page.keyboard.press("Enter")
                return
        self.fail(f"the keyboard does not reach {text}")

    def test_an_edit_is_rejected_with_a_reason(self) -> None:
        workspace = self.prepare("review")
        workspace.run("round")
        page = self.visit(workspace)
        self.follow("Review the edit")
        page.get_by_text("Reject…").click()
        page.get_by_label("Reason").fill("太啰嗦 & vague")
        page.get_by_role("button", name="Reject the edit").click()
        expect(page.get_by_role("status")).to_contain_text("is rejected")
        [decision] = workspace.run("log", "news")["decisions"]
        self.assertEqual(decision["why"], "太啰嗦 & vague")
        self.assertEqual(workspace.skill("news").read_text(), SKILL)

    def test_a_stale_page_does_not_act(self) -> None:
        workspace = self.prepare("review")
        workspace.run("round")
        page = self.visit(workspace)
        self.follow("Review the edit")
        changed = SKILL + "3. Sign it.\n"
        workspace.skill("news").write_text(changed)
        page.get_by_role("button", name="Accept the edit").click()
        expect(page.get_by_role("alert")).to_contain_text("has changed since the page")
        self.assertEqual(workspace.skill("news").read_text(), changed)
        self.follow("Go back")
        expect(page.get_by_text("can no longer be accepted")).to_be_visible()

    def test_a_kept_edit_is_rolled_back(self) -> None:
        workspace = self.prepare("auto")
        self.assertEqual(workspace.run("round")["outcome"], "kept")
        page = self.visit(workspace)
        self.follow("news")
        expect(page.get_by_role("img", name="from 0.25 to 1.00")).to_be_visible()
        page.get_by_text("Roll back round 1…").click()
        page.get_by_role("button", name="Roll back the edit").click()
        expect(page.get_by_role("status")).to_contain_text("is undone")
        self.assertEqual(workspace.skill("news").read_bytes(), SKILL.encode())
        self.follow("news")
        expect(page.get_by_role("img", name="from 0.25 to 0.25")).to_be_visible()

    def test_a_case_is_labelled_and_deleted(self) -> None:
        workspace = self.prepare("auto")
        page = self.visit(workspace)
        self.follow("news", "Cases")
        fold = page.locator(".fold", has_text="request-3.")
        fold.locator("summary").first.click()
        fold.get_by_label("Reaction").select_option("praise")
        fold.get_by_role("button", name="Save the reaction").click()
        expect(page.get_by_role("status")).to_contain_text("praised")
        signals = {c["id"]: c["user_signal"] for c in workspace.lines("cases", "news")}
        self.assertEqual(signals["c3"], "praise")

        expect(fold.get_by_text("a person set its reaction")).to_be_in_viewport()
        fold.get_by_text("Delete…").click()
        fold.get_by_role("button", name="Delete for good").click()
        expect(page.get_by_role("status")).to_contain_text("Deleted 1 case")
        left = {c["id"] for c in workspace.lines("cases", "news")}
        self.assertEqual(set(signals) - left, {"c3"})

    def test_markup_stays_text_and_fits_a_phone(self) -> None:
        name, self.model.extra = "<i class=planted>新闻 #?%&\"'", MARKUP
        workspace = self.prepare("auto", name, MARKUP + "x" * 300)
        workspace.run("round")
        self.page.set_viewport_size({"width": 360, "height": 740})
        page = self.visit(workspace)
        for link, text in [
            ("Skills", name),
            (name, MARKUP),
            ("Cases", f"request-15.{MARKUP}"),
            ("Progress", name),
            ("Round 1", f"So judged.{MARKUP}"),
        ]:
            self.follow(link)
            expect(page.get_by_text(text).first).to_be_visible()
            expect(page.locator(".planted, script")).to_have_count(0)
            self.assertEqual(page.evaluate("document.documentElement.scrollWidth"), 360)

    def test_without_the_token_nothing_is_shown(self) -> None:
        self.visit(self.prepare("auto"))
        self.follow("news", "Cases")
        expect(self.page.get_by_text("request-3.")).to_be_visible()
        address, token = self.page.url.split("?token=")
        for url in [address, f"{address}?token={token[::-1]}"]:
            response = self.page.goto(url)
            self.assertEqual(response and response.status, 403)
            expect(self.page.get_by_role("alert")).to_contain_text("skillopt dashboard")
            for secret in [token, "request-", "news"]:
                self.assertNotIn(secret, self.page.content())

    def test_a_running_round_is_followed_to_its_verdict(self) -> None:
        workspace = self.prepare("auto")
        page = self.visit(workspace)
        self.model.may_answer.clear()
        self.enterContext(workspace.start("round"))
        self.addCleanup(self.model.may_answer.set)
        for _ in range(200):
            if page.get_by_text("1 round is running").count():
                break
            page.wait_for_timeout(100)
            page.reload()
        self.follow("See its progress")
        expect(page.get_by_text("0 of 20 answers scored")).to_be_visible()
        self.model.may_answer.set()
        expect(page.get_by_text("Kept: the edit gives a better")).to_be_visible()

    def test_the_report_is_browsed_from_its_file(self) -> None:
        workspace = self.prepare("review")
        workspace.run("round")
        workspace.run("report", "--output", "report.html")
        page = self.page
        page.goto((workspace.root / "report.html").as_uri())
        title = page.get_by_role("heading", level=1)
        expect(title).to_have_text("1 edit waits for your review")
        self.follow("news")
        expect(title).to_have_text("news")
        self.follow("Round 1")
        expect(title).to_have_text("Round 1")
        expect(page.locator(".page:visible .diff ins")).to_contain_text(RULE)
        expect(page.locator("form")).to_have_count(0)
        self.assertEqual([url for url in self.requests if "http" in url[:4]], [])


if __name__ == "__main__":
    unittest.main()
