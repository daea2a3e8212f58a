import numpy as np
import pytest

from bayescheck.validation.marginalised.elimination import Elimination
from bayescheck.validation.marginalised.sparsity import dependence


@pytest.mark.parametrize("seed", range(40))
def test_sparse_least_squares_agree_with_dense(seed):
    rng = np.random.default_rng(seed)
    width, height, fill = rng.integers(1, 40), rng.integers(1, 90), rng.choice([0.02, 0.1, 0.6])
    pattern = np.vstack(
        [rng.random((height, width + 1)) < fill, np.eye(width, width + 1, dtype=bool)]
    )
    pattern[:, -1] = True
    matrices, rows = rng.normal(size=(3, *pattern.shape)) * pattern, rng.random((5, width)) < 0.3
    triangle = Elimination(*pattern.nonzero(), width).factor(matrices[:, pattern].T)
    variances = triangle.variances(*rows.nonzero(), np.ones((rows.sum(), 3)), 5)
    for i, matrix in enumerate(matrices):
        a, b = matrix[:, :-1], matrix[:, -1]
        x, inverse = np.linalg.lstsq(a, -b)[0], np.linalg.pinv(a)
        assert triangle.solve(np.zeros((width, 1)))[:, i] == pytest.approx(x, rel=1e-7, abs=1e-9)
        assert triangle.misfit[i] == pytest.approx(np.sum((a @ x + b) ** 2))
        assert triangle.log_pivots[:, i].sum() == pytest.approx(np.log(np.linalg.svdvals(a)).sum())
        assert variances[:, i] == pytest.approx(np.sum((rows @ inverse) ** 2, axis=1))


def test_the_work_on_a_chain_is_linear_in_its_length():
    def work(n):
        steps = np.arange(n)
        rows = np.concatenate([steps, steps[1:], steps])
        return Elimination(rows, np.concatenate([steps, steps[:-1], 0 * steps + n]), n).work

    assert work(4000) < 4.2 * work(1000)


@pytest.mark.parametrize("width", [1, 2, 7, 8, 9, 65, 700])
def test_group_testing_finds_every_dependence(width):
    pattern = np.random.default_rng(width).random((50, width)) < 2 / width
    found = dependence(lambda moved: moved @ pattern.T, 50, width)
    assert (found.toarray() == pattern).all()
