"""A model's symbolic graphs, written over plain inputs so that the model is left as it was."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from pymc.distributions.distribution import support_point
from pymc.initial_point import make_initial_point_expression
from pymc.logprob.basic import conditional_logp
from pymc.logprob.utils import CheckParameterValue
from pymc.pytensorf import extract_obs_data
from pytensor.graph import Constant, clone_replace, graph_replace, rewrite_graph
from pytensor.graph.traversal import ancestors
from pytensor.tensor.basic import Alloc
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.math import Sum
from pytensor.tensor.random.op import RNGConsumerOp
from pytensor.tensor.random.type import RandomType
from pytensor.tensor.shape import Shape, Shape_i

from bayescheck.inputs.errors import InputError
from bayescheck.inputs.functions import summary
from bayescheck.inputs.quiet import quiet
from bayescheck.validation.model.private import deep_copy, unviewed, without_initial_values
from bayescheck.validation.model.program import Program
from bayescheck.validation.model.ragged import is_ragged
from bayescheck.validation.model.structure import Graph, Variable
from bayescheck.validation.model.template import lift, replaced
from bayescheck.validation.model.variables import dtype_of, is_improper, transform_of

_CANCELLED = 1e-13  # of its largest term: what rounding can leave of a sum that is zero


def require_model(model: Any) -> None:
    if hasattr(model, "free_RVs"):
        return
    kind = type(model)
    if kind.__module__.startswith("bambi"):
        raise InputError(
            "model is a Bambi model: call model.build(), and pass model.backend.model, "
            "which is its pm.Model"
        )
    raise InputError(f"model is a {kind.__name__}, but must be a pm.Model")


def snapshot(model: Any) -> pm.Model:
    """The model as it is now, for results that go on working after they are returned."""
    require_model(model)
    return deep_copy(model)


def unevaluable(model: pm.Model, error: Exception) -> InputError:
    """What to say when PyMC itself fails with `error` on the model's log density."""
    for rv in model.observed_RVs:
        data = extract_obs_data(model.rvs_to_values[rv])
        try:
            pm.logp(rv, data).eval(mode="FAST_COMPILE")
        except Exception:
            return InputError(
                f"PyMC cannot evaluate the log density of {rv.name}, whose data have shape "
                f"{data.shape}. Do its parameters have that shape too? {summary(error)}"
            )
    return InputError(f"PyMC cannot evaluate the model's log density: {summary(error)}")


def require_not_random(model: pm.Model, outputs: Sequence[Variable]) -> None:
    """`outputs` may be random only through the model's own variables."""
    shapes = [v for v in ancestors(outputs) if v.owner and isinstance(v.owner.op, Shape | Shape_i)]
    if any(isinstance(v.type, RandomType) for v in ancestors(outputs, model.basic_RVs + shapes)):
        raise InputError(
            "the model's log density is itself random, as with pm.Minibatch, pm.Simulator or a "
            ".dist() used as a number: give it all the data, and make each unknown a variable"
        )


def hyperparameters(rvs: Sequence[Variable]) -> set[Variable]:
    """The constants that are a distribution's parameters, such as the 7 and 2 of Beta(7, 2)."""

    def constants(variable: Variable) -> list[Variable]:
        node = variable.owner
        if node and isinstance(node.op, DimShuffle | Elemwise) and len(node.inputs) == 1:
            return constants(node.inputs[0])
        return [variable] if isinstance(variable, Constant) else []

    nodes = {v.owner for v in ancestors(rvs) if v.owner}
    random = (node for node in nodes if isinstance(node.op, RNGConsumerOp))
    scalars = (v for node in random for v in node.inputs if v.owner or not getattr(v, "ndim", 1))
    return {constant for variable in scalars for constant in constants(variable)}


def named_constant(value: Any, name: str) -> Any:
    """Floats under a name, which a formula then uses. Anything else stays as it is."""
    is_float = isinstance(value, float) or getattr(value, "dtype", None) == "float64"
    return pt.constant(value, name, dtype="float64") if is_float else value


