"""A generator's package also holds the libraries of its phases, the small networks that make one node."""

from typing import Any

from recnet.compiler.build.cache import Cache, cache_folder
from recnet.compiler.build.library import build_anywhere
from recnet.compiler.build.toolchain import find_toolchain, portable_toolchains
from recnet.compiler.lowering.stages import lower
from recnet.compiler.pipeline import generate
from recnet.generation.phases import phases
from recnet.runtime.library import sealed
from recnet.runtime.units import PHASE
from recnet_dsl.network.network import Network
from recnet_dsl.network.serial import signature_to_json


def phase_files(
    network: Network, dtype: str, portable: bool
) -> tuple[list[dict[str, Any]], dict[str, bytes]]:
    """An entry of the package's record for each phase, and the files that the entries name."""
    if any(variable.declared and variable.side == "target" for variable in network.variables.values()):
        return [], {}  # A declared density has no draws, so such a model cannot generate.
    toolchains = portable_toolchains() if portable else {"native": find_toolchain()}
    entries, files = [], {}
    for number, phase in enumerate(phases(network)):
        generated, source = generate(phase.network, dtype, lower, unit=PHASE), f"phase{number}.pyx"
        files[source], receipts = generated.source.encode(), []
        for target, toolchain in toolchains.items():
            build = build_anywhere(generated.source, toolchain, Cache(cache_folder()))
            receipts.append(f"phase{number}-{target}.json")
            files |= {receipts[-1]: sealed(build.receipt), build.binary.name: build.binary.read_bytes()}
        signature = signature_to_json(phase.network.signature)
        description = {"manifest": generated.manifest.to_json(), "signature": signature, "dtype": dtype}
        entries.append({"description": description, "source": source, "builds": receipts})
    return entries, files
