"""Finding a model's closed-form posterior, by regressing its log density on sufficient statistics.

`closed_form` is the way in. `fitting` takes one variable's full conditional at a time, as a `slice`
of the log density, and hands it to `scalars` or `vectors`, which try each family by `regression`.
It then joins the conditionals into independent factors, which fresh points must confirm.

Statistics are measured from the mode, and readings reach 1e30 sds out with weights that match their
rounding, so a posterior that is narrow or far from 0 keeps its digits. A bound at which the density
is below e⁻⁶⁰⁰ of its mode is dropped: it cannot be told from a formula that underflows.
"""
