#!/usr/bin/env python3
"""Counts the bugs that a hunt finds in a fixed processor time, and the failures that it wrongly takes for repeats.

It hunts in an old SQLite, and replays each finding and each repeat on every later release. Two
failures that go away in different releases have different causes. The releases come from
conda-forge, through micromamba. It needs Linux.
"""

from __future__ import annotations

import argparse
import json
import os
import shlex
import signal
import subprocess
import tempfile
import time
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


def processor_seconds(process: int) -> float:
    """Those of a process and of all that it has started."""
    folder = Path(f"/proc/{process}")
    try:
        ticks = (folder / "stat").read_text().rsplit(")", 1)[1].split()[11:15]
        children = " ".join(path.read_text() for path in folder.glob("task/*/children")).split()
    except OSError:
        return 0.0
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") + sum(processor_seconds(int(child)) for child in children)


def hunt(args: argparse.Namespace, sqlite: Path, out: Path) -> dict:
    """Gives the summary. Unlike `--time`, the bound does not depend on what else the machine does."""
    line = [args.program, "hunt", "--shell", str(sqlite), "--out", str(out), "--keep-repeats", "--json"]
    line += ["--time", "100h", "--seed", args.seed, "--threads", "1", *shlex.split(args.options)]
    with tempfile.TemporaryFile("w+") as printed:
        with subprocess.Popen(line, stdout=printed, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None and processor_seconds(process.pid) < args.seconds:
                time.sleep(0.2)
            has_ended = process.poll() is not None
            process.send_signal(signal.SIGINT)
        printed.seek(0)
        lines = printed.read().splitlines()
    if has_ended:
        raise SystemExit(json.loads(lines[-1])["error"] if lines else f"this failed: {shlex.join(line)}")
    return json.loads(lines[-1])


def measure(args: argparse.Namespace, ladder: dict[str, Path], out: Path) -> None:
    version, sqlite = next(iter(ladder.items()))
    summary = hunt(args, sqlite, out)
    findings = sorted(out.glob("*.json"))
    repeats = sorted(out.glob("repeats/*/*.json"))
    gone = gone_in(args.program, ladder, findings + repeats)
    for finding in findings:
        print(f"  {finding.name} goes in {gone[finding]}: {', '.join(json.loads(finding.read_text())['traits'])}")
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
    parser.add_argument("--seconds", type=float, default=120, help="the processor time of each hunt, with its engine")
    parser.add_argument("--options", default="", help="more for the hunt, such as '--templates more.txt'")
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
