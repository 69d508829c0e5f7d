"""Batches and training under real processes: kills, shards, a Dask cluster and torchrun."""

import json
import random
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from helpers import COMMAND, noisy, photo, save, spawn

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
COUNT = 150


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("*.png")}


def names(folder):
    return sorted(path.relative_to(folder) for path in Path(folder).rglob("*"))


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    """A folder of inputs, beside the results of an undisturbed run."""
    root = tmp_path_factory.mktemp("card")
    for seed in range(COUNT):
        save(root / "in" / f"{seed}.png", noisy(photo(), seed=seed))
    assert spawn("batch", root / "in", "-o", root / "calm", "--device", "cpu").returncode == 0
    return root


@contextmanager
def running(*command, **options):
    with subprocess.Popen(list(map(str, command)), text=True, **{"stderr": subprocess.DEVNULL, **options}) as process:
        try:
            yield process
        finally:
            process.kill()


def batch(card, out, *more, **options):
    return running(*COMMAND, "batch", card / "in", "-o", out, "--device", "cpu", *more, **options)


def wait_for(condition, process):
    deadline = time.monotonic() + 120
    while not condition() and process.poll() is None:
        assert time.monotonic() < deadline
        time.sleep(0.002)


def test_twenty_kills_lose_nothing(card, tmp_path):
    rng, calm, interrupted = random.Random(0), contents(card / "calm"), 0
    for _ in range(20):
        done = len(contents(tmp_path))
        with batch(card, tmp_path) as process:
            wait_for(lambda done=done: len(list(tmp_path.glob("*.png"))) > done, process)
            time.sleep(rng.uniform(0, 0.012))
        interrupted += process.returncode == -signal.SIGKILL
        assert contents(tmp_path).items() <= calm.items()
    assert interrupted >= 5 and spawn("batch", card / "in", "-o", tmp_path, "--device", "cpu").returncode == 0
    assert contents(tmp_path) == calm and names(tmp_path) == names(card / "calm")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_stops_cleanly(card, tmp_path, stop):
    default = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with batch(card, tmp_path, stderr=subprocess.PIPE, **default) as process:
        wait_for(lambda: contents(tmp_path), process)
        process.send_signal(stop)
        assert process.communicate()[1].endswith("stopped\n") and process.returncode == 130
    assert len(contents(tmp_path)) < COUNT and not list(tmp_path.rglob("*.partial"))


def test_four_shards_do_each_file_once(card, tmp_path):
    with ExitStack() as stack:
        shards = [
            stack.enter_context(batch(card, tmp_path, "--shard", f"{k}/4", "--json", stdout=subprocess.PIPE))
            for k in (1, 2, 3, 4)
        ]
        shares = [json.loads(shard.communicate()[0])["images"] for shard in shards]
    assert all(shares) and {row["status"] for share in shares for row in share} == {"done"}
    assert sorted(row["name"] for share in shares for row in share) == sorted(contents(card / "calm"))
    assert contents(tmp_path) == contents(card / "calm")


def test_a_cluster_survives_losing_a_worker(card, tmp_path):
    distributed = pytest.importorskip("distributed")
    dask, note, out = (sys.executable, "-m", "dask"), tmp_path / "scheduler.json", tmp_path / "out"
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", note)
    with ExitStack() as stack:
        scheduler = stack.enter_context(running(*dask, "scheduler", "--port", 0, *local))
        workers = [
            stack.enter_context(running(*dask, "worker", "--no-nanny", "--nthreads", 1, *local)) for _ in range(2)
        ]
        wait_for(lambda: note.exists() and note.read_text().endswith("}"), scheduler)
        address = json.loads(note.read_text())["address"]
        with distributed.Client(address) as client:
            client.wait_for_workers(2, timeout=120)
        process = stack.enter_context(batch(card, out, "--scheduler", address))
        wait_for(lambda: len(contents(out)) > 20, process)
        workers[0].kill()
        assert len(contents(out)) < COUNT and process.wait(120) == 0
    assert contents(out) == contents(card / "calm") and names(out) == names(card / "calm")


RECIPE = """
network = { kind = "addunet-multiscale", widths = [16, 16], encoders = [1, 1], decoders = [1, 1] }
data = { patch = 16, batch = 2 }
optimiser = { muon_rate = 0.005 }
budget = { steps = 12 }
"""
RANK = """
import os, sys, torch
from denoisecli.cli import run
from denoisecli.train import loop

def train(*arguments, real=loop.train, **options):
    network, progress = real(*arguments, **options)
    torch.save(network.state_dict(), f"rank{os.environ['RANK']}.pt")
    return network, progress

loop.train = train
sys.exit(run(sys.argv[1:]))
"""


def test_two_torchrun_processes_end_with_equal_weights(cli, card):
    import torch

    Path("r.toml").write_text(RECIPE)
    Path("rank.py").write_text(RANK)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    arguments = ["train", "r.toml", "-o", "m.safetensors", "--clean", card / "in" / "0.png", "--device", "cpu"]
    subprocess.run([*torchrun, "--nproc-per-node=2", "rank.py", *arguments], check=True, timeout=300)
    first, second = (torch.load(f"rank{rank}.pt", weights_only=True) for rank in (0, 1))
    assert first["head.weight"].any() and all(torch.equal(first[name], second[name]) for name in first)


def test_training_resumes_after_a_kill(cli, card):
    from denoisecli.checkpoint import read_header

    Path("r.toml").write_text(RECIPE)
    output = Path("m.safetensors")
    arguments = ["train", "r.toml", "-o", output, "--clean", card / "in" / "0.png", "--threads", 1]
    with running(*COMMAND, *arguments, "--steps", 10**6, "--save-every", 0) as process:
        wait_for(lambda: output.exists() and read_header(output).training["steps"] > 5, process)
    killed = read_header(output).training
    cli(*arguments, "--steps", killed["steps"] + 4)
    resumed = read_header(output).training
    assert resumed["steps"] == killed["steps"] + 4 and resumed["seconds"] > killed["seconds"]
    assert "another recipe" in cli(*arguments, "--seed", 5, status=2).err


FIRST_ARRAYS = """
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import call

from denoisecli.engines.graph import openvino

# No bytecode runs between the steps, so each thread takes the last one while the other waits for the GIL.
steps = [partial(time.sleep, 0.1), partial(sum, range(10**7)), openvino.Type.f32.to_dtype]
print(*(done[-1] for done in ThreadPoolExecutor(2).map(list, [map(call, steps), map(call, steps)])))
"""


def test_workers_that_start_together_do_not_deadlock():
    pytest.importorskip("denoisecli.engines.graph")
    assert subprocess.check_output([sys.executable, "-c", FIRST_ARRAYS], timeout=60).split() == [b"float32"] * 2
