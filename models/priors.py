"""Putting a user's prior, any `pm.X.dist(...)`, into a model."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from pymc.distributions import transforms
from pymc.distributions.continuous import InterpolatedRV
from pymc.distributions.mixture import MixtureRV
from pymc.distributions.shape_utils import change_dist_size
from pymc.logprob.abstract import MeasurableOp
from pymc.logprob.utils import CheckParameterValue
from pymc.printing import str_for_dist
from pytensor.compile.mode import Mode
from pytensor.graph import graph_replace
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable

from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.observations import common_shape, refuse_column
from bayescheck.inputs.quiet import quiet
from bayescheck.inputs.threads import turn

type Prior = TensorVariable

_HYPERPARAMETERS = {
    "beta": ("alpha", "beta"),
    "dirichlet": ("alpha",),
    "gamma": ("shape", "rate"),
    "invgamma": ("shape", "scale"),
    "inverse_wishart": ("df", "scale"),
    "normal": ("mu", "sigma"),
    "pareto": ("shape", "minimum"),
    "uniform": ("lower", "upper"),
    "vonmises": ("mu", "kappa"),
}
_WRAPPED = {("gamma", "rate"): {"Reciprocal"}}  # PyMC keeps the scale


@contextmanager
def new_model() -> Iterator[pm.Model]:
    """An empty model, which stays apart from any `with pm.Model()` block around the call."""
    with turn(), pm.Model(model=None) as model:
        yield model


def parameter(
    name: str,
    prior: Prior,
    data: Floats,
    lower: ArrayLike = -np.inf,
    upper: ArrayLike = np.inf,
) -> TensorVariable:
    """A copy of `prior` in the current model, one for each group of the data.

    It comes back with an axis added, to meet that group's observations. The likelihood allows
    values from `lower` to `upper`: samplers and optimisers are kept there, but the prior's
    density is left as it is.
    """
    own = shape_of(prior, name)
    refuse_column(data, own, f"a prior on {name} with shape=n")
    groups = common_shape(**{"the data's groups": data.shape[:-1], name: own})
    variable, options = change_dist_size(prior, groups), {}
    if variable.dtype.startswith("float"):
        own_lower, own_upper = support(prior)
        lower, upper = np.maximum(lower, own_lower), np.minimum(upper, own_upper)
        if np.any(lower >= upper):
            raise InputError(f"the prior {describe(prior)} allows no valid value of {name}")
        options["default_transform"] = _transform(lower, upper)
        if np.any((lower > own_lower) | (upper < own_upper)):
            options["initval"] = np.broadcast_to(_inside(lower, upper), groups).copy()
    variable = _register(variable, name, **options)
    return variable[..., None] if groups else variable


def whole_parameter(name: str, prior: Prior, shape: tuple[int, ...]) -> TensorVariable:
    """A copy of `prior` in the current model, as one vector or matrix of this shape."""
    own = shape_of(prior, name)
    if common_shape(**{name: shape, "its prior": own}) != shape:
        raise InputError(f"the prior on {name} has shape {own}, but the data need {shape}")
    size = shape[: len(shape) - prior.owner.op.ndim_supp]
    return _register(change_dist_size(prior, size), name)


def _register(prior: Prior, name: str, **options: Any) -> TensorVariable:
    """A random parameter from outside the model would be drawn afresh at every evaluation."""
    prior = _with_names(_with_constant_tables(prior))
    model, density = pm.modelcontext(None), pm.logp(prior, prior.type(), warn_rvs=False)
    for variable in ancestors([density], blockers=model.free_RVs):
        if _is_random(variable) and variable not in model.free_RVs:
            raise InputError(
                f"the prior on {name} has a random parameter, {describe(variable)}. "
                "Give numbers, or write the hierarchy as a pm.Model of your own"
            )
    return model.register_rv(prior, name, **options)


def _with_constant_tables(prior: Prior) -> Prior:
    """PyMC adds axes to the points of a sized `Interpolated`, and then cannot read them."""
    nodes = (variable.owner for variable in ancestors([prior]) if variable.owner)
    tables = [t for node in nodes if isinstance(node.op, InterpolatedRV) for t in node.inputs[2:]]
    return graph_replace([prior], {t: pt.constant(_value(t)) for t in tables if t.owner})[0]


def _with_names(prior: Prior) -> Prior:
    """Names change no density. They let a rule be written in the hyperparameters."""
    op, named = prior.owner.op, {}
    names = _HYPERPARAMETERS.get(op.name, ())
    for name, value in zip(names, op.dist_params(prior.owner) if names else (), strict=False):
        inputs = [v for v in ancestors([value], pm.modelcontext(None).free_RVs) if not v.owner]
        steps = {str(v.owner.op) for v in ancestors([value]) if v.owner and v.dtype == value.dtype}
        numbers = [v for v in inputs if isinstance(v, pt.TensorConstant)]
        plain = {step for step in steps if not step.startswith(("ExpandDims", "Cast"))}
        if (
            len(inputs) == len(numbers) == 1
            and not numbers[0].name
            and plain == _WRAPPED.get((op.name, name), set())
        ):
            named[numbers[0]] = pt.constant(numbers[0].data, name, dtype=numbers[0].dtype)
    if op.name == "multivariate_normal":
        graph = [*ancestors(op.dist_params(prior.owner), pm.modelcontext(None).free_RVs)]
        inverted = any("MatrixInverse" in str(v.owner.op) for v in graph if v.owner)
        for ndim, name in (1, "mu"), (2, "precision" if inverted else "covariance"):
            arrays = [v for v in graph if isinstance(v, pt.TensorConstant) and v.ndim == ndim]
            if len(arrays) == 1 and not arrays[0].name:
                named[arrays[0]] = pt.constant(arrays[0].data, name, dtype=arrays[0].dtype)
    return graph_replace([prior], named, strict=False)[0] if named else prior


def _is_random(variable: Any) -> bool:
    return isinstance(getattr(getattr(variable, "owner", None), "op", None), MeasurableOp)


def known(values: Floats, name: str | None = None) -> TensorVariable:
    """A constant of the likelihood, or one for each group, shaped as `parameter` shapes its own."""
    return pt.constant(values[..., None] if values.ndim else values, name)


def observed(values: Floats, by: TensorVariable) -> Floats:
    """The data with an axis of observations, repeated for each group that a parameter adds."""
    added = tuple(n or 1 for n in by.type.shape) or (1,)
    shape = common_shape(**{"the data": values.shape, "the groups": added})
    return np.broadcast_to(values, shape).copy()


def shape_of(prior: Prior, name: str = "the parameter") -> tuple[int, ...]:
    """The prior's shape, once it is known to be a distribution with valid parameters."""
    if not _is_random(prior):
        raise InputError(
            f"the prior on {name} is {prior!r}, but must be a PyMC distribution "
            "such as pm.Beta.dist(7, 2)"
        )
    _require_valid(_with_constant_tables(prior))
    static = prior.type.shape
    return static if None not in static else tuple(map(int, _value(prior.shape)))


