"""Recording on a local Ray cluster."""

import os
from functools import partial
from unittest import mock

import pytest
import ray

import worldmodel
from worldmodel_env import Episodes


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::FutureWarning:ray")
@mock.patch.dict(os.environ)
def test_cluster_records_the_same_episodes_with_any_number_of_workers(push_episodes, tmp_path, monkeypatch):
    # Ray reads this on import and in its subprocesses. It keeps the cluster on the loopback interface.
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    monkeypatch.setattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)
    monkeypatch.delenv("RAY_USAGE_STATS_ENABLED", raising=False)
    monkeypatch.delenv("RAY_AUTH_TOKEN", raising=False)
    home_directory = tmp_path / "home"
    monkeypatch.setenv("HOME", str(home_directory))
    monkeypatch.setattr(ray, "init", partial(ray.init, num_cpus=2, object_store_memory=100_000_000))
    start_dashboard = mock.Mock(side_effect=AssertionError("The dashboard process queries cloud metadata servers."))
    monkeypatch.setattr("ray._private.services.start_api_server", start_dashboard)
    try:
        for num_workers in (1, None):
            directory = tmp_path / str(num_workers)
            worldmodel.collect(
                "causalworld-push", directory, 3, masks=True, seed=900_000, workers=num_workers, ray="local"
            )
            assert Episodes(directory).read_headers() == push_episodes.read_headers()[:3]
        with pytest.raises(ValueError, match=r"shape \(9,\)"):
            worldmodel.collect("causalworld-push", tmp_path / "invalid", 1, policy=lambda _: 0, ray="auto")
        start_dashboard.assert_not_called()
        assert os.environ["RAY_USAGE_STATS_ENABLED"] == "0"
        assert not list(home_directory.rglob("*"))
    finally:
        ray.shutdown()
