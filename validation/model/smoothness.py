"""Whether an expression has a step or a kink, which a Gauss rule cannot follow, or noise."""

import pytensor.scalar as ps
from pytensor.graph.traversal import ancestors
from pytensor.tensor.math import Argmax
from pytensor.tensor.random.op import RNGConsumerOp
from pytensor.tensor.sort import ArgSortOp, SortOp

from bayescheck.validation.model.density import Density
from bayescheck.validation.model.structure import Variable

ROUGH = (
    *(ps.Switch, ps.Abs, ps.Sign, ps.Clip, ps.Maximum, ps.Minimum, ps.Mod, ps.IntDiv, ps.Trunc),
    *(ps.Floor, ps.Ceil, ps.RoundHalfToEven, ps.RoundHalfAwayFromZero, Argmax, SortOp, ArgSortOp),
)


def is_random(density: Density, expression: Variable) -> bool:
    """Whether it draws numbers of its own, and so is no function of the model's variables."""
    return any(isinstance(v.owner.op, RNGConsumerOp) for v in _steps(density, expression))


def is_smooth(density: Density, expression: Variable) -> bool:
    """In the continuous variables."""

    def is_rough(variable: Variable) -> bool:
        op = getattr(variable.owner.op, "scalar_op", variable.owner.op)
        whole = getattr(variable, "dtype", "float").startswith(("bool", "int", "uint"))
        moves = set(density.parents([variable])) - set(density.discrete)
        return (whole or isinstance(op, ROUGH)) and bool(moves)

    return not any(map(is_rough, _steps(density, expression)))


def _steps(density: Density, expression: Variable) -> list[Variable]:
    stops = density.model.basic_RVs
    return [v for v in ancestors([expression], stops) if v.owner and v not in stops]
