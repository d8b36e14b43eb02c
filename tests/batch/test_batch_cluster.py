import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import distributed
import pytest

import haarvest as hv
from helpers.media import scene, wait_until, write_video


@pytest.fixture
def cluster(tmp_path):
    """A scheduler and two workers on loopback, started as the manual says, in a folder of their own."""
    (home := tmp_path / "cluster").mkdir()
    card = home / "scheduler.json"
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--scheduler-file", card]
            process = stack.enter_context(subprocess.Popen([*command, "--no-dashboard"], cwd=home))
            stack.callback(process.kill)
            return process

        scheduler = start("scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0")
        workers = [start("worker", "--nthreads", "1", "--no-nanny", "--local-directory", home) for _ in range(2)]
        wait_until(lambda: card.exists() and card.read_text().endswith("}"))
        client = stack.enter_context(distributed.Client(json.loads(card.read_text())["address"], timeout=120))
        client.wait_for_workers(2, timeout=180)
        yield client, scheduler, workers


def test_a_cluster_gives_the_local_results_though_a_worker_dies(cluster, detector, photos, run, monkeypatch):
    client, scheduler, workers = cluster
    address, video = client.scheduler.address, write_video("a.mp4", [scene(number) for number in range(5)])
    arguments = ["photos", video, "gone.jpg", "--out", "o.csv", "--crops", "crops"]
    assert run(*arguments)[0] == 1
    expected = Path("o.csv").read_text()
    Path("o.csv").unlink()
    status, _, messages = run(*arguments, "--scheduler", address, "--force")
    assert status == 1 and "gone.jpg" in messages and Path("o.csv").read_text() == expected

    with monkeypatch.context() as patch:
        patch.setattr("haarvest._batch.executors.cluster.__version__", "0.0.0")
        with pytest.raises(hv.HaarvestError, match=f"has haarvest {hv.__version__}.* need haarvest"):
            list(detector.batch(photos, client))

    sent, submit = [], client.submit
    monkeypatch.setattr(client, "submit", lambda f, work, **key: sent.append(len(work)) or submit(f, work, **key))
    sources, results = [*photos * 150, video], []
    for result in detector.batch(sources, client):
        results.append(result)
        if len(results) == 20:  # The workers are now as if they had restarted.
            client.run(lambda: sys.modules["haarvest._batch.executors.futures"].JOBS.clear())
        if len(results) == 100:
            workers[0].kill()
            plugins = client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.worker_plugins))
            assert "haarvest" not in str(plugins), "a killed client would leave it there"
    assert results == list(detector.batch(photos)) * 150 + list(detector.batch(video))
    wait_until(lambda: len(client.nthreads()) == 1)  # The scheduler may not have noticed yet.
    assert len(sent) < len(sources) / 2, "work goes in chunks"
    assert max(sent) < len(detector.to_bytes()) / 2, "no chunk carries the model"
    assert list(client.run(lambda: len(sys.modules["haarvest._batch.executors.futures"].JOBS)).values()) == [0]

    with pytest.raises(hv.HaarvestError, match="lost the Dask scheduler"):
        for _ in detector.batch(sources, client):
            scheduler.kill()


def test_a_wrong_address_is_explained(run, photos):
    status, out, messages = run("photos", "--scheduler", "nonsense://here")
    assert (status, out) == (1, "") and "nonsense://here" in messages
