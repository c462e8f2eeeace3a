import numpy as np
import pytest
from scipy.stats import zscore

from geocluster import InputError
from geocluster.geometry.attributes.scores import Scaler, explained_share, mean_scores, missing_rows

VALUES = np.random.default_rng(0).normal(5, 2, 12)
KINDS = np.array(list("aaaaaabbbbcc"), dtype=object)


def scores_of(weights=None, **columns):
    return Scaler.fit(columns, weights).encode(columns)


@pytest.mark.parametrize("unit", [1, 1e-300, 1e300])
def test_numbers_become_z_scores_in_any_unit(unit):
    np.testing.assert_allclose(scores_of(x=VALUES * unit)[0], zscore(VALUES), atol=1e-14)


def test_a_category_counts_as_one_number_and_weights_are_copies():
    copies = np.arange(12) % 4
    scores = scores_of(copies * 1.0, x=VALUES, kind=KINDS).repeat(copies, axis=1)
    np.testing.assert_allclose(
        scores, scores_of(x=VALUES.repeat(copies), kind=KINDS.repeat(copies)), atol=1e-14
    )
    assert scores[1:].var(axis=1).sum() == pytest.approx(1)


def test_rows_with_a_missing_value_shape_nothing():
    columns = {"x": np.append(VALUES, [np.nan, 99, 99]), "kind": np.append(KINDS, ["z", None, " "])}
    assert np.flatnonzero(missing_rows(columns)).tolist() == [12, 13, 14]
    scores = scores_of(**columns)
    assert np.isnan(scores[:, 12:]).any(axis=0).all() and np.array_equal(
        scores[:, :12], scores_of(x=VALUES, kind=KINDS)
    )


def test_centres_decode_to_their_own_units_after_a_trip_through_json():
    columns = {
        "x": VALUES,
        "kind": KINDS,
        "open": (np.arange(12) < 5).astype(object),
        "same": np.full(12, 7.0),
    }
    scaler = Scaler.fit(columns)
    found = scaler.decode(mean_scores(scaler.encode(columns), np.ones(12), np.repeat([0, 1], [8, 4]), 3))
    np.testing.assert_allclose(found["x"], [VALUES[:8].mean(), VALUES[8:].mean(), np.nan])
    np.testing.assert_allclose(found["kind_share"], [0.75, 0.5, np.nan])
    assert found["kind"].tolist() == ["a", "b", None] and found["open"].tolist() == [True, False, None]
    assert found["same"][0] == 7


def test_an_unseen_value_is_equally_far_from_all():
    scores = Scaler.fit({"kind": KINDS}).encode({"kind": np.array(["new", "a", "b ", "c"], dtype=object)})
    assert np.ptp(np.linalg.norm(scores[:, 1:] - scores[:, :1], axis=0)) < 1e-15


@pytest.mark.parametrize(
    ("column", "said", "n_scores"),
    [
        (np.array([0.3, 0.1 + 0.2] * 6), "is constant", 1),
        (np.array(["a"] * 12, dtype=object), "is constant", 1),
        (np.array([f"id{i}" for i in range(12)], dtype=object), "as ids do", 1),
        (np.arange(100.0, 112), "counts the rows", 2),
    ],
)
def test_useless_columns_get_a_notice(column, said, n_scores, caplog):
    assert len(scores_of(x=VALUES, other=column)) == n_scores
    assert "'other'" in caplog.text and said in caplog.text


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (np.ones(5), "constant or holds ids"),
        (np.array([1, np.inf, 2]), "infinite in row 1"),
        (np.full(3, np.nan), "none at all for 'x'"),
        (np.arange(400).repeat(2).astype(str).astype(object), "400 different values"),
    ],
)
def test_unusable_columns_are_refused(column, message):
    with pytest.raises(InputError, match=message):
        Scaler.fit({"x": column})


def test_the_explained_share_is_that_of_an_analysis_of_variance():
    labels = np.array([0, 0, 1, 1, 1, 3, 3, 3, 3, 0, -1, -1])
    within = sum(VALUES[labels == j].var() * (labels == j).sum() for j in (0, 1, 3))
    assert explained_share(scores_of(x=VALUES), np.ones(12), labels) == pytest.approx(
        1 - within / 10 / VALUES[:10].var()
    )
