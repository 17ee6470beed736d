#!/usr/bin/env python3
"""Tests skillopt with real agent hosts and a scripted model.

Each host is installed from its registry into the cache, and then run in a scratch home with only
loopback. There are four scenarios:

  unattended  chat and complain, install, let the host's own trigger fire four times, see the
              next chat use the improved skill, get a notice, and uninstall
  replay      measure two versions of a skill through the host, and find no trace of that
  code-mode   chat while the model can only write scripts, and import the calls within them
  project     correct the agent in a project without skills, let the hook stage an edit of
              CLAUDE.md, accept it, and see the next chat follow it
"""

import argparse
import json
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

import hosts
import story
from hosts import HOSTS, Host, wait_for, write
from scripted import MODEL, Reply, Request, Server

NOTICE = "skillopt needs help"


def check(is_so: object, what: str) -> None:
    if not is_so:
        raise AssertionError(f"not so: {what}")
    print(f"  {what}", flush=True)


class Scene:
    """A host with one skill, and skillopt set up for its workspace."""

    def __init__(self, host: Host, server: Server, binary: Path) -> None:
        self.host, self.server, self.binary = host, server, binary
        self.skill = host.workspace / "skills/news/SKILL.md"
        self.beats_at_first_call: int | None = None
        server.script = self.reply
        write(self.skill, story.SKILL)
        self.configure()

    def configure(self, more: str = "") -> None:
        model = f'[model]\nbase_url = "{self.server.url}/v1"\nname = "{MODEL}"\n'
        write(self.host.workspace / "skillopt.toml", model + more)

    def reply(self, request: Request) -> Reply | str:
        if self.beats_at_first_call is None and story.role(request) != "agent":
            self.beats_at_first_call = self.beats()
        return story.reply(request, self.skill)

    def skillopt(self, *arguments: str, stdin: str = "") -> Any:
        argv = ["--json", "-w", str(self.host.workspace), *arguments]
        return json.loads(self.host.run(self.binary, *argv, stdin=stdin))

    def beats(self) -> int:
        file = self.host.workspace / ".skillopt/heartbeat.json"
        return int(json.loads(file.read_text())["beats"]) if file.exists() else 0

    def record(self, topics: list[str]) -> None:
        fields = {"output": story.VAGUE, "user_signal": "negative"}
        fields |= {"user_followup": story.COMPLAINT}
        cases = [fields | {"input": story.question(topic)} for topic in topics]
        self.skillopt("record", "news", stdin="\n".join(map(json.dumps, cases)))

    def cases(self) -> list[Any]:
        argv = ["--json", "-w", str(self.host.workspace), "cases", "news"]
        return list(map(json.loads, self.host.run(self.binary, *argv).splitlines()))

    def files(self) -> dict[Path, bytes]:
        """The user's files that an install may touch."""
        names = ["HEARTBEAT.md", "settings.json", "../.codex/hooks.json", "scripts/*"]
        found = [file for name in names for file in self.host.workspace.glob(name)]
        return {file: file.read_bytes() for file in found}


def complain(scene: Scene) -> None:
    # Hermes is started anew for each turn, which takes seconds.
    chats = 2 if isinstance(scene.host, hosts.Hermes) else len(story.TOPICS)
    answers = []
    for topic in story.TOPICS[:chats]:
        answers.append(scene.host.ask(story.question(topic), topic))
        scene.host.ask(story.COMPLAINT, topic)
    is_vague = all(story.VAGUE in answer for answer in answers)
    check(is_vague, f"{chats} chats got a vague answer, and complained")
    if story.TOPICS[chats:]:
        scene.record(story.TOPICS[chats:])


def install(scene: Scene) -> None:
    host = scene.host
    every = "0" if isinstance(host, hosts.Claude | hosts.Codex) else "1"
    before = scene.files()
    scene.skillopt("install", host.name, "--dry-run")
    check(scene.files() == before, "a dry run changed nothing")
    runs = [
        scene.skillopt("install", host.name, "--every", minutes)
        for minutes in ("30", every, every)
    ]
    check(runs[0]["changed"] and not runs[2]["changed"], "installed, and only once")
    if isinstance(host, hosts.Codex):
        host.ask("Hello.", "untrusted")
        check(scene.beats() == 0, "Codex did not run the hook before it was trusted")
        host.trust_hooks()


