"""The script of the model in the end-to-end tests, for the host's agent and for skillopt alike.

The agent names companies only under a skill that says so. It learns what the skill says from
its own tool's result, so a better answer shows that the host really loaded the better skill.
"""

import json
import re
from pathlib import Path

from scripted import Call, Json, Reply, Request, judgement, reading

SKILL = """\
---
name: news
description: Sums up the day's news on a topic.
---
# News

## Steps
1. Read the feed.
2. Sum it up in one line.
"""
RULE = "Always say who is involved, by name."
VAGUE = "A startup raised money."
EXACT = "Halvorsen Labs raised money."
COMPLAINT = "No, that's wrong. Which company was it?"
CORRECTION = "No, that is too vague. Always name the company."
FEED = "the-feed-of-today"
TOPICS = """chips batteries robots satellites vaccines shipping farming banking gaming mining
railways housing fishing aviation""".split()  # noqa: SIM905


def question(topic: str) -> str:
    return f"What is today's news on {topic}?"


def role(request: Request) -> str:
    """Which of skillopt's prompts a request is, or else `agent`."""
    schema = request.body.get("response_format", {}).get("json_schema", {})
    is_actor = request.system.startswith("You are an agent that works for the user.")
    return str(schema.get("name", "actor" if is_actor else "agent"))


def answer_under(skill: str) -> str:
    return EXACT if RULE in skill else VAGUE


def for_skillopt(request: Request) -> Json:
    match role(request):
        case "proposal":
            return {
                "diagnosis": "The answers name nobody.",
                "hypothesis": "A rule will have them name the parties.",
                "operation": "insert",
                "section": "Steps",
                "find": "",
                "text": RULE,
            }
        case "reading":
            return reading(request, "Name the company.")
        case "check":
            return {"fixed": EXACT, "test": "question", "value": "Is it named?"}
        case "judgement":
            is_exact = f"<answer>\n{EXACT}" in request.prompt
            return judgement("As scripted.", 5 if is_exact else 2)
        case "rule_check":
            return {"reason": "Unrelated.", "conflict": "no"}
        case _:
            keys = request.body["response_format"]["json_schema"]["schema"]["required"]
            return dict.fromkeys(keys, "unclear")


def load_skill(request: Request, file: Path) -> Reply:
    """Loads the skill as this host's agents usually do."""
    ways: dict[str, Json] = {
        "Skill": {"skill": "news"},
        "skill_view": {"name": "news"},
        "read_file": {"path": str(file)},
        "read": {"path": str(file)},
    }
    for tool, arguments in ways.items():
        if tool in request.tools:
            return Reply(calls=(Call(tool, arguments),))
    return request.shell(f"cat {file}")


def for_agent(request: Request, skill: Path) -> Reply | str:
    # Claude Code hands over a skill as one more message from the user.
    asked = "\n".join(m.text for m in request.messages if m.role == "user")
    # nanobot gets the request of a replay among its instructions.
    asked += request.system.partition("[skillopt replay]")[2]
    task = re.search(r"Every time, run `(.+?)` in the shell", request.text)
    if "evaluate_notification" in request.tools:
        response = request.prompt.split("## Agent response")[-1]
        decision = {"should_notify": "HEARTBEAT_OK" not in response}
        return Reply(calls=(Call("evaluate_notification", decision),))
    if not request.tools:
        return "News"  # A host asks for a chat's title.
    if "heartbeat" in asked.lower() and "news on" not in asked and task:
        return request.results[-1] if request.results else request.shell(task[1])
    if COMPLAINT in request.prompt:
        return "I am sorry, the feed did not say."
    if request.results:
        return answer_under("\n".join([*request.results, request.prompt]))
    if "news on" not in asked:
        return "HEARTBEAT_OK"
    if replayed := re.search(r"its instructions are in (\S+)", asked):
        feed = request.shell(f"echo {FEED}")
        return Reply(calls=load_skill(request, Path(replayed[1])).calls + feed.calls)
    return load_skill(request, skill)


def in_code_mode(request: Request, script: Call) -> Reply | str:
    """An agent whose only way to its tools is `script`."""
    if script.name not in request.tools or COMPLAINT in request.prompt:
        return "I am sorry, the feed did not say."
    if not request.results:
        return Reply(calls=(script,))
    printed = "\n".join(request.results)
    return VAGUE if "Read the feed" in printed and FEED in printed else printed


def reply(request: Request, skill: Path) -> Reply | str:
    match role(request):
        case "agent":
            return for_agent(request, skill)
        case "actor":
            return answer_under(request.system)
        case _:
            return json.dumps(for_skillopt(request))


def without_skill(request: Request) -> Reply | str:
    """The same for an agent that has only the project's instruction file."""
    if role(request) not in ("agent", "actor"):
        return json.dumps(for_skillopt(request))
    if CORRECTION in request.prompt:
        return "I am sorry."
    return answer_under(request.system + request.text)
