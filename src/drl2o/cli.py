"""The command line's arguments. JAX loads only when a command runs, so help comes at once."""

import argparse
import logging
import os
import signal
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from drl2o import runtime
from drl2o.errors import InputError, SolverError

SCHEDULE = "a CSV with a row for each step"


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. The status is 1 for bad input or an unsolved instance, 2 for bad usage."""
    if argv is None and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupted)
    parser = _parser()
    words = list(sys.argv[1:] if argv is None else argv)
    for number in {"--epsilon", "--tolerance", "--cvar"} & set(words[:-1]):
        at = words.index(number)  # or argparse takes -1e-3 for an option, and hides the cause
        words[at : at + 2] = ["=".join(words[at : at + 2])]
    arguments, rest = parser.parse_known_args(words)
    if arguments.command == "reproduce":
        os.execv(sys.executable, snakemake_command(arguments.preset, rest))
    if rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    runtime.configure()
    from drl2o import commands

    log, handler = logging.getLogger("drl2o"), logging.StreamHandler()
    log.setLevel(logging.WARNING if arguments.quiet else logging.INFO)
    log.addHandler(handler)
    try:
        return getattr(commands, arguments.command)(arguments) or 0
    except BrokenPipeError:
        sys.stdout = None  # or Python complains again as it exits
        return 1
    except (InputError, SolverError, OSError, MemoryError) as error:
        print(f"drl2o: error: {str(error) or 'out of memory'}", file=sys.stderr)
        return 1
    finally:
        log.removeHandler(handler)


def _interrupted(*_: object) -> None:
    """Exit at once: imports and JAX's garbage collection can swallow a KeyboardInterrupt."""
    try:
        os.write(2, b"drl2o: interrupted\n")
    finally:
        os._exit(130)


def snakemake_command(preset: str | None, arguments: Sequence[str]) -> list[str]:
    """Snakemake on the workflow that came with this package, in the current directory."""
    package = Path(__file__).resolve().parent
    home = package / "_workflow" if (package / "_workflow").is_dir() else package.parents[1]
    arguments = [
        str(home / word) if word.startswith("workflow/") and not Path(word).exists() else word
        for word in arguments
    ]
    # Snakemake keeps only its last --configfile, so the preset joins the user's, before them.
    files = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    files.add_argument("--configfile", "--configfiles", nargs="+", action="extend", default=[])
    found, arguments = files.parse_known_args(arguments)
    configs = [str(home / f"workflow/presets/{preset}.yaml")] * bool(preset) + found.configfile
    options = ["--configfile", *configs] if configs else []
    snakefile = str(home / "Snakefile")
    return [sys.executable, "-m", "snakemake", *options, "--snakefile", snakefile, *arguments]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="drl2o",
        description="Learn step sizes of first-order methods, with a robustness certificate.",
    )
    parser.add_argument("--version", action="version", version=version("drl2o"))
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    learn = command("learn", "learn a schedule for your instances, and certify it")
    solve = command("solve", "solve each instance to a tolerance, with a schedule or without")
    certify = command("certify", "bound a schedule's worst case, robust risk or iterations")
    evaluate = command("evaluate", "list each instance's loss beside the baselines'")
    plot = command("plot", "draw a schedule, its training and its convergence")
    for each in (learn, solve, certify, evaluate, plot):
        add = each.add_argument
        data = "a .npz, HDF5 or MATLAB file of instances, an MPS file, or a folder of MPS files"
        add("--data" if each is plot else "data", metavar="DATA", type=Path, help=data)
        add(
            "--problem", required=each is not plot, help="quadratic, lasso, lp, qp, … or a .py file"
        )
        add("--algorithm", help="momentum, nesterov, fista, … or your own .py file")
        add("--quiet", action="store_true", help="show no progress")
        if each is not plot:
            add("--json", action="store_true", help="print JSON")
    for each in (learn, certify, evaluate):
        default = "the schedule's own, else " * (each is not learn) + "combined for an LP, else gap"
        metrics = f"gap, distance; for an LP residual, combined (default: {default})"
        each.add_argument("--metric", help=metrics)
    for each in (solve, certify, evaluate):
        each.add_argument("--schedule", required=each is not solve, type=Path, help=SCHEDULE)
    for each in (learn, certify):
        _choice(each, "--backend", "the conic solver", "structured", "clarabel", "diffcp")
        tail = "average only the worst share ALPHA of the losses (default: 1, the mean)"
        each.add_argument("--cvar", type=float, metavar="ALPHA", help=tail)
    for each in (learn, solve):
        relative = "add OSQP's relative term to a QP's tolerance"
        each.add_argument("--relative", action="store_true", default=None, help=relative)

    goal = learn.add_mutually_exclusive_group(required=True).add_argument
    goal("--horizon", type=int, metavar="K", help="learn the best K steps")
    goal("--tolerance", type=float, metavar="T", help="learn steps for `solve` to reach T soon")
    add = learn.add_argument
    add("--out", required=True, type=Path, help="the CSV to write; its JSON goes beside it")
    methods = "dr-l2o, l2o, opt-pep, augmented, penalised or a .py file"
    add("--method", help=f"{methods} (default: dr-l2o; to a tolerance, l2o)")
    add("--max-worst-case", type=float, metavar="F", help="as a multiple of the standard step's")
    add("--recipe", help="tuned, paper or blocks (default: tuned; to a tolerance, blocks)")
    add("--epsilon", type=float, help="the radius, from 0 to inf (default: chosen by the recipe)")
    add("--steps", type=int, help="training steps (default: the recipe's)")
    add("--batch-size", type=int, help="instances in a training step (default: the recipe's)")
    add("--block", type=int, help="steps between two tests, when learning to a tolerance")
    add("--margin", type=float, help="the share by which to widen constants that DATA leaves out")
    add("--seed", type=int, default=0, help="of the split and the batches (default: 0)")

    add = solve.add_argument
    add("--out", required=True, type=Path, help="the .npz file to write")
    add("--tolerance", type=float, help="(default: the schedule's, else 1e-6; 1e-4 for LP and QP)")
    add("--max-iterations", type=int, help="for each instance (default: 100000)")
    add("--history", action="store_true", help="also write the residual at each test")

    plot.add_argument("schedule", metavar="SCHEDULE", type=Path, help=SCHEDULE)
    plot.add_argument("--out", required=True, type=Path, help="the .png, .pdf or .svg to write")

    add = certify.add_argument
    add("--epsilon", type=float, help="the radius of the robust risk, from 0 to inf")
    _choice(certify, "--norm", "in which the radius is measured", "unitless", "frobenius")
    _choice(certify, "--loss", "of the last step or of all", "final", "weighted")
    add("--clusters", type=int, help="a quicker upper bound from so many means (default: exact)")
    add("--calibration", type=Path, metavar="FILE", help="unseen instances, for confidence bounds")
    add("--confidence", type=float, help="of those bounds (default: 0.95)")
    add("--quantile", type=float, help="the share of instances to guarantee (default: 0.99)")
    add("--shifted", type=Path, metavar="FILE", help="other instances, to measure their distance")

    evaluate.add_argument("--out", type=Path, help="write the table there instead of printing it")

    reproduce = command("reproduce", "run the paper's workflow; other arguments go to Snakemake")
    reproduce.add_argument(
        "--preset",
        choices=("quick", "full", "grid", "seeds", "shifts"),
        help="a built-in configuration",
    )
    return parser


def _choice(parser: argparse.ArgumentParser, flag: str, meaning: str, *choices: str) -> None:
    help = f"{meaning} (default: {choices[0]})"
    parser.add_argument(flag, choices=choices, default=choices[0], help=help)
