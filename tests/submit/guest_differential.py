"""Every script of cases.py ends alike by sbatch and by `submit`, on a real Slurm in the guest."""
import itertools

import pytest

from submit.cases import CASES, SIZES, compare, run_trials

VARIANTS = list(itertools.product(CASES, [True, False], SIZES))


@pytest.fixture(scope="module")
def pairs(request):
    chosen = [item.callspec.params for item in request.session.items if item.module is request.module]
    return run_trials([(params["name"], params["consents"], params["size"]) for params in chosen])


@pytest.mark.parametrize("name, consents, size", VARIANTS)
def test_the_outcome_is_that_of_sbatch(pairs, name, consents, size):
    compare(pairs[name, consents, size], consents, size)