def support(prior: Prior) -> tuple[Any, Any]:
    """The ends of a prior's support, read from the transform that PyMC would give it."""
    node = prior.owner
    if isinstance(node.op, MixtureRV):
        lowers, uppers = zip(*map(support, node.inputs[2:]), strict=True)
        if len(lowers) == 1:  # the components are along its last axis
            return np.atleast_1d(lowers[0]).min(-1), np.atleast_1d(uppers[0]).max(-1)
        return reduce(np.minimum, lowers), reduce(np.maximum, uppers)
    match transforms._default_transform(node.op, prior):
        case transforms.LogTransform():
            return 0.0, np.inf
        case transforms.LogOddsTransform():
            return 0.0, 1.0
        case transforms.CircularTransform():
            return -np.pi, np.pi
        case transforms.IntervalTransform(args_fn=ends):
            lower, upper = ends(*node.inputs)
            return (
                -np.inf if lower is None else _value(lower).astype(float),
                np.inf if upper is None else _value(upper).astype(float),
            )
    return -np.inf, np.inf


def describe(prior: Prior) -> str:
    return str_for_dist(prior).split(" ~ ")[-1]


def _require_valid(prior: Prior) -> None:
    """PyMC reports a negative scale only later, as a bad starting point."""
    constants = (v.data for v in ancestors([prior]) if isinstance(v, pt.TensorConstant))
    if any(np.isnan(value).any() for value in constants):
        raise InputError(f"the prior {describe(prior)} is invalid: a parameter is not a number")
    if pm.pytensorf.rvs_in_graph(prior.owner.inputs) and not isinstance(prior.owner.op, MixtureRV):
        return  # its parameters are other variables, with no one value to test
    for variable in ancestors([pm.logp(prior, prior.type(), warn_rvs=False)]):
        if variable.owner and isinstance(variable.owner.op, CheckParameterValue):
            for condition in variable.owner.inputs[1:]:
                fixed = not list(pytensor.graph.traversal.explicit_graph_inputs([condition]))
                if fixed and not _value(condition).all():
                    needs = variable.owner.op.msg
                    raise InputError(f"the prior {describe(prior)} is invalid: it needs {needs}")


def _value(expression: Any) -> Any:
    expression = pt.as_tensor(expression)
    if isinstance(expression, pt.TensorConstant):
        return expression.data
    with quiet():
        return pytensor.function([], expression, mode=Mode("py", None))()


def _transform(lower: Floats, upper: Floats) -> Any:
    if np.all(lower == 0) and np.all(upper == np.inf):
        return transforms.log
    if np.all(lower == 0) and np.all(upper == 1):
        return transforms.logodds
    ends = [None if np.isinf(end).all() else pt.constant(np.asarray(end)) for end in (lower, upper)]
    if all(end is None for end in ends):
        return None
    return transforms.Interval(bounds_fn=lambda *_: ends)


def _inside(lower: Floats, upper: Floats) -> Floats:
    """A start between a finite lower end and any upper one."""
    return np.where(np.isinf(upper), lower + np.where(lower > 0, lower, 1), (lower + upper) / 2)
