"""The library of a layer: the usual passes on another lowering, so that other builds pay nothing for it."""

from recnet.compiler.build.cache import Cache, cache_folder
from recnet.compiler.build.library import build_anywhere
from recnet.compiler.build.toolchain import find_toolchain
from recnet.compiler.lowering.stages import lower_layer
from recnet.compiler.pipeline import generate
from recnet.runtime.library import Library
from recnet.runtime.units import MAIN
from recnet_dsl.network.network import Network


def load_layer(network: Network, dtype: str) -> Library:
    """The library of a network of inputs and states. Its code is generated each time; its build is cached."""
    generated = generate(network, dtype, lower_layer, unit=MAIN)
    source, manifest = generated.source, generated.manifest
    build = build_anywhere(source, find_toolchain(), Cache(cache_folder()))
    constants = dict(network.overrides)
    return Library(
        build.load(), manifest, network.signature, dtype, network.text, network.file, constants, source, MAIN
    )
