#!/usr/bin/env python3
"""Spec runs through the real `claude` and `codex`, with a scripted model and real pytest.

Four tasks have the same race under other names. The model finds the fix by itself only in the
first; in the others it does so only if its prompt has the lesson. Then a usage limit, a full
context and the CLI's own permission checks are each met once.

Run it with a Python that has pytest.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from string import Template

from hosts import TIMEOUT, Claude, Codex, Host, install, isolate, write
from scripted import Call, Json, Reply, Request, Server

LESSON = "Check the amount and deduct it under one lock."
CONFIG = """\
agent:
  executor_cli: $cli
executor:
  retry_on_timeout: 0
  $setting
verifier:
  test_cmd: "cd ./workspace && python -m pytest tests/"
  build_cmd: "cd ./workspace && python -m compileall src/"
  required_files: ["src", "tests"]
"""
SPEC = """\
# 任务规格：$name 扣减接口
## 功能需求
- 扣减 $name，拦截超卖，更新缓存，记录操作日志
## 验收标准
- 并发扣减超过剩余量时返回错误码 409，余量不小于 0
## 约束条件
- 每次扣减都写入日志
## 交付物清单
- src/$name.py
- tests/test_$name.py
"""
CODE = """\
import contextlib, threading

class Store:
    def __init__(self, left):
        self.left, self.cached, self.log = left, left, []
        self.lock = threading.Lock()

    def deduct(self, meanwhile):
        with $guard:
            if self.left < 1:
                return 409
            meanwhile()
            self.cached = self.left = self.left - 1
            self.log.append(self.left)
            return 200
"""
# Buyers who hold no lock all wait for each other between the check and the write.
TEST = """\
import threading
from src.$name import Store

def test_${name}_is_never_oversold():
    $name, gate = Store(1), threading.Barrier($buyers)
    meanwhile = lambda: $name.lock.locked() or gate.wait()
    buyers = [threading.Thread(target=$name.deduct, args=[meanwhile]) for _ in range($buyers)]
    [buyer.start() for buyer in buyers]
    [buyer.join() for buyer in buyers]
    assert $name.left >= 0
"""


class Model:
    """Plans, writes the racy code and its test, repairs, and reviews."""

    def __init__(self) -> None:
        self.name, self.workspace = "", Path()
        self.is_inspired = False
        self.is_limited = False

    def __call__(self, request: Request) -> Reply | str:
        prompt, code = request.prompt, f"src/{self.name}.py"
        if self.is_limited and "## Repair" in prompt:
            return Reply("You've hit your usage limit.", status=400)
        if "You plan the work" in prompt:
            works = ["Deduct, cache and log.", "Test for overselling."]
            return json.dumps({"steps": [{"work": work} for work in works]})
        if "You review a change" in prompt:
            verdict = "kept" if "self.log.append" in prompt else "broken"
            finding = {"number": 1, "reason": "See deduct.", "verdict": verdict}
            return json.dumps({"conditions": [finding]})
        task = prompt[prompt.rfind("\n## ") + 1 :]
        if "## Repair" in task and not (self.is_inspired or LESSON in task):
            return "I cannot find it."
        if request.results:
            return f"Done.\nLESSON: {LESSON}" if "## Repair" in task else "Done."
        if "## Step 1" in task:
            return self.save(request, code, CODE, "contextlib.nullcontext()")
        if "## Step 2" in task:
            return self.save(request, f"tests/test_{self.name}.py", TEST)
        if "## Repair" in task:
            return self.save(request, code, CODE, "self.lock")
        return "Nothing to do."

    def save(
        self, request: Request, path: str, template: str, guard: str = ""
    ) -> Reply:
        values = {"name": self.name, "guard": guard, "buyers": len(self.name)}
        text = Template(template).substitute(values)
        if "Write" in request.tools:
            arguments = {"file_path": str(self.workspace / path), "content": text}
            return Reply(f"I will write {path}.", (Call("Write", arguments),))
        shell = request.shell(f"mkdir -p src tests; cat > {path} <<'END'\n{text}END")
        return Reply(f"I will write {path}.", shell.calls)


class Project:
    """A project in a host's scratch home."""

    def __init__(self, binary: Path, host: Host, server: Server, model: Model) -> None:
        self.binary, self.host, self.server, self.model = binary, host, server, model
        # The user's own choice. Codex has its sandbox set in its scratch config.
        edits = " --permission-mode acceptEdits" if isinstance(host, Claude) else ""
        self.cli = host.program + edits
        host.env["PATH"] = (
            f"{Path(sys.executable).parent}{os.pathsep}{host.env['PATH']}"
        )
        model.workspace = host.project / "workspace"
        self.configure(self.cli)

    def configure(self, cli: str, setting: str = "") -> None:
        config = Template(CONFIG).substitute(cli=cli, setting=setting)
        write(self.host.project / "config.yaml", config)

    def skillopt(self, *arguments: str) -> Json:
        done = subprocess.run(
            [self.binary, "--json", *arguments],
            cwd=self.host.project,
            env=self.host.env,
            stdout=subprocess.PIPE,
            timeout=TIMEOUT,
            check=False,
        )
        result: Json = json.loads(done.stdout)
        assert "error" not in result, result
        return result

    def run(self, name: str) -> Json:
        self.model.name = name
        self.server.requests.clear()
        spec = f"specs/{name}.md"
        write(self.host.project / spec, Template(SPEC).substitute(name=name))
        return self.skillopt("spec", "run", spec)

    def repairs(self) -> list[Request]:
        """The first request of each repair."""
        requests = self.server.requests
        return [r for r in requests if "## Repair" in r.prompt and not r.results]


