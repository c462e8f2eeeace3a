import numpy as np

from geocluster.algorithms.assignment.links import Links


def test_lists_are_sorted_down_to_the_last_bit():
    rng = np.random.default_rng(0)
    table = rng.choice([0, 1e-300, 1, 3e9], (20, 300)) * (1 + 2.0**-52 * rng.integers(900, size=(20, 300)))
    reach = rng.choice([-1, 0, 2, np.inf], 20)
    lists = Links.of_table(table, reach).sorted()
    for row, sites in enumerate(np.split(lists.targets, lists.starts[1:-1])):
        order = np.argsort(table[row], kind="stable")
        assert sites.tolist() == order[table[row, order] <= reach[row]].tolist()
    assert (lists.costs == table[lists.rows, lists.targets]).all()
