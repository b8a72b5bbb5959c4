"""A cluster of real processes on loopback."""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from tests.peers import Node, until
from tests.servers import LOOPBACK, Postgres, Redis


class GuardedRedis(Redis):
    password = "c0rrect-horse"

    @property
    def url(self):
        return f"redis://:{self.password}@{LOOPBACK}:{self.port}/0"

    def client(self):
        import redis

        return redis.Redis.from_url(self.url, decode_responses=True)

    def _command(self):
        return [*super()._command(), "--requirepass", self.password]


class Listener(Node):
    def __init__(self, folder, data_dir, *peers, node=None, **sections):
        super().__init__(folder, *peers, node={"data_dir": str(data_dir), **(node or {})}, **sections)
        self.data_dir = data_dir


class Worker(Listener):
    """Within a `with` block, `echonode worker` runs: on one core, if `core` is set."""

    core = None

    def __enter__(self):
        started = self.log.count("is waiting for jobs")
        pinned = [] if self.core is None else ["taskset", "--cpu-list", str(self.core)]
        command = [*pinned, sys.executable, "-m", "node", "worker", "-c", self.config_path]
        with (self.folder / "log.txt").open("ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | self.env)
        try:
            self.until(
                lambda: self.process.poll() is not None or self.log.count("is waiting for jobs") > started
            )
            assert self.process.poll() is None, self.log
        except BaseException:
            self.kill()
            raise
        return self

    @property
    def name(self):
        """Under which it claims jobs."""
        return self.log.rpartition(" is waiting for jobs")[0].split()[-1]


class Cluster(ExitStack):
    """The servers run within a `with` block, whose end also stops the members that `start` started."""

    def __init__(self, program, folder, *peers, **sections):
        super().__init__()
        self.postgres, self.redis = Postgres(program), GuardedRedis(program)
        self.folder, self.members = Path(folder), []
        self._peers, self._sections = peers, sections

    def __enter__(self):
        with ExitStack() as servers:
            servers.enter_context(self.postgres)
            servers.enter_context(self.redis)
            self.push(servers.pop_all())
        return self

    def member(self, kind, **sections):
        urls = {"database_url": self.postgres.url, "broker_url": self.redis.url}
        folder = self.folder / f"{kind.__name__.lower()}-{len(self.members)}"
        sections = {"cluster": urls, **self._sections, **sections}
        self.members.append(kind(folder, self.folder / "data", *self._peers, **sections))
        return self.members[-1]

    def start(self, kind, **sections):
        return self.enter_context(self.member(kind, **sections))

    @property
    def logs(self):
        return "\n".join(f"{member.folder.name}:\n{member.log}" for member in self.members)

    def until(self, condition):
        return until(condition, context=lambda: self.logs)
