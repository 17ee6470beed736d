#!/usr/bin/env python3
"""Uses the dashboard and the report in headless Chromium, on rounds run with a scripted model.

python e2e/dashboard.py [-k NAME]     SKILLOPT names the binary (target/debug/skillopt)
"""

import unittest

from dashboard_rig import MARKUP, RULE, SKILL, BrowserTest
from dashboard_states import Bots, Cases, Forms, Skills, Specs
from playwright.sync_api import expect

__all__ = ["Bots", "Cases", "Dashboard", "Forms", "Skills", "Specs"]


class Dashboard(BrowserTest):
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
