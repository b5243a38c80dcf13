"""Summaries, claims and figures, on made-up losses whose answers are known."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from drl2o.pipeline import claims, criteria, job, tables, timing
from drl2o.plots import curves, images, radii, style

EPSILON = {"l2o": 0.0, "dr-l2o": 0.1, "opt-pep": np.inf}
TITLES = {"shifted": "harder"}
PUBLISHED = Path(__file__).parents[2] / "results/published/lasso/tuned"


def instances(scales, seeds=(0,), groups=40):
    """Each method's losses are its scale, or scales, times those of the same instances."""
    return pd.concat(
        pd.DataFrame(
            {"seed": seed, "horizon": horizon, "method": method, "epsilon": EPSILON[method]}
            | {"selected": True, "set": name, "inside": True, "f_star": -1.0}
            | {"loss": scale * np.linspace(1, 2, 40) / horizon, "group": np.arange(40) % groups}
        )
        for seed in seeds
        for horizon in (1, 2, 3)
        for name in ("test", "shifted")
        for method, scale in scales.items()
    ).reset_index(drop=True)


def finding(rows, *criterion):
    empty = pd.DataFrame()
    return criteria.compare(*criterion).check(criteria.Evidence(rows, empty, empty, empty, [0.5]))


def test_a_diverged_run_stays_in_the_mean_and_is_unsolved():
    scale = np.where(np.arange(40) < 30, 1e-3, np.inf)
    row = tables.summarise(instances({"l2o": scale}), [0.1]).iloc[0]
    assert (row["mean"], row["q90"], row["solved_0.1"]) == (np.inf, np.inf, 0.75)
    assert 1e-3 < row["q10"] < row["median"] < 2e-3


@pytest.mark.parametrize(
    "scale, verdict",
    [
        (0.5, "holds"),
        (2.0, "fails"),
        (1.0, "fails"),
        (np.inf, "fails"),
        (np.tile([0.5, 1.5], 20), "undecided"),
    ],
)
def test_verdicts_follow_the_interval(scale, verdict):
    rows = instances({"dr-l2o": scale, "l2o": 1.0})
    found = finding(rows, "loss", "dr-l2o", "l2o", "test", criteria.EVERY, criteria.BELOW_ONE)
    assert found.verdict == verdict
    assert found.low <= found.value * (1 + 1e-9) and found.value <= found.high * (1 + 1e-9)


def test_dependent_instances_widen_the_interval():
    scales, widths = {"dr-l2o": np.tile([0.2, 0.6, 1.0, 1.4], 10), "l2o": 1.0}, []
    for groups in (40, 4):
        rows = instances(scales, groups=groups)
        found = finding(rows, "loss", "dr-l2o", "l2o", "test", criteria.EVERY, criteria.BELOW_ONE)
        widths.append(found.high - found.low)
    assert widths[1] > 2 * widths[0]


def test_a_seed_that_disagrees_leaves_a_claim_undecided():
    criterion = "loss", "dr-l2o", "l2o", "test", criteria.EVERY, criteria.BELOW_ONE
    scales = enumerate([0.5, 0.5, 1.4])
    rows = pd.concat(instances({"dr-l2o": scale, "l2o": 1.0}, [seed]) for seed, scale in scales)
    found = finding(rows, *criterion)
    assert (found.value, found.verdict) == (pytest.approx(0.8), "undecided")


def test_figures_and_claims_use_the_metric_of_training():
    rows = instances({"dr-l2o": 2.0, "l2o": 1.0})
    rows["trained"] = np.where(rows["method"] == "l2o", 30.0, 3.0)
    found = finding(rows, "loss", "dr-l2o", "l2o", "test", criteria.EVERY, criteria.BELOW_ONE)
    assert found.value == pytest.approx(0.1)
    axes = curves.losses(TITLES, tables.summarise(rows, [])).axes[0]
    assert {y for line in axes.lines for y in line.get_ydata()} == {3.0, 30.0}


def test_a_claim_about_a_method_that_did_not_run_is_not_checked():
    rows = instances({"l2o": 1.0})
    found = finding(rows, "solved", "dr-l2o", "l2o", "test", criteria.EVERY, criteria.POSITIVE)
    assert found.verdict == "not checked"


