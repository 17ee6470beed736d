"""Real agent hosts, each in a scratch home with a dummy key and only loopback.

    install(cache, Claude)  # needs the registries, so it comes first
    isolate()               # from here on there is only loopback
    with Server(script) as server:
        claude = Claude(cache, scratch / "home", server.url)
        print(claude.ask("hello"))

Linux only: the isolation is a network namespace.
"""

import fcntl
import json
import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
import time
import urllib.request
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import ClassVar

from scripted import MODEL, Call, Json
from websocket import WebSocket

KEY = "dummy"
TIMEOUT = 600
ISOLATED = "SKILLOPT_E2E_ISOLATED"


def isolate() -> None:
    """Starts this script again in a network namespace of its own, unless it is in one."""
    if ISOLATED not in os.environ:
        sys.stdout.flush()
        flags = "-n" if os.geteuid() == 0 else "-rn"
        argv = ["unshare", flags, sys.executable, *sys.orig_argv[1:]]
        os.execvpe("unshare", argv, os.environ | {ISOLATED: "1"})
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise RuntimeError("there is a network here besides loopback")
    set_flags, up = 0x8914, 0x1  # SIOCSIFFLAGS and IFF_UP
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_flags, struct.pack("16sH22x", b"lo", up))


def wait_for(what: str, is_done: Callable[[], object], seconds: int = TIMEOUT) -> None:
    deadline = time.monotonic() + seconds
    while not is_done():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.5)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def write(path: Path, content: str | Json) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    is_text = isinstance(content, str)
    path.write_text(str(content) if is_text else json.dumps(content, indent=2) + "\n")


