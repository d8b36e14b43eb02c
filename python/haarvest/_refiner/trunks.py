"""The bundled trunks, which turn a patch of any size into general features. scripts/train_trunks.py trains them."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

from haarvest._detection import container
from haarvest._refiner.network import Network, restored_network, stored_network

PATH = Path(__file__).with_name("trunks.hv")


@cache
def bundled_trunks() -> Mapping[str, Network]:
    """Return the trunks by name: `small` and `large`."""
    header, arrays = container.unpack(PATH.read_bytes(), str(PATH))
    return {name: restored_network(entry["layers"], arrays, name) for name, entry in header["trunks"].items()}


def packed(trunks: Mapping[str, Network]) -> bytes:
    """Return the content of the file that `bundled_trunks` reads."""
    stored = {name: stored_network(trunk, name) for name, trunk in trunks.items()}
    arrays = {key: array for _, own in stored.values() for key, array in own.items()}
    return container.pack(
        {"kind": "trunks", "trunks": {name: {"layers": own[0]} for name, own in stored.items()}}, arrays
    )
