#!/usr/bin/env python3
"""Checks that `skillopt listing` agrees with what real hosts send to their model.

In a small library every entry must be the same, letter for letter. In a crowded one the hosts' own
skills take room too, which differs by machine, so the share of text that is left must agree.
"""

import argparse
import json
import re
import tempfile
from pathlib import Path

import hosts
from scripted import Server

HOSTS: dict[str, type[hosts.Host]] = {
    "claude-code": hosts.Claude,
    "codex": hosts.Codex,
    "codex-descriptions": hosts.Codex,
    "openclaw": hosts.OpenClaw,
}
FRONTS = {
    "alpha": 'description: "Sums <up> & \\"quotes\\" it\'s news."\nwhen_to_use: On Mondays.',
    "beta": "description: |\n  Two\n  lines, 中文.",
    "hand": "description: By hand.\ndisable-model-invocation: true",
    "long": "description: " + " ".join(f"w{number:03}" for number in range(400)),
}
CROWD = {"claude-code": 120, "codex-descriptions": 100, "openclaw": 60}


def compare(kind: str, args: argparse.Namespace, crowd: int) -> None:
    fronts = FRONTS | {f"m{at:03}": f"description: {'z' * 300}" for at in range(crowd)}
    with tempfile.TemporaryDirectory() as folder, Server(lambda _: "ok") as server:
        host = HOSTS[kind](args.cache, Path(folder, "home"), server.url)
        if kind == "codex-descriptions":
            with (host.home / ".codex/config.toml").open("a") as settings:
                settings.write("omit_skill_descriptions = false\n")
        for name, front in fronts.items():
            text = f"---\nname: {name}\n{front}\n---\nBody.\n"
            hosts.write(host.workspace / "skills" / name / "SKILL.md", text)
        host.ask("hello")
        sent = next(
            request.text for request in server.requests if "alpha" in request.text
        )
        listing = ["listing", "--json", "--host", kind]
        ours = json.loads(
            host.run(args.binary.resolve(), "-w", host.workspace, *listing)
        )["skills"]
    if crowd:
        texts = (sent, "".join(skill["text"] for skill in ours))
        theirs, own = (
            len("".join(re.findall(r"z{9,}", text))) / (300 * crowd) for text in texts
        )
        print(
            f"{kind}, {crowd} more skills: the host keeps {theirs:.0%}, and we say {own:.0%}"
        )
        assert abs(theirs - own) <= 0.05
        return
    assert all(skill["text"] in sent for skill in ours), ours
    has_hand = bool(re.search(r"- hand\b|<name>hand<", sent))
    assert has_hand == any(skill["name"] == "hand" for skill in ours)
    print(f"{kind}: all {len(ours)} entries are the same")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--cache", type=Path, default=Path("target/e2e-hosts"))
    args = parser.parse_args()
    for host in HOSTS.values():
        hosts.install(args.cache, host)
    hosts.isolate()
    for kind in HOSTS:
        compare(kind, args, 0)
        if kind in CROWD:
            compare(kind, args, CROWD[kind])


if __name__ == "__main__":
    main()
