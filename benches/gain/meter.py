"""The one way to the model: stores its replies, counts tokens, and serves both as a proxy."""

import hashlib
import json
import os
import sys
import threading
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.client import HTTPException
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from .scenarios import Json

# For every arm. A small model that loops would else fill its context.
MAX_TOKENS = 1024
TIMEOUT_SECS = 1800


class Refused(OSError):
    """The server does not take this form of request. A client may try another."""


@dataclass(frozen=True)
class Model:
    """An OpenAI-compatible server, with its replies stored on disk."""

    url: str
    name: str
    store: Path

    def file(self, request: Json) -> Path:
        # Keys keep their order: a schema's tells the model what to write first.
        text = json.dumps([self.name, request])
        return self.store / f"{hashlib.sha256(text.encode()).hexdigest()[:24]}.json"

    def complete(self, request: Json) -> Json:
        file = self.file(request)
        if not file.exists():
            exchange = {"request": request, "reply": self.fetch(request)}
            self.store.mkdir(parents=True, exist_ok=True)
            partial = file.with_suffix(f".{os.getpid()}")
            partial.write_text(json.dumps(exchange), encoding="utf-8")
            partial.replace(file)
        return dict(json.loads(file.read_text(encoding="utf-8"))["reply"])

    def fetch(self, request: Json) -> Json:
        headers = {"Content-Type": "application/json"}
        if key := os.environ.get("BENCH_API_KEY"):
            headers["Authorization"] = f"Bearer {key}"
        body = json.dumps({**request, "model": self.name}).encode()
        url = f"{self.url.rstrip('/')}/chat/completions"
        try:
            call = urllib.request.Request(url, body, headers)
            with urllib.request.urlopen(call, timeout=TIMEOUT_SECS) as response:
                reply: Json = json.load(response)
        except urllib.error.HTTPError as error:
            said = error.read().decode(errors="replace")
            if error.code in (400, 422):
                raise Refused(said) from error
            raise OSError(f"{url} answered {error.code}: {said}") from error
        except (OSError, HTTPException, ValueError) as error:
            raise OSError(f"{url}: {error}") from error
        if not reply.get("choices") or not reply.get("usage"):
            raise OSError(f"{url} gave no answer, or no count of tokens: {reply}")
        return reply


@dataclass
class Spent:
    calls: int = 0
    prompt_tokens: int = 0
    reply_tokens: int = 0
    cut_off: int = 0

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.reply_tokens


@dataclass
class Meter:
    """Counts for one arm. A stored reply costs what it did when it was new.

    A request that the arm repeats counts once, so no arm loses for want of a cache.
    """

    model: Model
    seed: int
    spent: Spent = field(default_factory=Spent)
    seen: set[Path] = field(default_factory=set)
    failed: dict[Path, OSError] = field(default_factory=dict)

    def complete(self, request: Json) -> Json:
        request = {key: value for key, value in request.items() if key != "model"}
        limit = request.pop("max_completion_tokens", None) or request.get("max_tokens")
        request["max_tokens"] = min(limit or MAX_TOKENS, MAX_TOKENS)
        if request.get("temperature") != 0:
            request.setdefault("seed", self.seed)
        file = self.model.file(request)
        try:
            reply = self.model.complete(request)
        except Refused:
            raise
        except OSError as error:
            self.failed[file] = error
            raise
        self.failed.pop(file, None)
        if file not in self.seen:
            self.seen.add(file)
            self.spent.calls += 1
            self.spent.prompt_tokens += reply["usage"]["prompt_tokens"]
            self.spent.reply_tokens += reply["usage"]["completion_tokens"]
            self.spent.cut_off += reply["choices"][0].get("finish_reason") == "length"
        return reply

    def raise_failure(self) -> None:
        """An optimiser may swallow an outage, which must not pass for its choice of no edit."""
        for error in self.failed.values():
            raise error


@contextmanager
def serve(meter: Meter, port: int) -> Iterator[str]:
    """Offers the meter on loopback, one request at a time, and gives its base URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            try:
                status, text = 200, json.dumps(meter.complete(request))
            except Refused as error:
                status, text = 400, str(error)
            except OSError as error:
                print(f"warning: {error}", file=sys.stderr)
                status, text = 502, json.dumps({"error": {"message": str(error)}})
            body = text.encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            pass

    with HTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
