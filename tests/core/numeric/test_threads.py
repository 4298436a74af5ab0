import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
from sluicegate.core.numeric.shared_settings import no_warnings
from sluicegate.core.numeric.threads import one_blas_thread
from threadpoolctl import OpenBLASController, ThreadpoolController


@pytest.fixture
def blas_threads():
    """Within the test BLAS has two threads, and `blas_threads()` is the fewest that any library of it has."""
    blas = ThreadpoolController().select(user_api="blas")
    with blas.limit(limits=2):
        OpenBLASController.clear_controlling_thread()
        yield lambda: min(library["num_threads"] for library in blas.info())


@pytest.mark.filterwarnings("always")
def test_a_setting_lasts_until_the_last_thread_leaves_it_and_no_longer(blas_threads):
    for setting, state in ((one_blas_thread(), blas_threads), (no_warnings, lambda: list(warnings.filters))):
        with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
            states = [state()]
            for step in (setting.__enter__, setting.__exit__):
                for thread in (first, second):
                    thread.submit(step).result()
                    states.append(state())
        assert [each == states[0] for each in states] == [True, False, False, False, True]
