"""The libraries of networks that have no text, since they are made from a model's own.

Their code is generated in each process, and their builds are cached.
"""

from recnet.compiler.build.cache import Cache, cache_folder
from recnet.compiler.build.library import build_anywhere
from recnet.compiler.build.toolchain import find_toolchain
from recnet.compiler.lowering.stages import lower, lower_layer
from recnet.compiler.pipeline import Lower, generate
from recnet.runtime.library import Library
from recnet.runtime.units import MAIN, Unit
from recnet_dsl.network.network import Network


def load_layer(network: Network, dtype: str) -> Library:
    """The library of a network of inputs and states, with the lowering that takes seeds."""
    return load_network(network, dtype, lower_layer)


def load_network(network: Network, dtype: str, lowering: Lower = lower, unit: Unit = MAIN) -> Library:
    """The library of any network. Its other units are built on first use."""
    generated = generate(network, dtype, lowering, unit=unit)
    return Library(
        build_anywhere(generated.source, find_toolchain(), Cache(cache_folder())).load(),
        generated.manifest,
        network.signature,
        dtype,
        network.text,
        network.file,
        dict(network.overrides),
        generated.source,
        unit,
        lambda other: load_network(network, dtype, lowering, other).module,
    )
