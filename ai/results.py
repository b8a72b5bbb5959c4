"""What analysis produces. `analyze --json` prints these records, and the node stores them."""

import hashlib
import json

from pydantic import AwareDatetime, Field

from ai.record import Record
from ai.vocabulary import Exclusion, Mode, Part, Result, Task, TrainedOn


class Approval(Record):
    """A site's decision to let one set of weights speak in its patients' reports."""

    approved_by: str
    approved_at: AwareDatetime
    evaluation: str | None  # None where approval without an evaluation was asked for


class ModelStamp(Record):
    """How a report identifies a model."""

    name: str
    version: str
    weights_sha256: str
    trained_on: TrainedOn
    licence: str
    approval: Approval | None = None


class Label(Record):
    """What one classifier made of one clip."""

    view: str | None = None
    view_score: float | None = None
    nearest_view: str | None = None  # where the classifier was too unsure to give a view
    mode: Mode | None = None


class Screening(Record):
    """What is learned from one image alone, as soon as it lands."""

    skipped: str | None = None
    frames: int | None = None
    mode: Mode | None = None  # by the colour rule; a Doppler model's label outranks it
    labels: dict[str, Label] = Field(default_factory=dict)  # by the classifier's `outputs_digest`
    outputs: dict[str, tuple[float, ...]] = Field(default_factory=dict)  # of pooled models, likewise


class Correction(Record):
    """What a person says of a clip. It outranks every model."""

    view: str | None = None
    mode: Mode | None = None


class ClipResult(Record):
    sop_uid: str
    view: str | None = None
    view_score: float | None = None
    nearest_view: str | None = None
    mode: Mode | None = None
    skipped: str | None = None
    frames: int | None = None
    correction: Correction | None = None  # already applied to `view` and `mode`


class PartScore(Record):
    part: Part
    score: float
    estimate: float | None = None  # the ejection fraction, in percent


class Finding(Record):
    task: Task
    result: Result
    score: float | None = None
    threshold: float | None = None
    model: str | None = None
    clips: tuple[str, ...] = ()
    reason: str | None = None
    parts: tuple[PartScore, ...] = ()  # where there are any, the highest gave the score
    threshold_is_default: bool = False  # it was fitted on no data


class StudyAnalysis(Record):
    study_uid: str
    excluded: Exclusion | None = None
    exclusion_evidence: str | None = None
    phantom: bool = False
    trial: bool = False  # any model may have run, so this must never become a report
    clips: tuple[ClipResult, ...] = ()
    findings: tuple[Finding, ...] = ()
    models: tuple[ModelStamp, ...] = ()  # every model behind `clips` and `findings`
    shadow_findings: tuple[Finding, ...] = ()  # of unapproved clinical models; never reported

    def fingerprint(self) -> str:
        """Equal for two analyses that would make the same report.

        Scores are left out: they follow from the rest, but for the last digits on another processor.
        """
        if self.excluded:
            return hashlib.sha256(self.excluded.encode()).hexdigest()
        inputs = [
            sorted(clip.sop_uid for clip in self.clips if clip.skipped is None),
            sorted((clip.sop_uid, clip.correction.model_dump()) for clip in self.clips if clip.correction),
            sorted(model.weights_sha256 for model in self.models),
            [(finding.task, finding.result, finding.threshold, finding.clips) for finding in self.findings],
        ]
        return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()
