"""One of the paper's tables of step times, as CSV, Markdown and LaTeX."""

from typing import TYPE_CHECKING

from drl2o.pipeline import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

job.start(snakemake)

from tabulate import tabulate

from drl2o.pipeline import storage, tables, timing

table = timing.step_times(tables.read_csv(snakemake.input.times))
printed = timing.as_printed(table)
latex = tabulate(printed, "keys", "latex_booktabs", showindex=False).replace("±", r"$\pm$")
tables.write_csv(snakemake.output.csv, table)
storage.write_text(snakemake.output.markdown, tables.markdown(printed))
storage.write_text(snakemake.output.latex, latex + "\n")
