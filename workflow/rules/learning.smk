"""Training, selection, evaluation and certificates, for one seed, recipe and horizon."""


rule open:
    """The opening round, from which every radius goes on."""
    input:
        training=DATA / "training.h5",
        copies=copies_file,
        code=code("open.py", "problem", "algorithm"),
    output:
        CELL / "opening" / "{algorithm}.h5",
    log:
        CELL / "opening" / "{algorithm}.log",
    benchmark:
        CELL / "opening" / "{algorithm}.tsv"
    params:
        settings=lambda w: fit_settings(w) | {"algorithm": opening_algorithm(w)},
    threads: threads_of("open")
    resources:
        mem_mb=memory_of("open"),
        runtime=minutes_of("open"),
    message:
        MESSAGE
    conda:
        ENVIRONMENT
    script:
        "../../scripts/open.py"


rule train:
    """One method at one radius, over the recipe's grid. With a gpu resource, all at once."""
    input:
        training=DATA / "training.h5",
        copies=copies_file,
        opening=opening_file,
        code=code("train.py", "problem", "algorithm"),
    output:
        CELL / "train" / "{run}.h5",
    log:
        CELL / "train" / "{run}.log",
    benchmark:
        CELL / "train" / "{run}.tsv"
    params:
        settings=train_settings,
    threads: threads_of("train")
    resources:
        mem_mb=memory_of("train"),
        runtime=minutes_of("train"),
    message:
        MESSAGE
    conda:
        ENVIRONMENT
    script:
        "../../scripts/train.py"


rule select:
    """Each method's best run, and DR-L2O's best at each radius."""
    input:
        runs=lambda w: [CELL / "train" / f"{run}.h5" for run in run_names(w)],
        training=DATA / "training.h5",
        stressed=stressed_file,
        code=code("selection.py", "problem", "algorithm"),
    output:
        CELL / "selection.h5",
    log:
        CELL / "selection.log",
    benchmark:
        CELL / "selection.tsv"
    params:
        settings=cell_settings,
    threads: threads_of("select")
    resources:
        mem_mb=memory_of("select"),
        runtime=minutes_of("select"),
    message:
        MESSAGE
    conda:
        ENVIRONMENT
    script:
        "../../scripts/selection.py"


rule evaluate:
    """The loss of each held-out instance, under the schedules and the baselines."""
    input:
        selection=CELL / "selection.h5",
        held_out=DATA / "held_out.h5",
        code=code("evaluate.py", "problem", "algorithm", "baselines"),
    output:
        CELL / "evaluation.h5",
    log:
        CELL / "evaluation.log",
    benchmark:
        CELL / "evaluation.tsv"
    params:
        settings=cell_settings,
    threads: threads_of("evaluate")
    resources:
        mem_mb=memory_of("evaluate"),
        runtime=minutes_of("evaluate"),
    message:
        MESSAGE
    conda:
        ENVIRONMENT
    script:
        "../../scripts/evaluate.py"


rule certify:
    """A certificate for each selected schedule, and the risks of each radius's schedule."""
    input:
        selection=CELL / "selection.h5",
        training=DATA / "training.h5",
        held_out=DATA / "held_out.h5",
        code=code("certify.py", "problem", "algorithm"),
    output:
        CELL / "certificates.h5",
    log:
        CELL / "certificates.log",
    benchmark:
        CELL / "certificates.tsv"
    params:
        settings=certify_settings,
    threads: threads_of("certify")
    resources:
        mem_mb=memory_of("certify"),
        runtime=minutes_of("certify"),
    message:
        MESSAGE
    conda:
        ENVIRONMENT
    script:
        "../../scripts/certify.py"


rule reconstruct:
    """Images restored by the schedules of the largest horizon."""
    input:
        selection=last_selection,
        held_out=DATA / "held_out.h5",
        code=code("reconstruct.py", "problem", "algorithm"),
    output:
        RUNS / "reconstructions.h5",
    log:
        RUNS / "reconstructions.log",
    benchmark:
        RUNS / "reconstructions.tsv"
    params:
        settings=cell_settings,
    threads: threads_of("reconstruct")
    resources:
        mem_mb=memory_of("reconstruct"),
        runtime=minutes_of("reconstruct"),
    message:
        MESSAGE
    conda:
        ENVIRONMENT
    script:
        "../../scripts/reconstruct.py"
