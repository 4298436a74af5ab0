"""Run a command's work on a Dask cluster, as a flow run whose tasks are its pieces."""

from collections.abc import Callable

from prefect import State, flow

from ..tasks.cluster import cluster_at
from ..tasks.privacy import errors_kept_home


def on_cluster(name: str, cluster: str, work: Callable[[], None]) -> State[None]:
    """Run `work` as the flow `name`, with `distributed_map` on the cluster. Returns the flow run's state."""

    @flow(name=name, persist_result=False)
    def distributed() -> None:
        with errors_kept_home(), cluster_at(cluster):
            work()

    return distributed(return_state=True)
