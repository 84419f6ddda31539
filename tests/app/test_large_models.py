"""Large models take a bounded amount of a worker's memory and time."""

from contextlib import closing
from pathlib import Path

import pytest

from app.pool.workspace import Workspace
from core import Schema
from model_store.database import Database, sqlite_url
from model_store.models import Variant, change_model, find_model
from model_store.variants import add_variant, snapshot_of
from tests.app.harness import eventually, ok, refused, running_service
from tests.core.networks import random_network, unit_features

FEATURES = unit_features(4)
SCHEMA = Schema.from_json(FEATURES)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with running_service(tmp_path_factory.mktemp("cache"), model_cache_mb=1) as service:
        yield service


def register(service, content):
    return service.register(content, features=FEATURES, rules=[], favorable_class="1", defaults={})["id"]


def test_a_worker_does_not_grow_with_the_number_of_its_models(service):
    (worker,), content = service.workers(), random_network(SCHEMA, 0, hidden=(700, 700))
    sizes = [worker.memory_info().rss]
    for _ in range(7):
        body = {"model_id": register(service, content), "counterfactual": dict.fromkeys(SCHEMA.names, 0.5)}
        ok(service.post("/v1/risk", json=body | {"samples": 1}))
        sizes.append(worker.memory_info().rss)
    # A loaded model holds its weights at least three times: parsed, in onnxruntime and in torch.
    # The first two loads also grow the allocator's pools. Five more, if kept, would take five times that.
    assert sizes[-1] - sizes[2] < 3 * 3 * len(content)


def test_a_model_s_variants_do_not_evict_each_other_and_another_model_does(service):
    first, other = (register(service, random_network(SCHEMA, seed)) for seed in (1, 2))
    for name in ("a", "b"):
        file_id = service.upload(random_network(SCHEMA, 1, wobble=ord(name)))
        ok(service.post(f"/v1/models/{first}/variants", json={"name": name, "file_id": file_id}), 201)
    with closing(Database(sqlite_url(service.variables["data_dir"] / "trex.db"))) as database:
        workspace = Workspace(database, "cpu", cache_bytes=-(2**40))
        model, other = (database.read(find_model, model_id, "model_id") for model_id in (first, other))
        hedged = workspace.explainer(snapshot_of(model, hedged=True))
        for name in model.variants:
            workspace.model(snapshot_of(model, hedged=False, variant=name))
        assert workspace.explainer(snapshot_of(model, hedged=True)) is hedged
        workspace.explainer(snapshot_of(other, hedged=True))
        assert workspace.explainer(snapshot_of(model, hedged=True)) is not hedged


def test_a_model_that_is_too_slow_for_a_request_says_what_to_lower(service):
    model_id, row = (
        register(service, random_network(SCHEMA, 0, hidden=(700, 700))),
        dict.fromkeys(SCHEMA.names, 0),
    )
    refused(service.ask(model_id, row, samples=100_000, timeout_ms=1), 422, "samples")
    assert service.ask(model_id, row, samples=100, timeout_ms=1).is_success


def test_new_words_reload_nothing_and_another_range_does(service):
    model_id = register(service, random_network(SCHEMA, 1))
    with closing(Database(sqlite_url(service.variables["data_dir"] / "trex.db"))) as database:
        workspace, models = Workspace(database, "cpu"), []
        for fields in ({}, {"label": "savings"}, {"max": 2}):
            body = {"features": [FEATURES[0] | fields, *FEATURES[1:]], "favorable_class": "1"}
            ok(service.put(f"/v1/models/{model_id}", json=body))
            models.append(workspace.model(snapshot_of(database.read(find_model, model_id), hedged=False)))
    first, reworded, wider = models
    assert (first.schema.features[0].label, reworded.schema.features[0].label) == (None, "savings")
    assert reworded.session is first.session and reworded.network is first.network
    assert wider.session is not first.session


def test_new_words_need_no_sandbox_and_keep_what_it_found(service):
    table = "\n".join(",".join(map(str, row)) for row in [SCHEMA.names, *SCHEMA.examples(300).tolist()])
    body = {"features": FEATURES, "favorable_class": "1", "reference_file_id": service.upload(table.encode())}
    model_id = service.register(random_network(SCHEMA, 1), **body, rules=[], cutoff=0.5, defaults={"tau": 1})[
        "id"
    ]
    (fork_server,) = {worker.parent() for worker in service.workers()}
    reworded = body | {"features": [FEATURES[0] | {"label": "savings"}, *FEATURES[1:]]}
    with closing(Database(sqlite_url(service.variables["data_dir"] / "trex.db"))) as database:
        workspace, found, faults = Workspace(database, "cpu"), [], []
        # The same body again is tried in the sandbox, which shows what the short way should have stored.
        for _ in range(2):
            before = ended_children_s_faults(fork_server)
            ok(service.put(f"/v1/models/{model_id}", json=reworded))
            faults.append(ended_children_s_faults(fork_server) - before)
            model = database.read(find_model, model_id)
            reference = workspace.explainer(snapshot_of(model, hedged=False)).reference
            found.append(
                (model.revision.fields, model.live.warnings, reference.points.tolist(), reference._scores)
            )
    assert faults[0] == 0 < faults[1]
    assert found[0][:3] == found[1][:3] and found[0][3] is found[1][3]


def ended_children_s_faults(process):
    """The page faults of a process's ended children, which every sandbox adds to."""
    return int(Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[8])


def test_a_large_model_that_a_job_or_another_replica_changed_is_loaded_unasked(service):
    model_id, (worker,) = register(service, random_network(SCHEMA, 4)), service.workers()
    file_id = service.upload(content := random_network(SCHEMA, 4, hidden=(500, 500)))
    before = worker.io_counters().read_chars
    with closing(Database(sqlite_url(service.variables["data_dir"] / "trex.db"))) as database:
        refit = Variant(name="refit", file_id=file_id, weight=1.0, search="gradient")
        database.transact(add_variant, database.read(find_model, model_id), refit)
        database.transact(change_model, model_id, defaults={"source": "variants"})
    eventually(lambda: worker.io_counters().read_chars - before >= len(content))


def test_a_large_model_is_loaded_before_its_first_request(service):
    model_id = register(service, content := random_network(SCHEMA, 3, hidden=(700, 700)))
    (worker,) = service.workers()
    before = worker.io_counters().read_chars
    assert service.ask(model_id, dict.fromkeys(SCHEMA.names, 0), samples=10).is_success
    assert worker.io_counters().read_chars - before < len(content) / 2


def test_the_service_s_own_process_loads_neither_the_compiler_nor_torch(service):
    assert service.ask(
        register(service, random_network(SCHEMA, 1)), dict.fromkeys(SCHEMA.names, 0)
    ).is_success
    own, worker = (
        {name for name in ("llvmlite", "libtorch") if name in Path(f"/proc/{process.pid}/maps").read_text()}
        for process in (service.process, service.workers()[0])
    )
    assert not own and len(worker) == 2
