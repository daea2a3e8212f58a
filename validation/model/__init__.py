"""A PyMC model as a log density. Only this package knows PyMC, PyTensor and nutpie inside."""