def let_it_beat(scene: Scene) -> None:
    if isinstance(scene.host, hosts.Claude | hosts.Codex):
        for _ in range(4):
            scene.host.ask("Hello.", "idle")
    wait_for("four beats", lambda: scene.beats() >= 4)
    wait_for("the edit", lambda: story.RULE in scene.skill.read_text())
    check(scene.beats_at_first_call == 4, "the fourth beat improved the skill")
    cases = scene.cases()
    asked = [case["input"] for case in cases if case["user_signal"] == "negative"]
    wanted = map(story.question, story.TOPICS)
    check(sorted(asked) == sorted(wanted), "each complaint is a case, once")


def notice_arrives(scene: Scene) -> str | None:
    """Waits for a notice where this host's user would find it, and says where that is."""
    host, where = scene.host, None
    if isinstance(host, hosts.Nanobot):
        while NOTICE not in host.chats["after"].read():
            pass
        where = "the last chat"
    elif isinstance(host, hosts.OldOpenClaw):
        requests = scene.server.requests
        wait_for(
            "a notice", lambda: any(NOTICE in "".join(r.results) for r in requests)
        )
        where = "the agent"
    elif isinstance(host, hosts.OpenClaw):
        wait_for("a notice", lambda: NOTICE in host.cli("cron", "list", "--json"))
        where = "the job's output"
    elif isinstance(host, hosts.Hermes):
        folder = host.workspace / "cron/output"
        wait_for(
            "a notice",
            lambda: any(NOTICE in file.read_text() for file in folder.rglob("*.md")),
        )
        where = "the job's output"
    elif isinstance(host, hosts.Claude):
        events = host.cli("-p", "--verbose", "--output-format=stream-json", "Hello.")
        where = "the session's messages" if NOTICE in events else None
    elif isinstance(host, hosts.Codex):
        events = json.dumps(host.events("Hello."))
        where = "the session's messages" if NOTICE in events else None
    return where


def unattended(scene: Scene) -> None:
    host = scene.host
    with host.gateway():
        complain(scene)
        before = scene.files()
        install(scene)
        let_it_beat(scene)
        answer = host.ask(story.question("forestry"), "after")
        check(story.EXACT in answer, "the next chat used the improved skill")
        scene.configure('[replay]\ncommand = ["./nobody-approved-this"]\n')
        where = notice_arrives(scene)
        check(where, f"a notice reached {where}")
        check(scene.skillopt("uninstall", host.name)["changed"], "uninstalled")
        is_gone = not scene.skillopt("uninstall", host.name)["changed"]
        check(is_gone and scene.files() == before, "the user's files are as they were")


def replay(scene: Scene) -> None:
    host = scene.host
    scene.configure(f'[replay]\nhost = "{host.name}"\n')
    scene.record(story.TOPICS[:1])
    write(host.project / "new.md", f"{story.SKILL}3. {story.RULE}\n")
    scene.skillopt("eval", "news", "--against", "new.md")
    judged = [r.prompt for r in scene.server.requests if story.role(r) == "judgement"]
    for answer, version in ((story.VAGUE, "live"), (story.EXACT, "new")):
        is_judged = any(f"<answer>\n{answer}\n</answer>" in text for text in judged)
        check(is_judged, f"the host answered under the {version} version")
    check(all(story.FEED in text for text in judged), "the judge saw a real tool's run")
    check(not any("Read the feed" in text for text in judged), "it saw neither version")
    check(scene.skill.read_text() == story.SKILL, "the live skill was not touched")
    read = scene.skillopt("import")["transcripts"]["read"]
    left = list((host.home / "tmp").glob("skillopt-replay-*"))
    check(read == 0 and not left, "no chat and no scratch folder is left")


