"""A PyMC distribution, such as `pm.Gamma.dist(12, 7)`, as numbers."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.pytensorf import rewrite_pregrad
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.type import RandomType

from bayescheck.analytic import distributions
from bayescheck.analytic.posterior import Marginal
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError
from bayescheck.validation.claims.elements import Numerical, over_leading_axes
from bayescheck.validation.density import graphs, kernels
from bayescheck.validation.density.program import Program
from bayescheck.validation.density.template import Graph, Template, lift

_LARGEST_COUNT = 2.0**53


def is_symbolic(claim: Any) -> bool:
    return isinstance(claim, Variable)


def _stabilised(template: Template) -> Graph:
    return kernels.in_batches(replace(template, outputs=rewrite_pregrad(template.outputs)))


def _program(inputs: list[Any], outputs: list[Any], distribution: Any) -> Program:
    """Every parameter is lifted, even a 1, so that other numbers reuse the compiled code."""
    constants = (v for v in ancestors([distribution]) if isinstance(v, pt.TensorConstant))
    return Program(
        *lift(inputs, outputs, {}, {c for c in constants if c.dtype.startswith("float")})
    )


def _evaluated(outputs: list[Any], distribution: Any) -> list[Any]:
    run, fixed = _program([], outputs, distribution).bind(kernels.as_written)
    return run(*fixed)


class Symbolic(Numerical):
    """It is a true marginal only if univariate: ask `marginal()`."""

    def __init__(self, distribution: Any, model: pm.Model) -> None:
        self.distribution = distribution
        own = set(model.basic_RVs)
        if used := [v.name for v in ancestors([distribution], own) if v in own]:
            raise InputError(
                f"the claim uses the model's own variable {used[0]}. Write a distribution with "
                "numbers, such as pm.Gamma.dist(12, 7); one that depends on a variable is a "
                f"function of it, as in lambda {used[0]}: pm.Normal.dist(...)"
            )
        self.discrete = bool(distribution.owner) and graphs.is_discrete(distribution)
        self.shape = distribution.type.shape
        if None in self.shape:
            (shape,) = _evaluated([pm.pytensorf.rewrite_pregrad(distribution.shape)], distribution)
            self.shape = tuple(shape.tolist())
        try:
            self._logp = self._of_value(pm.logp)
        except (NotImplementedError, RuntimeError) as error:
            raise InputError(f"PyMC knows no density for the claim {distribution}") from error

    def _of_value(self, function: Any) -> Program:
        shape = [1 if n == 1 else None for n in self.shape]
        value = pt.tensor(dtype=self.distribution.dtype, shape=shape)
        output = function(self.distribution, value, warn_rvs=False)
        if any(isinstance(v.type, RandomType) for v in ancestors([output])):
            output = rewrite_pregrad(output)  # it may have needed only a shape
            if any(isinstance(v.type, RandomType) for v in ancestors([output])):
                raise InputError("the claim has a random parameter, but each must be a number")
        return _program([value], [output], self.distribution)

    def _run(self, program: Program, x: Floats) -> Floats:
        x = np.clip(x, -_LARGEST_COUNT, _LARGEST_COUNT) if self.discrete else x
        return program(_stabilised, [np.asarray(x).astype(self.distribution.dtype)])[0]

    def terms(self, x: Floats) -> Floats:
        """The log density of each independent part, for each row of `x`."""
        return self._run(self._logp, np.reshape(x, (-1, *self.shape)))

    def _logpdf(self, x: Floats) -> Floats:
        return over_leading_axes(self.terms, x, self.shape)

    @cached_property
    def _logcdf(self) -> Program:
        return self._of_value(pm.logcdf)

    def _cdf(self, x: Floats) -> Floats:
        log_cdf = over_leading_axes(lambda batch: self._run(self._logcdf, batch), x, self.shape)
        return np.where(np.isnan(log_cdf), x > 0, np.exp(log_cdf))  # NaN is overflow, far out

    @cached_property
    def _sampler(self) -> Program:
        found = ancestors([self.distribution])
        generators = [v for v in found if isinstance(v.type, RandomType) and not v.owner]
        return _program(generators, [self.distribution], self.distribution)

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        return self._sampler.draw(rng, count)[0]

    def marginal(self) -> Marginal | None:
        """The law of each element, where PyMC has a CDF or `analytic` has the family."""
        node = self.distribution.owner
        families = {pm.MvNormal: distributions.MvNormal, pm.Dirichlet: distributions.Dirichlet}
        with suppress(NotImplementedError, RuntimeError, InputError):
            for kind, family in families.items():
                if isinstance(node.op, kind):
                    values = _evaluated([*node.op.dist_params(node)], self.distribution)
                    return family(*values)["x"]
            return self if self._logcdf else None
        return None
