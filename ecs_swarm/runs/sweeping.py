"""Runs a scene over a grid of settings, into one table."""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from hashlib import blake2b
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from ecs_swarm import kernels
from ecs_swarm.core.errors import InputError, RunError
from ecs_swarm.core.streams import stream
from ecs_swarm.io.files import check_outputs, require
from ecs_swarm.io.tables import Row, TableWriter, check_table_name, read_rows
from ecs_swarm.runs.interrupts import deferred_interrupt
from ecs_swarm.runs.options import Options
from ecs_swarm.runs.progress import progress_bar
from ecs_swarm.runs.trials import Trial
from ecs_swarm.runs.workers import locally, on_cluster
from ecs_swarm.scene.loading import PathLike, load_scene, pack, unpack
from ecs_swarm.scene.scene import Scene

MOST_RUNS = 1_000_000
log = logging.getLogger("ecs_swarm")


class Plan(Options):
    out: Path
    replicates: PositiveInt = 1
    burn_in: NonNegativeInt | None = None
    every: PositiveInt = 1
    workers: PositiveInt | None = None
    scheduler: str | None = None
    force: bool = False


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
    design = Design(scene, choices, plan)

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


class Design:
    """The runs of a sweep. Making one checks every combination."""

    def __init__(self, scene: Scene, choices: dict[str, list[Any]], plan: Plan) -> None:
        self._plan, self._packed = plan, pack(scene)
        self._combinations: list[tuple[dict[str, Any], int, int, int]] = []
        for values in product(*choices.values()):
            varied = dict(zip(choices, values))
            source = " ".join(
                [str(scene._path or "scene"), *(f"{p}={v}" for p, v in varied.items())]
            )
            one = unpack(self._packed, source, varied)
            burn_in = one.ticks // 2 if plan.burn_in is None else plan.burn_in
            if burn_in >= one.ticks:
                raise InputError(
                    f"{source}: a burn-in of {burn_in} leaves none of its {one.ticks} ticks to "
                    "average: lower --burn-in, or raise --ticks"
                )
            self._combinations.append((varied, one.seed, one.ticks, burn_in))
        # Without defaults, so that a later release's new fields don't make it another sweep.
        looks = {"view", "description", "json_schema"}
        model = scene.model_dump(mode="json", exclude=looks, exclude_defaults=True)
        sources = [file.source for file in scene._catalog.files.values()]
        identity = json.dumps([model, sources, choices, plan.burn_in, plan.every])
        #: Tells this sweep's rows from another's. The letter keeps it from passing for a number.
        self.fingerprint = "s" + blake2b(identity.encode(), digest_size=4).hexdigest()

    def trials(self) -> Iterator[Trial]:
        """Replicate by replicate, so that a sweep can be extended with more of them."""
        pairs = product(range(self._plan.replicates), self._combinations)
        for run, (replicate, (varied, seed, ticks, burn_in)) in enumerate(pairs):
            if replicate:
                seed = int(stream(seed, "replicate", replicate).integers(10**12))
            yield Trial(
                run, replicate, seed, varied, ticks, burn_in, self._plan.every, self._packed
            )

    def finished_rows(self) -> list[Row]:
        path = self._plan.out
        try:
            rows: list[Row] = [*read_rows(path)]
        except InputError:
            rows = []
        is_ours = rows and all(row.get("sweep") == self.fingerprint for row in rows)
        if not is_ours and path.stat().st_size:
            raise InputError(
                f"{path} exists, and is not from this same scene, plugins and settings: "
                "choose another name, or pass --force"
            )
        return rows


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value
