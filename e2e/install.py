#!/usr/bin/env python3
"""Installs the last commit in both ways that users do, outside the checkout, and runs the demo.

One install is `cargo install --git` from this repository, and the other is from the archives that
`cargo package` makes. They share one build folder, which CARGO_TARGET_DIR may name.
"""

import argparse
import json
import os
import shutil
import subprocess
import tarfile
import tempfile
import time
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
# What the embedded model needs in order to find or fetch its weights.
PASSED_ON = ("SKILLOPT_CACHE", "HF_", "SSL_", "HTTPS_PROXY")


def run(folder: Path, *command: str | Path) -> str:
    done = subprocess.run(
        command, cwd=folder, stdout=subprocess.PIPE, text=True, check=False
    )
    if done.returncode != 0:
        raise SystemExit(f"error: `{' '.join(map(str, command))}` failed")
    return done.stdout


def from_git(scratch: Path, commit: str) -> list[str | Path]:
    """Cargo's arguments for an install from the repository."""
    return ["--git", REPOSITORY.as_uri(), "--rev", commit]


def from_packages(scratch: Path, commit: str) -> list[str | Path]:
    """Packs and unpacks every crate that is published, and gives the same for those."""
    clone, crates = scratch / "clone", scratch / "crates"
    run(scratch, "git", "clone", "--quiet", REPOSITORY, clone)
    run(clone, "git", "checkout", "--quiet", commit)
    listed = json.loads(
        run(clone, "cargo", "metadata", "--no-deps", "--format-version=1")
    )
    published = [it for it in listed["packages"] if it["publish"] != []]
    names = [f"--package={it['name']}" for it in published]
    run(clone, "cargo", "package", "--no-verify", "--target-dir", crates, *names)
    folders = {it["name"]: f"{it['name']}-{it['version']}" for it in published}
    for folder in folders.values():
        with tarfile.open(crates / "package" / f"{folder}.crate") as archive:
            archive.extractall(crates, filter="data")
    shutil.rmtree(clone)
    # The archives stand in for the registry that they would be published to.
    binary = crates / folders.pop("skillopt")
    patches = [
        f'{name} = {{ path = "../{folder}" }}' for name, folder in folders.items()
    ]
    with (binary / "Cargo.toml").open("a", encoding="utf-8") as manifest:
        manifest.write("\n".join(["", "[patch.crates-io]", *patches, ""]))
    run(binary, "cargo", "update", "--workspace")
    return ["--path", binary]


def demo(binary: Path, home: Path, real: bool) -> str:
    home.mkdir()
    env = {key: value for key, value in os.environ.items() if key.startswith(PASSED_ON)}
    done = subprocess.run(
        [binary, "demo", "--json", *(["--seed", "1"] if real else ["--recorded"])],
        cwd=home,
        env={**env, "HOME": str(home), "TMPDIR": str(home)},
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode != 0 or json.loads(done.stdout)["reason"] != "better":
        raise SystemExit(f"error: the demo proved no edit\n{done.stdout}{done.stderr}")
    return str(json.loads(done.stdout)["summary"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--real", action="store_true", help="run the embedded model")
    kind.add_argument("--small", action="store_true", help="build without it")
    options = parser.parse_args()
    features = ["--no-default-features"] if options.small else []
    commit = run(REPOSITORY, "git", "rev-parse", "HEAD").strip()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ.setdefault("CARGO_TARGET_DIR", str(scratch / "target"))
        for source in from_git, from_packages:
            root, start = scratch / source.__name__, time.monotonic()
            install = ["cargo", "install", "--locked", "--root", str(root), *features]
            run(scratch, *install, *source(scratch, commit))
            seconds = time.monotonic() - start
            verdict = demo(root / "bin" / "skillopt", root / "home", options.real)
            print(f"{root.name}: installed in {seconds:.0f} s. {verdict}", flush=True)


if __name__ == "__main__":
    main()
