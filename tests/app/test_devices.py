"""The choice of devices, with a mock in place of torch's CUDA functions."""

import asyncio
import secrets
from types import SimpleNamespace

import pytest
import torch

from app import server
from app.config import Config
from app.jobs.broker import Broker
from app.pool import devices
from app.pool.devices import gpu_workers, job_devices, usable_gpus
from app.pool.errors import StartFailed
from app.worker import choose_devices
from tests.storage import server_url

OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 11040)."


@pytest.fixture
def host(monkeypatch):
    """Gives this machine 12 cores, and a GPU for each argument: None for a sound one, or else its error."""

    def equip(*faults):
        def ones(size, device):
            if fault := faults[torch.device(device).index]:
                raise RuntimeError(fault)
            return torch.zeros(size)

        uuid = secrets.token_hex(8)
        monkeypatch.setattr("shutil.which", lambda name: name)
        monkeypatch.setattr("os.sched_getaffinity", lambda _: range(12), raising=False)
        monkeypatch.setattr("app.config.Path.read_text", lambda *_, **__: "max")
        monkeypatch.setattr(devices, "_try_gpus_in_child", devices.try_gpus)
        monkeypatch.setattr(torch, "ones", ones)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(faults))
        monkeypatch.setattr(torch.cuda, "get_device_properties", lambda d: SimpleNamespace(uuid=uuid + d))

    return equip


def test_an_old_driver_means_the_cpu_unless_cuda_was_asked_for(host, caplog):
    host(OLD_DRIVER)
    assert usable_gpus(Config()) == [] and "on the CPU" in caplog.text and OLD_DRIVER in caplog.text
    assert job_devices(Config(), []) == ["cpu"] * 12 and gpu_workers(Config(workers=2), []) == []
    for device, cause in [("cuda", "too old"), ("cuda:0", "too old"), ("cuda:1", "sees 1 GPUs")]:
        with pytest.raises(StartFailed, match=cause):
            usable_gpus(Config(device=device))


def test_a_gpu_that_cannot_compute_is_left_out(host):
    host("CUDA error: no kernel image is available", None)
    gpus = usable_gpus(Config())
    assert gpu_workers(Config(), gpus) == ["cuda:1"]
    assert job_devices(Config(), gpus) == ["cuda:1"] * 8 + ["cpu"] * 4


def test_job_workers_on_one_host_spread_over_its_gpus(host, tmp_path):
    config = Config(workers=1, data_dir=tmp_path, broker_url=server_url("TREX_TEST_REDIS_URL"))
    host(None, None, None)
    assert [choose_devices(config, Broker(config)) for _ in range(4)] == [[f"cuda:{n}"] for n in (0, 1, 2, 0)]


def test_trees_get_every_core_and_networks_the_gpus(host, tmp_path, monkeypatch):
    class IdlePool(server.Pool):
        async def __aenter__(self):
            return [setup.device for setup in self._setups]

        async def __aexit__(self, *_):
            pass

    async def devices_by_search():
        async with server.open_services(Config(data_dir=tmp_path)) as services:
            models = [SimpleNamespace(live=SimpleNamespace(search=s)) for s in ("gradient", "black_box")]
            return [services.preparer.pool_for(model) for model in models]

    host(None, None)
    monkeypatch.setattr(server, "Pool", IdlePool)
    monkeypatch.setattr(server, "Sandbox", lambda _: None)
    assert asyncio.run(devices_by_search()) == [["cuda:0", "cuda:1"], ["cpu"] * 12]
