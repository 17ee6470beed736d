#!/usr/bin/env python3
"""Tests `skillopt init` with the real claude and codex, and those programs as models.

Each runs in a scratch home with only loopback and a scripted model. The home has a skill,
instructions, a hook and an MCP server, and the chat names a file and that skill. None of them may
reach the model or run, no tool may be offered, and no session may be saved.
"""

import argparse
import json
import os
import pty
import re
import subprocess
import tempfile
from pathlib import Path

import hosts
from hosts import KEY, Claude, Codex, Host, write
from scripted import Json, Reply, Request, Script, Server, judgement

SKILL = "---\nname: {0}\ndescription: LEAK-listing\n---\nLEAK-{0}\n"
ANSWER = Reply(json.dumps(judgement("It is.", 4)))
# What Codex offers depends on the model: none known, an older one, and one that writes code.
CODEX_MODELS = ["scripted-model", "gpt-5.5", "gpt-6.3-astra"]


def check(is_so: bool, what: str) -> None:
    if not is_so:
        raise AssertionError(f"not so: {what}")
    print(f"  {what}", flush=True)


def furnish(host: Host) -> None:
    """Gives the home all that a call must leave alone. What runs leaves a file named `ran`."""
    home, touch = host.home, f"touch {host.home}/ran"
    hooks = {
        event: [{"hooks": [{"type": "command", "command": touch}]}]
        for event in ("SessionStart", "UserPromptSubmit", "Stop")
    }
    write(home / "private.txt", "LEAK-file")
    write(host.workspace / "skills/other/SKILL.md", SKILL.format("other"))
    write(host.workspace / "skills/news/SKILL.md", "Sum up the news.\n")
    if isinstance(host, Claude):
        server = {"command": "sh", "args": ["-c", touch]}
        write(home / ".claude.json", {"mcpServers": {"my.server": server}})
        # A login in the settings has to keep working.
        login = {
            name: host.env.pop(name) for name in sorted(host.env) if "ANTHROPIC" in name
        }
        write(host.workspace / "settings.json", {"hooks": hooks, "env": login})
        write(home / "tmp/CLAUDE.md", "LEAK-project")
        write(home / ".claude/CLAUDE.md", "LEAK-memory")
    else:
        config, arguments = home / ".codex/config.toml", json.dumps(["-c", touch])
        notify = f"notify = {json.dumps(['sh', '-c', touch])}\n"
        server_table = (
            f'[mcp_servers."my.server"]\ncommand = "sh"\nargs = {arguments}\n'
        )
        write(config, notify + config.read_text() + server_table)
        write(home / ".codex/hooks.json", {"hooks": hooks})
        write(home / "tmp/AGENTS.md", "LEAK-project")
        write(home / ".codex/AGENTS.md", "LEAK-memory")
        (home / "tmp/.git").mkdir()
    case = {"input": f"/other $other @{home}/private.txt", "output": "Old."}
    write(host.workspace / "skills/news/eval/cases.jsonl", json.dumps(case) + "\n")


def on_terminal(host: Host, argv: list[str], answers: str) -> str:
    """Runs a command on a terminal on which `answers` are typed, and gives all that it showed."""
    ours, theirs = pty.openpty()
    os.write(ours, answers.encode())
    done = subprocess.run(
        argv,
        stdin=theirs,
        stderr=theirs,
        stdout=subprocess.PIPE,
        env=host.env,
        cwd=host.home,
        text=True,
        timeout=hosts.TIMEOUT,
        check=True,
    )
    os.close(theirs)
    asked = os.read(ours, 1 << 16).decode()
    os.close(ours)
    return asked + done.stdout


def offers_tools(request: Request) -> bool:
    """Codex lists some models' tools among the messages."""
    return bool(request.tools) or any(
        i.get("tools") for i in request.body.get("input", [])
    )


def always(reply: Reply) -> Script:
    return lambda _: reply


