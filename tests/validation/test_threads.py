"""Calls from several threads give the serial results, and leave the process as it was."""

import gc
import logging
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pymc as pm
import pytest
from scipy import stats
from threadpoolctl import threadpool_info, threadpool_limits

import bayescheck as bc
from bayescheck.inputs.quiet import quiet


def counts(y):
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("lam", 3, 2), observed=y)
    return model


def rule(y):
    return stats.gamma(3 + np.sum(y), scale=1 / (2 + len(y)))


def settings():
    loggers = logging.root, logging.getLogger("pymc")
    return (
        [*warnings.filters],
        [(logger.level, [[*h.filters] for h in logger.handlers]) for logger in loggers],
        gc.get_threshold(),
        [pool["num_threads"] for pool in threadpool_info()],
        np.random.get_state()[1].tolist(),  # noqa: NPY002
    )


def test_threads_give_the_serial_results_and_restore_settings():
    def sampler(y):
        return rule(y).rvs(60)  # from NumPy's global generator

    calls = [
        lambda model, y: str(bc.check(model, rule(y), witnesses=["density"])),
        lambda model, y: str(bc.check(model, rule([*y, 1]), witnesses=["density"])),
        lambda model, y: bc.integrate(model).to_dict(),
        lambda model, y: str(bc.derive(model)),
        lambda model, y: bc.calibrate(model, inference=sampler, simulations=8).to_dict(),
        lambda model, y: str(bc.study_estimator(np.mean, rule(y), 2, sizes=[5], executor=1)),
    ]
    cases = [(counts(y), y) for y in ([1, 4, 2], [0, 9, 7], [5, 5, 3])]
    jobs = [(call, *case) for call in calls for case in cases]
    serial = [call(*case) for call, *case in jobs]
    with threadpool_limits(2), ThreadPoolExecutor(4) as pool:
        before = settings()
        futures = [pool.submit(*job) for job in jobs]
        assert [future.result() for future in futures] == serial
        assert settings() == before


def test_a_users_function_may_call_bayescheck_with_threads():
    def inference(y):
        with ThreadPoolExecutor(2) as inner:
            bc.study_estimator(np.mean, rule(y), 2, sizes=[5], replications=100, executor=inner)
        return bc.derive(counts(y))

    with ThreadPoolExecutor(2) as pool:
        result = bc.calibrate(counts([1, 2]), inference=inference, simulations=3, executor=pool)
    assert result.ranked == 3


def complain(text):
    warnings.warn(text, stacklevel=1)
    logging.getLogger("pymc.sampling").warning(text)


def test_only_the_quiet_thread_is_silenced(caplog, recwarn):
    with quiet(), ThreadPoolExecutor() as pool:
        complain("ours")
        pool.submit(complain, "theirs").result()
    assert [str(warning.message) for warning in recwarn] == caplog.messages == ["theirs"]


def test_the_users_own_warnings_and_logs_come_through(caplog):
    with pytest.warns(UserWarning, match="inference|simulator|quantity") as caught:
        bc.calibrate(
            counts([1, 2]),
            simulations=1,
            inference=lambda y: complain("inference") or rule(y),
            simulator=lambda lam, rng: complain("simulator") or rng.poisson(lam, 2),
            quantities={"twice": lambda lam: complain("quantity") or 2 * lam},
        )
    roles = {"inference", "simulator", "quantity"}
    assert {str(warning.message) for warning in caught} == set(caplog.messages) == roles
