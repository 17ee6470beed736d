#!/usr/bin/env python3
"""Spec runs through the real `claude` and `codex`, with a scripted model and real pytest.

Four tasks have the same race under other names. The model finds the fix by itself only in the
first; in the next two it does so only if its prompt has the lesson, and in the last the lesson
comes up front. Then a usage limit, a full context, work that nothing can check, a kill and the
CLI's own permission checks are each met.

Run it with a Python that has pytest.
"""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from string import Template

from hosts import TIMEOUT, Claude, Codex, Host, install, isolate, wait_for, write
from scripted import Call, Json, Reply, Request, Server

LESSON = "Check the amount and deduct it under one lock."
STEPS = ["Deduct, cache and log.", "Test for overselling."]
LONG_COMMAND = "tail -f src/$name.py"
EXIT_CODES = {"done": 0, "paused": 1, "unchecked": 3}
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
- 扣减成功后，缓存值等于剩余量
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

def test_${name}_is_cached():
    $name = Store(2)
    $name.deduct(lambda: None)
    assert $name.cached == 1
"""
CLAIMS = """\
CRITERION 1: test_${name}_is_never_oversold
CRITERION 2: test_${name}_is_cached
"""


def task_of(request: Request) -> tuple[str, str, bool]:
    """The latest step or repair: its name, its text, and whether the model has yet to act on it."""
    is_new = True
    for message in reversed(request.messages):
        tasks = list(re.finditer(r"## ((?:Step|Repair) \d+)", message.text))
        if message.role == "user" and tasks:
            return tasks[-1][1], message.text[tasks[-1].start() :], is_new
        is_new &= message.role != "assistant"
    return "", "", False


class Model:
    """Plans, writes the racy code and its tests, repairs, and reviews."""

    def __init__(self) -> None:
        self.name, self.workspace = "", Path()
        self.is_inspired = False
        self.is_heedless = False  # of the lessons that come up front
        self.is_limited = False
        self.is_unsure = False
        # The task in which it never gives its last answer, and the one with an endless command.
        self.stalls_in = self.lingers_in = ""
        self.has_stalled = threading.Event()

    def __call__(self, request: Request) -> Reply | str:
        prompt, code = request.prompt, f"src/{self.name}.py"
        if "You plan the work" in prompt:
            steps = [{"work": work, "irreversible": "no"} for work in STEPS]
            return json.dumps({"steps": steps})
        if "You review a change" in prompt:
            verdict = "kept" if "self.log.append" in prompt else "broken"
            verdict = "unclear" if self.is_unsure else verdict
            conditions = prompt[prompt.rindex("The conditions:") :]
            findings = [
                {"number": int(number), "reason": "See deduct.", "verdict": verdict}
                for number in re.findall(r"(?m)^(\d+)\. ", conditions)
            ]
            return json.dumps({"conditions": findings})
        task, text, is_new = task_of(request)
        if is_new and task == self.lingers_in:
            return request.shell(self.fill(LONG_COMMAND))
        if not is_new and task == self.stalls_in:
            self.has_stalled.set()
            threading.Event().wait(TIMEOUT)
        if task == "Step 1":
            is_warned = LESSON in request.text and not self.is_heedless
            guard = "self.lock" if is_warned else "contextlib.nullcontext()"
            return self.save(request, code, CODE, guard) if is_new else "Done."
        if task == "Step 2":
            tests = f"tests/test_{self.name}.py"
            return self.save(request, tests, TEST) if is_new else self.fill(CLAIMS)
        if not task:
            return "Nothing to do."
        if self.is_limited:
            return Reply("You've hit your usage limit.", status=400)
        if not (self.is_inspired or LESSON in text):
            return "I cannot find it."
        if is_new:
            return self.save(request, code, CODE, "self.lock")
        return f"Done.\nLESSON: {LESSON}"

    def fill(self, template: str, guard: str = "") -> str:
        values = {"name": self.name, "guard": guard, "buyers": len(self.name)}
        return Template(template).substitute(values)

    def save(
        self, request: Request, path: str, template: str, guard: str = ""
    ) -> Reply:
        text = self.fill(template, guard)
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

    def call(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [self.binary, *arguments],
            cwd=self.host.project,
            env=self.host.env,
            stdout=subprocess.PIPE,
            text=True,
            timeout=TIMEOUT,
            check=False,
        )

    def skillopt(self, *arguments: str) -> Json:
        result: Json = json.loads(self.call("--json", *arguments).stdout)
        assert "error" not in result, result
        return result

    def drive(self, *arguments: str) -> Json:
        """Works on a run. The exit code must tell how it ended."""
        done = self.call("--json", "spec", *arguments)
        run: Json = json.loads(done.stdout)
        assert done.returncode == EXIT_CODES.get(run.get("status", "")), done
        return run

    def prepare(self, name: str) -> str:
        """Writes a task's spec, and gives its path."""
        self.model.name = name
        self.server.requests.clear()
        spec = f"specs/{name}.md"
        write(self.host.project / spec, self.model.fill(SPEC))
        return spec

    def run(self, name: str) -> Json:
        return self.drive("run", self.prepare(name))

    def tasks(self, kind: str = "") -> list[Request]:
        """The first request of each call for a step or a repair."""
        tasks = [(request, *task_of(request)) for request in self.server.requests]
        return [r for r, task, _, is_new in tasks if is_new and task.startswith(kind)]

    def processes(self) -> dict[int, str]:
        """Each live process that works in the scratch home, with its command line."""
        found = {}
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (folder / "cwd").readlink().is_relative_to(self.host.home):
                    words = (folder / "cmdline").read_text().split("\0")
                    found[int(folder.name)] = " ".join(words).strip()
        return found

    def kill(self, is_due: Callable[[], object], *arguments: str) -> None:
        """Sends SIGKILL to skillopt alone. All that it started must then end too."""
        with subprocess.Popen(
            [self.binary, "spec", *arguments], cwd=self.host.project, env=self.host.env
        ) as process:
            try:
                wait_for("the call", lambda: process.poll() is not None or is_due())
                at_work = self.processes().values()
            finally:
                process.kill()
        try:
            assert process.returncode == -signal.SIGKILL, "it ended by itself"
            assert any(self.host.program in line for line in at_work), at_work
            with suppress(TimeoutError):
                wait_for("the CLI to end", lambda: not self.processes(), 10)
            assert not self.processes(), f"left behind: {self.processes()}"
        finally:
            for pid in self.processes():
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)


