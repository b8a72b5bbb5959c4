"""A study's files in, its findings out."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from ai.bundle import Bundle
from ai.catalogue import Catalogue, Lineup
from ai.clip import MODEL_FAULTS, Clip
from ai.eligibility import EligibilityRules, study_exclusion
from ai.errors import SkipClip
from ai.findings import answer, not_evaluated, with_trial_score
from ai.header import Header
from ai.pooling import is_pooled
from ai.results import ClipResult, Correction, Finding, ModelStamp, PartScore, Screening, StudyAnalysis
from ai.runtime import Runtime
from ai.scores import pooled_score, task_score
from ai.settings import AnalysisSettings
from ai.threads import side_by_side
from ai.vocabulary import Exclusion, Task


class Analyser:
    def __init__(
        self,
        catalogue: Catalogue,
        settings: AnalysisSettings,
        rules: EligibilityRules,
        *,
        cache_dir: Path | None = None,
        trial: bool = False,
    ) -> None:
        self._catalogue = catalogue
        self._settings = settings
        self._rules = rules
        self._runtime = Runtime(settings, cache_dir)
        self._trial = trial

    def screen(self, header: Header) -> Screening:
        """Everything that the models that speak can learn from one image without the rest of its study."""
        clip = Clip(header, None, self._runtime, self._settings)
        lineup = self._lineups(header.is_phantom)[0]
        if is_pooled(clip.result(lineup), self._settings):
            # A pooled model that is first in line will see this clip, so it need not wait for the study.
            with suppress(SkipClip):
                for models in lineup.tasks.values():
                    if models and models[0].manifest.pooled:
                        clip.outputs(models[0])
        return clip.screening

    def label(self, screening: Screening, header: Header) -> ClipResult:
        """A clip's view and mode for a dataset, where a model need not be approved yet."""
        clip = Clip(header, screening, self._runtime, self._settings)
        return clip.result(self._lineups(header.is_phantom)[-1])

    def analyse(
        self,
        headers: Sequence[Header],
        screenings: Mapping[str, Screening] | None = None,
        *,
        released: bool = False,
        corrections: Mapping[str, Correction] | None = None,
    ) -> StudyAnalysis:
        excluded = study_exclusion(headers, self._rules, released=released)
        exclusion = excluded.exclusion if excluded else None
        images = [header for header in headers if header.is_image]
        phantom = bool(images) and all(header.is_phantom for header in images)
        speaking, *shadow = lineups = self._lineups(phantom)
        first_copies: dict[str, Header] = {}
        for header in headers:  # a later copy counts only as evidence of another patient
            first_copies.setdefault(header.sop_uid, header)

        def labelled(uid: str) -> Clip:
            screening, correction = (screenings or {}).get(uid), (corrections or {}).get(uid)
            clip = Clip(first_copies[uid], screening, self._runtime, self._settings, correction)
            self._label_by_all(clip, lineups)
            return clip

        clips = dict(zip(first_copies, side_by_side(labelled, first_copies, self._settings), strict=True))
        results, findings = self._read(clips, speaking, exclusion)
        shadow_findings = self._read_in_shadow(clips, shadow[0]) if shadow and not excluded else ()
        return StudyAnalysis(
            study_uid=headers[0].study_uid,
            excluded=exclusion,
            exclusion_evidence=excluded.evidence if excluded else None,
            phantom=phantom,
            trial=self._trial,
            clips=tuple(result for result in results if clips[result.sop_uid].header.is_image),
            findings=findings,
            models=self._stamps(speaking, findings),
            shadow_findings=tuple(finding for finding in shadow_findings if finding not in findings),
        )

    def _lineups(self, phantom: bool) -> list[Lineup]:
        """The models that speak, then those in shadow if there are any."""
        if self._trial:
            return [self._catalogue.for_trial()]
        speaking = self._catalogue.speaking(phantom=phantom)
        shadow = self._catalogue.as_if_approved(phantom=phantom)
        return [speaking] if shadow == speaking else [speaking, shadow]

    @staticmethod
    def _label_by_all(clip: Clip, lineups: Sequence[Lineup]) -> None:
        speaking, *shadow = lineups
        clip.result(speaking)
        for lineup in shadow:
            with clip.in_shadow():
                clip.result(lineup)
        clip.forget_pixels()

    def _read_in_shadow(self, clips: Mapping[str, Clip], lineup: Lineup) -> tuple[Finding, ...]:
        """An unapproved model that cannot run must not hold up the report."""
        try:
            return self._read(clips, lineup, None)[1]
        except MODEL_FAULTS as fault:
            return tuple(not_evaluated(task, f"a model in shadow failed: {fault}") for task in Task)

    def _read(
        self, clips: Mapping[str, Clip], lineup: Lineup, exclusion: Exclusion | None
    ) -> tuple[list[ClipResult], tuple[Finding, ...]]:
        while True:
            results = [clip.result(lineup) for clip in clips.values()]
            try:
                return results, tuple(self._finding(task, lineup, clips, results, exclusion) for task in Task)
            except SkipClip:
                continue  # that clip now counts as skipped, and the next best takes its place

    def _finding(
        self,
        task: Task,
        lineup: Lineup,
        clips: Mapping[str, Clip],
        results: Sequence[ClipResult],
        exclusion: Exclusion | None,
    ) -> Finding:
        score = partial(self._score, task, clips)
        models = lineup.tasks[task]
        if exclusion:
            finding = not_evaluated(task, f"study excluded: {exclusion.replace('_', ' ')}")
        elif not models:
            waiting = any(
                self._catalogue.in_shadow(b) and task in b.manifest.tasks for b in self._catalogue.bundles
            )
            finding = not_evaluated(task, f"no clinical model {'approved' if waiting else 'installed'}")
        elif not lineup.screener and not any(result.view for result in results):
            waiting = any(
                self._catalogue.in_shadow(b) and b.manifest.classes for b in self._catalogue.bundles
            )
            finding = not_evaluated(task, f"no clinical view model {'approved' if waiting else 'installed'}")
        else:
            finding = answer(task, models, results, self._settings, score)
        return with_trial_score(finding, models, results, score) if self._trial else finding

    def _score(
        self, task: Task, clips: Mapping[str, Clip], bundle: Bundle, sop_uids: Sequence[str | None]
    ) -> tuple[float, tuple[PartScore, ...]]:
        spec = bundle.manifest.input

        def outputs(uid: str) -> tuple[float, ...]:
            found = clips[uid].outputs(bundle)
            clips[uid].forget_pixels()
            return found

        def pixels(uid: str | None) -> np.ndarray:
            if not uid:
                return np.zeros(spec.shape, np.uint8)
            found = clips[uid].pixels(spec)
            clips[uid].forget_loop()
            return found

        if bundle.manifest.pooled:
            rows = side_by_side(outputs, filter(None, sop_uids), self._settings)
            return pooled_score(bundle.manifest, task, rows)
        views = side_by_side(pixels, sop_uids, self._settings)
        return task_score(self._runtime.logits(bundle, np.stack(views))), ()

    def _stamps(self, lineup: Lineup, findings: Sequence[Finding]) -> tuple[ModelStamp, ...]:
        answering = [self._catalogue.named(finding.model) for finding in findings if finding.model]
        used = filter(None, (lineup.screener, lineup.confirmer, lineup.doppler, *answering))
        return tuple({bundle.manifest.name: self._catalogue.stamp(bundle) for bundle in used}.values())
