"""One of the paper's tables of step times, as CSV, Markdown and LaTeX."""

from drl2o.pipeline import job

job.start(snakemake)

from tabulate import tabulate

from drl2o.files import write_text
from drl2o.pipeline import tables, timing

table = timing.step_times(tables.read_csv(snakemake.input.times))
printed = timing.as_printed(table)
latex = tabulate(printed, "keys", "latex_booktabs", showindex=False).replace("±", r"$\pm$")
tables.write_csv(snakemake.output.csv, table)
write_text(snakemake.output.markdown, tables.markdown(printed))
write_text(snakemake.output.latex, latex + "\n")