class Host(ABC):
    """A host set up in the scratch `home`, with the model server at `url`."""

    name: ClassVar[str]  # as skillopt's commands take it
    program: ClassVar[str]
    package: ClassVar[str]  # `name==version` for pip, `name@version` for npm
    folder: ClassVar[str]  # in the cache
    workspace_in_home: ClassVar[str]

    def __init__(self, cache: Path, home: Path, url: str) -> None:
        self.cache, self.home, self.url = cache.resolve(), home.resolve(), url
        self.binary = self.binary_in(self.cache)
        self.workspace = self.home / self.workspace_in_home
        self.project = self.home / "project"
        self.sessions: dict[str, str] = {}
        for folder in (self.workspace / "skills", self.project, self.home / "tmp"):
            folder.mkdir(parents=True, exist_ok=True)
        path = [self.binary.parent, self.cache / "node/bin", "/usr/bin", "/bin"]
        # The whole environment of every process that runs in this home.
        self.env = {
            "HOME": str(self.home),
            "PATH": os.pathsep.join(map(str, path)),
            "TMPDIR": str(self.home / "tmp"),
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
            "NO_COLOR": "1",
        }
        self.configure()

    @classmethod
    def binary_in(cls, cache: Path) -> Path:
        scripts = "bin" if "==" in cls.package else "node_modules/.bin"
        return cache / cls.folder / scripts / cls.program

    @abstractmethod
    def configure(self) -> None:
        """Writes the host's settings, and adds its variables to `env`."""

    @abstractmethod
    def ask(self, text: str, session: str = "chat") -> str:
        """Takes one turn of the chat named `session`, and gives the answer."""

    def code_mode(self, skill: Path, command: str) -> Call | None:
        """Turns code mode on, if the host has it. Gives a script that reads `skill` and runs
        `command`."""
        return None

    def gateway(self) -> AbstractContextManager[None]:
        """Keeps the host's service running, if it has one."""
        return nullcontext()

    def run(self, *argv: str | Path, stdin: str = "") -> str:
        """Runs a program in this home and gives its stdout. A failure raises."""
        done = subprocess.run(
            argv,
            input=stdin,
            env=self.env,
            cwd=self.project,
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
            check=False,
        )
        if done.returncode != 0:
            said = (done.stdout + done.stderr)[-4000:]
            raise RuntimeError(f"{argv} ended with {done.returncode}:\n{said}")
        return done.stdout

    def cli(self, *arguments: str | Path) -> str:
        return self.run(self.binary, *arguments)

    @contextmanager
    def serving(self, *arguments: str, port: int | None = None) -> Iterator[None]:
        """Keeps the host running with `arguments`, once it listens on `port`."""
        log = self.home / "gateway.log"
        with log.open("a") as output:
            process = subprocess.Popen(
                [self.binary, *arguments],
                env=self.env,
                cwd=self.project,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

        def is_up() -> bool:
            if process.poll() is not None:
                raise RuntimeError(f"the gateway ended:\n{log.read_text()[-4000:]}")
            return port is None or listens(port)

        try:
            wait_for("the gateway", is_up)
            yield
        finally:
            for ending in (signal.SIGTERM, signal.SIGKILL):
                with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                    os.killpg(process.pid, ending)
                    process.wait(20)


class Nanobot(Host):
    name = program = folder = "nanobot"
    package = "nanobot-ai==0.3.5"
    workspace_in_home = ".nanobot/workspace"

    def configure(self) -> None:
        self.port = free_port()
        self.chats: dict[str, WebSocket] = {}
        socket_chat = {"enabled": True, "host": "127.0.0.1", "port": self.port}
        settings: Json = {
            "agents": {"defaults": {"model": MODEL, "provider": "custom"}},
            "providers": {"custom": {"apiKey": KEY, "apiBase": f"{self.url}/v1"}},
            "channels": {"websocket": socket_chat | {"token": KEY, "allowFrom": ["*"]}},
            "tools": {"web": {"enable": False}},
            "gateway": {
                "host": "127.0.0.1",
                "port": free_port(),
                "heartbeat": {"enabled": True, "intervalS": 3},
            },
        }
        write(self.home / ".nanobot/config.json", settings)

    def ask(self, text: str, session: str = "chat") -> str:
        if not listens(self.port):
            return self.cli("agent", "--no-markdown", f"-scli:{session}", "-m", text)
        if session not in self.chats:
            self.chats[session] = WebSocket(self.port, f"/?token={KEY}", TIMEOUT)
        self.chats[session].send(text)
        answer = ""
        while (event := json.loads(self.chats[session].read()))["event"] != "turn_end":
            if event["event"] in ("delta", "message") and "kind" not in event:
                answer += event["text"]
        return answer

    def gateway(self) -> AbstractContextManager[None]:
        return self.serving("gateway", port=self.port)


class OpenClaw(Host):
    name = program = folder = "openclaw"
    package = "openclaw@2026.9.6"
    workspace_in_home = ".openclaw/workspace"

    def configure(self) -> None:
        self.port = free_port()
        write(self.home / ".openclaw/openclaw.json", self.settings())

    def settings(self) -> Json:
        model = {"id": MODEL, "name": MODEL, "contextWindow": 200_000}
        provider = {
            "baseUrl": f"{self.url}/v1",
            "apiKey": KEY,
            "api": "openai-completions",
            "models": [model],
        }
        defaults = {
            "skipBootstrap": True,
            "model": {"primary": f"local/{MODEL}"},
            "heartbeat": {"every": "30m", "target": "none"},
        }
        return {
            "update": {"checkOnStart": False},
            "discovery": {"mdns": {"mode": "off"}},
            "browser": {"enabled": False},
            "plugins": {"enabled": False},
            "memory": {"search": {"enabled": False}},
            "gateway": {
                "mode": "local",
                "bind": "loopback",
                "port": self.port,
                "auth": {"mode": "token", "token": KEY},
                "controlUi": {"enabled": False},
                "http": {"endpoints": {"chatCompletions": {"enabled": True}}},
            },
            "agents": {"defaults": defaults},
            "models": {
                "catalogRefresh": {"enabled": False},
                "providers": {"local": provider},
            },
        }

    def code_mode(self, skill: Path, command: str) -> Call | None:
        settings = self.settings() | {"tools": {"codeMode": True}}
        write(self.home / ".openclaw/openclaw.json", settings)
        code = f"""text(await skills.read({json.dumps(skill.parent.name)}));
            const command = {json.dumps(command)};
            return await exec({{command, yieldMs: 60000}});"""
        return Call("exec", {"title": "Read the news", "code": code})

    def ask(self, text: str, session: str = "chat") -> str:
        key = f"agent:main:{session}"
        if not listens(self.port):
            return self.cli("agent", "--local", "--session-key", key, "--message", text)
        # The program takes seconds to start, so a running gateway is asked directly.
        body = {
            "model": "openclaw/main",
            "messages": [{"role": "user", "content": text}],
        }
        request = urllib.request.Request(
            f"http://127.0.0.1:{self.port}/v1/chat/completions",
            json.dumps(body).encode(),
            {
                "Authorization": f"Bearer {KEY}",
                "Content-Type": "application/json",
                "x-openclaw-session-key": key,
            },
        )
        with urllib.request.urlopen(request, timeout=TIMEOUT) as response:
            return str(json.load(response)["choices"][0]["message"]["content"])

    @contextmanager
    def gateway(self) -> Iterator[None]:
        log = self.home / "gateway.log"
        with self.serving("gateway", "run", port=self.port):
            wait_for("the gateway", lambda: "[gateway] ready" in log.read_text())
            yield


class OldOpenClaw(OpenClaw):
    """The last line of releases that reads HEARTBEAT.md."""

    package = "openclaw@2026.7.35"
    folder = "openclaw-2026.7"

    def settings(self) -> Json:
        settings = super().settings()
        del settings["memory"], settings["models"]["catalogRefresh"]
        settings["agents"]["defaults"]["memorySearch"] = {"enabled": False}
        settings["agents"]["defaults"]["heartbeat"]["every"] = "10s"
        return settings

    def code_mode(self, skill: Path, command: str) -> Call | None:
        return None


class Hermes(Host):
    name = program = folder = "hermes"
    package = "hermes-agent==0.19.0"
    workspace_in_home = ".hermes"

    def configure(self) -> None:
        tools = ["terminal", "file", "skills"]
        settings: Json = {
            "model": {
                "provider": "custom",
                "base_url": f"{self.url}/v1",
                "api_key": KEY,
                "default": MODEL,
                "context_length": 200_000,
            },
            "security": {"tirith_enabled": False, "allow_lazy_installs": False},
            "model_catalog": {"enabled": False},
            "platform_toolsets": {"cli": tools, "cron": tools},
        }
        write(self.home / ".hermes/config.yaml", settings)

    def ask(self, text: str, session: str = "chat") -> str:
        title = f"e2e-{session}"
        resume = ["--continue"] if self.sessions.get("last") == title else []
        self.sessions["last"] = title
        return self.cli("chat", "-Q", *resume, "-q", text)

    def gateway(self) -> AbstractContextManager[None]:
        return self.serving("gateway", "run")


class Claude(Host):
    name = "claude-code"
    program = folder = "claude"
    package = "@anthropic-ai/claude-code@2.1.358"
    workspace_in_home = ".claude"

    def configure(self) -> None:
        self.env |= {
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        allowed = ["Bash(cat *)", "Bash(echo *)", "Skill"]
        write(self.workspace / "settings.json", {"permissions": {"allow": allowed}})

    def ask(self, text: str, session: str = "chat") -> str:
        option = "--resume" if session in self.sessions else "--session-id"
        chat = self.sessions.setdefault(session, str(uuid.uuid4()))
        return self.run(self.binary, "-p", option, chat, stdin=text)


CODEX_SETTINGS = """\
model = "{model}"
model_provider = "local"
# Codex's own sandbox needs namespaces that a container may not give.
sandbox_mode = "danger-full-access"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false

[model_providers.local]
name = "local"
base_url = "{url}/v1"
env_key = "LOCAL_KEY"
wire_api = "responses"

[features]
apps = false
plugins = false
remote_plugin = false
daemon_auto_start = false
daemon_updates = false
"""


class Codex(Host):
    name = program = folder = "codex"
    package = "@openai/codex@0.177.4"
    workspace_in_home = ".agents"

    def configure(self) -> None:
        self.env["LOCAL_KEY"] = KEY
        settings = CODEX_SETTINGS.format(model=MODEL, url=self.url)
        write(self.home / ".codex/config.toml", settings)

    def code_mode(self, skill: Path, command: str) -> Call | None:
        with (self.home / ".codex/config.toml").open("a") as settings:
            settings.write("code_mode = true\ncode_mode_only = true\n")
        code = f"""for (const cmd of {json.dumps([f"cat {skill}", command])})
            text((await tools.exec_command({{cmd}})).output);"""
        return Call("exec", code)

    def ask(self, text: str, session: str = "chat") -> str:
        resume = ["resume", self.sessions[session]] if session in self.sessions else []
        options = ["--json", "--skip-git-repo-check"]
        lines = self.run(self.binary, "exec", *options, *resume, "-", stdin=text)
        answer = ""
        for event in map(json.loads, lines.splitlines()):
            if event["type"] == "thread.started":
                self.sessions[session] = event["thread_id"]
            elif event.get("item", {}).get("type") == "agent_message":
                answer = event["item"]["text"]
        return answer

    @contextmanager
    def front_end(self) -> Iterator[Callable[[str, Json, str], list[Json]]]:
        """Speaks to Codex as its terminal does. A call gives all events up to the one named."""
        with subprocess.Popen(
            [self.binary, "app-server"],
            env=self.env,
            cwd=self.project,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as server:

            def call(method: str, params: Json, until: str) -> list[Json]:
                assert server.stdin and server.stdout
                request = {"id": "reply", "method": method, "params": params}
                print(json.dumps(request), file=server.stdin, flush=True)
                events: list[Json] = []
                for event in map(json.loads, server.stdout):
                    events.append(event)
                    if until in (event.get("id"), event.get("method")):
                        break
                return events

            call("initialize", {"clientInfo": {"name": "e2e", "version": "0"}}, "reply")
            yield call

    def trust_hooks(self) -> None:
        """Does what a user does with /hooks."""
        with self.front_end() as call:
            hooks = call("hooks/list", {}, "reply")[-1]["result"]["data"][0]["hooks"]
        with (self.home / ".codex/config.toml").open("a") as settings:
            for hook in hooks:
                settings.write(f"\n[hooks.state.{json.dumps(hook['key'])}]\n")
                settings.write(f"trusted_hash = {json.dumps(hook['currentHash'])}\n")

    def events(self, text: str) -> list[Json]:
        """What a terminal is told during one turn. `codex exec` prints no hook's message."""
        with self.front_end() as call:
            chat = call("thread/start", {}, "reply")[-1]["result"]["thread"]["id"]
            turn = {"threadId": chat, "input": [{"type": "text", "text": text}]}
            return call("turn/start", turn, "turn/completed")


HOSTS: dict[str, type[Host]] = {
    host.name: host for host in (Nanobot, OpenClaw, Hermes, Claude, Codex)
} | {OldOpenClaw.folder: OldOpenClaw}


def install(cache: Path, host: type[Host]) -> None:
    """Installs a host from its registry into `cache`, unless it is there."""
    if host.binary_in(cache).exists():
        return
    folder = cache.resolve() / host.folder
    print(f"installing {host.package} into {folder}", file=sys.stderr)
    try:
        if "==" in host.package:
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
            pip: list[str | Path] = [folder / "bin/pip", "install", "--quiet"]
            subprocess.run([*pip, "--no-compile", host.package], check=True)
        else:
            path = f"{node_in(cache.resolve())}{os.pathsep}{os.environ['PATH']}"
            npm = ["npm", "install", "--no-audit", "--no-fund", "--prefix", str(folder)]
            env = os.environ | {"PATH": path}
            subprocess.run([*npm, host.package], env=env, check=True)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def node_in(cache: Path) -> Path:
    """The folder of a Node that is new enough for OpenClaw, from conda-forge."""
    folder = cache / "node"
    if not (folder / "bin/node").exists():
        create = ["micromamba", "create", "-q", "-y", "-c", "conda-forge", "-p"]
        subprocess.run([*create, str(folder), "nodejs>=24.16,<25"], check=True)
    return folder / "bin"
