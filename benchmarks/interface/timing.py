"""One piece of work at each size, as a row."""

import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Generic, TypeVar

from benchmarks.harness import Bench, Row

Input = TypeVar("Input")


@dataclass(frozen=True)
class Sizes(Generic[Input]):
    """The small input's figure is a row's own, and the large one's stands against it."""

    bench: Bench
    inputs: Sequence[Input]
    small: str
    large: str = ""

    def time(self, work: str, do: Callable[[Input], object], *, rounds: int = 1) -> Row:
        def side(each: Input) -> None:
            do(each)

        seconds = self.bench.in_turn(*(partial(side, each) for each in self.inputs), rounds=rounds)
        return Row(f"{work}; {self.small}", seconds[0], seconds[1] if self.large else (), self.large)


def echonode(bench: Bench, folder: Path, *arguments: object) -> None:
    """As a user runs it in `folder`, with its start."""
    # An installed package has its bytecode, whatever this checkout's environment says.
    environment = os.environ | {
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": str(bench.folder / "bytecode"),
        "XDG_CACHE_HOME": str(bench.folder / "cache"),
    }
    command = [sys.executable, "-m", "node", *map(str, arguments)]
    done = subprocess.run(
        command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )
    if done.returncode:
        raise RuntimeError(f"echonode {arguments[0]} failed: {done.stderr}")


def time_commands(sizes: Sizes[Path], *lines: str) -> list[Row]:
    """Each line is run once in each folder. Its options that only name a file are left out of the row."""

    def run(line: str, folder: Path) -> None:
        echonode(sizes.bench, folder, *line.replace(" |", "").split())

    return [sizes.time(f"`{line.partition(' |')[0]}`", partial(run, line)) for line in lines]
