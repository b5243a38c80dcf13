"""The paper's figures and the further ones, each as PDF and PNG."""


rule figure:
    input:
        data=figure_data,
        code=code("figure.py"),
    output:
        OUT / "figures" / "{recipe}" / "{figure}.pdf",
        report(
            OUT / "figures" / "{recipe}" / "{figure}.png",
            caption="../report/figure.rst",
            category="Figures",
            labels={"name": "{figure}", "recipe": "{recipe}"},
        ),
    log:
        OUT / "logs" / "{recipe}" / "{figure}.log",
    params:
        settings=figure_settings,
    localrule: True
    message:
        MESSAGE
    conda:
        ENVIRONMENT
    script:
        "../../scripts/figure.py"


rule figure6:
    """The weights of the training loss, which depend on no result."""
    input:
        code=code("weights.py"),
    output:
        OUT / "figures" / "figure6.pdf",
        report(
            OUT / "figures" / "figure6.png",
            caption="../report/weights.rst",
            category="Figures",
            labels={"name": "figure6", "recipe": "paper"},
        ),
    log:
        OUT / "logs" / "figure6.log",
    localrule: True
    message:
        MESSAGE
    conda:
        ENVIRONMENT
    script:
        "../../scripts/weights.py"


rule figures:
    input:
        figure_files(),
        rules.figure6.output,


for target in FIGURES:

    rule:
        name:
            target
        input:
            figure_files(keep=lambda name: name == target),
