import json
from pathlib import Path
from typing import NamedTuple

import pytest

from bayescheck.cli import main


class Run(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def run(capfd):
    def run(*arguments):
        return Run(main([*map(str, arguments)]), *capfd.readouterr())

    return run


@pytest.fixture
def waits():
    return Path(__file__).parents[2] / "examples" / "waits.csv"
