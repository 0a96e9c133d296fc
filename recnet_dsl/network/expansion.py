"""A model's text, with all that it leaves implicit written out."""

from recnet_dsl.network.network import Network


def expand(network: Network) -> str:
    """A model with the same parameters and the same meaning, and no need of defaults or overrides.

    Each variable that has only edges gets its parameters and its equation after the last of them, each
    state with rounds its start, and each overridden constant its value. The rest of the text, comments
    included, stays as it is.
    """
    lines = network.text.split("\n")
    # From the end, so that the places still to come stay where they are.
    for span, text in sorted(network.rewrites, key=lambda rewrite: rewrite[0])[::-1]:
        before, after = (
            lines[span.line - 1][: span.column - 1],
            lines[span.end_line - 1][span.end_column - 1 :],
        )
        lines[span.line - 1 : span.end_line] = [before + text + after]
    return "\n".join(lines).rstrip() + "\n"
