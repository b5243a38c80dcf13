"""Tidy summaries over seeds and horizons, the paper's tables, and the check of its claims."""


rule summarise:
    input:
        selections=lambda w: cells("selection.h5", w.experiment, w.recipe),
        evaluations=lambda w: cells("evaluation.h5", w.experiment, w.recipe),
        code=code("summarise.py"),
    output:
        losses=SUMMARY / "losses.csv",
        schedules=SUMMARY / "schedules.csv",
        candidates=SUMMARY / "candidates.csv",
        times=SUMMARY / "times.csv",
        overview=report(
            SUMMARY / "losses.md",
            caption="../report/losses.rst",
            category="Tables",
            labels={"name": "{experiment} losses", "recipe": "{recipe}"},
        ),
    log:
        SUMMARY / "losses.log",
    params:
        settings=summary_settings,
    localrule: True
    message:
        MESSAGE
    conda:
        ENVIRONMENT
    script:
        "../../scripts/summarise.py"


rule gather_certificates:
    input:
        cells=lambda w: cells("certificates.h5", w.experiment, w.recipe),
        code=code("gather_certificates.py"),
    output:
        certificates=report(
            SUMMARY / "certificates.csv",
            caption="../report/certificates.rst",
            category="Tables",
            labels={"name": "{experiment} certificates", "recipe": "{recipe}"},
        ),
        radii=SUMMARY / "radii.csv",
    log:
        SUMMARY / "certificates.log",
    localrule: True
    message:
        MESSAGE
    conda:
        ENVIRONMENT
    script:
        "../../scripts/gather_certificates.py"


rule table:
    input:
        times=lambda w: OUT / TABLES[w.table] / w.recipe / "times.csv",
        code=code("table.py"),
    output:
        csv=report(
            OUT / "tables" / "{recipe}" / "{table}.csv",
            caption="../report/table.rst",
            category="Tables",
            labels={"name": "{table}", "recipe": "{recipe}"},
        ),
        markdown=OUT / "tables" / "{recipe}" / "{table}.md",
        latex=OUT / "tables" / "{recipe}" / "{table}.tex",
    log:
        OUT / "logs" / "{recipe}" / "{table}.log",
    params:
        settings=lambda w: {"experiment": TABLES[w.table]},
    localrule: True
    message:
        MESSAGE
    conda:
        ENVIRONMENT
    script:
        "../../scripts/table.py"


rule check_claims:
    """The paper's claims and step times beside ours, under each recipe."""
    input:
        evaluations=of_each_recipe("evaluation.h5"),
        certificates=of_each_recipe("certificates.h5"),
        quadratics=compared_quadratics,
        times=lambda w: [SUMMARY.parent / r / "times.csv" for r in recipes_of(w.experiment)],
        code=code("check_claims.py"),
    output:
        csv=STUDY / "claims.csv",
        markdown=report(
            STUDY / "claims.md",
            caption="../report/claims.rst",
            category="Claims",
            labels={"name": "{experiment} claims"},
        ),
        times=report(
            STUDY / "step_times.md",
            caption="../report/step_times.rst",
            category="Claims",
            labels={"name": "{experiment} step times"},
        ),
    log:
        STUDY / "claims.log",
    params:
        settings=lambda w: summary_settings(w) | {"caveat": study(w).experiment().caveat()},
    localrule: True
    message:
        MESSAGE
    conda:
        ENVIRONMENT
    script:
        "../../scripts/check_claims.py"


rule summary:
    input:
        summaries("losses.csv"),


rule certificates:
    input:
        summaries("certificates.csv"),


rule tables:
    input:
        table_files(),
        rules.certificates.input,


rule claims:
    input:
        claim_files(),


for target in TABLES:

    rule:
        name:
            target
        input:
            table_files(keep=lambda name: name == target),
