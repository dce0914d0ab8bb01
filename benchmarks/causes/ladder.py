#!/usr/bin/env python3
"""Counts the failures that a hunt wrongly takes for repeats.

It hunts in an old SQLite, and replays each finding and each repeat on every later release. Two
failures that go away in different releases have different causes. The releases come from
conda-forge, through micromamba.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

Version = tuple[int, ...]


def parse(version: str) -> Version:
    return tuple(int(part) for part in version.split("."))


def releases() -> list[str]:
    search = ["micromamba", "search", "--json", "-c", "conda-forge", "sqlite"]
    packages = json.loads(subprocess.check_output(search))["result"]["pkgs"]
    return sorted({package["version"] for package in packages}, key=parse)


def shell(version: str, folder: Path) -> Path:
    prefix = folder / f"sqlite-{version}"
    if not prefix.exists():
        create = ["micromamba", "create", "-qy", "-p", str(prefix), "-c", "conda-forge"]
        subprocess.run([*create, f"sqlite={version}"], check=True)
    return prefix / "bin" / "sqlite3"


def violated(program: str, sqlite: Path, files: list[Path]) -> set[Path]:
    replay = [program, "replay", "--json", "--shell", str(sqlite), *map(str, files)]
    printed = subprocess.run(replay, capture_output=True, text=True, check=False).stdout
    lines = [json.loads(line) for line in printed.splitlines()]
    return {Path(line["file"]) for line in lines if line["type"] == "violation"}


def gone_in(program: str, ladder: dict[str, Path], files: list[Path]) -> dict[Path, str]:
    """For each file, the first release in which it is not violated."""
    gone = dict.fromkeys(files, "no release")
    for version, sqlite in ladder.items():
        if not files:
            break
        still = violated(program, sqlite, files)
        gone.update((file, version) for file in files if file not in still)
        files = sorted(still)
    return gone


def measure(args: argparse.Namespace, ladder: dict[str, Path], out: Path) -> None:
    version, sqlite = next(iter(ladder.items()))
    hunt = [args.program, "hunt", "--shell", str(sqlite), "--out", str(out), "--keep-repeats", "--json"]
    hunt += ["--time", args.time, "--seed", args.seed, "--threads", "1"]
    printed = subprocess.run(hunt, capture_output=True, text=True, check=False).stdout
    summary = json.loads(printed.splitlines()[-1])
    if summary["error"]:
        raise SystemExit(summary["error"])

    findings = sorted(out.glob("*.json"))
    repeats = sorted(out.glob("repeats/*/*.json"))
    gone = gone_in(args.program, ladder, findings + repeats)
    wrong = 0
    for repeat in repeats:
        finding = out / f"{repeat.parent.name}.json"
        if gone[repeat] != gone[finding]:
            wrong += 1
            print(f"  {repeat.relative_to(out)} goes in {gone[repeat]}, and its finding in {gone[finding]}")
    print(
        f"{version}: {summary['cases']} cases, {len(findings)} findings, which go in "
        f"{len({gone[finding] for finding in findings})} different releases; "
        f"{wrong} of {len(repeats)} repeats go in another release ({wrong / max(len(repeats), 1):.1%})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("versions", nargs="*", default=["3.28.0", "3.39.2"])
    parser.add_argument("--program", default="target/release/query-integrity")
    parser.add_argument("--releases", type=Path, default=Path("target/sqlite"), help="where to install them")
    parser.add_argument("--out", type=Path, help="an empty folder in which to keep the findings")
    parser.add_argument("--time", default="2m")
    parser.add_argument("--seed", default="1")
    args = parser.parse_args()
    known = releases()
    with tempfile.TemporaryDirectory() as temporary:
        for first in args.versions:
            later = [version for version in known if parse(version) >= parse(first)]
            ladder = {version: shell(version, args.releases.resolve()) for version in later}
            measure(args, ladder, (args.out or Path(temporary)) / first)


if __name__ == "__main__":
    main()