def end(run: Json) -> tuple[str, int]:
    return run["brief"]["reason"] if run["brief"] else run["status"], run["repairs"]


def proofs(run: Json) -> list[str]:
    """What supports the two criteria and the constraint."""
    return [row["proof"] for row in run["summary"]["evidence"]]


def assert_proven(project: Project, run: Json, repairs: int) -> None:
    """The run is done, and each criterion has the test that the model named for it."""
    assert end(run) == ("done", repairs), run
    summary = run["summary"]
    assert proofs(run) == ["test", "test", "review"], summary
    assert not summary["unchecked"] and not summary["is_accepted"], summary
    shown = project.call("spec", "status", run["run"]).stdout
    tests = re.findall(r"test_\w+", project.model.fill(CLAIMS))
    for row, test in zip(summary["evidence"], tests):
        assert row["detail"] == test, row
        assert re.search(rf"{row['text']} +test +{test}\n", shown), shown


def story(project: Project) -> None:
    project.model.is_inspired = True
    run = project.run("stock")
    assert_proven(project, run, 1)
    assert run["steps"] == STEPS, run
    [repair] = project.tasks("Repair")
    assert "assert -4 >= 0" in repair.prompt
    assert "## Step 1" in repair.text and "## Step 1" not in repair.prompt, (
        "not resumed"
    )
    lesson = project.skillopt("lessons", "show", "1")
    assert (lesson["solution"], lesson["status"]) == (LESSON, "probation"), lesson

    project.model.is_inspired = False
    for name in ("coupon", "balance"):
        assert_proven(project, project.run(name), 2)
        unaided, aided = project.tasks("Repair")
        assert LESSON not in unaided.text and "unconfirmed" in aided.prompt
    lesson = project.skillopt("lessons", "show", "1")
    assert (lesson["status"], lesson["hit_count"]) == ("active", 2), lesson

    run = project.run("seat")
    assert_proven(project, run, 0)
    assert run["first_try"] and LESSON in project.tasks("Step 1")[0].prompt, run
    assert any(it["note"].endswith(f"with {lesson['id']}") for it in run["trail"]), run


