"""Runs a scene over a grid of settings, into one table."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import closing
from math import prod
from typing import Any

import numpy as np

from ecs_swarm import kernels
from ecs_swarm.core.errors import InputError, RunError
from ecs_swarm.io.files import check_outputs, require
from ecs_swarm.io.tables import TableWriter, check_table_name, read_rows
from ecs_swarm.runs.design import Design, Plan
from ecs_swarm.runs.interrupts import deferred_interrupt
from ecs_swarm.runs.progress import progress_bar
from ecs_swarm.runs.workers import locally, on_cluster
from ecs_swarm.scene.loading import PathLike, load_scene
from ecs_swarm.scene.scene import Scene

MOST_RUNS = 1_000_000
log = logging.getLogger("ecs_swarm")


def sweep(
    scene: Scene | PathLike,
    vary: Mapping[str, Sequence[Any]],
    out: PathLike,
    *,
    progress: bool = False,
    **options: Any,
) -> None:
    """Run every combination of `vary`, which maps dotted paths to values, and write a table.

    `options` are the command's flags: `replicates`, `burn_in`, `every`, `workers`, `scheduler`
    and `force`. The same call goes on with an unfinished table. If runs fail, the others finish
    and a `RunError` follows. Workers are spawned, so a script needs its `__main__` guard.
    """
    plan = Plan.checked({"out": out, **options})
    choices = {path: [_plain(value) for value in values] for path, values in vary.items()}
    total = prod(map(len, choices.values())) * plan.replicates
    if not 0 < total <= MOST_RUNS:
        raise InputError(
            f"a sweep has from 1 to {MOST_RUNS:,} runs, not {total:,}: vary fewer values"
        )
    if plan.scheduler:
        require("distributed", "A sweep on a cluster")
        if plan.workers:
            raise InputError("--workers is for this machine: leave it out with --scheduler")
    scene = scene if isinstance(scene, Scene) else load_scene(scene)
    check_outputs([plan.out], [], scene.files, force=True)
    check_table_name(plan.out)
    design = Design(scene, choices, plan, progress)

    rows = design.finished_rows() if plan.out.exists() and not plan.force else []
    done = {int(row["run"]) for row in rows}
    left = total - sum(run < total for run in done)
    if done:
        log.info(f"{plan.out} has {total - left:,} of the {total:,} runs already.")
    trials = (trial for trial in design.trials() if trial.run not in done)
    failures = 0
    with deferred_interrupt() as stop, progress_bar("runs", left, progress) as advance:
        if plan.scheduler:
            outcomes = on_cluster(trials, plan.scheduler, stop)
        else:
            outcomes = locally(trials, plan.workers or kernels.threads.count, stop)
        table = TableWriter(plan.out, rows)
        with closing(outcomes):
            for trial, means in outcomes:
                if isinstance(means, str):
                    failures += 1
                    settings = "".join(f", {path}={value}" for path, value in trial.varied.items())
                    log.error(f"run {trial.run} (seed {trial.seed}{settings}) failed: {means}")
                else:
                    labels = trial.labels(design.fingerprint)
                    table.append([labels | {"swarm": name} | own for name, own in means.items()])
                advance()
        table.rewrite(sorted(read_rows(plan.out), key=lambda row: int(row["run"])))
    if failures:
        raise RunError(
            f"{failures:,} of {total:,} runs failed. The others are in {plan.out}, "
            "and the same command tries these again"
        )


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value