@pytest.mark.parametrize(
    "robust, verdicts",
    [
        ([2, 3], ["holds", "holds"]),
        ([3, 2], ["fails", "holds"]),
        ([2, 9], ["holds", "fails"]),
        ([2, np.nan], ["not checked", "not checked"]),
    ],
)
def test_proposition_2(robust, verdicts):
    radii = pd.DataFrame(
        {"seed": 0, "horizon": 1, "method": ["l2o", "dr-l2o", "dr-l2o", "opt-pep"]}
        | {"epsilon": [0, 1, 2, np.inf], "robust": [7, *robust, 4], "empirical": 1, "worst_case": 5}
    )
    evidence = criteria.Evidence(None, None, radii, None, [])
    about = next(checks for key, checks in claims.GENERAL.items() if key[0] == "Proposition 2")
    assert [criterion.check(evidence).verdict for criterion in about] == verdicts


def test_one_horizon_does_not_decide_a_ratio():
    rows = instances({"dr-l2o": 2.0, "l2o": 1.0})
    rows.loc[(rows["method"] == "l2o") & (rows["horizon"] == 3), "loss"] = 1e9
    found = finding(rows, "loss", "dr-l2o", "l2o", "test", criteria.EVERY, criteria.ABOVE_ONE)
    assert (found.value, *found[3:]) == (pytest.approx(2), "holds", 2, 3)


def test_the_trend_is_from_the_middle_horizon_to_the_last():
    evidence = criteria.Evidence(instances({"l2o": 1.0}), None, None, None, [])
    found = criteria.trend("l2o", criteria.ABOVE_ONE).check(evidence)
    assert (found.value, found.verdict) == (pytest.approx(2 / 3), "fails")


def test_two_experiments_are_compared_on_independent_resamples():
    def degraded(factor):
        rows = instances({"l2o": 1.0})
        return rows.assign(loss=rows["loss"] * np.where(rows["set"] == "shifted", factor, 1))

    check = criteria.degrades_more_than_on_quadratics("l2o").check
    evidence = criteria.Evidence(degraded(30), None, None, None, [])
    found = check(evidence._replace(quadratics=degraded(10).query("group < 25")))
    assert found.verdict == "holds" and found.low < 2.8 < found.value < 3.2 < found.high
    assert check(evidence).verdict == "not checked"


@pytest.mark.parametrize(("worst_case", "verdict"), [(2.0, "holds"), (1.0, "fails")])
def test_theorem_2_is_checked_at_its_worst_horizon(worst_case, verdict):
    bounds = pd.DataFrame({"seed": 0, "horizon": [1, 2, 3], "method": "opt-pep"})
    test = instances({"dr-l2o": 1.0}).query("set == 'test'")
    evidence = criteria.Evidence(None, bounds.assign(worst_case=worst_case), None, test, [])
    found = criteria.under_bound("opt-pep", "worst_case", "").check(evidence)
    assert (found.value, found.verdict) == (pytest.approx(1.5 / worst_case), verdict)


def test_step_times_pool_the_seeds_and_stand_beside_the_papers():
    times = pd.DataFrame({"method": "dr-l2o", "horizon": 5, "seconds": [1, 3], "deviation": 0.0})
    assert timing.step_times(times).iloc[0].tolist() == ["dr-l2o", 5, 2, 2]
    assert timing.beside_paper("lasso", {"a": times}).iloc[0].tolist() == ["DR-L2O", 5, 0.825, 2]


def test_a_horizon_that_a_recipe_left_out_is_an_empty_cell():
    times = pd.DataFrame({"method": "l2o", "horizon": [1, 5], "seconds": 1 / 3, "deviation": 0.0})
    text = tables.markdown(timing.beside_paper("lasso", {"a": times, "b": times[1:]}))
    cells = [cell.strip() for cell in text.splitlines()[2].split("|")[1:-1]]
    assert cells == ["L2O", "1", "0.006", "0.333", ""] and "0.3333" not in text