def end(run: Json) -> tuple[str, int]:
    return run["brief"]["reason"] if run["brief"] else run["status"], run["repairs"]


def story(project: Project) -> None:
    project.model.is_inspired = True
    run = project.run("stock")
    assert end(run) == ("done", 1), run
    assert (
        run["steps"][0] == "Deduct, cache and log." and not run["summary"]["unchecked"]
    )
    [repair] = project.repairs()
    assert "assert -4 >= 0" in repair.prompt
    assert "## Step 1" in repair.text and "## Step 1" not in repair.prompt, (
        "not resumed"
    )
    lesson = project.skillopt("lessons", "show", "1")
    assert (lesson["solution"], lesson["status"]) == (LESSON, "probation"), lesson

    project.model.is_inspired = False
    for name in ("coupon", "balance"):
        assert end(project.run(name)) == ("done", 2)
        unaided, aided = project.repairs()
        assert LESSON not in unaided.text and "unconfirmed" in aided.prompt
    assert end(project.run("seat")) == ("done", 1)
    lesson = project.skillopt("lessons", "show", "1")
    assert (lesson["status"], lesson["hit_count"]) == ("active", 3), lesson


def limit_and_fold(project: Project) -> None:
    project.model.is_limited = True
    assert end(project.run("ticket")) == ("usage_limit", 0)
    project.model.is_limited = False
    assert end(project.skillopt("spec", "resume")) == ("done", 1)

    project.configure(project.cli, "context_tokens: 500")
    assert end(project.run("quota")) == ("done", 1)
    [repair] = project.repairs()
    assert "Step done: Test for" in repair.prompt and "## Step 1" not in repair.text


def permissions(project: Project) -> None:
    is_claude = isinstance(project.host, Claude)
    project.configure("claude" if is_claude else "codex --sandbox read-only")
    run = project.run("voucher")
    # Codex does not always report a command that its sandbox refused.
    unreported = [] if is_claude else [("unfamiliar_failure", 2)]
    assert end(run) in [("permission", 0), *unreported], run
    assert run["brief"]["options"][0].startswith("let the CLI edit files"), run
    assert not (project.model.workspace / "src/voucher.py").exists()


def main() -> None:
    hosts = {host.program: host for host in (Claude, Codex)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hosts", nargs="*", default=list(hosts), metavar="claude|codex")
    parser.add_argument("--binary", type=Path, default=Path("target/release/skillopt"))
    parser.add_argument("--cache", type=Path, default=Path("target/hosts"))
    args = parser.parse_args()
    for name in args.hosts:
        install(args.cache, hosts[name])
    isolate()
    for name in args.hosts:
        model = Model()
        with tempfile.TemporaryDirectory() as home, Server(model) as server:
            host = hosts[name](args.cache, Path(home), server.url)
            project = Project(args.binary.resolve(), host, server, model)
            for scenario in (story, limit_and_fold, permissions):
                scenario(project)
                print(f"{name}: {scenario.__name__} passed", flush=True)


if __name__ == "__main__":
    main()
