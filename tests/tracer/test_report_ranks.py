"""Distributed jobs: a folder with a trace for each rank, and traces that were merged."""

import json
import random

import pytest
from conftest import flyball
from reports import ids, parts, report
from traces import Trace

pytestmark = pytest.mark.threads

ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)"
STEPS, TRANSFER = 12, 500


def job(ranks=4, late=lambda step, rank: 3000 * (rank == 2), on_host=False, first=lambda rank: 0, skew=0, seed=0):
    """Each step computes for about 2 ms, and then all ranks wait in a collective until the last has come."""
    chance, at = random.Random(seed), 0
    traces = [Trace(origin=5_000_000 + rank * skew) for rank in range(ranks)]
    for step in range(STEPS):
        work, extra = chance.randrange(1700, 2300), [late(step, rank) for rank in range(ranks)]
        end = at + 11 + work + max(extra) + TRANSFER
        for rank, trace in enumerate(traces):
            if step < first(rank):
                continue
            start, arrival = at + extra[rank] * on_host, at + 11 + work + extra[rank]
            trace.host("user_annotation", f"ProfilerStep#{step}", at, end + 5 - at)
            trace.launch("gemm", start, start + 10, arrival - start - 11)
            trace.launch(ALL_REDUCE, start + 10, arrival, end - arrival, stream=20)
            trace.call("cudaDeviceSynchronize", start + 20, end - start - 17)
        at = end + 5
    return traces


@pytest.fixture
def folder(save):
    def write(traces, name="job"):
        for rank, trace in enumerate(traces):
            path = save({"distributedInfo": {"rank": rank}, "traceEvents": trace.events}, f"{name}/h{99 - rank}.json")
        return path.parent

    return write


def waits(result):
    return [(rank["rank"], rank["transfer_ns"] / 1000, rank["waiting_ns"] / 1000) for rank in result["ranks"]]


@pytest.mark.parametrize(("on_host", "cause"), [(False, "computes for 36 ms"), (True, "waits for its host for 36 ms")])
def test_the_rank_that_the_others_wait_for(folder, on_host, cause):
    path = folder(job(on_host=on_host, skew=7_000_000))
    result = report(path)
    assert [(device["rank"], device["ops"]) for device in result["devices"]] == [(str(i), 24) for i in range(4)]
    assert waits(result) == [(str(i), STEPS * TRANSFER, 0 if i == 2 else STEPS * 3000) for i in range(4)]
    first = result["findings"][0]
    assert first["id"] == "straggler" and "wait for rank 2" in first["evidence"] and cause in first["evidence"]
    fixed = report(folder(job(late=lambda step, rank: 0), "fixed"))
    assert first["iteration_gain_ns"] == result["iteration"]["mean_ns"] - fixed["iteration"]["mean_ns"]
    assert "straggler" not in ids(fixed["findings"])
    assert "Gone in B" not in flyball("compare", path, path).stdout
    assert "delayed others" in flyball("report", path).stdout


@pytest.mark.parametrize("seed", range(4))
def test_profilers_that_start_at_different_steps_on_clocks_that_differ(folder, seed):
    result = report(folder(job(first=lambda rank: (rank + seed) % 3, skew=seed * 1_234_567, seed=seed)))
    assert max(result["ranks"], key=lambda rank: rank["delay_ns"])["rank"] == "2"
    assert result["ranks"][2]["waiting_ns"] == 0 and result["ranks"][2]["came_last"] >= STEPS - 2


def test_ranks_that_take_turns_at_being_late(folder):
    first = report(folder(job(late=lambda step, rank: 3000 * (step % 4 == rank))))["findings"][0]
    assert first["id"] == "straggler" and "take turns" in first["evidence"]


def test_waiting_for_the_ranks_to_start_is_no_straggler(folder):
    result = report(folder(job(late=lambda step, rank: 50_000 * (step == 0 and rank == 1))))
    assert "straggler" not in ids(result["findings"])


