"""Does my prior matter? Several priors on the same data, and Bayes factors."""
