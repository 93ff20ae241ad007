import os
from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

# Keeps `serve` from making a token in the home folder.
os.environ["RTDECODE_TOKEN"] = "a-token-only-for-tests"


def unavailable(reason):
    """Skips a test that lacks something, except in CI, which must have everything."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def missing():
    return unavailable


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        unavailable("the test data are not in ../shared/data")
    return DATA
