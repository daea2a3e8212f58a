import gc
import json
import signal
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).parents[2] / "shared"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    seen = Counter()
    for item in items:
        if (mark := item.get_closest_marker("one_in")) and not item.get_closest_marker("sweep"):
            if seen[item.function] % mark.args[0]:
                item.add_marker("sweep")
            seen[item.function] += 1


def pytest_collection_finish():
    # The imports leave many objects, which every full collection would walk again.
    gc.freeze()


@pytest.fixture(scope="session")
def shared():
    """The folder of other people's data, which is not part of the repository."""
    if not SHARED.is_dir():
        pytest.skip("../shared is absent")
    return SHARED


@pytest.fixture(scope="session")
def published(shared):
    cases = json.loads((shared / "cases" / "published.json").read_text())["cases"]
    return {case["id"]: case for case in cases}


@pytest.fixture
def ctrl_c():
    """Make SIGINT interrupt this process and its children. A background job starts ignoring it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)
