#!/usr/bin/env python3
"""Makes the manual's screenshot: two weeks of real rounds, with a scripted model and users.

Each day's commands run under `faketime`. The script decides which edits are proposed and how much
each one helps; the replays, verdicts, journal and pages are the product's own.
"""

import argparse
import json
import random
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from browser import Workspace, chromium, proposal, role
from scripted import Json, Request, Server, judgement, reading

DAYS = 14


@dataclass(frozen=True)
class Idea:
    """An edit that is proposed on `day`. It adds `line` to answers, and `effect` to their grade."""

    day: int
    effect: float
    rule: str
    hypothesis: str
    line: str
    complaint: str = ""


@dataclass(frozen=True)
class Skill:
    name: str
    steps: str
    request: str
    answer: str
    topics: list[str]
    uses_a_day: float
    grade: float
    ideas: list[Idea]
    diagnosis: str = "Users keep having to ask again for something the answers omit."


# fmt: off
SKILLS = [
    Skill(
        "news-brief", "1. Search the feeds for the last day.\n2. Keep the five biggest stories.\n3. Sum up each in a line.",
        "What's new in {} today?", "A startup in {} raised a large round, and a rival cut its prices.",
        ["robotics", "chips", "batteries", "open models", "space launch", "biotech", "solar"], 9, 2.6,
        [
            Idea(2, 0.6, "Name the company and give the figures in every item.", "Names and numbers spare the follow-up question.", "Acme raised $40M; Borealis cut prices by 15%.", "Which company, and how much?"),
            Idea(4, 0.5, "Open with the one story that matters most.", "A lead story lets a busy reader stop after one line.", "Top story: Acme's round is the sector's largest this year.", "Which of these matters most?"),
            Idea(6, -0.9, "Drop every story outside the user's stated interests.", "A strict filter will make the brief shorter and more relevant.", "(Three other stories were filtered out.)"),
            Idea(8, 0.5, "Tag each item as directly relevant or background.", "Tags help skimming without hiding any story.", "[relevant] funding  [background] pricing", "I can't tell what concerns me here."),
            Idea(10, 0, "End with a question for the reader to think about.", "A closing question will make the brief more engaging.", "Is the price war only beginning?"),
            Idea(12, 0.55, "Give each item's source and date.", "Sources let the reader check a claim without asking.", "Sources: company filings, this morning.", "Where is that from?"),
        ],
    ),
    Skill(
        "周报生成", "1. 读完用户给出的全部记录\n2. 按“已完成、进行中、风险”归类\n3. 每类用一到两句话写清楚",
        "帮我写一下{}项目这周的周报。", "已完成：{}的首个版本上线。\n进行中：接口联调过半。\n风险：测试环境不足。",
        ["支付", "登录页改版", "搜索", "数据看板", "消息推送"], 4, 2.8,
        [
            Idea(7, 0.8, "每条风险都写明负责人和截止日期。", "写明负责人和日期，读者就不必再追问。", "负责人：运维组，周五前解决。", "这个风险谁来跟？什么时候能解决？"),
            Idea(14, 0.9, "在结尾列出下周最重要的三件事。", "补上下周计划，周报才能直接发给 team lead。", "下周：完成联调、补齐 API 测试、灰度发布。", "下周的计划呢？少了这一块。"),
        ],
        "周报只罗列了现状，用户每次都要再问一遍后续安排。",
    ),
    Skill(
        "sql-helper", "1. Read the schema.\n2. Write one query that answers the question.",
        "Write a query for {} per month.", "SELECT month, count(*) FROM {} GROUP BY month;",
        ["orders", "signups", "refunds"], 3, 2.5,
        [Idea(99, 0.9, "Say which dialect it is.", "", "-- PostgreSQL", "No, that fails on our database.")],
    ),
    Skill(
        "code-review", "1. Read the whole change.\n2. Name each problem, the worst first.",
        "Review my change to the {}.", "The {} misses a check for an empty list.",
        ["parser", "cache", "login form"], 5, 4.6, [],
    ),
    Skill(
        "trip-planner", "1. Ask for dates and a budget.\n2. Offer two routes.",
        "Plan a weekend in {}.", "Take the early train to {} and stay by the old town.",
        ["Porto", "Kyoto", "Ghent"], 0.3, 3.8, [],
    ),
]
# fmt: on


