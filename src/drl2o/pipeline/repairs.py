"""Three faults of Snakemake that no setting avoids, repaired in its own process."""

import functools
import sys
import time
from collections.abc import Callable
from typing import Any


def repair_snakemake() -> None:
    """Wrap the functions at fault. Snakemake has imported them before it reads a Snakefile."""
    _wrap("snakemake_executor_plugin_slurm", "query_job_status", _with_bare_states)
    for name in ("render_results", "render_rules", "render_categories"):
        _wrap("snakemake.report.html_reporter.data", name, _safe_in_a_script)
    if module := sys.modules.get("snakemake.scheduling.job_scheduler"):
        scheduler, name = module.JobScheduler, "_schedule_reevalutation"
        if original := getattr(scheduler, name, None):
            setattr(scheduler, name, _one_at_a_time(original))


def _wrap(module: str, name: str, wrapper: Callable[..., Any]) -> None:
    if original := getattr(sys.modules.get(module), name, None):
        setattr(sys.modules[module], name, functools.partial(wrapper, original))


def _one_at_a_time(set_timer: Callable[[Any, float], None]) -> Callable[[Any, float], None]:
    """Each pass of the scheduler sets a timer for another, so every job adds a pass a second."""
    due: dict[tuple[int, float], float] = {}

    def unless_set(scheduler: Any, delay: float) -> None:
        if (now := time.monotonic()) >= due.get((id(scheduler), delay), now):
            due[id(scheduler), delay] = now + delay
            set_timer(scheduler, delay)

    return unless_set


async def _with_bare_states(query: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """sacct says "CANCELLED by 1000", which the SLURM plugin takes for a job that still runs."""
    states, seconds = await query(*arguments, **options)
    return states and {job: state.partition(" ")[0] for job, state in states.items()}, seconds


def _safe_in_a_script(render: Callable[..., str], *arguments: Any, **options: Any) -> str:
    """The report puts this JSON in a script element, which a title's "</script>" would end."""
    return render(*arguments, **options).replace("<", r"\u003c")
