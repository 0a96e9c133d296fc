"""The library of a layer: the usual passes on another lowering, so that other builds pay nothing for it."""

from recnet.compiler.cache import Cache, cache_folder
from recnet.compiler.costs import costs
from recnet.compiler.library import _build_elsewhere, build_source
from recnet.compiler.lowering.stages import lower_layer
from recnet.compiler.pipeline import PASSES
from recnet.compiler.printing.module import print_module
from recnet.compiler.toolchain import find_toolchain
from recnet.runtime.library import Library
from recnet_dsl.network import Network
from recnet_dsl.recursion import deep_recursion


def load_layer(network: Network, dtype: str) -> Library:
    """For a network of inputs and states alone. The code is generated each time, and its build is cached."""
    with deep_recursion():
        program = lower_layer(network)
        for transform in PASSES:
            program = transform(program)
        source = print_module(program, network, dtype)
        manifest = program.manifest | costs(program)
    toolchain, store = find_toolchain(), Cache(cache_folder())
    try:
        build = build_source(source, toolchain, store)
    except OSError as error:
        build = _build_elsewhere(source, toolchain, f"the cache {store.root} cannot be used ({error})")
    constants = dict(network.overrides)
    return Library(
        build.load(), manifest, network.signature, dtype, network.text, network.file, constants, source
    )
