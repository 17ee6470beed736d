"""What an arm is given, and what it gives back."""

from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path

from .chats import Chat
from .meter import Meter
from .scenarios import Task


@dataclass(frozen=True)
class Trial:
    """It holds neither the true rule nor a scorer. An arm reads no request but the chats'."""

    task: Task
    chats: list[Chat]
    seed: int
    meter: Meter
    folder: Path
    options: Namespace

    @property
    def complaints(self) -> str:
        return "\n".join(f"- {chat.complaint}" for chat in self.chats if chat.complaint)


@dataclass(frozen=True)
class Outcome:
    """The user takes whatever a tool proposes, so a staged edit counts, in a trap too."""

    skill: str
    note: str = ""
    staged: bool = False
