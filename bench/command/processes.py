"""Commands as entrants."""

import contextlib
import subprocess
import sys
from collections.abc import Callable, Iterator

DUCKDB = "import duckdb, sys; duckdb.connect(config={'threads': 1}).execute(sys.argv[1]).fetchall()"


def call(*words: str) -> None:
    done = subprocess.run(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(words)}: {done.stderr}")


def command(*words: str) -> Callable[[], None]:
    return lambda: call(*words)


def duckdb_words(query: str) -> list[str]:
    return [sys.executable, "-c", DUCKDB, query]


def peak_megabytes(*words: str) -> float:
    """By a small parent, since a child's peak starts at its parent's size."""
    call("time", "-f", "%M", "-o", "peak", *words)
    with open("peak") as kilobytes:
        return int(kilobytes.read()) * 1024 / 1e6


@contextlib.contextmanager
def agent(*arguments: str) -> Iterator[None]:
    """Enters once it is ready."""
    with subprocess.Popen(["eddy", "agent", *arguments], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
                          text=True) as process:
        try:
            if not any(line.startswith("ready") for line in process.stdout or ()):
                raise SystemExit("the agent did not start")
            yield
        finally:
            process.terminate()
