"""The scan statistic: against brute force on pyproj's distances, and its calibration."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.special import xlogy
from support.chance import ORIGINS, disc, metres_among, metres_from

import geocluster as geo


def poisson_llr(cases, expected, total):
    llr = xlogy(cases, cases / expected) + xlogy(total - cases, (total - cases) / (total - expected))
    return llr * (cases > expected + 1e-9) * (cases >= 2)


def bernoulli_llr(cases, people, all_cases, all_people):
    def likelihood(c, n):
        return xlogy(c, c / n) + xlogy(n - c, 1 - c / n)

    llr = likelihood(cases, people) + likelihood(all_cases - cases, all_people - people)
    return (
        (llr - likelihood(all_cases, all_people))
        * (cases / people > all_cases / all_people + 1e-9)
        * (cases >= 2)
    )


def all_circles(rows, at_risk, max_share=0.5, max_radius=np.inf):
    """Each distinct set of rows that a circle holds."""
    lengths_m = metres_among(rows)
    circles = np.vstack([each <= each[each <= max_radius, None] + 1e-7 for each in lengths_m])
    return np.unique(circles[circles @ at_risk <= max_share * at_risk.sum()], axis=0)


def strongest(zones, llr):
    """The ratios of the best zones that share no row."""
    taken, found = np.zeros(zones.shape[1], dtype=bool), []
    for at in np.argsort(-llr)[: (llr > 0).sum()]:
        if not (zones[at] & taken).any():
            taken |= zones[at]
            found.append((llr[at], zones[at]))
    return found


@pytest.mark.parametrize("origin", ORIGINS.values(), ids=ORIGINS)
@pytest.mark.parametrize(
    ("radius_m", "limits"), [(800, {}), (9e6, {"max_share": 0.3}), (9e6, {"max_radius": 3e6})]
)
def test_the_poisson_model_equals_brute_force(origin, radius_m, limits):
    rng = np.random.default_rng(0)
    rows = disc(rng, 90, radius_m, origin).iloc[[*range(90), *range(10)]].reset_index(drop=True)
    people = rng.uniform(100, 900, 100)
    cases = rng.gamma(people / 100)  # They are fractional, as where cases were shared among areas.
    zones = all_circles(rows, people, **limits)
    llr = poisson_llr(zones @ cases, zones @ people * cases.sum() / people.sum(), cases.sum())
    # Each centre offers only its best circle. A zone is one of its circles if no other row is as near.
    lengths_m = metres_among(rows)[:, None]
    radii_m = np.where(zones, lengths_m, 0).max(axis=2)
    is_around = (radii_m < np.where(zones, np.inf, lengths_m).min(axis=2)) & (
        radii_m <= limits.get("max_radius", np.inf)
    )
    offered = np.unique((is_around * llr).argmax(axis=1)[(is_around * llr).any(axis=1)])
    wanted = strongest(zones[offered], llr[offered])
    model = geo.Scan(cases, population=people, alpha=1, **limits).fit(rows)
    assert model.llr_ == pytest.approx([llr for llr, _ in wanted])
    for number, (_, zone) in enumerate(wanted):
        assert ((model.labels_ == number) == zone).all()
        assert (
            (metres_from(rows, *model.cluster_centers_[number]) <= model.radius_m_[number] + 1e-6) == zone
        ).all()
        risks = [cases[side].sum() / people[side].sum() for side in (zone, ~zone)]
        assert model.relative_risk_[number] == pytest.approx(risks[0] / risks[1])


def test_places_at_one_distance_enter_together():
    rows = pd.DataFrame(
        {"lon": [0, *range(0, 360, 60), *range(0, 360, 30)], "lat": [90] + [89] * 6 + [70] * 12}
    )
    cases, people = np.array([30, 30, 1, 30, 1, 30, 1] + [1] * 12), np.ones(19)
    zones = all_circles(rows, people)
    llr = poisson_llr(zones @ cases, zones @ people * cases.mean(), cases.sum())
    assert geo.Scan(cases, population=people).fit(rows).llr_[0] == pytest.approx(llr.max())


def test_bernoulli_p_values_equal_those_of_every_arrangement():
    rows = disc(np.random.default_rng(3), 14, 1000)
    is_case = np.isin(np.arange(14), np.argsort(metres_among(rows)[0])[[0, 1, 2, 4, 11]])
    zones = all_circles(rows, np.ones(14)).astype(int)
    deals = np.array([np.isin(np.arange(14), each) for each in combinations(range(14), 5)])
    maxima = bernoulli_llr(deals @ zones.T, zones.sum(axis=1), 5, 14).max(axis=1)
    model = geo.Scan(is_case, controls=~is_case, alpha=1, permutations=19_999).fit(rows)
    assert model.llr_[0] == pytest.approx(bernoulli_llr(zones @ is_case, zones.sum(axis=1), 5, 14).max())
    assert model.p_value_[0] == pytest.approx((maxima >= model.llr_[0] - 1e-9).mean(), abs=0.012)


def test_poisson_p_values_equal_those_of_plain_numpy():
    rng = np.random.default_rng(4)
    rows, people = disc(rng, 30, 1000), rng.uniform(1, 9, 30)
    cases, zones = rng.multinomial(9000, people / people.sum()), all_circles(rows, people)
    deals = rng.multinomial(9000, people / people.sum(), 5000)
    maxima = poisson_llr(deals @ zones.T, zones @ people * 9000 / people.sum(), 9000).max(axis=1)
    model = geo.Scan(cases, population=people, alpha=1, permutations=9_999).fit(rows)
    assert model.p_value_ == pytest.approx([(maxima >= llr).mean() for llr in model.llr_], abs=0.03)


@pytest.mark.parametrize("options", [{}, {"max_duration": "3d"}, {"recent": True, "max_duration": "4d"}])
def test_the_permutation_model_equals_brute_force(options):
    rng = np.random.default_rng(0)
    rows = disc(rng, 25, 5000).iloc[rng.integers(25, size=300)].reset_index(drop=True)
    days = rng.integers(9, size=300)
    rows["when"] = pd.Timestamp("2024-03-01", tz="Pacific/Fiji") + pd.to_timedelta(
        days + rng.random(300), "D"
    )
    longest, lasts = int(options.get("max_duration", "9")[0]), [8] if "recent" in options else range(9)
    spans = [
        (days >= first) & (days <= last)
        for last in lasts
        for first in range(max(0, last + 1 - longest), last + 1)
    ]
    circles = all_circles(rows, np.ones(300))
    zones = np.vstack([circles & span for span in spans])
    expected = np.concatenate([circles.sum(axis=1) * span.mean() for span in spans])
    wanted = strongest(zones, poisson_llr(zones.sum(axis=1), expected, 300))
    result = geo.cluster(rows, method="scan", time="when", time_step="1d", alpha=1, **options)
    assert result.centers.llr[:3].tolist() == pytest.approx([llr for llr, _ in wanted[:3]])
    assert ((result.labels == 0) == wanted[0][1]).all()
    assert result.centers.start[0].day == 1 + days[wanted[0][1]].min()
    assert (result.assign(rows).cluster == result.labels).all()


def test_an_outbreak_that_returns_is_found_twice_and_rows_of_no_cases_may_be_left_out():
    rng = np.random.default_rng(0)
    towns = disc(rng, 30, 50_000).assign(people=rng.integers(500, 2000, 30))
    rows = towns.merge(pd.DataFrame({"week": range(20)}), how="cross")
    is_outbreak = (rows.lon == towns.lon[0]) & rows.week.isin([1, 2, 17])
    rows["cases"] = rng.poisson(rows.people / 1000) + 15 * is_outbreak
    options = {"method": "scan", "cases": "cases", "population": "people", "time": "week", "max_duration": 4}
    whole, sparse = (geo.cluster(each, **options).centers for each in (rows, rows[rows.cases > 0]))
    assert whole[["start", "end"]].to_numpy().tolist() == [[1, 2], [17, 17]]
    assert sparse.llr.tolist() == pytest.approx(whole.llr.tolist())


@pytest.mark.parametrize("model", ["poisson", "bernoulli", "permutation"])
def test_p_values_of_noise_are_even(model):
    p_values = []
    for rng in map(np.random.default_rng, range(60)):
        rows, people, is_case = disc(rng, 40, 5000), rng.lognormal(0, 1.5, 40), rng.random(40) < 0.4
        options = {
            "poisson": {"cases": rng.poisson(people), "population": people},
            "bernoulli": {"cases": is_case, "controls": ~is_case},
            "permutation": {"time": rng.integers(5, size=40)},
        }[model]
        p_values.append(geo.Scan(**options, alpha=1, permutations=99).fit(rows).p_value_[0])
    assert (np.array(p_values) <= 0.05).sum() <= 7 and 0.4 < np.mean(p_values) < 0.7


def test_a_weight_is_that_many_copies_and_threads_change_nothing():
    rng = np.random.default_rng(0)
    rows, is_case, copies = disc(rng, 200, 5000), rng.random(200) < 0.3, rng.integers(1, 4, 200)
    weighted = geo.Scan(is_case, controls=~is_case, alpha=1, n_jobs=1).fit(rows, sample_weight=copies)
    each = np.arange(200).repeat(copies)
    copied = geo.Scan(is_case[each], controls=~is_case[each], alpha=1, n_jobs=2).fit(rows.iloc[each])
    assert (weighted.llr_ == copied.llr_).all() and (weighted.p_value_ == copied.p_value_).all()


def test_a_scan_of_hours_is_refused_with_the_limit_to_set():
    rows = disc(np.random.default_rng(0), 5000, 5000).assign(day=np.arange(5000) % 365)
    with pytest.raises(geo.InputError, match=r"hours.*max_radius=.*time_step="):
        geo.cluster(rows, method="scan", time="day")
