"""A PyMC model's log density, on many points at once."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from functools import cached_property
from math import prod
from typing import Any, Protocol, Self

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from pymc.distributions.distribution import support_point
from pymc.pytensorf import extract_obs_data
from pytensor.gradient import NullTypeGradError
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable
from pytensor.tensor.blockwise import Blockwise

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.quiet import quiet
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.model import graphs, kernels, mass, private
from bayescheck.validation.model.audit import require_pymcs_density
from bayescheck.validation.model.program import Program
from bayescheck.validation.model.template import building
from bayescheck.validation.model.variables import (
    dtype_of,
    has_point_mass,
    is_cut_between_counts,
    is_discrete,
    is_elementary,
    is_flat,
    is_normalised,
    is_simplex,
    symbolic_bounds,
)
from bayescheck.validation.results.labels import Coords

_NUMBA_PAYS_FROM = _LOOP_COST = 20_000  # elements in one evaluation


class Evaluator(Protocol):
    """The values of some expressions at each point, with the data of `density` if one is given."""

    def __call__(
        self, point: Mapping[str, ArrayLike], density: "Density" = ...
    ) -> list[Floats]: ...


class Density(LogDensity):
    """The log joint of a PyMC `model`. Variables in `given` are held fixed, as data are.

    `given` may also name a `pm.Data` that potentials read, which then counts among the `data`.
    """

    @building()
    def __init__(self, model: pm.Model, given: Mapping[str, ArrayLike] | None = None) -> None:
        graphs.require_model(model)
        given = given or {}
        self.model = model
        self.term_names = [v.name for v in model.basic_RVs + model.potentials]
        self.variables = {rv.name: rv for rv in model.free_RVs if rv.name not in given}
        if not self.variables:
            raise InputError("the model has no free variables, so it has no posterior")
        if cut := [name for name, rv in self.variables.items() if is_cut_between_counts(rv)]:
            raise InputError(
                f"{cut[0]} is a count censored at a bound that may not be whole, so it is neither "
                "discrete nor continuous: give the bound as an integer"
            )
        graphs.require_not_random(model, [model.rvs_to_values[rv] for rv in model.observed_RVs])
        known = {rv: extract_obs_data(model.rvs_to_values[rv]) for rv in model.observed_RVs}
        known = {rv: np.asarray(value, rv.dtype) for rv, value in known.items()}
        known |= {model[n]: np.asarray(x, dtype_of(model[n])) for n, x in given.items()}
        self.data = {rv.name: value for rv, value in known.items()}
        self.has_other_data = False  # than the model holds
        self.dtypes = {name: dtype_of(rv) for name, rv in self.variables.items()}
        self.discrete = tuple(n for n, rv in self.variables.items() if is_discrete(rv))
        self.simplices = tuple(n for n, rv in self.variables.items() if is_simplex(model, rv))
        continuous = (name for name in self.variables if name not in self.discrete)
        self.point_masses = tuple(n for n in continuous if has_point_mass(model[n]))
        self.coords = Coords({**model.named_vars_to_dims}, {**model.coords})
        self.has_potentials = bool(model.potentials)

        start = graphs.start_sampler(model, [*self.variables.values()], from_prior=False)
        self.start = self.typed(
            dict(zip(self.variables, start.draw(np.random.default_rng(0)), strict=True))
        )
        self.shapes = {name: value.shape[1:] for name, value in self.start.items()}
        shapes = {self.variables[name]: shape for name, shape in self.shapes.items()}
        self._graphs = graphs.Graphs(model, shapes, known)
        self._forward = self._graphs.unconstraining()
        z_shapes = [z.shape[1:] for z in self._forward(kernels.in_batches, self._of(self.start))]
        self._sizes = {name: prod(s) for name, s in zip(self.variables, z_shapes, strict=True)}
        self.joint = self._graphs.joint(z_shapes)
        self.numba = False
        if not self.joint.template.audited:
            require_pymcs_density(self, self._graphs)
            self.joint.template.audited = True
        self.numba = self.size >= _NUMBA_PAYS_FROM

    @property
    def sizes(self) -> Mapping[str, int]:
        return self._sizes

    @cached_property
    def dimension(self) -> int:
        return super().dimension

    @property
    def size(self) -> int:
        return max(self.joint.size, self.dimension)

    @property
    def cost(self) -> int:
        """NumPy takes some steps, such as most linear algebra, one point at a time."""
        if self.numba:
            return self.size
        nodes = self.joint.bind(kernels.logp)[0].maker.fgraph.apply_nodes
        steps = (node for node in nodes if isinstance(node.op, Blockwise))
        looped = any(node.op.batch_ndim(node) and not node.op.gufunc_spec for node in steps)
        return self.size + (_LOOP_COST if looped else 0)

    @property
    def numbers(self) -> list[Floats]:
        return self.joint.constants

    @property
    def given(self) -> Point:
        """The values of the free variables that are held fixed."""
        return {rv.name: self.data[rv.name] for rv in self.model.free_RVs if rv.name in self.data}

    @cached_property
    def has_flat_prior(self) -> bool:  # type: ignore[override]
        return not all(is_normalised(self.model, rv) for rv in self.variables.values())

    @cached_property
    def may_hide_modes(self) -> bool:  # type: ignore[override]
        return not is_elementary(self.model)

    @cached_property
    def caveat(self) -> str:  # type: ignore[override]
        if self.unknown_mass:
            return next(iter(self.unknown_mass.values()))
        if self.has_potentials:
            return "a pm.Potential may leave the prior without mass one"
        return self.likelihood_caveat

    @cached_property
    def unknown_mass(self) -> dict[str, str]:
        """The variables whose prior may not have mass one, each with the reason."""
        return mass.of_unknown_mass(self.model, self)

    @property
    def likelihood_caveat(self) -> str:
        """Empty if the likelihood is known to be a probability of the data."""
        doubtful = [rv.name for rv in self.model.observed_RVs if not is_normalised(self.model, rv)]
        return f"the log density of {doubtful[0]} may leave out a constant" if doubtful else ""

    @property
    def improper(self) -> list[str]:
        """The variables whose prior is known to have infinite mass."""
        return [name for name, rv in self.variables.items() if is_flat(self.model, rv)]

    @cached_property
    def deterministics(self) -> dict[str, TensorVariable]:
        return graphs.deterministics(self.model)

    def holds_labels(self, name: str) -> bool:
        rv = self.variables.get(name)
        return rv is not None and isinstance(rv.owner.op, pm.Categorical | pm.Bernoulli)

    def parents(self, expressions: Sequence[TensorVariable]) -> list[str]:
        """The free variables that they depend on through no other random variable."""
        stops = self.model.free_RVs + [v for v in self.model.observed_RVs if v not in expressions]
        reached = set(ancestors(expressions, stops))
        return [name for name, rv in self.variables.items() if rv in reached]

    @cached_property
    def state_bounds(self) -> Floats:
        """Infinite where they depend on other free variables."""
        columns: list[Any] = [np.empty((2, 0))]
        for name in self.discrete:
            rv = self.variables[name]
            ends: Any = -np.inf, np.inf
            symbolic = [pt.as_tensor(end) for end in symbolic_bounds(rv)]
            depends = set(ancestors(symbolic)) & set(self.variables.values())
            if not depends or isinstance(rv.owner.op, pm.Categorical):
                ends = [end[0] for end in self.evaluator(symbolic)(self.start)]
            columns.append([np.broadcast_to(end, self.shapes[name]).ravel() for end in ends])
        return np.hstack(columns, dtype=float)

    def component_centres(self, point: Point) -> Floats:
        mixtures = (rv for rv in self.variables.values() if isinstance(rv.owner.op, pm.Mixture))
        centres = [support_point(part) for rv in mixtures for part in private.sources(rv)]
        values = self.evaluator(centres)(point)
        return np.concatenate([np.empty(0), *map(np.ravel, values)])

    def given_also(self, values: Point) -> "Density":
        return Density(self.model, self.given | values)

    def compiled(self) -> Self:
        """The same density through Numba: seconds to compile once, then ten times as fast."""
        twin = self if self.numba else copy(self)
        twin.numba = True
        return twin

    def with_data(self, data: Mapping[str, ArrayLike]) -> Self:
        twin = copy(self)
        twin.data = {n: np.array(data.get(n, old), old.dtype) for n, old in self.data.items()}
        twin.has_other_data = True
        if data.keys() & self.given.keys():  # which a count's bounds may depend on
            vars(twin).pop("state_bounds", None)
        twin._forward = self._forward.with_leading([*twin.data.values()])
        twin.joint = self.joint.with_leading([*twin.data.values()])
        return twin

    # On the variables' own scale

    def typed(self, point: Mapping[str, ArrayLike]) -> Point:
        """The free variables of `point`, with the discrete ones as integers."""
        return {name: np.asarray(point[name], dtype) for name, dtype in self.dtypes.items()}

    def logp(self, point: Mapping[str, ArrayLike]) -> Floats:
        """The log joint, no Jacobian: -inf outside the support, which a transform can narrow."""
        terms = np.array(self.joint(kernels.terms, self._of(point), self.numba, True))
        outside = (terms == -np.inf).any(axis=0) | np.isnan(self.unconstrain(point)[0]).any(axis=1)
        with np.errstate(invalid="ignore"):
            return np.where(outside, -np.inf, terms.sum(axis=0))

    def terms(self, point: Mapping[str, ArrayLike], summed: bool = True) -> dict[str, Floats]:
        """The log density of each variable and potential, whole or element by element."""
        terms = self.joint(kernels.terms, self._of(point), self.numba, summed)
        return dict(zip(self.term_names, terms, strict=True))

    def terms_with_data(self, rows: Mapping[str, ArrayLike]) -> dict[str, Floats]:
        """`terms` where each row has its own data, under their names."""
        data = [np.asarray(rows[name], old.dtype) for name, old in self.data.items()]
        builder = kernels.TermsWithData(tuple(x.shape[1:] for x in data))
        terms = self.joint(builder, [*self._of(rows), *data], summed=True)
        return dict(zip(self.term_names, terms, strict=True))

    def rounding(self, point: Mapping[str, ArrayLike]) -> Floats:
        return self.joint(kernels.rounding, self._of(point))[0]

    def program(self, expressions: Sequence[TensorVariable]) -> Program:
        """From the free variables to expressions in the model's variables."""
        return self._graphs.over_values(expressions).with_leading([*self.data.values()])

    def sampler(self, name: str) -> Program:
        return self._graphs.sampler(self.variables[name]).with_leading([*self.data.values()])

    @quiet()
    def evaluator(self, expressions: Sequence[TensorVariable]) -> Evaluator:
        """For expressions in the model's variables."""
        if not expressions:
            return lambda point, density=self: []
        program = self._graphs.over_values(expressions).with_leading([*self.data.values()])

        def evaluate(point: Mapping[str, ArrayLike], density: Density = self) -> list[Floats]:
            bound = program if density is self else program.with_leading([*density.data.values()])
            return bound(kernels.in_batches, self._of(point))

        return evaluate

    def gradient_evaluator(
        self, expression: TensorVariable, name: str, weights: Sequence[ArrayLike]
    ) -> Evaluator | None:
        """For the gradient in `name` of each weighted sum of `expression`, if PyTensor has one."""
        try:
            gradients = [pt.grad((w * expression).sum(), self.model[name]) for w in weights]
        except (NotImplementedError, NullTypeGradError, TypeError):
            return None
        return self.evaluator(gradients)

    def log_prior_of(self, names: Iterable[str], point: Mapping[str, ArrayLike]) -> Floats:
        """Of these variables alone, even where the likelihood cannot be evaluated."""
        priors = [pm.logp(self.model[n], self.model[n], warn_rvs=False).sum() for n in names]
        return np.sum(self.evaluator(priors)(point), axis=0)

    def prior_points(self, count: int, rng: np.random.Generator) -> Point:
        """Places to look: prior draws, flat variables at their starts, potentials ignored."""
        try:
            return self.typed(dict(zip(self.variables, self._prior.draw(rng, count), strict=True)))
        except (ArithmeticError, ValueError, RuntimeError):  # no sampler, or one that overflows
            return super().prior_points(count, rng)

    # Between the two scales

    def unconstrain(self, point: Mapping[str, ArrayLike]) -> tuple[Floats, Floats]:
        pieces = self._forward(kernels.in_batches, self._of(point))
        columns = {
            n: z.reshape(len(z), self.sizes[n]) for n, z in zip(self.sizes, pieces, strict=True)
        }
        empty = np.empty((len(pieces[0]), 0))
        z = np.hstack([empty, *(c for name, c in columns.items() if name not in self.discrete)])
        return z, np.hstack([empty, *(columns[name] for name in self.discrete)])

    def constrain(self, z: Floats, state: ArrayLike = ()) -> Point:
        values = self.joint(kernels.constrain, self.rows(z, state))[:-1]
        return dict(zip(self.variables, values, strict=True))

    def log_jacobian(self, z: Floats, state: ArrayLike = ()) -> Floats:
        return self.joint(kernels.constrain, self.rows(z, state))[-1]

    # On the unconstrained scale, where NaN counts as -inf

    def logp_at(self, z: Floats, state: ArrayLike = (), jacobian: bool = True) -> Floats:
        *terms, log_jacobian = self.joint(kernels.logp, self.rows(z, state), self.numba, True)
        with np.errstate(invalid="ignore"):
            total = sum(terms)
            return np.fmax(total + log_jacobian if jacobian else total, -np.inf)

    def gradient_at(
        self, z: Floats, state: ArrayLike = (), jacobian: bool = True
    ) -> tuple[Floats, Floats]:
        inputs = [*self.rows(z, state), np.full(len(z), float(jacobian))]
        total, gradient = self.joint(kernels.gradient, inputs, self.numba)
        return np.fmax(total, -np.inf), np.broadcast_to(gradient, z.shape)

    @cached_property
    def differentiable(self) -> bool:  # type: ignore[override]
        try:
            self.joint.bind(kernels.gradient, self.numba)
        except (NotImplementedError, NullTypeGradError):
            return False
        return True

    def gradient_kernel(self) -> tuple[Callable[..., tuple[Floats, Floats]], list[Floats]]:
        """Numba's `f(z, *arguments) -> (logp, gradient)` at one point, for samplers."""
        run, fixed = self.joint.bind(kernels.single_gradient, numba=True)
        return private.jitted(run), [np.empty(0), *fixed]

    @cached_property
    def _prior(self) -> Program:
        with quiet():
            return graphs.start_sampler(self.model, [*self.variables.values()], from_prior=True)

    def _of(self, point: Mapping[str, ArrayLike]) -> list[Floats]:
        return [*self.typed(point).values()]

    @staticmethod
    def rows(z: Floats, state: ArrayLike) -> list[Floats]:
        state = np.asarray(state, float)
        return [np.asarray(z, float), np.broadcast_to(state, (len(z), state.shape[-1]))]