def limit_and_fold(project: Project) -> None:
    project.model.is_heedless = project.model.is_limited = True
    assert end(project.run("ticket")) == ("usage_limit", 0)
    project.model.is_limited = False
    run = project.drive("resume")
    assert_proven(project, run, 1)
    assert run["summary"]["helped"] == ["lesson_0001"], run

    project.configure(project.cli, "context_tokens: 500")
    assert_proven(project, project.run("quota"), 1)
    [repair] = project.tasks("Repair")
    assert "Step done: Test for" in repair.prompt and "## Step 1" not in repair.text
    project.configure(project.cli)
    project.model.is_heedless = False


def unchecked(project: Project) -> None:
    model = project.model
    # The old code has its lock already, so the test of the first criterion shows nothing.
    spec = project.prepare("credit")
    old = model.fill(CODE, "self.lock").replace("self.cached = ", "")
    write(model.workspace / "src/credit.py", old.replace(".append(self.left)", ""))
    run = project.drive("run", spec)
    assert end(run) == ("unchecked", 1), run
    # A review is enough for a constraint, but not for a criterion.
    assert proofs(run) == ["review", "test", "review"], run
    [repair] = project.tasks("Repair")
    assert "`test_credit_is_never_oversold` is not seen to fail" in repair.prompt
    accept(project, run)

    model.is_unsure = True
    run = project.run("bonus")
    model.is_unsure = False
    assert end(run) == ("unchecked", 0), run
    assert proofs(run) == ["test", "test", "none"], run
    accept(project, run)


def accept(project: Project, run: Json) -> None:
    assert (project.host.project / run["spec"]).exists(), "archived too early"
    project.server.requests.clear()
    accepted = project.drive("accept")
    assert (accepted["run"], accepted["status"]) == (run["run"], "done"), accepted
    assert accepted["summary"]["is_accepted"] and accepted["archived_as"], accepted
    assert proofs(accepted) == proofs(run) and not project.server.requests, accepted


def kill_and_resume(project: Project) -> None:
    """The CLI waits for the model at the first kill, and for its own command at the second."""
    model, spec = project.model, project.prepare("parcel")
    command = model.fill(LONG_COMMAND)
    model.is_heedless, model.stalls_in = True, "Step 2"
    project.kill(model.has_stalled.is_set, "run", spec)
    assert project.skillopt("spec", "status", "parcel")["status"] == "interrupted"

    model.stalls_in, model.lingers_in = "", "Repair 1"
    project.kill(lambda: command in project.processes().values(), "resume")
    assert project.skillopt("spec", "status", "parcel")["status"] == "interrupted"

    model.lingers_in = ""
    run = project.drive("resume")
    model.is_heedless = False
    assert_proven(project, run, 1)
    assert not project.processes(), project.processes()
    tasks = [task_of(request)[0] for request in project.tasks()]
    assert tasks == ["Step 1", "Step 2", "Step 2", "Repair 1", "Repair 1"], tasks
    assert sum("You plan the work" in r.prompt for r in project.server.requests) == 1
    assert "## Step 1" in project.tasks()[-1].text, "not the same conversation"
    notes = [entry["note"] for entry in run["trail"]]
    assert notes.count("The coding CLI was cut off") == 2, notes
    print(project.call("spec", "status", run["run"]).stdout, flush=True)


def permissions(project: Project) -> None:
    is_claude = isinstance(project.host, Claude)
    project.configure("claude" if is_claude else "codex --sandbox read-only")
    run = project.run("voucher")
    # Codex does not always report a command that its sandbox refused.
    unreported = [] if is_claude else [("unfamiliar_failure", 2)]
    assert end(run) in [("permission", 0), *unreported], run
    assert run["brief"]["options"][0].startswith("let the CLI edit files"), run
    assert not (project.model.workspace / "src/voucher.py").exists()


def stdlib_name(project: Project) -> None:
    """`src/token.py` must not hide Python's own `token` when the tests run on the old code."""
    project.configure(project.cli)
    assert_proven(project, project.run("token"), 0)


# They share a project, and the later ones need the lesson from the first.
SCENARIOS = (
    story,
    limit_and_fold,
    unchecked,
    kill_and_resume,
    permissions,
    stdlib_name,
)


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
            print(host.cli("--version").strip(), flush=True)
            for scenario in SCENARIOS:
                scenario(project)
                print(f"{name}: {scenario.__name__} passed", flush=True)


if __name__ == "__main__":
    main()