def code_mode(scene: Scene) -> None:
    host, command = scene.host, f"echo {story.FEED}; exit 3"
    script = host.code_mode(scene.skill, command)
    if script is None:
        return print("  it has no code mode")
    scene.server.script = lambda request: story.in_code_mode(request, script)
    with host.gateway():
        answer = host.ask(story.question("chips"))
        host.ask(story.COMPLAINT)
    check(story.VAGUE in answer, "a script gave the agent the skill and the feed")
    scene.skillopt("import")
    [case] = [case for case in scene.cases() if case["user_signal"] == "negative"]
    said = (case["input"], case["user_followup"])
    check(said == (story.question("chips"), story.COMPLAINT), "the complaint is a case")
    load, run = case["tool_calls"]
    is_known = load["loads_skill"] == "news" and case["skill_version"]
    check(is_known, "it knows the skill and its version")
    is_real = command in run["arguments"].values() and story.FEED in run["result"]
    check(is_real and run["error"], "it holds the failed command, and not the script")
    check("Read the feed" not in json.dumps(case), "it holds none of the skill's text")


def project(scene: Scene) -> None:
    host, requests = scene.host, scene.server.requests
    if not isinstance(host, hosts.Claude):
        return print("  it is for Claude Code")
    file, before = host.project / "CLAUDE.md", "# Notes\n\n## Steps\n- Be brief.\n"
    write(file, before)
    scene.server.script = story.without_skill

    def skillopt(*arguments: str) -> Any:
        return json.loads(host.run(scene.binary, "--json", *arguments))

    for number, topic in enumerate(story.TOPICS[:12]):
        host.ask(story.question(topic), topic)
        # A lone `claude -p` request counts as a script's.
        host.ask(story.CORRECTION if number < 2 else "Thanks!", topic)
    model = ["--base-url", f"{scene.server.url}/v1", "--model", MODEL]
    [found] = skillopt("init", *model)["findings"]
    is_right = (found["file"], found["skill"], found["tasks"]) == ("CLAUDE.md", None, 2)
    check(is_right, "init found the correction of two chats")
    skillopt("install", host.name, "--every", "0")
    for _ in range(4):
        host.ask("Hello.", "idle")
    wait_for(
        "the edit", lambda: skillopt("status")["skills"][0]["state"] == "in_review"
    )
    check(file.read_text() == before, "the hook's heartbeat staged an edit")
    skillopt("accept", "CLAUDE.md")
    earlier = len(requests)
    answer = host.ask(story.question("forestry"), "after")
    own = [it for it in requests[earlier:] if story.role(it) == "agent"]
    is_sent = any(story.RULE in it.system + it.text for it in own)
    check(is_sent and story.EXACT in answer, "the host's next request carried the rule")
    host.ask("Thanks!", "after")
    skillopt("import")
    [found] = skillopt("findings")["findings"]
    since = found["recurrence"]["since"]
    check(since == {"chances": 1, "times": 0}, "one chance since, and no recurrence")


SCENARIOS = {
    "unattended": unattended,
    "replay": replay,
    "code-mode": code_mode,
    "project": project,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("binary", type=Path, help="the skillopt program")
    parser.add_argument("--host", action="append", choices=HOSTS, help="default: all")
    parser.add_argument("--only", choices=SCENARIOS, help="run one scenario")
    parser.add_argument("--cache", type=Path, default=Path("target/e2e-hosts"))
    args = parser.parse_args()
    binary, kinds = args.binary.resolve(strict=True), args.host or list(HOSTS)
    for kind in kinds:
        hosts.install(args.cache, HOSTS[kind])
    hosts.isolate()
    for kind in kinds:
        for name in [args.only] if args.only else SCENARIOS:
            if name == "replay" and HOSTS[kind] is hosts.OldOpenClaw:
                continue  # It has no `agent exec`.
            home = Path(tempfile.mkdtemp(prefix="skillopt-e2e-"))
            print(f"{HOSTS[kind].package}, {name}, in {home}", flush=True)
            start = time.monotonic()
            with Server(lambda _: "") as server:
                host = HOSTS[kind](args.cache, home, server.url)
                SCENARIOS[name](Scene(host, server, binary))
            # A failure leaves the home, with the host's log, to be looked at.
            shutil.rmtree(home, ignore_errors=True)
            print(f"  passed in {time.monotonic() - start:.0f} s")


if __name__ == "__main__":
    main()
