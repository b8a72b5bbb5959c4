import json
import sqlite3
import threading
from contextlib import closing

import pytest

from node import ingest
from node.upkeep import verifying
from node.upkeep.service import upkeep
from storage import census
from storage.tables import Conflict, Instance
from tests.peers import clip, document, new_uid
from tests.upkeep.lab import flip_last_byte, incoming


def test_each_kind_of_fault_is_named_with_its_remedy(any_lab, echonode, monkeypatch):
    lab, study_uid = any_lab, new_uid()
    first = document(study_uid)
    lab.store(first, document(study_uid), document(study_uid), document(study_uid))
    lab.store(document(study_uid, SOPInstanceUID=first.SOPInstanceUID, SeriesDescription="other"))
    monkeypatch.setattr(census, "PAGE", 3)
    assert lab.findings() == []

    _, missing, damaged, exposed = (row.path for row in lab.rows(Instance))
    (conflict,) = (row.path for row in lab.rows(Conflict))
    (lab.data_dir / missing).unlink()
    flip_last_byte(lab.data_dir / damaged)
    (lab.data_dir / conflict).write_bytes(b"")
    (lab.data_dir / exposed).chmod(0o644)
    unindexed = ingest.write(lab.archive, incoming(document())).file.path
    (lab.data_dir / "objects" / "notes.txt").touch(mode=0o600)
    lab.age_files()

    done = echonode("verify", "--json", "-c", lab.config_path, fails=True)
    report = json.loads(done.stdout)
    assert {(each["kind"], each["path"]) for each in report["findings"]} == {
        ("missing", missing),
        ("damaged", damaged),
        ("damaged", conflict),
        ("exposed", exposed),
        ("unindexed", unindexed),
        ("stray", "objects/notes.txt"),
    }
    assert (report["ok"], report["files"], report["findings"][0]["study_uid"]) == (False, 5, study_uid)
    assert "1 missing, 2 damaged, 1 exposed" in done.stderr
    assert "send or import" in done.stderr


def test_what_a_kill_leaves_is_no_fault(lab, echonode, monkeypatch):
    lab.store(clip())
    lab.die_before_the_commit(monkeypatch)
    ingest.write(lab.archive, incoming(document()))
    assert lab.findings() == []  # they may be about to get their rows
    lab.age_files()
    output = echonode("verify", "-c", lab.config_path).stdout
    assert "Note: 3 unindexed" in output
    assert "All is sound" in output


def test_an_index_that_names_none_of_the_files_is_at_fault(lab, caplog):
    for _ in range(3):
        ingest.write(lab.archive, incoming(document()))
    lab.age_files()
    assert lab.findings()[-1] == ("index", "")
    with upkeep(lab.config, lab.archive):
        assert "names none of the stored files" in caplog.text


@pytest.mark.parametrize("damage", ["a page", "the header", "a row", "the file"])
def test_a_damaged_index_is_found_and_left_as_it_is(lab, damage):
    lab.store(document())
    lab.close()
    index = lab.data_dir / "index.sqlite"
    with closing(sqlite3.connect(index)) as connection, connection:
        (page,) = connection.execute(
            "SELECT rootpage FROM sqlite_master WHERE name = 'ix_studies_held'"
        ).fetchone()
        if damage == "a row":
            connection.execute("DELETE FROM series")
    with index.open("r+b") as file:
        if damage in ("a page", "the header"):
            file.seek((page - 1) * 4096 if damage == "a page" else 0)
            file.write(b"\xff" * 100)
        elif damage == "the file":
            file.truncate()
    before = index.read_bytes()
    assert lab.findings() == [("index", "index.sqlite")]
    assert index.read_bytes() == before


def test_a_folder_that_is_not_mounted_does_not_pass(lab, echonode):
    assert "there is no archive" in echonode("verify", "-c", lab.config_path, fails=True).stderr
    assert not lab.data_dir.exists()


def test_arrivals_and_removals_meanwhile_raise_no_alarm(any_lab, monkeypatch):
    lab, old = any_lab, [document() for _ in range(3)]
    lab.store(*old)
    lab.work()
    for each in old:
        lab.make_old(each.StudyInstanceUID, 40)
    is_sound, once, happened = verifying.is_sound, threading.Lock(), []

    def after_the_rows_were_read(*arguments):
        with once:
            if not happened:
                happened.extend(lab.prune(max_days=30))
                lab.store(old[0], document())
                ingest.write(lab.archive, incoming(document()))
        return is_sound(*arguments)

    monkeypatch.setattr(verifying, "is_sound", after_the_rows_were_read)
    assert lab.findings() == []
    assert len(happened) == 3