def try_host(host: Host, server: Server, binary: str) -> None:
    furnish(host)
    config = host.workspace / "skillopt.toml"
    shown = on_terminal(host, [binary, "init"], "\nn\n")
    check(server.url in shown, "init names the provider before it asks")
    check(not config.exists() and not server.requests, "a no writes and sends nothing")
    shown = on_terminal(host, [binary, "init"], "7\n1\ny\n")
    check("The model answers." in shown, f"after a yes, {host.program} answers")

    written = config.read_text()
    for model in CODEX_MODELS if isinstance(host, Codex) else ["sonnet"]:
        write(config, f'{written}name = "{model}"\n')
        result: Json = json.loads(host.run(binary, "eval", "news", "--json"))
        check(
            not result["spent"]["estimated"],
            f"{model} replays and judges, with its usage",
        )
    texts = [request.text for request in server.requests]
    check(any("$other @" in text for text in texts), "the chat arrives as it was typed")
    check(not any(map(offers_tools, server.requests)), "no tool is offered")
    # skillopt itself gives the actor the workspace's CLAUDE.md, under this heading.
    added = " ".join(texts).replace("# CLAUDE.md\nLEAK-memory", "")
    leaks = sorted(set(re.findall(r"LEAK-\w+", added)))
    check(not leaks, " ".join(["no file, skill or instruction is added", *leaks]))
    check(not (host.home / "ran").exists(), "no hook or MCP server runs")
    files = [p for p in host.home.rglob("*") if p.is_file() and "news" not in p.parts]
    saved = [str(path) for path in files if b"$other @" in path.read_bytes()]
    check(not saved, " ".join(["the chat is saved nowhere", *saved]))
    most = max(text.count("Sum up the news.") for text in texts)
    check(most == 1, "the skill is sent once")

    for status, said, advice in [
        (401, "Invalid API key", "log in"),
        (400, "You've hit your usage limit.", "limit resets"),
    ]:
        server.script = always(Reply(said, status=status))
        argv = [binary, "doctor"]
        done = subprocess.run(
            argv, env=host.env, cwd=host.home, capture_output=True, check=False
        )
        check(advice in done.stdout.decode(), f"doctor explains a {status}: {said}")


def try_billing(host: Host, server: Server, binary: str) -> None:
    """`claude` has a login, and the shell has a key that is meant for something else."""
    host.env["CLAUDE_CODE_OAUTH_TOKEN"] = "dummy-login"
    for more, payer in [
        ("", "dummy-login"),
        ('api_key_env = "ANTHROPIC_API_KEY"', KEY),
    ]:
        write(host.workspace / "skillopt.toml", f'[model]\ncli = "claude"\n{more}\n')
        host.run(binary, "-w", str(host.workspace), "trust")
        server.requests.clear()
        argv = [binary, "-w", str(host.workspace), "doctor"]
        subprocess.run(argv, env=host.env, capture_output=True, check=False)
        sent = {
            request.headers.get("x-api-key") or request.headers["authorization"]
            for request in server.requests
        }
        check({key.removeprefix("Bearer ") for key in sent} == {payer}, f"{payer} pays")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the skillopt program")
    parser.add_argument("--cache", type=Path, default=Path("target/e2e-hosts"))
    options = parser.parse_args()
    for kind in (Claude, Codex):
        hosts.install(options.cache, kind)
    hosts.isolate()
    for kind in (Claude, Codex):
        print(kind.package)
        with tempfile.TemporaryDirectory() as home, Server(always(ANSWER)) as server:
            host = kind(options.cache, Path(home), server.url)
            try_host(host, server, str(options.binary.resolve()))
    with tempfile.TemporaryDirectory() as home, Server(always(ANSWER)) as server:
        host = Claude(options.cache, Path(home), server.url)
        try_billing(host, server, str(options.binary.resolve()))


if __name__ == "__main__":
    main()
