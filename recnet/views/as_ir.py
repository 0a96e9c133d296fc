"""The compiler's program after each pass."""

from recnet.compiler.ir.text import program_text
from recnet.compiler.pipeline import steps
from recnet_dsl import Network


def render(network: Network) -> str:
    """Under the name of each pass, the stages that it changed."""
    sections, before = [], None
    for name, stages in program_text(steps(network)):
        changed = [stage for stage in stages if stage not in (before or ())]
        if before is not None and (same := len(stages) - len(changed)):
            gone = len(before) - len(stages)
            changed.append(f"({same} of {len(stages)} stages unchanged{f'; {gone} dropped' * (gone > 0)})\n")
        sections.append("\n".join([f"==== after {name} ====\n", *changed]))
        before = stages
    return "\n".join(sections)
