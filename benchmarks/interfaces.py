"""The commands, routes and services that no other benchmark times, each on a small and a large input."""

from collections.abc import Iterator

from benchmarks.harness import Bench, Row
from benchmarks.interface import archive, offline, study


def run(bench: Bench) -> Iterator[Row]:
    yield from archive.searches(bench)
    yield from archive.commands(bench)
    yield from study.services(bench)
    yield from study.commands(bench)
    yield from offline.tables(bench)
    yield from offline.models(bench)