@pytest.mark.parametrize("scale", [1e30, np.inf])
def test_a_diverging_method_is_marked_and_does_not_flatten_the_others(scale):
    rows = instances({"l2o": scale, "dr-l2o": 1.0, "opt-pep": 2.0}, seeds=(0, 1))
    axes = curves.headline(TITLES, tables.summarise(rows, [])).axes[1]
    assert axes.get_ylim()[1] < 1e4
    (arrows,) = [line for line in axes.lines if line.get_label() == style.OFF_SCALE]
    assert list(arrows.get_xdata()) == [1, 2, 3]
    assert sum(line.get_linewidth() == 0.4 for line in axes.lines) == 6  # a hairline a seed


def test_the_shift_figure_has_a_row_a_kind_marks_the_held_out_and_shows_the_seeds():
    rows = instances({"l2o": 1.0}, seeds=(0, 1)).query("set == 'test' & horizon == 1")
    sets = {"test": 9, "sweep=1": 1, "sweep=2": 2, "noise=0": 1, "noise=1e-05": 4}
    losses = tables.summarise(
        pd.concat(rows.assign(set=name, loss=(1 + rows["seed"]) * k) for name, k in sets.items()),
        [],
    )
    titles = {"sweep": "Size", "absent": "Not in these results", "noise": "Noise"}
    size, noise = curves.shift(titles, losses, dict.fromkeys(titles, 1), ["noise"]).axes
    assert (size.get_xlabel(), size.get_title()) == ("Size", "K = 1")
    assert (noise.get_xlabel(), noise.get_title()) == ("Noise", f"K = 1, {curves.HELD_OUT}")
    assert noise.lines[0].get_xydata().tolist() == [[0, 1.5], [1e-5, 6]]
    assert set(noise.collections[0].get_paths()[0].vertices[:, 1]) == {1, 2, 4, 8}
    assert "=" not in tables.overview(losses)


def test_the_frontier_names_every_radius_and_no_two_labels_overlap():
    losses, risks = (tables.read_csv(PUBLISHED / f"{name}.csv") for name in ("losses", "radii"))
    figure = radii.frontier({"shifted": "", "second_shift": ""}, losses, risks)
    figure.draw_without_rendering()
    labels = figure.axes[-1].get_yticklabels()
    epsilons = np.unique(risks.query("method == 'dr-l2o'")["epsilon"])
    assert [float(text.get_text()) for text in labels] == pytest.approx(epsilons)
    boxes = [text.get_window_extent() for text in labels]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


@pytest.mark.parametrize("length", [3, 25, 50])
def test_a_legend_stays_inside_its_figure(length):
    figure = Figure((7.5, 4), layout="constrained")
    figure.subplots().plot(np.eye(7), label=[letter * length for letter in "abcdefg"])
    style.legend(figure)
    figure.draw_without_rendering()
    (legend,) = figure.legends
    assert len(legend.get_texts()) == 7
    assert 0 <= legend.get_window_extent().x0 < legend.get_window_extent().x1 <= figure.bbox.x1


def test_the_labels_of_a_short_logarithmic_axis_do_not_collide(tmp_path):
    figure = Figure((2.2, 2), layout="constrained")
    axes = figure.subplots()
    axes.set(xscale="log", xlim=(2.2e-7, 8e-7))
    style.save(figure, [str(tmp_path / "figure.png")])
    labels = [text for text in axes.get_xticklabels() if 2.2e-7 <= text.get_position()[0] <= 8e-7]
    boxes = [text.get_window_extent() for text in labels]
    assert len(boxes) > 1 and all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_restored_images_follow_the_papers_order():
    names = ["original", "corrupted", "optimum", "l2o", "dr-l2o", "opt-pep"]
    restored = {
        name: {
            "images": {n: np.full((2, channels, 4, 4), i / 10) for i, n in enumerate(names)},
            "psnr": dict.fromkeys(names[3:], [30, 20]),
            "horizon": 10,
        }
        for name, channels in (("test", 1), ("shifted", 3))
    }
    figure = images.reconstructions(TITLES, restored)
    assert [10 * axes.images[0].get_array().max() for axes in figure.axes] == [0, 1, 2, 5, 3, 4] * 2


def test_a_second_run_on_one_folder_is_refused(tmp_path):
    job.lock(tmp_path)
    with pytest.raises(SystemExit, match="Another run"):
        job.lock(tmp_path)
