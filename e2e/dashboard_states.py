"""Each page says how things really stand, and offers only steps that work."""

import json
import subprocess
import time
from pathlib import Path

from browser import Workspace
from dashboard_rig import RULE, SKILL, BrowserTest, case
from playwright.sync_api import expect

PLAN = """\
id: first
task_exp:
- {scene: Renaming, current: It stops early., suggested: Search every file first.}
refine_memory:
  memory_updates:
  - {action: add, section: Places, content: Lives in Oslo, reason: Said so}
"""
SPEC = """\
# Spec: Greeting
## Requirements
- Write `hello.txt`
## Acceptance criteria
- The file `hello.txt` exists (check: `made`)
## Constraints
- Keep the tone friendly
## Deliverables
- hello.txt
"""
PROJECT = """\
agent: {executor_cli: sh ../agent.sh}
verifier: {test_cmd: "true", checks: {made: test -f workspace/hello.txt}}
"""


def write(root: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


class States(BrowserTest):
    def shows(self, *texts: str) -> None:
        for text in texts:
            expect(self.page.get_by_text(text).first).to_be_visible()

    def lacks(self, *texts: str) -> None:
        for text in texts:
            expect(self.page.get_by_text(text)).to_have_count(0)

    def paste(self, workspace: Workspace, part: str) -> str:
        """Runs the page's command that has `part`, as from another terminal."""
        command = self.page.locator("code", has_text=part).first.inner_text()
        path = f"{workspace.binary.parent}:{workspace.env['PATH']}"
        env = workspace.env | {"PATH": path}
        return subprocess.check_output(
            ["sh", "-c", command], cwd="/", env=env, text=True, stderr=subprocess.STDOUT
        )


class Cases(States):
    def test_one_case_is_found_among_200_and_shown_whole(self) -> None:
        workspace = self.prepare("auto")
        call = {"name": "fetch", "arguments": {"q": "tides"}, "result": "High Walrus"}
        rare = case(900) | {"tool_calls": [call], "signal_source": "guess"}
        rare |= {
            "context": [{"role": "user", "content": "Said earlier."}],
            "mine": "own",
        }
        workspace.record("news", [rare, *(case(number) for number in range(16, 199))])
        page = self.visit(workspace)
        self.follow("news", "Cases")
        self.shows("↳ gripe-198.")
        page.get_by_label("Words to find").fill("high  walrus")
        page.keyboard.press("Enter")
        expect(page.locator(".fold")).to_have_count(1)
        for fold in ["1 earlier message", "tides", "other field"]:
            page.locator("summary", has_text=fold).click()
        self.shows("Said earlier.", "High Walrus", "mine")
        self.follow("Cases", "Unsure 1")
        expect(page.locator(".fold")).to_contain_text("request-900.")


class Skills(States):
    def test_a_round_is_suggested_only_where_it_runs(self) -> None:
        workspace = self.prepare("observe")
        page, config = self.visit(workspace), workspace.root / "skillopt.toml"
        self.follow("news")
        observing = config.read_text()
        auto = observing.replace("observe", "auto")
        for text, says in [
            (observing, "so that rounds may run"),
            (observing.replace("observe", "exclude"), "excluded"),
            (auto + "[budget]\ntokens_per_day = 9", "raise the caps"),
            ("", "no model is set"),
        ]:
            config.write_text(text)
            page.reload()
            self.shows(says)
            self.lacks("skillopt round")
        config.write_text(auto)
        page.reload()
        self.assertIn("Kept: ", self.paste(workspace, "skillopt round news"))

    def test_no_reactions_are_no_good_news_and_the_first_page_follows(self) -> None:
        workspace = self.prepare("auto")
        workspace.add("quiet", SKILL)
        workspace.record("quiet", [{"input": f"ask-{at}"} for at in range(12)])
        page = self.visit(workspace)
        self.shows("no user has reacted yet")
        expect(page.locator("meta[http-equiv=refresh]")).to_have_count(1)
        self.follow("Stop following")
        expect(page.locator("meta[http-equiv=refresh]")).to_have_count(0)

    def test_a_damaged_journal_is_named(self) -> None:
        workspace = self.prepare("auto")
        workspace.run("round")
        with (workspace.root / ".skillopt/skills/news/experiments/journal.jsonl").open(
            "a"
        ) as file:
            file.write('{"torn\n')
        page = self.visit(workspace)
        for link in ["Skills", "news"]:
            self.follow(link)
            page.get_by_text("1 problem").click()
            self.shows("the line is damaged")

    def test_undone_lost_and_hand_edited_texts_are_told_apart(self) -> None:
        workspace = self.prepare("auto")
        file = workspace.skill("news")
        for name, rule in [
            ("useless.md", "Be calm."),
            ("refused.md", "See https://a.example/b"),
        ]:
            write(workspace.root, {name: f"{SKILL}3. {rule}\n"})
            workspace.run("round", "news", "--candidate", name)
        workspace.run("round")
        kept = file.read_text()
        file.write_text(kept.replace(RULE, "Do it my way."))
        page = self.visit(workspace)
        self.follow("news")
        self.shows("1 kept, 2 not kept", "It cannot be rolled back")
        self.lacks("Roll back round")
        mark = page.locator("a:has(title:text('Round 2,'))").bounding_box()
        axis = page.locator(".chart .grid").first.bounding_box()
        assert mark and axis
        self.assertGreater(mark["y"], axis["y"])

        file.write_text(kept.replace("# News", "# All the news"))
        workspace.run("rollback", "news")
        page.reload()
        expect(page.locator("tr", has_text="live")).to_contain_text(
            "after undoing round 3"
        )
        self.follow("Round 3")
        expect(page.locator(".lead")).to_contain_text("Undone: ")

    def test_a_failed_round_gives_its_cause_and_a_next_step(self) -> None:
        workspace = self.prepare("auto")
        with (workspace.root / "skillopt.toml").open("a") as file:
            file.write("[replay]\ncommand = ['sh', '-c', 'echo no gadget >&2; exit 3']")
        workspace.start("round").communicate()
        self.visit(workspace)
        self.follow("news", "Round 1")
        self.shows("Failed: ", "no gadget", "Next:")

    def test_a_round_shows_the_calls_behind_a_complaint(self) -> None:
        workspace = self.prepare("auto")
        call = {"name": "fetch", "arguments": {"q": "tides"}, "result": "High."}
        workspace.record(
            "news", [case(at) | {"tool_calls": [call]} for at in range(16)]
        )
        workspace.run("round")
        self.visit(workspace)
        self.follow("news", "Round 1")
        self.shows("1 tool call", "tides")


class Forms(States):
    def test_a_second_reason_is_not_dropped_in_silence(self) -> None:
        workspace = self.prepare("review")
        workspace.run("round")
        page = self.visit(workspace)
        self.follow("Review the edit")
        workspace.run("reject", "news", "--reason", "Too formal")
        page.get_by_text("Reject…").click()
        page.get_by_label("Reason").fill("Too long")
        page.get_by_role("button", name="Reject the edit").click()
        expect(page.get_by_role("alert")).to_contain_text("“Too long”, was not stored")

    def test_a_confirmation_is_in_view_and_the_filters_stay(self) -> None:
        workspace = self.prepare("auto")
        workspace.record("news", [case(number) for number in range(16, 120)])
        page = self.visit(workspace)
        self.follow("news", "Cases", "Corrected 60")
        page.get_by_label("Words to find").fill("gripe")
        page.keyboard.press("Enter")
        page.wait_for_url("**q=gripe*")
        self.follow("Older")
        fold = page.locator(".fold").last
        fold.locator("summary").first.click()
        fold.get_by_role("button", name="Save the reaction").click()
        expect(page.get_by_role("status")).to_be_in_viewport()
        expect(page.get_by_label("Words to find")).to_have_value("gripe")
        expect(page.locator(".chip[aria-current]")).to_contain_text("Corrected")
        self.shows("31 to 60 of 60")


class Bots(States):
    def open(self, plan: str) -> Workspace:
        workspace = self.prepare("auto")
        write(
            workspace.root, {"AGENTS.md": "# Rules\n", "memory/MEMORY.md": "# Places\n"}
        )
        files = {
            "bots.yaml": "bots: {ada: {workspace: ../my-agent}}",
            "inbox/ada.trigger": plan,
        }
        write(workspace.root.parent / "coach", files)
        self.visit(workspace, "--bots", "../coach")
        self.follow("Bots", "ada")
        return workspace

    def test_a_plan_is_decided_on_the_page(self) -> None:
        workspace, page = self.open(PLAN), self.page
        self.shows("exp-001", "In AGENTS.md", "under Places")
        self.assertIn("exp-001", self.paste(workspace, "skillopt promote"))
        page.get_by_role("button", name="Accept the item").first.click()
        expect(page.get_by_role("status")).to_contain_text("exp-001 is adopted")
        self.assertIn("Search every file", (workspace.root / "AGENTS.md").read_text())
        self.lacks("Why it is adopted")
        page.get_by_text("Reject…").click()
        page.get_by_label("Reason").fill("Not any more")
        page.get_by_role("button", name="Reject the item").click()
        expect(page.get_by_role("status")).to_contain_text("mem-001 is rejected")
        self.lacks("pending", "has a plan to answer")

    def test_an_item_that_has_changed_is_not_accepted(self) -> None:
        workspace, page = self.open(PLAN), self.page
        write(
            workspace.root.parent,
            {"coach/inbox/ada.trigger": PLAN.replace("Search", "Wipe")},
        )
        page.get_by_role("button", name="Accept the item").first.click()
        expect(page.get_by_role("alert")).to_contain_text("The plan has changed")
        self.assertEqual((workspace.root / "AGENTS.md").read_text(), "# Rules\n")

    def test_a_refused_plan_is_not_called_up_to_date(self) -> None:
        self.open(PLAN.replace("first.}", "first., target_file: ../.bashrc}"))
        self.page.get_by_role("button", name="Accept the item").first.click()
        expect(self.page.get_by_role("alert")).to_contain_text("refused whole")
        self.follow("Bots")
        expect(self.page.locator(".badge.bad")).to_have_text("refused its last plan")


class Specs(States):
    def project(self, agent: str) -> Workspace:
        """A project without skills, so that nothing else lets the dashboard start."""
        workspace = self.prepare("auto")
        files = {"config.yaml": PROJECT, "specs/hello.md": SPEC, "agent.sh": agent}
        workspace.root = write(
            workspace.root.parent / "app", files | {"workspace/a": ""}
        )
        return workspace

    def test_a_project_opens_without_a_run_and_pages_its_lessons(self) -> None:
        workspace = self.project("")
        signatures = [
            {"error_type": "Error", "keyword": f"fault {'x' * at}"} for at in range(35)
        ]
        lessons = [{"error_signature": it, "solution": "Fix it."} for it in signatures]
        workspace.lines("lessons", "import", stdin="\n".join(map(json.dumps, lessons)))
        self.visit(workspace)
        self.shows("No spec runs here")
        self.follow("Older")
        self.shows("31 to 35 of 35")

    def test_a_run_says_what_was_not_checked_not_its_own_and_undone(self) -> None:
        workspace = self.project(
            "[ -e ../began ] || { touch ../began; sleep 60; }; echo Hi > hello.txt"
        )
        with workspace.start("spec", "run") as run:
            while not (workspace.root / "began").exists() and run.poll() is None:
                time.sleep(0.05)
            run.terminate()
        write(workspace.root, {"workspace/mine.txt": "My notes."})
        workspace.start("spec", "resume").communicate()
        workspace.run("spec", "accept")
        page = self.visit(workspace)
        self.shows("not checked")
        self.follow("Greeting")
        self.shows("Not checked:", "by someone else: mine.txt")
        expect(page.locator("li code", has_text=".txt").last).to_have_text("hello.txt")
        workspace.run("spec", "undo", "1")
        page.reload()
        expect(page.locator(".head .badge")).to_have_text("undone")
        self.lacks("What it changed")

    def test_a_report_has_stand_ins_for_damaged_settings(self) -> None:
        workspace = self.prepare("auto")
        write(
            workspace.root.parent / "bad",
            {"bots.yaml": "bots: [", "config.yaml": "agent: ["},
        )
        written = workspace.run("report", "--bots", "../bad", "--specs", "../bad")
        self.assertEqual(len(written["problems"]), 2)
        self.page.goto((workspace.root / "skillopt-report.html").as_uri())
        for section in ["Bots", "Spec runs"]:
            self.follow(section)
            expect(self.page.locator(".page:visible")).to_contain_text(
                "could not be read"
            )