def test_waiting_behind_compute_costs_nothing(folder):
    traces = job()
    for trace in traces:
        trace.events += [e | {"name": "overlapped"} for e in trace.events if e["name"] == ALL_REDUCE]
    result = report(folder(traces))
    assert result["ranks"][0]["waiting_ns"] > 0 and "straggler" not in ids(result["findings"])


def test_each_group_of_ranks_is_matched_apart(folder):
    traces = job(2, late=lambda step, rank: 0) + job(2, late=lambda step, rank: 3000 * rank)
    assert [wait for _, _, wait in waits(report(folder(traces)))] == [0, 0, STEPS * 3000, 0]


@pytest.mark.parametrize(
    "label",
    [
        lambda e, rank: e | {"pid": f"[TP00-DP{rank:02}] {e['pid']}"},
        lambda e, rank: e | {"pid": f"rank {rank}"},
        lambda e, rank: e | {"pid": e["pid"] + 10_000 * rank, "args": e["args"] | {"rank": rank}},
    ],
)
def test_a_merged_trace_keeps_its_ranks_apart(save, folder, label):
    """Every rank has the same process id, GPU number and correlation ids."""
    traces = job(on_host=True)
    merged = report(save([label(each, rank) for rank, trace in enumerate(traces) for each in trace.events]))
    apart = report(folder(traces))
    assert [parts(device) for device in merged["devices"]] == [parts(device) for device in apart["devices"]]
    assert [wait[1:] for wait in waits(merged)] == [wait[1:] for wait in waits(apart)]
    assert merged["findings"][0]["id"] == "straggler" and merged["ranks"][2]["came_last"] == STEPS


def test_what_else_a_folder_holds(save, folder, tmp_path):
    path = folder(job())
    expected = report(path)
    for name, content in (("log.txt", b"step 1"), ("config.json", {"lr": 1}), ("empty", b""), (".hidden", b"[")):
        save(content, f"job/{name}")
    assert report(f"{path}/", "--perfetto", tmp_path / "out.json", "--html", tmp_path / "out.html") == expected
    assert report(tmp_path / "out.json")["split"] == expected["split"]
    earlier = Trace(origin=1000)
    earlier.launch("gemm", 0, 10, 10)
    save({"distributedInfo": {"rank": 1}, "traceEvents": earlier.events}, "job/earlier.json")
    result = report(path)
    assert result["ranks"] == expected["ranks"] and "Left out 1 of the traces" in result["notes"][-1]
    save(json.dumps(job()[0].events).encode()[:900], "job/cut.json")
    assert "cut.json is cut off" in flyball("report", path, status=1).stderr


def test_ranks_are_named_after_their_files_if_the_traces_do_not_say(save, tmp_path):
    for rank, trace in zip((2, 10, 9), job(3), strict=True):
        save(trace.events, f"run7_rank-{rank}.1700000000.pt.trace.json")
    assert [device["rank"] for device in report(tmp_path)["devices"]] == ["2", "9", "10"]


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("void deep_ep::internode::dispatch<false, 8>(int4*, float*)", "communication"),
        ("void deep_ep::internode_ll::combine<7168>(void*)", "communication"),
        ("void dpsk::ep::internode::cached_notify<false>(int)", "communication"),
        ("void vllm::cross_device_reduce_1stage<half, 8>(vllm::RankData*)", "communication"),
        ("void flashinfer::trtllm_allreduce_fusion::allreduce_fusion_kernel_oneshot_lamport<1>()", "communication"),
        ("void (anonymous namespace)::multimem_all_reduce_kernel<float, 16>(float*)", "communication"),
        ("void deep_ep::layout::get_dispatch_layout<256, 4, 8>(long const*)", "compute"),
        ("triton_poi_fused_all_gather_into_tensor_mul_0", "compute"),
        ("void at::native::scatter_reduce_kernel<ncclFloat>(float*)", "compute"),
    ],
)
def test_which_kernels_are_communication(save, name, part):
    trace = Trace()
    trace.launch(name, 0, 10, 100)
    assert parts(report(save(trace.events)))[part] == 100
