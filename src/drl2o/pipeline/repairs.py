"""Three faults of Snakemake that no setting avoids, repaired in its own process."""

import sys
import time
from collections.abc import Callable
from typing import Any

_due: dict[tuple, float] = {}  # when each timer fires


def repair_snakemake() -> None:
    """Wrap the functions at fault. Snakemake has imported them before it reads a Snakefile."""
    module = sys.modules.get
    _wrap(module("snakemake_executor_plugin_slurm"), "query_job_status", _with_bare_states)
    for name in ("render_results", "render_rules", "render_categories"):
        _wrap(module("snakemake.report.html_reporter.data"), name, _safe_in_a_script)
    scheduler = getattr(module("snakemake.scheduling.job_scheduler"), "JobScheduler", None)
    _wrap(scheduler, "_schedule_reevalutation", _one_at_a_time)


def _wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Replace a module's function or a class's method, if this version of Snakemake has it."""
    if original := getattr(owner, name, None):
        setattr(owner, name, lambda *arguments, **options: wrapper(original, *arguments, **options))


def _one_at_a_time(set_timer: Callable[[Any, float], None], scheduler: Any, delay: float) -> None:
    """Each pass of the scheduler sets a timer for another, so every job adds a pass a second."""
    timer, now = (set_timer, id(scheduler), delay), time.monotonic()
    if now >= _due.get(timer, now):
        _due[timer] = now + delay
        set_timer(scheduler, delay)


async def _with_bare_states(query: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """sacct says "CANCELLED by 1000", which the SLURM plugin takes for a job that still runs."""
    states, seconds = await query(*arguments, **options)
    return states and {job: state.partition(" ")[0] for job, state in states.items()}, seconds


def _safe_in_a_script(render: Callable[..., str], *arguments: Any, **options: Any) -> str:
    """The report puts this JSON in a script element, which a title's "</script>" would end."""
    return render(*arguments, **options).replace("<", r"\u003c")
