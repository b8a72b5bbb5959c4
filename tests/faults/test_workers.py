"""Clips and models that crash or hang a worker, and workers that are killed through no fault of a clip."""

import os
import shutil
import signal

from tests.faults import decoders
from tests.faults.ledger import Ledger
from tests.peers import Node, clip, new_uid


def skip_reasons(study):
    return [each["skipped"] for each in study["clips"]]


def test_a_crash_or_a_hang_costs_one_clip(tmp_path, pacs, planted):
    study_uid = new_uid()
    env = planted(decoders.FAULTY_DECODER)
    with Node(tmp_path, pacs.settings, env=env, workers={"clip_timeout_seconds": 3}) as node:
        ledger = Ledger(node, pacs)
        ledger.send(
            clip(study_uid, SOPInstanceUID="1.1"), clip(study_uid, SOPInstanceUID="1.2"), clip(study_uid)
        )
        ledger.check(skipped=["1.1", "1.2"])
    reasons = ["its worker process crashed twice", "its worker process timed out twice", None]
    assert skip_reasons(node.study(study_uid)) == reasons


def test_a_clip_that_crashes_the_studys_analysis_is_found(tmp_path, pacs, planted):
    study_uid = new_uid()
    with Node(tmp_path, pacs.settings, env=planted(decoders.FAULTY_LATER_FRAME)) as node:
        ledger = Ledger(node, pacs)
        ledger.send(clip(study_uid, SOPInstanceUID="1.1"), clip(study_uid))
        ledger.check(skipped=["1.1"])
    assert skip_reasons(node.study(study_uid)) == ["its worker process crashed twice", None]


def test_kills_from_outside_are_never_blamed_on_the_clip(tmp_path, pacs, planted):
    gate = tmp_path / "gate"
    gate.mkdir()
    with Node(tmp_path, pacs.settings, env=planted(decoders.GATED_DECODER) | {"GATE": str(gate)}) as node:
        ledger = Ledger(node, pacs)
        ledger.send(clip())
        for _ in range(3):
            node.until(lambda: any(gate.iterdir()) or pacs.received)
            assert not pacs.received, "the study was reported without its clip"
            (decoding,) = gate.iterdir()
            decoding.unlink()
            os.kill(int(decoding.name), signal.SIGKILL)
        node.until(lambda: shutil.rmtree(gate, ignore_errors=True) or not gate.exists())
        ledger.check()


def test_a_model_in_shadow_that_crashes_or_hangs_holds_up_no_report(tmp_path, pacs, planted):
    from tests.bundles import posing_as_clinical

    posing_as_clinical("phantom-view", tmp_path / "models")
    signs = {name: str(tmp_path / name) for name in ("CRASHED", "HUNG")}
    for_ever = {"clip_timeout_seconds": 3600, "study_timeout_seconds": 3600, "drain_seconds": 0.1}
    with Node(
        tmp_path, pacs.settings, env=planted(decoders.FAULTY_NETWORK) | signs, workers=for_ever
    ) as node:
        ledger = Ledger(node, pacs)
        ledger.send(first := clip())
        ledger.check()
        findings = node.until(lambda: node.study(first.StudyInstanceUID)["shadow_findings"])
        assert {each["reason"] for each in findings} == {
            "a model in shadow failed: its worker process crashed"
        }

        ledger.send(clip())
        node.until((tmp_path / "HUNG").exists)
        ledger.send(clip(), clip(first.StudyInstanceUID))
        ledger.check()


def test_a_kill_between_a_reports_files_and_its_rows_makes_one_report(tmp_path, pacs, planted, echonode):
    env = planted(decoders.KILLED_BEFORE_THE_COMMIT) | {"KILLED": str(tmp_path / "killed")}
    with Node(tmp_path, pacs.settings, env=env) as node:
        ledger = Ledger(node, pacs)
        ledger.send(dataset := clip())
        ledger.check()
    assert (tmp_path / "killed").exists()
    assert [report.version for report in pacs.reports(dataset.StudyInstanceUID)] == [1]
    echonode("verify", "-c", node.config_path)
