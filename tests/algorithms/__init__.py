"""Published samplers, rebuilt small, each right and with a realistic slip.

A row is a function of `(rng, slip)`. A Gibbs sampler's gives the model, the arguments of
`check_gibbs` and the conditional that holds the slip. A move's gives the model, the arguments of
`check_move` and words that the diagnosis must use. `transitions` has running code for
`check_sampler`.
"""

from algorithms import latent, moves, regressions
from bayescheck.inputs.seeds import stream

GIBBS = {row.__name__: row for kind in (regressions, latent) for row in kind.ROWS}
MOVES = {row.__name__: row for row in moves.ROWS}


def build(name, slip=False, seed=0):
    return (GIBBS | MOVES)[name](stream(seed, "algorithms", name), slip)
