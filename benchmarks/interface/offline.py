"""The commands that need no node: tables, models and training."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Bench, Row
from benchmarks.interface.timing import Sizes, time_commands

ROWS = (1_000, 100_000)
STUDIES = 24
GRADES = ("none", "trace", "mild", "mild to moderate", "moderate", "severe", "not well seen")


def tables(bench: Bench) -> Iterator[Row]:
    folders = [bench.kept(f"tables-{count}", partial(_write_tables, count)) for count in ROWS]
    yield from time_commands(
        Sizes(bench, folders, *(f"{count:,} rows" for count in ROWS)),
        "labels | measurements.csv --rules ucsf --out labels.csv",
        "evaluate --predictions | predictions.csv --out evaluation",
    )


def models(bench: Bench) -> Iterator[Row]:
    with bench.scratch() as folder:
        yield from time_commands(Sizes(bench, [folder], "no input"), "init", "models list")
        yield from time_commands(
            Sizes(bench, [folder], f"{STUDIES} small phantom studies, tiny networks"),
            f"phantom | phantoms --studies {STUDIES} --seed 777 --clips 6 --size 120x160",
            "dataset | phantoms --out set --labels phantoms/studies.csv --views phantoms/clips.csv",
            "train --epochs 1 | tiny-multiview set --task diastolic --out trained",
            "sweep --trials 2 --epochs 1 | tiny-multiview set --task diastolic --out swept",
            "evaluate | set --models trained",
            "models add | trained",
        )


def _write_tables(count: int, folder: Path) -> None:
    """Predictions of three models, with strata and two studies a patient, and measurements to label."""
    random, numbers = np.random.default_rng(0), np.arange(count)
    shared = {"study_uid": [f"2.25.{each}" for each in numbers], "sex": random.choice(["F", "M"], count)}
    sizes = {
        "lvef": random.uniform(25, 75, count).round(1),
        "lvedvi": random.uniform(35, 100, count).round(1),
    }
    valves = {name: random.choice(GRADES, count) for name in ("mr", "tr", "ar")}
    diastolic = random.choice(["normal", "grade 1", "pseudonormal", "indeterminate"], count)
    measurements = pd.DataFrame({**shared, **sizes, **valves, "diastolic": diastolic})
    measurements.to_csv(folder / "measurements.csv", index=False)
    labels = (random.random(count) < 0.2).astype(int)
    scores = {f"score_{name}": 1 / (1 + np.exp(-random.normal(labels - 1, 1))) for name in "abc"}
    facts = {"patient_id": numbers // 2, "label": labels, "age": random.integers(18, 95, count)}
    split = np.where(numbers // 2 % 5, "test", "dev")
    pd.DataFrame({**shared, **facts, "split": split, **scores}).to_csv(
        folder / "predictions.csv", index=False
    )
