"""Private PostgreSQL and Redis servers on loopback, which a test may stop and start."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

LOOPBACK = "127.0.0.1"
PATIENCE_SECONDS = 120


class _Server:
    """Runs within a `with` block. Its folder is its own, since another user cannot enter pytest's."""

    stop_signal = signal.SIGTERM
    user = None

    def __init__(self, program):
        self._program = program
        with socket.create_server((LOOPBACK, 0)) as probe:
            self.port = probe.getsockname()[1]

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="echonode-test-"))
        self._process = None
        try:
            self._prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        log = self._folder / "log.txt"
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                self._command(), stdout=output, stderr=output, cwd=self._folder, user=self.user
            )
        deadline = time.monotonic() + PATIENCE_SECONDS
        while subprocess.run(self._probe(), capture_output=True).returncode:
            assert self._process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)

    def stop(self):
        if self._process:
            self._process.send_signal(self.stop_signal)
            self._process.wait()

    def _prepare(self):
        pass


class Postgres(_Server):
    stop_signal = signal.SIGQUIT  # as a crash: the next start recovers from the log
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    password = "tr0ub4dor"
    _numbers = itertools.count()

    @property
    def url(self):
        return self._url("postgres")

    def new_database(self, options=""):
        import psycopg

        name = f"test_{next(self._numbers)}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return self._url(name)

    def _url(self, name):
        return f"postgresql://echonode:{self.password}@{LOOPBACK}:{self.port}/{name}"

    def _prepare(self):
        if self.user:
            shutil.chown(self._folder, self.user)
        (self._folder / "password").write_text(self.password)
        (self._folder / "password").chmod(0o644)
        # A language's collation, as most servers have, and not the byte order that SQLite shares with "C".
        locale = ["--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en-US"]
        access = ["--username=echonode", "--pwfile=password", "--auth=password"]
        command = [self._program("initdb"), "--no-sync", *locale, *access, "data"]
        subprocess.run(command, check=True, capture_output=True, cwd=self._folder, user=self.user)

    def _command(self):
        settings = ["-h", LOOPBACK, "-p", str(self.port), "-k", "", "-c", "fsync=off"]
        return [self._program("postgres"), "-D", "data", *settings]

    def _probe(self):
        return [self._program("pg_isready"), "-h", LOOPBACK, "-p", str(self.port)]


class Redis(_Server):
    """Keeps nothing on disk, so a restart empties it."""

    @property
    def url(self):
        return f"redis://{LOOPBACK}:{self.port}/0"

    def _command(self):
        return [self._program("redis-server"), "--bind", LOOPBACK, "--port", str(self.port), "--save", ""]

    def _probe(self):
        return [self._program("redis-cli"), "-h", LOOPBACK, "-p", str(self.port), "ping"]
