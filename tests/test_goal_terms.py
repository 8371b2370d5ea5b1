"""Each term of a goal has its own distance and its own threshold."""

import numpy as np
import pytest

import hac

# A place, a yaw that is the same every quarter turn, a flag, and a rotation.
SPACE = {"low": [-1] * 8, "high": [1] * 8, "threshold": [0.5, 0.5, 0.1, 0.5, *[0.2] * 4]}
SPACE |= {"groups": [2, 1, 1, 4], "angles": [2], "symmetries": [4], "rotations": [4]}
GOAL = np.array([0, 0, 0, 1, 1, 0, 0, 0.0])


def test_each_term_is_measured_in_its_own_thresholds():
    achieved = np.array([0.6, 0.8, np.pi / 2 - 0.05, 0, -np.cos(0.05), 0, np.sin(0.05), 0])
    space = hac.GoalSpace(**SPACE)
    np.testing.assert_allclose(space.distances(achieved, GOAL), [2, 0.5, 2, 0.5], atol=1e-3)
    assert space.each_reached(achieved, GOAL).tolist() == [False, True, False, True]
    assert hac.GoalSpace(**SPACE, signed=True).distances(achieved, GOAL)[3] > 10
    np.testing.assert_allclose(space.confine(GOAL / 2)[4:], GOAL[4:])


@pytest.mark.parametrize("wrong", [{"rotations": [3]}, {"groups": [4]}, {"symmetries": [2, 2]}])
def test_terms_that_do_not_fit_are_named(wrong):
    with pytest.raises(hac.InputError, match=next(iter(wrong))):
        hac.GoalSpace(**SPACE | wrong)
