"""Mean-field variational inference, held to a model: its updates, and its bound.

`algorithm` calls the user's functions, at values of q that `variation` spreads out. `factors` reads
each factor as `blocks`, `matrices` or `tables`, `rules` turns those into weighted points, and
`expectation` averages the log joint over them. `updates`, `maxima` and `bound` judge the user's
answers by the rule in `judging`, and `slips` explains what they find.
"""
