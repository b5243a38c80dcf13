import asyncio
import json
import logging
import re
import subprocess
import sys
import threading
from types import SimpleNamespace

import snakemake_executor_plugin_slurm as slurm
from snakemake.scheduling.job_scheduler import JobScheduler

from drl2o.pipeline.repairs import repair_snakemake


def test_a_job_that_someone_cancelled_counts_as_cancelled():
    repair_snakemake()
    sacct = r"printf '7|CANCELLED by 1000\n8|RUNNING\n'"
    states, _ = asyncio.run(slurm.query_job_status(sacct, logging.getLogger()))
    assert states == {"7": "CANCELLED", "8": "RUNNING"}


def test_the_schedulers_timers_do_not_pile_up_and_are_renewed():
    repair_snakemake()
    scheduler = SimpleNamespace(_open_jobs=threading.Semaphore(0))
    for _ in range(2):
        for _ in range(20):
            JobScheduler._schedule_reevalutation(scheduler, 0.5)
        assert scheduler._open_jobs.acquire(timeout=30)
        assert not scheduler._open_jobs.acquire(timeout=0.1)


def test_the_fork_server_starts_no_thread():
    code = "import os, drl2o.pipeline.preloaded; print(len(os.listdir('/proc/self/task')))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "1"


def test_markup_in_a_title_stays_text_in_the_report(checkout):
    title = "a </script><!--<script> b"
    changes = {"output": "markup", "experiments": {"quadratic": {"shifted": {"title": title}}}}
    figure = checkout.work / "markup/figures/tuned/figure7.png"
    losses = checkout.work / "markup/quadratic/tuned/losses.csv"
    for path in (losses, figure, figure.with_suffix(".pdf")):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    target = str(figure.relative_to(checkout.work))
    checkout.run(target, "--allowed-rules", "figure", "--report", "markup.html", **changes)
    page = (checkout.work / "markup.html").read_text()
    script = re.search(r'id="results">\s*var results = (.*?);\s*</script>', page, re.DOTALL)[1]
    assert "<" not in script and title in json.loads(script)[target]["job_properties"]["params"]
