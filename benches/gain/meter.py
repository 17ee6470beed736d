"""The one way to the model: stores its replies, counts tokens, and serves both as a proxy."""

import fcntl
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
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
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
        self.store.mkdir(parents=True, exist_ok=True)
        with self.file(request).open("a+", encoding="utf-8") as file:
            # Runs that ask the same at once must get the same reply.
            fcntl.flock(file, fcntl.LOCK_EX)
            file.seek(0)
            if (stored := file.read()).endswith("\n"):
                return dict(json.loads(stored)["reply"])
            reply = self.fetch(request)
            file.truncate(0)
            print(json.dumps({"request": request, "reply": reply}), file=file)
            return reply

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
    replies: dict[Path, Json] = field(default_factory=dict)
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
        self.replies[file] = reply
        return reply

    @property
    def spent(self) -> Spent:
        replies = self.replies.values()
        return Spent(
            len(replies),
            sum(it["usage"]["prompt_tokens"] for it in replies),
            sum(it["usage"]["completion_tokens"] for it in replies),
            sum(it["choices"][0].get("finish_reason") == "length" for it in replies),
        )

    def raise_failure(self) -> None:
        """An optimiser may swallow an outage, which must not pass for its choice of no edit."""
        for error in self.failed.values():
            raise error


@contextmanager
def serve(meter: Meter) -> Iterator[str]:
    """Offers the meter on loopback, and gives its base URL."""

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

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
