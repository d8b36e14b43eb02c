"""The loop that trains both networks, with fresh patches in every epoch."""

import sys

import torch

from face_refiner.corruptions import corrupted
from face_refiner.network import FIRST, SECOND, ConvNet, loss, standardised
from face_refiner.sampler import SIDE, PatchSampler
from haarvest import _core
from haarvest._refiner.network import Network
from haarvest._training.data.balancing import GroupBalancer

STEPS_PER_EPOCH = 500
BATCH = 256  # A step takes this many positives, and as many negatives.
KEPT_EPOCHS = 4  # Hard negatives stay this long.
LEARNING_RATE = 8e-3


def fit(sampler: PatchSampler, balancer: GroupBalancer, epochs: int, seed: int) -> list[Network]:
    """Return the networks of the first and the second stage."""
    torch.manual_seed(seed)
    networks, predictor = torch.nn.ModuleList([ConvNet(FIRST), ConvNet(SECOND)]), None
    optimiser = torch.optim.AdamW(networks.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, epochs * STEPS_PER_EPOCH, pct_start=0.1)
    count = STEPS_PER_EPOCH * BATCH
    mined = torch.empty((KEPT_EPOCHS, count * 2 // 3, SIDE, SIDE), dtype=torch.uint8)
    for epoch in range(epochs):
        mined[epoch % KEPT_EPOCHS] = torch.from_numpy(sampler.hard_negatives(predictor, mined.shape[1]))
        known = mined[: epoch + 1].flatten(0, 1)
        positives, offsets, examples = map(torch.from_numpy, sampler.positives(balancer.sample_weight, count))
        logits, total = torch.empty(count), 0.0
        for batch in torch.randperm(count).view(STEPS_PER_EPOCH, BATCH):
            negatives = known.index_select(0, torch.randint(len(known), (BATCH,)))
            values = standardised(corrupted(torch.cat([positives.index_select(0, batch), negatives]), negatives))
            outputs = [network(values) for network in networks]
            cost = sum(loss(one[:BATCH], own[batch], one[BATCH:]) for one, own in zip(outputs, offsets, strict=True))
            optimiser.zero_grad()
            cost.backward()
            optimiser.step()
            schedule.step()
            logits[batch], total = outputs[-1][:BATCH, 4].detach(), total + cost.item()
        balancer.update(examples.numpy(), logits.numpy())
        predictor = _core.Predictor(sampler.patch, [networks[-1].quantised()])
        print(f"epoch {epoch + 1} of {epochs}: loss {total / STEPS_PER_EPOCH:.3f}", file=sys.stderr)
    return [network.quantised() for network in networks]
