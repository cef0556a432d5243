import gc
import shutil

import jax
import pytest
from hypothesis import HealthCheck, settings

from xlamin import storage
from xlamin.measure.budget import Budget
from xlamin.program.comparison import Setup
from xlamin.program.values import ValueStore

jax.config.update("jax_platforms", "cpu")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")
gc.set_threshold(100_000, 20, 100)  # tracing makes many short-lived objects, and each full collection walks all of JAX

# These judge values and structure, never what LLVM makes of a kernel, so they compile without its optimisations.
_UNOPTIMISED = (
    "actions baselines chains chain_search ecosystem fix_edits helpers lift numpy_ops passes pieces respellings "
    "rewrites rules search spellings text"
)


@pytest.fixture(scope="module", autouse=True)
def quick_compilation(request):
    is_wanted = request.path.stem.removeprefix("test_") in _UNOPTIMISED.split()
    with pytest.MonkeyPatch.context() as patch:
        if is_wanted:
            patch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")  # for the scripts that a test runs
        jax.config.update("jax_disable_most_optimizations", is_wanted)
        yield


@pytest.fixture(scope="session")
def cache_home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def no_earlier_measurements(cache_home):
    shutil.rmtree(storage.cache_folder() / "measurements", ignore_errors=True)


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    return ValueStore(tmp_path_factory.mktemp("values"))


@pytest.fixture(scope="module")
def bench(store):
    from planted import Tampering  # whose imports make settings of their own, after the profile

    with Tampering(Setup(), store, Budget(3600)) as bench:
        yield bench
