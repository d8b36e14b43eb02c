"""The loop that teaches both networks, with fresh patches in every epoch."""

import ctypes
import sys

import torch
from haarvest._methods.evolve.reviewed import Review

from haarvest import _core
from haarvest._training.data.balancing import GroupBalancer
from review.network import CAREFUL, QUICK, Network, loss, standardised
from review.patches import SIDE, Supply
from review.spoiling import spoiled

STEPS = 500  # In an epoch.
BATCH = 256  # Objects, and as many false alarms.
KEPT_EPOCHS = 4  # False alarms stay this long.
LEARNING_RATE = 8e-3
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def fit(supply: Supply, balance: GroupBalancer, epochs: int, seed: int) -> Review:
    if sys.platform == "linux":  # Otherwise glibc gives memory back after each step, and faults take half the time.
        ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 256 << 20)
        ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 32 << 20)
    torch.manual_seed(seed)
    networks, review = torch.nn.ModuleList([Network(QUICK), Network(CAREFUL)]), None
    optimiser = torch.optim.AdamW(networks.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, epochs * STEPS, pct_start=0.1)
    each = STEPS * BATCH
    alarms = torch.empty((KEPT_EPOCHS, each * 2 // 3, SIDE, SIDE), dtype=torch.uint8)
    for epoch in range(epochs):
        fresh = supply.false_alarms(review and _core.Review(*review), alarms.shape[1])
        alarms[epoch % KEPT_EPOCHS] = torch.from_numpy(fresh)
        known = alarms[: epoch + 1].flatten(0, 1)
        objects, corrections, examples = map(torch.from_numpy, supply.objects(balance.sample_weight, each))
        odds, total = torch.empty(each), 0.0
        for batch in torch.randperm(each).view(STEPS, BATCH):
            others = known.index_select(0, torch.randint(len(known), (BATCH,)))
            values = standardised(spoiled(torch.cat([objects.index_select(0, batch), others]), others))
            outputs = [network(values) for network in networks]
            cost = sum(loss(one[:BATCH], corrections[batch], one[BATCH:]) for one in outputs)
            optimiser.zero_grad()
            cost.backward()
            optimiser.step()
            schedule.step()
            odds[batch], total = outputs[-1][:BATCH, 0].detach(), total + cost.item()
        balance.update(examples.numpy(), odds.numpy())
        review = Review([network.rounded() for network in networks], supply.framing)
        print(f"epoch {epoch + 1} of {epochs}: loss {total / STEPS:.3f}", file=sys.stderr)
    return review
