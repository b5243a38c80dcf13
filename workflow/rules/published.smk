"""Write the published results, and reuse them without training.

They are never a rule's outputs, so their presence does not stop a run from computing afresh.
"""


rule publish_recipe:
    """Replace what was published of this experiment and recipe, and keep the rest."""
    input:
        files=publication,
        jobs=timed_outputs,
        weights=rules.figure6.output,
        sources=STUDY / "files.json",
    output:
        temp(touch(SUMMARY / "published.done")),
    log:
        SUMMARY / "publish.log",
    params:
        settings=publish_settings,
    localrule: True
    message:
        MESSAGE
    conda:
        ENVIRONMENT
    script:
        "../../scripts/publish.py"


rule publish_claims:
    """Set these recipes' claims and step times beside those that were published before."""
    input:
        claims=STUDY / "claims.csv",
        recipes=lambda w: [SUMMARY.parent / r / "published.done" for r in recipes_of(w.experiment)],
    output:
        temp(touch(STUDY / "published.done")),
    log:
        STUDY / "publish.log",
    params:
        settings=lambda w: {"published": str(PUBLISHED), "caveat": study(w).experiment().caveat()},
    localrule: True
    message:
        MESSAGE
    conda:
        ENVIRONMENT
    script:
        "../../scripts/publish_claims.py"


rule publish:
    input:
        expand(STUDY / "published.done", experiment=EXPERIMENTS),


onsuccess:
    forget_publishing()


onerror:
    forget_publishing()


use rule figure as redraw_figure with:
    input:
        data=lambda w: figure_data(w, PUBLISHED),
        code=code("figure.py"),
    output:
        multiext(str(OUT / "redrawn" / "{recipe}" / "{figure}"), ".pdf", ".png"),
    log:
        OUT / "logs" / "{recipe}" / "redrawn-{figure}.log",


rule redraw:
    input:
        require_published,
        figure_files(
            published_plan(),
            "redrawn",
            keep=lambda name: figure_named(name).kind in ("headline", "losses", "solved"),
        ),


rule reevaluate_schedules:
    """The published schedules on regenerated data, beside the published losses."""
    input:
        schedules=PUBLISHED / "{experiment}" / "{recipe}" / "schedules.csv",
        losses=PUBLISHED / "{experiment}" / "{recipe}" / "losses.csv",
        manifest=manifest_file,
        held_out=DATA / "held_out.h5",
        code=code("reevaluate.py", "problem", "algorithm", "baselines"),
    output:
        RUNS / "reevaluated.csv",
    log:
        RUNS / "reevaluated.log",
    params:
        settings=lambda w: cell_settings(w) | {"horizons": CONFIG.horizons(w.experiment, w.recipe)},
    threads: threads_of("reevaluate")
    resources:
        mem_mb=memory_of("reevaluate"),
        runtime=minutes_of("reevaluate"),
    message:
        MESSAGE
    conda:
        ENVIRONMENT
    script:
        "../../scripts/reevaluate.py"


rule reevaluate:
    input:
        require_published,
        tables=[
            file
            for e, r in published_plan()
            for file in expand(RUNS / "reevaluated.csv", experiment=e, recipe=r, seed=CONFIG.seeds)
        ],
        code=code("compare_reevaluated.py"),
    output:
        OUT / "reevaluated.md",
    log:
        OUT / "logs" / "reevaluated.log",
    localrule: True
    message:
        MESSAGE
    conda:
        ENVIRONMENT
    script:
        "../../scripts/compare_reevaluated.py"
