#!/usr/bin/env python3
"""The Supervisor's whole cycle with real hosts: chats, request, plan, promotion, acknowledgement.

The model is scripted, for the bot and for the Supervisor. As the bot it knows no path and no
command of its own: it takes them from the lines that `promote --install` wrote, as the host shows
them. So this tests that the pieces fit, and not whether a real model would follow those lines.
"""

import argparse
import json
import re
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import hosts
from hosts import Nanobot, OpenClaw, wait_for, write
from scripted import MODEL, Call, Json, Reply, Request, Server

ADVICE = "Search every file for the name before changing any."
SECTION = f"\n## Renaming\n{ADVICE}\n"
LOG = "memory/promotion-log.md"


def find(pattern: str, text: str) -> str:
    found = re.search(pattern, text)
    assert found, f"no {pattern!r} in what the model was shown:\n{text[-3000:]}"
    return found[1]


def call(name: str, **arguments: str) -> Reply:
    return Reply(calls=(Call(name, dict(arguments)),))


def coach(request: Request, question: str) -> str:
    """The Supervisor's model sees one pattern."""
    if question == "reading":
        need = ADVICE if "Rename" in request.prompt else ""
        where = {"step": "final answer", "file": "AGENTS.md"}
        return json.dumps({"about": "habit", "need": need, **where})
    if question == "support":
        seen = {"reason": "It misses files.", "scene": "Renaming"}
        return json.dumps({"holds": "yes", "line": "none", **seen})
    return json.dumps({"findings": []})


def with_command(request: Request) -> Reply | str:
    """A bot that runs `promote`."""
    said = "".join(request.results)
    if not said and "sent you growth plan" not in request.prompt:
        return request.shell(find(r"Growth: run `(.+?)`", request.prompt))
    if not said or "Next: decide" in said:
        command = find(r"`([^`]+)` lists the items", request.system)
        return request.shell(f"{command} --accept 'exp-001=It fits my work'")
    return "Nothing to report."


def with_file_tools(request: Request) -> Reply | str:
    """A bot that never runs skillopt."""
    said = "".join(request.results)
    trigger, asking = re.findall(r"`(/.+?)`", find(r"(Growth: .*)", request.prompt))
    if not said:
        return call("read_file", path=trigger)
    if "not found" in said.lower():
        return call("write_file", path=asking, content="")
    if "task_exp" not in said:
        return "Nothing to report."
    plan, advice = find(r"\| id: (\S+)", said), find(r"suggested: (.+)", said)
    form = find(r"`(\{plan: .+\})`", request.system)
    edit = {"path": "AGENTS.md", "old_text": "Be accurate.\n"}
    steps: list[tuple[str, Json]] = [
        ("edit_file", edit | {"new_text": f"Be accurate.\n\n## Renaming\n{advice}\n"}),
        ("write_file", {"path": LOG, "content": f"{plan}: adopted exp-001\n"}),
        (
            "write_file",
            {
                "path": find(r"Last, write `(.+?)`", request.system),
                "content": form.replace("ID", plan),
            },
        ),
    ]
    if advice in request.system:  # The file says it already.
        steps = steps[2:]
    return Reply(calls=tuple(Call(*step) for step in steps))


class SharedOpenClaw(OpenClaw):
    """The bot is not the default agent, so its plan arrives only if the message names it."""

    def settings(self) -> Json:
        settings = super().settings()
        settings["agents"]["entries"] = {
            "other": {"default": True, "workspace": str(self.home / "other")},
            "main": {"workspace": str(self.home / self.workspace_in_home)},
        }
        return settings


