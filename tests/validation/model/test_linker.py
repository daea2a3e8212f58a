"""Our direct calls give what PyTensor's own Python mode gives."""

import numpy as np
import pytensor.tensor as pt
import pytest
from pytensor.graph import vectorize_graph
from pytensor.tensor.random.type import random_generator_type

from bayescheck.validation.model.template import AS_WRITTEN, NUMPY, compile_graph

GRAPHS = {
    "one label": lambda x, z: x[z[0]],
    "labels": lambda x, z: x[z],
    "rows and labels": lambda x, z: x[pt.arange(3), z],
    "a table of labels": lambda x, z: x[z[:, None], z],
    "fill": lambda x, z: pt.alloc(x[0], pt.sum(z * 0) + 2, 4),
    "clip": lambda x, z: pt.clip(x, -0.5, z[:, None] - 1),
    "small integers": lambda x, z: pt.log1p(z.astype("int8")) + pt.sum(z > 0),
    "reductions": lambda x, z: pt.add(x.T.max(1), x.sum(0), x.prod(), pt.all(z > 0)),
}


@pytest.mark.parametrize("name", GRAPHS)
@pytest.mark.parametrize("rows", [1, 5])
def test_against_pytensors_own(name, rows):
    x, z, rng = pt.dmatrix(), pt.lvector(), np.random.default_rng(0)
    batches = {x: pt.tensor(shape=(1 if rows == 1 else None, 3, 4)), z: pt.lmatrix()}
    output = vectorize_graph(GRAPHS[name](x, z), batches)
    values = rng.normal(size=(rows, 3, 4)), rng.integers(3, size=(5, 3))
    ours, theirs = (compile_graph([*batches.values()], [output], m) for m in (NUMPY, AS_WRITTEN))
    np.testing.assert_array_equal(ours(*values)[0], theirs(*values)[0], strict=True)


def test_draws_that_share_a_generator_each_start_from_its_state():
    rng = random_generator_type()
    (_, a), (used, b) = (pt.random.normal(mu, rng=rng, return_next_rng=True) for mu in (0, 5))
    _, after = pt.random.normal(0, rng=used, return_next_rng=True)
    draws = compile_graph([rng], [a, b, after])(np.random.default_rng(3))
    first, second = np.random.default_rng(3).standard_normal(2)
    np.testing.assert_allclose(draws, [first, 5 + first, second])


@pytest.mark.parametrize("holds", [[[True]], [[False]], [[True], [False]], [[True], [True]]])
def test_a_switch_on_a_large_array(holds):
    condition, x, values = pt.col(dtype="bool"), pt.drow(), np.arange(5000.0)[None]
    outputs = [pt.switch(condition, x, -1), pt.switch(condition, -1, x)]
    first, second = compile_graph([condition, x], outputs)(np.array(holds), values)
    np.testing.assert_array_equal(first, np.where(holds, values, -1), strict=True)
    np.testing.assert_array_equal(second, np.where(holds, -1, values), strict=True)
