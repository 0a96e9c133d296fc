"""How the runner divides its work. None of this changes a result beyond rounding."""

from recnet.runtime.manifest import NUMBER, Manifest

# A pass should keep its rows in a second-level cache, which has 512 KiB or more on current processors.
_PASS_BYTES = 384 << 10
# But tiles need several rows at a time, so a pass grows until its waves are this wide on average ...
_WAVE_WIDTH = 24
# ... or its rows take this much memory.
_MOST_BYTES = 256 << 20
# Where each pair of nodes has rows, a pass ends at this many nodes, so that it needs little more memory than
# its largest structure.
_MOST_PAIRED = 256
# A node with fewer multiply-adds than this waits on memory and not on tiles. So its waves may be half as
# wide, and once a pass outgrows a core's share of the last cache, only as wide as hides an instruction's
# latency.
_LIGHT_OPERATIONS = 4_000
_LAST_CACHE_BYTES = 2 << 20
_LEAST_WIDTH = 4
# With more than this it waits on tiles alone, and a longer pass finds more to share.
_HEAVY_OPERATIONS = 30_000
# A costly function of a parameter per node is computed once in a pass, for at least this many structures.
_SHARING_STRUCTURES = 12
# A thread must have this many multiply-adds to do, or waking it costs more than it saves.
_THREAD_OPERATIONS = 3_000_000
# It looks for Ctrl-C after that many, or else after this many rows.
_MOST_ROWS_PER_LOOK = 256
# The manifest cannot count the work on an open alphabet. This bounds it, if each row reads every parameter.
_MOST_READS_PER_LOOK = 300_000_000


def tuning(
    manifest: Manifest, itemsize: int, entries: int, *, training: bool, skeleton: int = 0
) -> dict[str, int]:
    """The fields of a `Tuning`, which `_passes.pxd` explains. The dense parameters have so many `entries`.

    `skeleton` is the number of nodes in every structure, if the model has a parameter per node.
    """
    operations = max(1, manifest.operations)
    reals = max(manifest.state_reals, manifest.kept_reals * training)
    node, light = 8 * (len(manifest.columns) + 4) + itemsize * reals, operations < _LIGHT_OPERATIONS
    thread_nodes = max(1, _THREAD_OPERATIONS // operations)
    fewest = (_LAST_CACHE_BYTES if operations > _HEAVY_OPERATIONS else _PASS_BYTES) // node
    shares_by_node = any(NUMBER in column.inputs for column in manifest.columns)
    most_nodes = max(1, _MOST_BYTES // node)
    return {
        "fewest_nodes": max(fewest, _SHARING_STRUCTURES * skeleton * shares_by_node),
        "width": _WAVE_WIDTH // 2 if light else _WAVE_WIDTH,
        "cached_nodes": _LAST_CACHE_BYTES // node,
        "least_width": _LEAST_WIDTH if light else _WAVE_WIDTH,
        "most_nodes": min(most_nodes, _MOST_PAIRED) if manifest.pairwise else most_nodes,
        "thread_nodes": thread_nodes,
        # The members of a team would have to agree on when to stop.
        "in_teams": not manifest.settles,
        "rows_per_look": min(thread_nodes, _MOST_ROWS_PER_LOOK, _MOST_READS_PER_LOOK // max(entries, 1)),
    }
