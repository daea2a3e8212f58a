"""A PyMC distribution, such as `pm.Gamma.dist(12, 7)`, as numbers."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pytensor.graph import Variable, rewrite_graph
from pytensor.graph.rewriting.basic import in2out
from pytensor.graph.traversal import ancestors

from bayescheck.analytic import distributions
from bayescheck.analytic.distributions.numerical import Numerical, over_leading_axes
from bayescheck.analytic.posterior import Marginal
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.quiet import quiet
from bayescheck.validation.model import graphs, kernels
from bayescheck.validation.model.program import Program
from bayescheck.validation.model.structure import Graph
from bayescheck.validation.model.template import GraphBuilder, Template, lift
from bayescheck.validation.model.variables import is_discrete

_LARGEST_COUNT = 2.0**53
_CHECKS_TO_SWITCHES = in2out(local_check_parameter_to_ninf_switch)  # or a bad parameter raises


def is_symbolic(claim: Any) -> bool:
    return isinstance(claim, Variable)


def _not_random(outputs: list[Any]) -> list[Any]:
    """Stabilised, and with the shape of a draw worked out without drawing."""
    outputs = kernels.stabilised(outputs)
    if graphs.generators(outputs):
        raise InputError("the claim has a random parameter, but each must be a number")
    return outputs


# Graph builders. Each is compiled once for all the distributions that differ only in their numbers.


def _of_value(function: Any, template: Template) -> Graph:
    (distribution,) = template.outputs
    shape = [1 if n == 1 else None for n in distribution.type.shape]
    value = pt.tensor(dtype=distribution.dtype, shape=shape)
    outputs = _not_random([function(distribution, value, warn_rvs=False)])
    outputs = rewrite_graph(outputs, include=(), custom_rewrite=_CHECKS_TO_SWITCHES)
    return kernels.in_batches(replace(template, inputs=[value], outputs=outputs))


_LOGP, _LOGCDF = partial(_of_value, pm.logp), partial(_of_value, pm.logcdf)


def _shape(template: Template) -> Graph:
    return [], _not_random([template.outputs[0].shape])


def _parameters(template: Template) -> Graph:
    node = template.outputs[0].owner
    return [], list(node.op.dist_params(node))


class Symbolic(Numerical):
    """It is a true marginal only if univariate: ask `marginal()`."""

    def __init__(self, distribution: Any, model: pm.Model) -> None:
        self.distribution = distribution
        own = {rv.name for rv in model.basic_RVs}  # by name, since the model may be a copy
        if used := [v.name for v in ancestors([distribution]) if v.owner and v.name in own]:
            raise InputError(
                f"the claim uses the model's own variable {used[0]}. Write a distribution with "
                "numbers, such as pm.Gamma.dist(12, 7); one that depends on a variable is a "
                f"function of it, as in lambda {used[0]}: pm.Normal.dist(...)"
            )
        if not (generators := graphs.generators([distribution])):
            raise InputError(f"the claim is the fixed value {distribution}, not a distribution")
        self.discrete = is_discrete(distribution)
        parameters = graphs.hyperparameters([distribution])
        # A mixture or a censored law is built for components of just these lengths.
        self._program = Program(*lift(generators, [distribution], {}, parameters, any_length=False))
        self.shape = distribution.type.shape
        if None in self.shape:
            self.shape = tuple(self._evaluated(_shape)[0].tolist())
        try:
            self._program.bind(_LOGP)
        except (NotImplementedError, RuntimeError) as error:
            raise InputError(f"PyMC knows no density for the claim {distribution}") from error

    @quiet()
    def _evaluated(self, builder: GraphBuilder) -> list[Any]:
        run, fixed = self._program.bind(builder)
        return run(*fixed)

    def _run(self, builder: GraphBuilder, x: Floats) -> Floats:
        x = np.clip(x, -_LARGEST_COUNT, _LARGEST_COUNT) if self.discrete else x
        return self._program(builder, [np.asarray(x).astype(self.distribution.dtype)])[0]

    def terms(self, x: Floats) -> Floats:
        """The log density of each independent part, for each row of `x`."""
        return self._run(_LOGP, np.reshape(x, (-1, *self.shape)))

    def _logpdf(self, x: Floats) -> Floats:
        return over_leading_axes(self.terms, x, self.shape)

    def _cdf(self, x: Floats) -> Floats:
        log_cdf = over_leading_axes(lambda batch: self._run(_LOGCDF, batch), x, self.shape)
        return np.where(np.isnan(log_cdf), x > 0, np.exp(log_cdf))  # NaN is overflow, far out

    @property
    def parameters(self) -> list[Floats]:
        """As PyTensor holds them: a gamma has its scale, and a Wishart its Cholesky factor."""
        return self._evaluated(_parameters)

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        return self._program.draw(rng, count)[0]

    def marginal(self) -> Marginal | None:
        """The law of each element, where PyMC has a CDF or `analytic` has the family."""
        node = self.distribution.owner
        families = {pm.MvNormal: distributions.MvNormal, pm.Dirichlet: distributions.Dirichlet}
        with suppress(NotImplementedError, RuntimeError, InputError):
            for kind, family in families.items():
                if isinstance(node.op, kind):
                    return family(*self.parameters)["x"]
            self._program.bind(_LOGCDF)
            return self
        return None
