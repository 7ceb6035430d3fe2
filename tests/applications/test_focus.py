from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from scipy.spatial.distance import pdist
from scipy.stats import multivariate_normal

import tfagents_lite as tfl
from tfagents_lite.applications.focus import branches, formulas, roots
from tfagents_lite.applications.focus.cells import coordinates_of, read_cells, star

POINTS, ARMS = star(4, 600)
TABLE = pd.DataFrame(
    {"Cell": [f"c{n}" for n in range(600)], "UMAP_1": POINTS[:, 0], "UMAP_2": POINTS[:, 1]}
)
BRIEF = {"agents": 1, "episodes": 0, "random_state": 0, "verbose": False}


def test_the_published_weights_are_scipys_scaled_log_density():
    centre, shape = np.float64([0.3, -0.2]), np.float64([-1, 2])
    variance = formulas.published_variance(shape, 1.7)
    np.testing.assert_allclose(variance, 1.7 * (1 + np.exp(shape)) / (2 + np.exp(shape)))
    density = multivariate_normal(centre, np.diag(variance)).logpdf(POINTS)
    expected = (density - density.min()) / np.ptp(density)
    weights = formulas.published_weights(formulas.distances(POINTS, tf.constant(centre), variance))
    fitted = branches.Foci.fitted(centre[None, None], variance.numpy()[None, None], POINTS)
    np.testing.assert_allclose(
        [weights, fitted.weights(POINTS)[:, 0]], [expected] * 2, atol=1e-6, rtol=0
    )


def test_subsets_are_drawn_by_weight_without_replacement():
    drawn = formulas.draw_subsets(
        tf.tile([[0.5, 0.3, 0.2, 0]], [4000, 1]), 2, tf.constant([0, 0])
    ).numpy()
    # The last is left out when the first two come in either order: 0.5 * 0.6 + 0.3 * 5 / 7.
    assert np.mean(~(drawn == 2).any(axis=1)) == pytest.approx(0.3 + 1.5 / 7, abs=0.025)
    assert np.all(drawn[:, 0] != drawn[:, 1]) and drawn.max() == 2


def test_a_subset_keeps_its_size_when_too_few_cells_have_any_weight():
    weights = tf.constant([[0.0, 0, 0, 0, 0], [0, 0, 1, 0, 1]])
    for drawn in formulas.draw_subsets(weights, 3, tf.constant([0, 0])).numpy():
        assert len(set(drawn)) == 3
    assert {2, 4} < set(drawn)


def test_the_published_descriptor_and_reward():
    descriptor, spread = formulas.published_descriptors(
        tf.constant([[0.0], [0], [0], [1.5], [1.5], [3]]), 3
    )
    np.testing.assert_allclose(
        [*descriptor, spread], [1, 0.5, 0, 1, 1.25**0.5, 1.25**0.5], rtol=1e-6
    )
    assert formulas.mean_pairwise_distance(tf.constant([[0.0, 0], [3, 0], [0, 4]])) == 4


def test_merging_puts_each_column_in_one_group_in_any_order():
    line = np.linspace(0, 1, 1000)[:, None]
    columns = -np.abs(line - [0.1, 0.9, 0.11, 0.5, 0.12])
    for order in ([0, 1, 2, 3, 4], [4, 3, 1, 0, 2]):
        mixing = branches.merge(columns[:, order], 0.25, 8, 0.05)
        assert {frozenset(np.compress(group, order)) for group in mixing.T} == {
            frozenset(g) for g in ([0, 2, 4], [1], [3])
        }
    assert branches.merge(columns, 0.25, 2, 0.05).shape == (5, 2)


def test_the_task_is_a_gymnasium_environment_too():
    env = gym.make("tfagents_lite/BranchFocus-v0", data=POINTS, foci=3)
    observation, _ = env.reset(seed=0)
    apart, together = (
        np.float32([*centres, *[0] * 6]) for centres in ([0.7, 0, -0.7, 0, 0, 0.7], [0] * 6)
    )
    outcomes = [env.step(action) for action in (apart, together, apart, apart, apart)]
    assert observation.shape == (3 * 2 * 17,) and [outcome[3] for outcome in outcomes] == [
        False
    ] * 4 + [True]

    # A published focus is so wide that only the mean of many draws shows where it lies.
    observations, rewards, *_ = zip(*(env.unwrapped.step(apart) for _ in range(30)), strict=True)
    descriptors = np.reshape(observations, (30, 3, -1))
    means, deviations = descriptors[..., -4:-2].mean(axis=0), descriptors[..., -2:]
    assert means[0, 0] - means[1, 0] > 0.1 and means[2, 1] - means[:2, 1].mean() > 0.05
    distances = [pdist(foci).mean() for foci in descriptors]
    np.testing.assert_allclose(rewards, distances - deviations.mean(axis=(1, 2)), rtol=1e-5)


