"""The options that all of these commands take."""

import shutil
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from .meter import Model


def program(name: str) -> Path:
    if not (found := shutil.which(name)):
        raise ArgumentTypeError(f"{name} is no program")
    return Path(found).resolve()


def command(module: str, about: str | None) -> ArgumentParser:
    parser = ArgumentParser(f"python3 -m {module}", description=about)
    add = parser.add_argument
    add(
        "--url",
        required=True,
        help="an OpenAI-compatible base URL; a key goes in BENCH_API_KEY",
    )
    add("--model", required=True, help="the model's name on that server")
    add("--skillopt", type=program, default="skillopt", help="the binary")
    add("--out", type=Path, default=Path("target/gain"), help="for replies and results")
    return parser


def model_of(options: Namespace) -> Model:
    return Model(options.url, options.model, options.out / "replies")
