"""Trains a linear model on the rows that pass a filter, with each GPU scanning its own share of the files.

python examples/train_scan.py --make points.arrow
torchrun --nproc-per-node gpu examples/train_scan.py points.arrow
"""

import argparse
import os

import flyball
import numpy as np
import pyarrow as pa
import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

FEATURES = 16
STEP_ROWS = 4096


def make(path: str) -> None:
    """Points on a plane. Those of low quality have nonsense for a label."""
    random = np.random.default_rng(0)
    weights = random.normal(size=FEATURES).astype("f4")
    x, quality = random.normal(size=(1_000_000, FEATURES)).astype("f4"), random.random(1_000_000)
    label = np.where(quality > 0.5, x @ weights, 100).astype("f4")
    table = pa.table(
        {"features": pa.FixedSizeListArray.from_arrays(x.ravel(), FEATURES), "label": label, "quality": quality}
    )
    with pa.ipc.new_file(path, table.schema) as writer:
        writer.write_table(table, 50_000)


def train(files: list[str], backend: str) -> None:
    gpu = int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count()
    torch.cuda.set_device(gpu)
    dist.init_process_group(backend)
    shard = (dist.get_rank(), dist.get_world_size())
    rows = flyball.scan(files, where="quality > 0.5", select=["features", "label"], shard=shard, gpu=gpu)

    model = DistributedDataParallel(torch.nn.Linear(FEATURES, 1).cuda())
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    for epoch in range(2):
        totals = torch.zeros(2, device="cuda")
        # A filter leaves the workers different numbers of steps. join() lets the first to finish wait for the rest.
        with model.join():
            for batch in rows.batches():
                features, labels = torch.from_dlpack(batch["features"]), torch.from_dlpack(batch["label"])
                for x, y in zip(features.split(STEP_ROWS), labels.split(STEP_ROWS), strict=True):
                    loss = torch.nn.functional.mse_loss(model(x).squeeze(1), y)
                    optimizer.zero_grad()
                    torch.autograd.backward(loss)
                    optimizer.step()
                    totals[0] += len(y)
                    totals[1] += loss.detach() * len(y)
        dist.all_reduce(totals)
        if dist.get_rank() == 0:
            print(f"epoch {epoch}: {totals[0]:.0f} rows, mean loss {totals[1] / totals[0]:.3g}")
    dist.destroy_process_group()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--make", action="store_true", help="write sample data to the file instead")
    parser.add_argument("--backend", default="nccl", help="gloo lets several workers share one GPU")
    options = parser.parse_args()
    if options.make:
        make(options.files[0])
    else:
        train(options.files, options.backend)
