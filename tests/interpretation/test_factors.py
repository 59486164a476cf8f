from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency
from scipy.stats.contingency import association

import core
from core.interpretation.factors import build_factor_notices, rank_factors


def cluster_by(groups, group=None, **columns):
    """Return a result whose clusters are `groups`."""
    rng = np.random.default_rng(0)
    values = 10 * np.eye(groups.max() + 1)[groups] + rng.normal(0, 0.1, (len(groups), groups.max() + 1))
    spectra = core.Spectra(values, np.arange(values.shape[1]), pd.DataFrame(columns), group=group)
    return core.run(spectra, core.Recipe(preprocess=[], select="none", k=int(groups.max()) + 1))


def get_notice_codes(result):
    return [notice.code for notice in build_factor_notices(rank_factors(result), result.spectra)]


def test_planted_batch_ranks_first_and_random_columns_are_not_significant():
    rng = np.random.default_rng(0)
    batches = rng.permutation(np.arange(90) % 3)
    columns = {f"random {count}": rng.integers(0, count, 90) for count in (2, 3, 5)}
    result = cluster_by(batches, **columns, mass=rng.random(90), Batch=batches)
    factors = rank_factors(result)
    assert factors["factor"][factors["p_value"] <= 0.05].tolist() == ["Batch"]
    assert factors["effect"][0] == pytest.approx(1)
    assert get_notice_codes(result) == ["clusters_follow_acquisition"]


def test_effect_and_p_value_agree_with_scipy():
    rng = np.random.default_rng(1)
    groups = rng.integers(0, 3, 900)
    strong, weak = (np.where(rng.random(900) < rate, groups, rng.integers(0, 4, 900)) for rate in (0.6, 0.05))
    factors = rank_factors(cluster_by(groups, strong=strong, weak=weak)).set_index("factor")
    expected_effect = association(pd.crosstab(groups, strong), method="tschuprow")
    assert factors["effect"]["strong"] == pytest.approx(expected_effect, abs=0.01)
    expected_p_value = chi2_contingency(pd.crosstab(groups, weak)).pvalue
    assert expected_p_value / 2 <= factors["p_value"]["weak"] <= 2 * len(factors) * expected_p_value


def test_replicates_do_not_inflate_significance():
    significant_counts = {"specimen": 0, None: 0}
    for seed in range(20):
        rng, specimens = np.random.default_rng(seed), np.arange(16).repeat(6)
        groups, sites = rng.permutation(np.arange(16) % 2)[specimens], rng.integers(0, 3, 16)[specimens]
        for group in significant_counts:
            factors = rank_factors(cluster_by(groups, group, specimen=specimens, site=sites))
            significant_counts[group] += (factors.set_index("factor")["p_value"]["site"] <= 0.05).item()
    assert significant_counts["specimen"] <= 2
    assert significant_counts[None] >= 8


def test_a_factor_that_varies_within_specimens_is_found():
    specimens, sides = np.arange(20).repeat(2), np.tile([0, 1], 20)
    factors = rank_factors(cluster_by(sides, "specimen", specimen=specimens, side=sides))
    assert factors["factor"][0] == "side"
    assert factors["p_value"][0] < 0.01


def test_parts_of_structured_names_are_factors():
    parts = [(variety, time, run) for variety in ("BRA", "IAC") for time in (0, 3, 8) for run in range(1, 7)]
    names = [f"{variety}{time}_{run}" for variety, time, run in parts]
    factors = rank_factors(cluster_by(pd.factorize(np.array(parts)[:, 1])[0], sample=names))
    assert (factors["factor"][0], factors["example"][0]) == ("name part 2", "0, 3, 8")
    assert factors.set_index("factor")["p_value"][["name part 1", "name part 3"]].min() > 0.05


def test_an_absent_name_part_is_a_level_and_does_not_shift_the_later_parts():
    times = np.tile(np.repeat(["", "3"], 8), 2)
    names = [f"{'AB'[index // 16]}{time}_{index % 8}" for index, time in enumerate(times)]
    best = rank_factors(cluster_by(pd.factorize(times)[0], sample=names)).iloc[0]
    assert (best["example"], best["effect"]) == ("(none), 3", pytest.approx(1))


def test_clusters_that_only_keep_replicates_together_are_reported():
    specimens = np.arange(12).repeat(4)
    result = cluster_by(
        np.random.default_rng(0).permutation(12)[specimens] % 4, "specimen", specimen=specimens
    )
    assert rank_factors(result)["factor"][0] == "specimen"
    assert get_notice_codes(result) == ["clusters_follow_specimens"]


@pytest.mark.parametrize("pattern", ["2026-03-{day} 09:{minute:02}", "{day}.03.2026 09:{minute:02}"])
def test_timestamps_are_grouped_by_day(pattern):
    days = np.arange(40) % 2
    times = [pattern.format(day=20 + day, minute=minute) for minute, day in enumerate(days)]
    result = cluster_by(days, measured=times)
    assert rank_factors(result).iloc[0][["factor", "levels"]].tolist() == ["measured", 2]
    assert get_notice_codes(result) == ["clusters_follow_acquisition"]


def test_drift_along_the_row_order_is_found():
    names = [f"{letter}x" for letter in map(chr, range(0x4E00, 0x4E00 + 60))]
    factors = rank_factors(cluster_by(np.arange(60) // 30, sample=names))
    assert factors["factor"][factors["p_value"] <= 0.05].tolist() == ["row order"]


def test_confounding_with_the_label_is_reported_even_if_the_clusters_differ():
    classes = np.arange(40) // 2 % 2
    result = cluster_by(np.arange(40) % 2, medium=classes, lamp=np.array(["old", "new"])[classes])
    result = replace(result, spectra=replace(result.spectra, label="medium"))
    assert rank_factors(result).set_index("factor")["confounded_with"]["medium"] == ("lamp",)
    assert get_notice_codes(result) == ["confounded_factors"]


def test_calibration_is_confounded_with_the_label_in_ecoli_raman(shared):
    spectra = core.read(shared / "data" / "more" / "ecoli_raman.csv", label="label")
    factors = rank_factors(core.run(spectra, core.Recipe(k=2))).set_index("factor")
    assert factors["confounded_with"]["calibration"] == ("label",)