def start_sampler(model: pm.Model, free: Sequence[Variable], from_prior: bool) -> Program:
    """Generators to values of `free`: PyMC's initial point, or a draw where the prior has one."""
    drawn = {rv: "prior" for rv in model.free_RVs if from_prior and not is_improper(rv)}
    values = make_initial_point_expression(
        free_rvs=model.free_RVs,
        rvs_to_transforms={},
        initval_strategies={**model.rvs_to_initial_values, **drawn},
    )
    return forward_sampler(model, [values[model.free_RVs.index(rv)] for rv in free])


def forward_sampler(model: pm.Model, outputs: Sequence[Variable]) -> Program:
    """Its `draw` gives `outputs` from the prior. A flat variable stays at its start."""
    if flat := {rv: support_point(rv) for rv in model.free_RVs if is_improper(rv)}:
        outputs = graph_replace(list(outputs), flat, strict=False)
    outputs = _lowered(outputs)
    return Program(*lift(generators(outputs), outputs, {}, hyperparameters(model.basic_RVs)))


def generators(outputs: Sequence[Variable]) -> list[Variable]:
    return [v for v in ancestors(outputs) if isinstance(v.type, RandomType) and not v.owner]


def deterministics(model: pm.Model) -> dict[str, Variable]:
    """Those of a fixed shape, with no view, through which named dimensions cannot be lowered."""
    found = {variable.name: _plain(unviewed(variable)) for variable in model.deterministics}
    free = {*model.free_RVs}
    return {name: x for name, x in found.items() if not is_ragged(x, free)}


@quiet()
def with_fixed(
    model: pm.Model, fixed: Mapping[str, ArrayLike], potentials: bool = True
) -> pm.Model:
    """A copy in which these variables are constants, with no density of their own."""
    twin = without_initial_values(model)
    twin.potentials = model.potentials if potentials else []
    return pm.do(twin, fixed, make_interventions_shared=False)


def _like(rv: Variable, tensor: Variable) -> Variable:
    """`tensor` with the named dimensions of `rv`, if that comes from `pymc.dims`."""
    if isinstance(rv.type, pt.TensorType) or not isinstance(tensor.type, pt.TensorType):
        return tensor
    from pytensor.xtensor import as_xtensor

    return as_xtensor(tensor, dims=rv.dims)


def _plain(variable: Variable) -> Variable:
    return pt.as_tensor(variable, allow_xtensor_conversion=True)


def _lowered(outputs: Sequence[Variable]) -> list[Variable]:
    """The same graph with no named dimensions."""
    if not any(hasattr(v.type, "dims") for v in ancestors(outputs)):
        return list(outputs)
    return rewrite_graph(clone_replace([*map(_plain, outputs)]), include=("lower_xtensor",))


def _unsized(logp: Variable) -> Variable:
    """Drop a broadcast to the data's length that changes nothing but would pin the length."""
    while logp.owner and isinstance(logp.owner.op, Alloc):
        if logp.owner.inputs[0].type.shape != logp.type.shape or None in logp.type.shape:
            break
        logp = logp.owner.inputs[0]
    return logp


def _scale_free(terms: list[Variable]) -> list[Variable]:
    """PyMC holds a zero sum to 1e-9 however large its terms, so rounding makes holes in a tail."""
    relaxed = {}
    for check in (v.owner for v in ancestors(terms) if v.owner):
        if isinstance(check.op, CheckParameterValue) and "n_zerosum_axes" in check.op.msg:
            logp, holds = check.inputs
            sums = (v.owner for v in ancestors([holds]) if v.owner and isinstance(v.owner.op, Sum))
            cancel = [(abs(s.out) <= _CANCELLED * abs(s.inputs[0]).max()).all() for s in sums]
            relaxed[check.out] = check.op(logp, holds | pt.all(cancel))
    return graph_replace(terms, relaxed) if relaxed else terms