class Cycle:
    """A host's bot and a Supervisor, in one scratch home."""

    def __init__(self, host: Nanobot | OpenClaw, server: Server, binary: Path) -> None:
        self.host, self.server, self.binary = host, server, binary
        self.folder = host.project
        self.bot: Callable[[Request], Reply | str] = with_command
        server.script = self.reply
        write(host.workspace / "AGENTS.md", "# Instructions\nBe accurate.\n")
        model = f'[model]\nbase_url = "{server.url}/v1"\nname = "{MODEL}"\n'
        write(self.folder / "skillopt.toml", model)
        self.skillopt("supervisor", "register", host.name, "--name", host.name)

    def reply(self, request: Request) -> Reply | str:
        if schema := request.body.get("response_format", {}).get("json_schema"):
            return coach(request, schema["name"])
        is_growth = "Growth: " in request.prompt or "growth plan" in request.prompt
        if is_growth and "exec" in request.tools:
            return self.bot(request)
        return "Done, in main.py."

    def skillopt(self, *arguments: str) -> Json:
        result: Json = json.loads(self.host.run(self.binary, *arguments, "--json"))
        return result

    def work(self) -> None:
        for name in ("load", "save"):
            self.host.ask(f"Rename {name}() in the whole project", name)
            self.host.ask("No, that is wrong: you missed util.py", name)

    def has(self, slot: str) -> bool:
        return (self.folder / f"inbox/{self.host.name}.{slot}").exists()

    def expect_plan(self, *arguments: str) -> None:
        (visit,) = self.skillopt("supervisor", *arguments)["bots"]
        assert visit["outcome"] == "planned", visit

    def check_end(self) -> None:
        self.skillopt("supervisor", "run", "--once")
        (status,) = self.skillopt("supervisor", "status")["bots"]
        (plan,) = status["plans"]
        (item,) = plan["items"]
        assert not plan["open"] and item["decision"] == "adopted", plan
        assert len(item["evidence"]) == 2, item
        assert not self.has("trigger") and not self.has("ack")
        assert (self.host.workspace / "AGENTS.md").read_text().count(SECTION) == 1
        assert "adopted exp-001" in (self.host.workspace / LOG).read_text()
        self.host.ask("Rename open() too", "after")
        asked = [r for r in self.server.requests if "Rename open()" in r.prompt]
        assert ADVICE in asked[0].system, "the host does not show the new method"


def heartbeat(cycle: Cycle, *install: str) -> None:
    """The host's own heartbeat asks for the plan, and later takes it."""
    with cycle.host.gateway():
        cycle.work()
        cycle.skillopt("promote", "--install", *install)
        wait_for("the bot's request", lambda: cycle.has("request"))
        cycle.expect_plan("run", "--once")
        wait_for("the bot's answer", lambda: cycle.has("ack"))
    cycle.check_end()


def file_tools(cycle: Cycle) -> None:
    cycle.bot = with_file_tools
    heartbeat(cycle, "--file-tools")


def session(cycle: Cycle) -> None:
    """The plan arrives in the bot's session, and no heartbeat is needed."""
    registry = cycle.folder / "bots.yaml"
    write(registry, registry.read_text() + "    delivery: session\n")
    cycle.skillopt("promote", "--install")
    if isinstance(cycle.host, Nanobot):
        cycle.work()
        cycle.expect_plan("plan", cycle.host.name)
        return cycle.check_end()
    with cycle.host.gateway():
        cycle.work()
        cycle.expect_plan("plan", cycle.host.name)
        cycle.check_end()


SCENARIOS: dict[str, tuple[type[Nanobot | OpenClaw], Callable[[Cycle], None]]] = {
    "nanobot-command": (Nanobot, heartbeat),
    "nanobot-file-tools": (Nanobot, file_tools),
    "nanobot-session": (Nanobot, session),
    "openclaw-session": (OpenClaw, session),
    "openclaw-two-agents": (SharedOpenClaw, session),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the skillopt program")
    parser.add_argument("--only", action="append", choices=SCENARIOS)
    parser.add_argument("--cache", type=Path, default=Path("target/e2e-hosts"))
    args = parser.parse_args()
    binary, names = args.binary.resolve(strict=True), args.only or list(SCENARIOS)
    for name in names:
        hosts.install(args.cache, SCENARIOS[name][0])
    hosts.isolate()
    for name in names:
        (kind, scenario), start = SCENARIOS[name], time.monotonic()
        home = Path(tempfile.mkdtemp(prefix="skillopt-e2e-"))
        print(f"{name}, in {home}", flush=True)
        with Server(lambda _: "") as server:
            scenario(Cycle(kind(args.cache, home, server.url), server, binary))
        shutil.rmtree(home, ignore_errors=True)
        print(f"  passed in {time.monotonic() - start:.0f} s", flush=True)


if __name__ == "__main__":
    main()
