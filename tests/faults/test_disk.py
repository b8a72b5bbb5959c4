"""A data folder on a small filesystem of its own, which another file fills."""

import os
import random
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import pytest

from storage.tables import Instance, Job, JobKind
from tests.faults.ledger import OUT_OF_RESOURCES, Ledger
from tests.faults.sizes import SOAK, show, sized
from tests.peers import Node, clip

DISK_MEGABYTES, MARGIN_MEGABYTES = 256, 16
INSIDE = "ECHONODE_TEST_MAY_MOUNT"
FULL = re.compile("(job .* failed|scheduler): .*(No space left|disk is full|disk I/O error)")


class Disk:
    def __init__(self, folder):
        folder.mkdir()
        options = f"size={DISK_MEGABYTES}m,mode=700"
        subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", folder], check=True)
        self._filler = folder / "filler"

    def fill(self, leave_bytes=0):
        disk = shutil.disk_usage(self._filler.parent)
        assert disk.total == DISK_MEGABYTES << 20, "this is not the test's own filesystem"
        with self._filler.open("ab", buffering=0) as file, suppress(OSError):
            while (spare := shutil.disk_usage(self._filler).free - leave_bytes) > 0:
                file.write(bytes(min(spare, 1 << 20)))

    def free(self):
        self._filler.unlink()


def test_a_full_disk(program):
    """Runs the scenarios below where they may mount. The mounts end with that process."""
    selection = [__file__, "-k", "on_a_small_disk", "-qs", "--tb=short", "-p", "no:cacheprovider"]
    command = [program("unshare"), "-rm", sys.executable, "-m", "pytest", *selection]
    done = subprocess.run(command, env=os.environ | {INSIDE: "1"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    print(done.stdout)


@contextmanager
def worker_held(node, kind):
    """What the block starts is left with the worker just about to do it."""
    node.until(lambda: not any(job.claimed_by for job in node.rows(Job)))
    (worker,) = node.worker_pids()
    os.kill(worker, signal.SIGSTOP)
    try:
        yield lambda: node.until(lambda: any(job.claimed_by for job in node.rows(Job, kind=kind)))
    finally:
        os.kill(worker, signal.SIGCONT)


class TestOnASmallDisk:
    __test__ = INSIDE in os.environ

    @pytest.fixture
    def disk(self, tmp_path):
        return Disk(tmp_path / "data")

    @pytest.fixture
    def ledger(self, tmp_path, pacs, disk):
        with Node(tmp_path, pacs.settings, limits={"free_megabytes": MARGIN_MEGABYTES}) as node:
            yield Ledger(node, pacs)
        assert "Traceback" not in node.log

    def test_each_phase_on_a_small_disk(self, ledger, disk):
        node, pacs, rng, stills = ledger.node, ledger.pacs, random.Random(8), []

        def still():
            """It has no job of its own, so its study's is the first."""
            stills.append((dataset := clip(NumberOfFrames=1)).SOPInstanceUID)
            return dataset

        def recovers():
            """Once the node has met the full disk, or has found room enough in what it had."""
            start = len(node.log)
            node.until(lambda: FULL.search(node.log[start:]) or not node.count(Job))
            assert ledger.offer([clip()])
            disk.free()
            return ledger.check(skipped=stills)

        # Within the margin nothing more is taken, and what was taken is still reported.
        ledger.send(clip())
        disk.fill(leave_bytes=(MARGIN_MEGABYTES << 20) - 4096)
        assert ledger.offer([refused := clip()])
        ledger.check()
        disk.free()
        assert not ledger.offer([refused])
        ledger.check()

        for left in [0, *(rng.randrange(1, 40) << 12 for _ in range(sized(0, 6)))]:
            for kind in (JobKind.SCREEN, JobKind.STUDY):
                with worker_held(node, kind) as await_claim:
                    ledger.send(clip() if kind is JobKind.SCREEN else still())
                    await_claim()
                    disk.fill(left)
                recovers()

            pacs.answer = lambda dataset, left=left: disk.fill(left) or 0
            before = len(pacs.received)
            ledger.send(clip())
            node.until(lambda before=before: len(pacs.received) >= before + 2)
            pacs.answer = lambda dataset: 0
            figures = recovers()

        assert set(ledger.refusals) == {OUT_OF_RESOURCES}
        stored = {
            str(path.relative_to(node.data_dir))
            for path in node.data_dir.glob("[oi]*/**/*")
            if path.is_file()
        }
        assert stored == {row.path for row in node.rows(Instance)}  # no part of a file, and no failed report
        assert FULL.search(node.log)
        show("A full disk", figures | {"times that work met the full disk": len(FULL.findall(node.log))})

    if SOAK:

        def test_converting_the_networks_on_a_small_disk(self, ledger, disk, phantoms):
            node = ledger.node
            ledger.send(*phantoms.study(ledger))
            disk.fill(leave_bytes=512 << 10)
            node.until(lambda: "Free some disk space" in node.log or "No space left" in node.log)
            disk.free()
            ledger.check()