def answer(skill: Skill, text: str, request: str) -> str:
    topic = next(topic for topic in skill.topics if topic in request)
    lines = [idea.line for idea in skill.ideas if idea.rule in text]
    return "\n".join([skill.answer.format(topic), *lines])


def grade(skill: Skill, said: str) -> float:
    return skill.grade + sum(idea.effect for idea in skill.ideas if idea.line in said)


class Model:
    """Plays the actor, the judge and the proposer for one skill and one idea."""

    skill: Skill
    idea: Idea

    def __call__(self, request: Request) -> str:
        skill, idea = self.skill, self.idea
        match role(request):
            case "proposal":
                return proposal("Steps", idea.rule, skill.diagnosis, idea.hypothesis)
            case "reading":
                return json.dumps(reading(request, "") | {"about": "unexplained"})
            case "judgement":
                rng = random.Random(json.dumps(request.body))
                said = request.prompt.split("<answer>")[-1]
                score = min(5, max(1, round(rng.gauss(grade(skill, said), 0.6))))
                reason = "It gives what was asked." if score > 3 else "It leaves gaps."
                return json.dumps(judgement(reason, score))
            case _:
                return answer(skill, request.system, request.prompt)


def use(skill: Skill, text: str, at: datetime, rng: random.Random) -> Json:
    """One case. The better the answer, the likelier it is that the user is content."""
    # Repeats of a request would count as one case.
    request = f"{skill.request.format(rng.choice(skill.topics))} ({at:%A, %H:%M})"
    said = answer(skill, text, request)
    gripes = [i.complaint for i in skill.ideas if i.complaint and i.rule not in text]
    case: Json = {"timestamp": at.isoformat(), "input": request, "output": said}
    if gripes and rng.random() > (grade(skill, said) - 1.4) / 3.4:
        signal = rng.choice(["negative", "follow_up_question", "follow_up_question"])
        return case | {"user_signal": signal, "user_followup": gripes[0]}
    is_praise = rng.random() < (grade(skill, said) - 2.5) / 6
    return case | {"user_signal": "praise" if is_praise else "satisfied"}


class Backdated(Workspace):
    hours_ago = 0

    def command(self, *args: str) -> list[str]:
        shift = ["faketime", "--exclude-monotonic", "-f", f"-{self.hours_ago}h"]
        return (shift if self.hours_ago else []) + super().command(*args)


def live(workspace: Backdated, model: Model) -> None:
    rng = random.Random(1)
    for skill in SKILLS:
        text = f"# {skill.name}\n\n## Steps\n\n{skill.steps}\n"
        workspace.add(skill.name, f"---\nname: {skill.name}\n---\n\n{text}")
    for day in range(1, DAYS + 1):
        workspace.hours_ago = (DAYS - day) * 24
        now = datetime.now(UTC) - timedelta(hours=workspace.hours_ago)
        for skill in SKILLS:
            uses = int(skill.uses_a_day * rng.uniform(0.6, 1.4) + rng.random())
            times = [now - timedelta(minutes=rng.uniform(1, 480)) for _ in range(uses)]
            text = workspace.skill(skill.name).read_text()
            workspace.record(skill.name, [use(skill, text, at, rng) for at in times])
            for idea in (idea for idea in skill.ideas if idea.day == day):
                model.skill, model.idea = skill, idea
                report = workspace.run("round", skill.name, "--seed", str(day))
                print(f"Day {day}, {skill.name}: {report['summary']}")
                if report["outcome"] == "staged" and day < DAYS:
                    workspace.run("accept", skill.name)
    model.skill = SKILLS[0]
    workspace.run("calibrate", "news-brief", "--seed", "1")
    workspace.run("trust")
    workspace.run("heartbeat")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=Path("target/debug/skillopt"))
    parser.add_argument("--output", type=Path, default=Path("docs/dashboard.png"))
    parser.add_argument("--home", type=Path, help="a new folder to leave it all in")
    options = parser.parse_args()
    model = Model()
    with tempfile.TemporaryDirectory() as scratch, Server(model) as server:
        config = "[skills.'周报生成']\nmode = 'review'\n"
        home = options.home or Path(scratch)
        workspace = Backdated(options.binary, home, server.url, config)
        live(workspace, model)
        with workspace.dashboard() as url, chromium() as browser:
            page = browser.new_page(viewport={"width": 1160, "height": 1087})
            page.goto(url)
            page.get_by_role("link", name="news-brief", exact=True).click()
            page.screenshot(path=options.output)


if __name__ == "__main__":
    main()