class Graphs:
    """Graphs over one input for each free variable and one number for each known variable."""

    def __init__(
        self, model: pm.Model, shapes: dict[Variable, tuple[int, ...]], known: dict[Variable, Any]
    ) -> None:
        self.model = model
        self._free = {rv: pt.tensor(dtype=dtype_of(rv), shape=s) for rv, s in shapes.items()}
        slots = {rv: pt.tensor(dtype=x.dtype.name, shape=rv.type.shape) for rv, x in known.items()}
        self._values = {rv: _like(rv, x.astype(rv.dtype)) for rv, x in (self._free | slots).items()}
        self._data = {slots[rv]: value for rv, value in known.items()}
        self._hyperparameters: Collection[Variable] = hyperparameters(model.basic_RVs)

    def over_values(self, expressions: Sequence[Variable]) -> Program:
        """Free values to `expressions` of the model's variables."""
        return self._lift([*self._free.values()], self._substituted(expressions))

    def sampler(self, rv: Variable) -> Program:
        """Free values, and then generators, to a draw of `rv` given its parents."""
        outputs = _lowered(self._substituted([rv.owner.clone().outputs[rv.index]]))
        return self._lift([*self._free.values(), *generators(outputs)], outputs)

    def unconstraining(self) -> Program:
        """Free values to their unconstrained forms."""
        pairs = self._free.items()
        return self.over_values([self._transformed("forward", rv, x) for rv, x in pairs])

    def joint(self, unconstrained: Sequence[tuple[int, ...]]) -> Program:
        """The graphs that `kernels.JointParts` takes apart, given the unconstrained shapes."""
        model, values = self.model, [*self._free.values()]
        try:
            random = {rv: x for rv, x in self._values.items() if rv.owner}  # not a given pm.Data
            logps = conditional_logp(random, warn_rvs=False)
        except (ValueError, NotImplementedError, RuntimeError) as error:
            raise unevaluable(model, error) from error
        terms = [_unsized(logps[self._values[rv]]) for rv in model.basic_RVs]
        terms = _scale_free(terms)
        require_not_random(model, terms + model.potentials)
        zs = [pt.tensor(dtype=x.dtype, shape=s) for x, s in zip(values, unconstrained, strict=True)]
        pairs = list(zip(self._free, zs, strict=True))
        outputs = self._substituted(
            [self._transformed("backward", rv, z) for rv, z in pairs]
            + [self._log_jacobian(rv, z) for rv, z in pairs]
            + model.potentials
        )
        return self._lift(values + zs, outputs[: 2 * len(zs)] + terms + outputs[2 * len(zs) :])

    def by_pymc(self) -> Graph:
        """Free and known values to `model.logp`, with no Jacobian and nothing lifted."""
        model = self.model

        def as_pymc_holds(rv: Variable) -> Variable:
            transform = model.rvs_to_transforms[rv]
            value = transform.forward(rv, *rv.owner.inputs) if transform else rv
            return value.astype(model.rvs_to_values[rv].dtype)

        held = self._substituted([*map(as_pymc_holds, model.free_RVs)])
        values = dict(zip(model.value_vars, held, strict=True))
        logp = replaced([model.logp(jacobian=False)], values)
        return [*self._free.values(), *self._data], _lowered(logp)

    def _transformed(self, direction: str, rv: Variable, value: Variable) -> Variable:
        transform = transform_of(self.model, rv)
        if not transform:
            return value
        return getattr(transform, direction)(_like(rv, value), *rv.owner.inputs)

    def _log_jacobian(self, rv: Variable, z: Variable) -> Variable:
        transform = transform_of(self.model, rv)
        if not transform:
            return pt.constant(0.0, dtype="float64")
        return _plain(transform.log_jac_det(_like(rv, z), *rv.owner.inputs)).sum()

    def _substituted(self, expressions: Sequence[Variable]) -> list[Variable]:
        return graph_replace(list(expressions), self._values, strict=False)

    def _lift(self, inputs: list[Variable], outputs: list[Variable]) -> Program:
        return Program(*lift(inputs, _lowered(outputs), self._data, self._hyperparameters))