@pytest.mark.slow
def test_one_seed_gives_one_result_from_an_array_or_a_frame():
    settings = BRIEF | {"episodes": 40, "method": "published"}
    first, second = tfl.BranchFocus(**settings).fit(POINTS), tfl.BranchFocus(**settings).fit(TABLE)
    np.testing.assert_array_equal(first.transform(POINTS), second.transform(TABLE.iloc[:, ::-1]))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.assign(UMAP_2=1.0), "UMAP_2 is constant"),
        (TABLE.assign(UMAP_1=TABLE.UMAP_1.mask(TABLE.index == 3)), "Row 3.*column UMAP_1"),
        (TABLE[:9], "too few cells: 9"),
        (TABLE.iloc[:, :2], "2 columns of numbers, and there are 1"),
    ],
)
def test_bad_cells_are_named(table, message):
    with pytest.raises(tfl.InputError, match=message):
        tfl.BranchFocus().fit(table)


@pytest.mark.parametrize(
    "saving",
    [{}, {"sep": ";", "decimal": ",", "index": False}, {"sep": "\t", "encoding": "utf-16"}],
)
def test_saved_tables_give_the_same_cells(saving, tmp_path):
    TABLE.to_csv(tmp_path / "cells.csv", **saving)
    for columns in (None, ["umap_1", "Umap 2"]):
        cells = read_cells(tmp_path / "cells.csv", columns, None, None)
        assert list(cells.ids) == list(TABLE.Cell) and np.array_equal(cells.coordinates, POINTS)


def test_row_numbers_and_other_measures_are_not_taken_for_coordinates(tmp_path):
    table = TABLE.rename(columns={"Cell": "name"}).assign(X=range(1, 601), reads=7.5, cell="T")
    table[["X", "reads", "cell", "UMAP_1", "UMAP_2", "name"]].to_csv(tmp_path / "cells.csv")
    cells = read_cells(tmp_path / "cells.csv", None, None, None)
    assert (list(cells.ids), cells.names) == (list(TABLE.Cell), ["UMAP_1", "UMAP_2"])


def test_the_command_annotates_a_copy_and_keeps_ids_as_text(run, result_of, tmp_path):
    anndata = pytest.importorskip("anndata", reason="needs the focus extra")
    source = anndata.AnnData(
        np.ones((600, 3), np.float32), obsm={"X_pca": -POINTS, "X_umap": POINTS}
    )
    source.obs_names, source.obs["kind"] = ["=SUM(A1)", *TABLE.Cell[1:]], pd.Categorical(ARMS)
    source.write_h5ad(tmp_path / "cells.h5ad")
    before = (tmp_path / "cells.h5ad").read_bytes()
    result = result_of("focus cells.h5ad --out found --agents 2 --episodes 0 --root kind=2")

    table, copy = pd.read_csv("found/branches.csv"), anndata.read_h5ad("found/annotated.h5ad")
    assert (tmp_path / "cells.h5ad").read_bytes() == before and copy.X.sum() == 1800
    assert list(table.cell[:2]) == ["'=SUM(A1)", "c1"] and list(copy.obs.kind) == list(ARMS)
    assert copy.obsm["focus_scores"].shape == (600, result["branches"])
    np.testing.assert_allclose(table.filter(like="score"), copy.obsm["focus_scores"], atol=1e-8)
    np.testing.assert_array_equal(
        tfl.BranchFocus.load("found/model.npz").predict(source), table.branch
    )
    assert list(table.groupby(ARMS).pseudotime.mean().rank())[2] == 1
    assert len(list(tmp_path.glob("found/*.png"))) == 3
    for command in (
        "cells.h5ad --out found",
        "found/annotated.h5ad --out found --overwrite",
        "cells.h5ad --embedding tsne",
        "cells.h5ad --root kind=4",
    ):
        assert run(f"focus {command}")[0] == 2


def test_a_column_of_counts_holds_no_root_and_a_diffusion_map_skips_its_steady_state():
    counts = [("n_genes", np.arange(300) + 100)]
    assert roots.rows_of("150", 300, (), counts).tolist() == [150]
    assert roots.rows_of("n_genes=150", 300, (), counts).tolist() == [50]
    cells = SimpleNamespace(obsm={"X_diffmap": np.arange(8.0).reshape(2, 4)})
    assert coordinates_of(cells, None, "diffmap", None)[0].tolist() == [[1, 2], [5, 6]]
