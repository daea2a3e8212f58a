"""A model's `pm.Data`: which are covariates, which hold observations, and which potentials read."""

from collections.abc import Collection, Sequence
from typing import Any

import pymc as pm
from pytensor.compile import SharedVariable
from pytensor.graph.traversal import ancestors
from pytensor.scalar import Cast
from pytensor.tensor.shape import Shape, Shape_i

from bayescheck.inputs.errors import InputError
from bayescheck.validation.model.structure import Variable


def covariates(model: pm.Model) -> dict[str, Any]:
    """The value of each `pm.Data` from which no observed values come."""
    observed = _read_by(model, [model.rvs_to_values[rv] for rv in model.observed_RVs])
    return {data.name: _value(data) for data in model.data_vars if data.name not in observed}


def observed_as(model: pm.Model) -> dict[str, str]:
    """Each `pm.Data` that only holds one variable's observed values, and that variable's name."""
    holders = {}
    for rv in model.observed_RVs:
        value = model.rvs_to_values[rv]
        while value.owner and isinstance(getattr(value.owner.op, "scalar_op", None), Cast):
            value = value.owner.inputs[0]
        holders[rv.name] = value
    uses = [
        name for rv in model.observed_RVs for name in _read_by(model, [model.rvs_to_values[rv]])
    ]
    uses += _read_by(model, model.basic_RVs + model.potentials)
    return {
        data.name: name
        for name, data in holders.items()
        if data in model.data_vars and uses.count(data.name) == 1
    }


def data_of_potentials(model: pm.Model, returned: Collection[str] | None) -> dict[str, Any]:
    """The value of each `pm.Data` that a simulator has `returned`; None stands for a bare array.

    A potential that reads nothing simulated may be part of the prior, whose draws would ignore it.
    """
    read = _read_by(model, model.potentials)
    observed = [rv.name for rv in model.observed_RVs]
    if returned is None and not observed and len(read) > 1:
        raise InputError(
            f"the simulator returned an array, but the model has {', '.join(read)}: "
            "return a dict by name"
        )
    returned = (observed or read) if returned is None else returned
    simulated = [name for name in read if name in returned]
    if shared := [name for name in _read_by(model, model.basic_RVs) if name in simulated]:
        raise InputError(
            f"the simulator returns {shared[0]}, which a distribution in the model also reads: "
            "give that one a pm.Data of its own"
        )
    data = {model[name] for name in simulated + observed}
    has_prior = all(rv.name in returned for rv in model.free_RVs)
    for potential in model.potentials:
        if not (data & _reached([potential], model.basic_RVs) or (data and has_prior)):
            raise InputError(
                f"{potential.name} is a pm.Potential that reads nothing which the simulator "
                f"returns ({', '.join(map(str, returned)) or 'an array'}). If it is part of the "
                "likelihood, write all of that as one potential, with its data in a pm.Data; "
                "if it is part of the prior, have the simulator return the parameters too"
            )
    return {name: _value(model[name]) for name in simulated}


def _value(data: Variable) -> Any:
    return data.get_value() if isinstance(data, SharedVariable) else data.eval()


def _read_by(model: pm.Model, outputs: Sequence[Variable]) -> list[str]:
    reached = _reached(outputs)
    return [data.name for data in model.data_vars if data in reached]


def _reached(outputs: Sequence[Variable], stops: Sequence[Variable] = ()) -> set[Variable]:
    """All that `outputs` depend on for more than its shape."""
    shapes = [v for v in ancestors(outputs) if v.owner and isinstance(v.owner.op, Shape | Shape_i)]
    return set(ancestors(outputs, [*stops, *shapes]))
