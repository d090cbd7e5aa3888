import os

import pytest

from tests.scale.servers import free_port, new_bucket, s3_server, store_variables


@pytest.fixture(scope="module")
def store():
    """Every process started meanwhile uses it, and no store or profile of the developer's."""
    port = free_port()
    with pytest.MonkeyPatch.context() as patch, s3_server(port):
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            patch.delenv(name)
        for name, value in store_variables(port).items():
            patch.setenv(name, value)
        yield


@pytest.fixture
def bucket(store):
    return new_bucket()
