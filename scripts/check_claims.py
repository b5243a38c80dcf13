"""Check the paper's claims about one experiment, and set our step times beside its own."""

from drl2o.pipeline import job

settings = job.start(snakemake)

from pathlib import Path

from drl2o.pipeline import claims, criteria, storage, tables


def of_recipe(paths: list[str], recipe: str) -> list[str]:
    return [path for path in paths if storage.settings(path)["recipe_name"] == recipe]


experiment = snakemake.wildcards.experiment
times = {Path(path).parent.name: tables.read_csv(path) for path in snakemake.input.times}
evidence = {}
for recipe in times:
    certified = of_recipe(snakemake.input.certificates, recipe)
    quadratics = of_recipe(snakemake.input.quadratics, recipe)
    evidence[recipe] = criteria.Evidence(
        tables.gather(of_recipe(snakemake.input.evaluations, recipe), "instances"),
        tables.gather(certified, "certificates"),
        tables.gather(certified, "radii"),
        tables.gather(certified, "test"),
        settings["tolerances"],
        tables.gather(quadratics, "instances") if quadratics else None,
    )

table = claims.check(experiment, evidence)
claims.write(Path(snakemake.output.csv).parent, table, times, settings["caveat"])
