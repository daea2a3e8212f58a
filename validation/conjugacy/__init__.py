"""Finding a model's closed-form posterior, by regressing its log density on sufficient statistics.

`closed_form` is the way in. `fitting` takes one variable's full conditional at a time, as a `slice`
of the log density, and hands it to `scalars` or `vectors`, which try each family by `regression`.
It then joins the conditionals into independent factors, which fresh points must confirm.
"""
