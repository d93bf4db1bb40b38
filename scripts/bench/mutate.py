"""Checks `gpu-run --affected-by` against plain ctest on seeded one-line changes to a CMake project.

Prints one Markdown row. Exits 1 if a test that fails in the full run was not chosen.
"""

import argparse
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# Each is a pattern and what replaces one match of it.
OPERATORS = [
    (r" == ", " != "),
    (r" != ", " == "),
    (r" <=? ", " > "),
    (r" >=? ", " < "),
    (r" && ", " || "),
    (r" \|\| ", " && "),
    (r" \+(=?) ", r" -\1 "),
    (r" -(=?) ", r" +\1 "),
    (r" [*/](=?) ", r" +\1 "),
    (r"(?<![\w.])(\d+(\.\d+)?)(?![\w.])", r"(\1 + 1)"),
    (r"\bif \((.*)\)( \{)?$", r"if (!(\1))\2"),
    (r'"([^"]+)"', r'"~\1"'),
    (r"^(\s+)[\w.>-]+(\(| = ).*\);$", r"\1;"),
]
NO_CODE = re.compile(r"\s*(//|/\*|\* |\*/|#\s*include)")
# A change may loop or allocate for ever.
LIMITS = ["prlimit", "--cpu=10", f"--as={4 << 30}", f"--fsize={1 << 30}", "--core=0"]
TIMEOUT = ["--timeout", "20"]
CTEST_VERDICT = re.compile(r"^\s*\d+/\d+ Test +#\d+: (\S+) \.* *(?:\*\*\*)?(\w+)", re.MULTILINE)


@dataclass(frozen=True)
class Change:
    path: Path
    line: int
    text: str


@dataclass
class Totals:
    changes: int = 0
    breaking: int = 0
    failures: int = 0
    missed: int = 0
    widened: int = 0
    seconds_saved: float = 0


def possible_changes(path: Path) -> Iterator[Change]:
    for number, line in enumerate(path.read_text().split("\n")):
        if not NO_CODE.match(line):
            for pattern, replacement in OPERATORS:
                for match in re.finditer(pattern, line):
                    yield Change(path, number, line[: match.start()] + match.expand(replacement) + line[match.end() :])


def records(stream: str, kind: str) -> list[dict[str, Any]]:
    return [record for record in map(json.loads, stream.splitlines()) if record["type"] == kind]


class Project:
    """A scratch copy in a git repository of its own, built, with a base stream."""

    def __init__(self, folder: Path, source: Path, cmake_options: list[str]) -> None:
        self.folder = folder
        self.source = folder / "source"
        shutil.copytree(source, self.source)
        git = ["git", "-C", "source", "-c", "user.name=mutate", "-c", "user.email=", "-c", "commit.gpgsign=false"]
        for command in (["init"], ["add", "."], ["commit", "--message=Base"]):
            self.run([*git, *command])
        self.run(["cmake", "-S", "source", "-B", "build", "-G", "Ninja", *cmake_options])
        self.run(["ninja", "-C", "build"])
        self.base = self.run(["bash", "-c", "gpu-run build --coverage=test | cov-merge"]).stdout
        (folder / "base.jsonl").write_text(self.base)

    def run(self, command: list[str], statuses: tuple[int, ...] = (0,)) -> subprocess.CompletedProcess[str]:
        # Counters of an earlier build would make the programs complain on stderr.
        with tempfile.TemporaryDirectory(dir=self.folder) as counters:
            environment = os.environ | {"GCOV_PREFIX": counters}
            done = subprocess.run(
                command, cwd=self.folder, env=environment, capture_output=True, text=True, errors="replace", check=False
            )
        if done.returncode not in statuses:
            sys.exit(f"{' '.join(command)} ended with status {done.returncode}:\n{done.stdout[-2000:]}{done.stderr}")
        return done

    def builds(self) -> bool:
        return self.run(["ninja", "-C", "build"], (0, 1)).returncode == 0

    def failing_tests(self, expected: int) -> set[str]:
        command = [*LIMITS, "cmake", "-E", "chdir", "build", "ctest", *TIMEOUT]
        verdicts = CTEST_VERDICT.findall(self.run(command, (0, 8)).stdout)
        if len(verdicts) != expected:
            sys.exit(f"ctest gave {len(verdicts)} verdicts for {expected} tests")
        return {name for name, verdict in verdicts if verdict not in ("Passed", "Skipped")}

    def affected_run(self) -> str:
        command = [*LIMITS, "gpu-run", "build", "--base", "base.jsonl", "--affected-by", "HEAD", *TIMEOUT]
        return self.run(command, (0, 1)).stdout


def try_change(project: Project, change: Change, tests: int, totals: Totals) -> None:
    original = change.path.read_text()
    lines = original.split("\n")
    lines[change.line] = change.text
    change.path.write_text("\n".join(lines))
    if project.builds():
        failing, stream = project.failing_tests(tests), project.affected_run()
        chosen = {result["name"] for result in records(stream, "result") if result["status"] != "excluded"}
        totals.changes += 1
        totals.breaking += bool(failing)
        totals.failures += len(failing)
        totals.missed += len(failing - chosen)
        totals.widened += len(chosen) == tests
        totals.seconds_saved += records(stream, "run")[0]["seconds_saved"]
        missed = f"; MISSED {sorted(failing - chosen)}" if failing - chosen else ""
        place = f"{change.path.relative_to(project.source)}:{change.line + 1}"
        print(f"{place}: {change.text.strip()} -> {len(failing)} fail, {len(chosen)} chosen{missed}", file=sys.stderr)
    change.path.write_text(original)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    parser.add_argument("source", type=Path)
    parser.add_argument("--files", nargs="+", required=True, help="globs of the files to change")
    parser.add_argument("--changes", type=int, default=100, help="how many changes that compile to try")
    parser.add_argument("--seed", type=int, default=1)
    own = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    arguments = parser.parse_args(sys.argv[1:own])

    totals = Totals()
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder), arguments.source, sys.argv[own + 1 :])
        results = records(project.base, "result")
        files = sorted({path for glob in arguments.files for path in project.source.glob(glob)})
        changes = [change for path in files for change in possible_changes(path)]
        random.Random(arguments.seed).shuffle(changes)
        while totals.changes < arguments.changes:
            if not changes:
                sys.exit(f"only {totals.changes} of the possible changes compile")
            try_change(project, changes.pop(), len(results), totals)

    saved = totals.seconds_saved / totals.changes / sum(result["seconds"] for result in results)
    counts = [len(results), totals.changes, totals.breaking, totals.failures, totals.missed, totals.widened]
    print(f"| {arguments.name} | {' | '.join(map(str, counts))} | {saved:.0%} |")
    return int(totals.missed > 0 or totals.breaking == 0)


if __name__ == "__main__":
    sys.exit(main())
