"""Runs the benchmark rows, and rewrites each one's table in docs/performance.md. Usage: run.py [ROW...]"""
import importlib
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import Row, Skip

HERE = Path(__file__).resolve().parent
PAGE = HERE.parent / "docs" / "performance.md"


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    virtual = "virtual " if " hypervisor" in Path("/proc/cpuinfo").read_text() else ""
    kernel = ".".join(os.uname().release.split(".")[:2])
    return f"{os.cpu_count()} {virtual}CPUs ({model[1] if model else 'unknown'}), Linux {kernel}"


def table_line(row: Row) -> str:
    verdict = "" if row.met else " (**missed**)"
    return f"| {row.measure} | {row.figure} | {row.peer} | {row.target}{verdict} |"


def measure_table(name: str) -> str:
    lines = ["| Measure | dwell | Peer | Target |", "| --- | --- | --- | --- |"]
    with tempfile.TemporaryDirectory(prefix="dwell-bench-") as folder:
        Path(folder).chmod(0o777)
        for row in importlib.import_module(f"rows.{name}").rows(Path(folder)):
            lines.append(table_line(row))
            print(lines[-1], flush=True)
    return "\n".join([*lines, "", f"`./dev bench {name}`, on {describe_machine()}."])


def write_table(name: str, table: str) -> None:
    begin, end = f"<!-- {name} -->\n", f"\n<!-- /{name} -->"
    before, found, rest = PAGE.read_text().partition(begin)
    if not found:
        sys.exit(f"bench: {PAGE} has no place for {name}; add the lines {begin.strip()} and {end.strip()}")
    PAGE.write_text(before + begin + table + end + rest.partition(end.strip())[2])


def run_row(name: str) -> None:
    print(f"{name}:", flush=True)
    try:
        write_table(name, measure_table(name))
    except Skip as reason:
        print(f"skipped, as {reason}")


def main(names: list[str]) -> None:
    known = sorted(path.stem for path in (HERE / "rows").glob("*.py"))
    for name in set(names) - set(known):
        sys.exit(f"bench: there is no row '{name}'; the rows are {', '.join(known)}")
    if len(names) == 1:
        run_row(names[0])
        return
    # These two take ten minutes or more, so they run only when they are named.
    for name in names or [name for name in known if name not in ("flight", "soak")]:
        # A command's peak memory starts at its parent's, so no row runs in a process that another has grown.
        subprocess.run([sys.executable, __file__, name], check=True)


if __name__ == "__main__":
    main(sys.argv[1:])
