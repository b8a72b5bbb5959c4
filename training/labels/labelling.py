"""Applies a rulebook to a table of measurements."""

import csv
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from ai.errors import InputError
from ai.vocabulary import Task
from training.labels.rulebook import Rulebook
from training.labels.values import ANYTHING, Span, UnknownWord, parse_sex
from training.tables import MISSING, Row, Table, read_table

Verdict = int | None  # 1, 0, or None for unlabelled

_NEEDS_SEX = "depends on the sex, which is not given"
_STRADDLES = "lies on both sides of a limit"


@dataclass
class Labels:
    columns: list[str]
    rows: dict[str, dict[str, Verdict | str]] = field(default_factory=dict)  # by study_uid
    absent_columns: list[str] = field(default_factory=list)
    # (column, text, cause) -> the rows where that cell left a criterion undecided
    doubts: dict[tuple[str, str, str], list[int]] = field(default_factory=dict)

    def write(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, self.columns, lineterminator="\n")
            writer.writeheader()
            writer.writerows(self.rows.values())

    def counts(self) -> Iterator[str]:
        for task in Task:
            verdicts = [row[task] for row in self.rows.values()]
            positive, negative, unlabelled = map(verdicts.count, (1, 0, None))
            yield f"{task}: {positive} positive, {negative} negative, {unlabelled} unlabelled"

    def remarks(self) -> Iterator[str]:
        if self.absent_columns:
            yield (
                f"The table has no column {', '.join(self.absent_columns)}, which is taken as not measured. "
                "If it has them under other headings, name these with --column STANDARD=THEIRS."
            )
        for (column, text, cause), rows in sorted(self.doubts.items(), key=lambda doubt: -len(doubt[1])):
            others = f" and {len(rows) - 1} more" if len(rows) > 1 else ""
            yield f"row {rows[0]}{others}, column {column}: {text[:60]!r} {cause}"


def label_table(path: Path, rules: Rulebook, renamed: Mapping[str, str] | None = None) -> Labels:
    used = list(dict.fromkeys(each.column for task in Task for each in rules.criteria(task).values()))
    table = read_table(path, expected=("study_uid", "sex", *rules.measures), renamed=renamed)
    remedy = "Name the table's own headings with --column STANDARD=THEIRS."
    table.require("study_uid", remedy=remedy)
    if not any(column in table.columns for column in used):
        table.require(*used, remedy=remedy)
    if not table.rows:
        raise InputError(f"{path} has headings but no rows.")
    subtypes = [
        f"{task}:{name}" for task in Task for name, each in rules.criteria(task).items() if each.subtype
    ]
    labels = Labels(["study_uid", *Task, "sex", *subtypes])
    labels.absent_columns = [column for column in ("sex", *used) if column not in table.columns]
    labeller = _Labeller(table, rules, labels)
    for row in table.rows:
        study_uid = _study_uid(table, row)
        labelled = {"study_uid": study_uid, **labeller.label(row)}
        if labels.rows.setdefault(study_uid, labelled) != labelled:
            raise table.error(row, "study_uid", "an earlier row labels this study differently. Keep one.")
    return labels


def _study_uid(table: Table, row: Row) -> str:
    text = row["study_uid"]
    if text.casefold() in MISSING:
        raise table.error(row, "study_uid", "is empty. Fill it in, or remove the row.")
    if re.fullmatch(r"\d([.,]\d+)?e\+\d+", text, re.IGNORECASE):
        raise table.error(
            row, "study_uid", f"{text!r} was rounded by a spreadsheet. Export the column as text."
        )
    if text.startswith(("=", "+", "-", "@")):
        raise table.error(
            row, "study_uid", f"{text[:60]!r} would run as a formula in a spreadsheet. Correct it."
        )
    return text


class _Labeller:
    def __init__(self, table: Table, rules: Rulebook, labels: Labels) -> None:
        self._table = table
        self._rules = rules
        self._labels = labels
        # A large table repeats a few hundred texts.
        self._read, self._met = cache(rules.read), cache(self._decide)

    def label(self, row: Row) -> dict[str, Verdict | str]:
        sex = self._table.read(row, "sex", parse_sex)
        labelled: dict[str, Verdict | str] = {"sex": sex}
        for task in Task:
            criteria = self._rules.criteria(task)
            spans = {each.column: self._span(row, each.column) for each in criteria.values()}
            met = {name: self._met(task, name, spans[each.column], sex) for name, each in criteria.items()}
            undecided = [each for name, each in criteria.items() if met[name] is None]
            blocking = [each.column for each in undecided if each.required or spans[each.column]]
            labelled[task] = 1 if 1 in met.values() else None if blocking or not criteria else 0
            labelled |= {f"{task}:{name}": met[name] for name, each in criteria.items() if each.subtype}
            for column in blocking if labelled[task] is None else ():
                if (span := spans[column]) and span != ANYTHING:
                    self._doubt(row, column, _NEEDS_SEX if span.low == span.high else _STRADDLES)
        return labelled

    def _decide(self, task: Task, name: str, span: Span | None, sex: str | None) -> Verdict:
        """Decided only if every value that the cell allows, for every sex that the row allows, agrees."""
        if span is None:
            return None
        criterion = self._rules.criteria(task)[name]
        measure = self._rules.measures[criterion.column]
        limits = [criterion.abnormal(measure, each) for each in ("M", "F") if sex in (None, each)]
        if all(limit.low <= span.low and span.high <= limit.high for limit in limits):
            return 1
        return 0 if all(span.high < limit.low or limit.high < span.low for limit in limits) else None

    def _span(self, row: Row, column: str) -> Span | None:
        def read(text: str) -> Span | None:
            try:
                return self._read(column, text)
            except UnknownWord as cause:
                self._doubt(row, column, str(cause))
                return ANYTHING

        return self._table.read(row, column, read)

    def _doubt(self, row: Row, column: str, cause: str) -> None:
        rows = self._labels.doubts.setdefault((self._table.columns[column], row[column], cause), [])
        if row.number not in rows[-1:]:
            rows.append(row.number)
