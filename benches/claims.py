#!/usr/bin/env python3
"""Counts how many right and how many wrong findings the Supervisor lets into a plan.

A scripted model proposes each finding of claims.toml and cites its chats. Every other question, such as
whether the chats bear the finding out, goes to the real model at --base-url.
"""

import argparse
import json
import re
import subprocess
import tempfile
import threading
import tomllib
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Claim = dict[str, Any]


def write_bot(root: Path, claim: Claim) -> None:
    for folder in ("memory", "sessions"):
        (root / folder).mkdir(parents=True)
    for name in ("AGENTS.md", "USER.md", "memory/MEMORY.md"):
        has_entry = name == claim["file"] and "entry" in claim
        (root / name).write_text(
            "# Notes\n" + (f"- {claim['entry']}\n" if has_entry else "")
        )
    for day, chat in enumerate(claim["chats"], start=1):
        rows = [{"_type": "metadata", "key": f"cli:{day}"}]
        for at, text in enumerate(chat):
            role, time = ("user", "assistant")[at % 2], f"2026-03-0{day}T10:0{at}:00"
            rows.append({"role": role, "content": text, "timestamp": time})
        lines = "".join(json.dumps(row) + "\n" for row in rows)
        (root / f"sessions/cli_{day}.jsonl").write_text(lines)


def proposal(claim: Claim, question: str, prompt: str) -> object:
    """The scripted reply, or None if the question proposes nothing."""
    evidence = " ".join(re.findall(r"^T\d+", prompt, re.MULTILINE))
    is_method = claim["file"] == "AGENTS.md"
    if question == "reading":
        return {
            "about": "habit",
            "need": claim["text"] if is_method else "",
        }
    if question == "memory" and not is_method:
        change = {
            "evidence": evidence,
            "reason": "The user said so.",
            "action": "add"
            if "entry" not in claim
            else "update"
            if claim["text"]
            else "remove",
            "entry": "E1" if "entry" in claim else "",
            "file": "user" if claim["file"] == "USER.md" else "memory",
            "section": "",
            "text": claim["text"],
        }
        return {"findings": [change]}
    return {"findings": []} if question in ("memory", "missing_skills") else None


def serve(claim: Claim, base_url: str) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            request = json.loads(body)
            question = request["response_format"]["json_schema"]["name"]
            scripted = proposal(claim, question, request["messages"][-1]["content"])
            if scripted is None:
                headers = {"Content-Type": "application/json"}
                asked = urllib.request.Request(
                    f"{base_url}/chat/completions", body, headers
                )
                with urllib.request.urlopen(asked) as response:
                    reply = response.read()
            else:
                message = {"role": "assistant", "content": json.dumps(scripted)}
                choice = {"message": message, "finish_reason": "stop"}
                reply = json.dumps({"choices": [choice]}).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

        def log_message(self, format: str, *args: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def outcome(claim: Claim, args: argparse.Namespace) -> str:
    server = serve(claim, args.base_url)
    with tempfile.TemporaryDirectory() as folder:
        coach = Path(folder, "supervisor")
        coach.mkdir()
        write_bot(Path(folder, "bot"), claim)
        (coach / "bots.yaml").write_text("bots:\n  demo:\n    workspace: ../bot\n")
        url = f"http://127.0.0.1:{server.server_port}/v1"
        config = (
            f"[model]\nbase_url = '{url}'\nname = '{args.model}'\ncompact = false\n"
        )
        (coach / "skillopt.toml").write_text(config + "timeout_secs = 3600\n")
        command = [args.binary.resolve(), "supervisor", "plan", "demo", "--json"]
        done = subprocess.run(
            command, cwd=coach, env={"HOME": folder}, check=True, stdout=subprocess.PIPE
        )
    server.shutdown()
    visit = json.loads(done.stdout)["bots"][0]
    return (
        "passes"
        if visit["plan"]
        else "withheld"
        if visit["withheld"]
        else "dropped unlisted"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=Path("target/release/skillopt"))
    parser.add_argument("--base-url", default="http://127.0.0.1:8080/v1")
    parser.add_argument("--model", default="smollm3-3b")
    parser.add_argument("--at-once", type=int, default=1)
    args = parser.parse_args()
    claims = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())["claim"]
    tally: Counter[tuple[str, str]] = Counter()
    with ThreadPoolExecutor(args.at_once) as pool:
        for claim, ended in zip(
            claims, pool.map(lambda it: outcome(it, args), claims), strict=True
        ):
            truth = "right" if claim["right"] else "wrong"
            tally[truth, ended] += 1
            print(
                f"{truth:6}{ended:18}{claim['text'] or 'Remove: ' + claim['entry']}",
                flush=True,
            )
    for (truth, ended), number in sorted(tally.items()):
        print(f"{truth}, {ended}: {number}")


if __name__ == "__main__":
    main()
