import jax
import pytest
from hypothesis import HealthCheck, settings

from xlamin.program.values import ValueStore

jax.config.update("jax_platforms", "cpu")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    return ValueStore(tmp_path_factory.mktemp("values"))
