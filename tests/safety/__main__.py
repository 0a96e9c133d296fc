"""Run tests under AddressSanitizer and UBSan, in a temporary copy.

Any report is a failure. Last, overflows are planted in the copy, and each must be reported.
It needs GCC on Linux.
"""

import argparse
import sys
import tempfile

from tests.safety.sanitized import Copy

# Each model in each precision costs a build, so the later choices keep to those that the earlier ones built.
HIDDEN = "bottom_up or top_down or switch_children or factorial or hidden_inputs or hybrid"
EXTENSIONS = {
    "tests/structures/test_construction.py": "test_",
    "tests/structures/test_reshaping.py": "test_",
    "tests/structures/test_shared.py": "test_",
    "tests/formats/test_reading.py": "not (gzip or treebank or collections)",
    "tests/formats/test_skipping.py": "test_",
    "tests/generation/test_api.py": "names_the_pair or order_of_generation",
    "tests/automata/test_languages.py": "test_",
    "tests/inference": "not 1000000",
}
MODELS = {
    "tests/compiler/test_cases.py": (
        "values_equal or without_nodes"
        " or single_precision and (products or long_vectors or reductions or priors or rounds or fixed)"
    ),
    "tests/compiler/test_random_models.py": (
        "a_graph_model_of_each_kind and (4009 or 4010 or 4022)"
        " or a_generator_of_each_kind and (6012 or 6014 or 6022)"
    ),
    "tests/runtime/test_batches.py": "many_passes or threads_agree",
    "tests/runtime/test_crews.py": "values_and_gradients or messages_and_draws",
    "tests/runtime/test_sharing.py": "long_vectors or links or products or frontiers",
    "tests/runtime/test_trainer.py": "not single_precision",
    "tests/runtime/test_faults.py": "test_",
    "tests/hidden/test_cases.py": (
        f"(small_structures or without_nodes) and ({HIDDEN}) or single_precision and bottom_up"
    ),
    "tests/runtime/test_sampling.py": f"neural_cases or hidden_cases and ({HIDDEN})",
    "tests/gaussian/test_cases.py": "every_query or without_nodes or residuals",
    "tests/gaussian/test_limits.py": "star or too_wide",
    "tests/classes/test_cases.py": "small_structures",
    "tests/predictive/test_agreement.py": "interpreters",
    "tests/interop/test_torch.py": "equal_rows",
    "tests/safety": "test_",
}
"""By file, what `pytest -k` is to choose in it."""
# Each leaves an array one entry short in the midst of a block, where only a red zone can show it.
PLANTED = [
    (
        "runtime/batch.h",
        "take(arena, count * sizeof(real))",
        "take(arena, fmax(count - 1, 0) * sizeof(real))",
    ),
    ("runtime/_schedule.pyx", "id_of = _carve(&unused, nodes)", "id_of = _carve(&unused, nodes - 1)"),
]
PROBE = "tests/compiler/test_cases.py::test_values_equal_the_interpreters[links]"


def is_clean(copy, *arguments, **options):
    passed, reports = copy.test(*arguments, **options), copy.reports()
    print(*reports, sep="\n", end="", flush=True)
    return passed and not reports


def is_caught(copy, file, right, wrong):
    path = copy.root / "recnet" / file
    text = path.read_text(encoding="utf-8")
    if right not in text:
        raise RuntimeError(f"{file} no longer holds `{right}`")
    path.write_text(text.replace(right, wrong), encoding="utf-8")
    if path.suffix == ".pyx":
        copy.build(path.name)
    copy.test(PROBE)
    path.write_text(text, encoding="utf-8")
    caught = any("ERROR: AddressSanitizer" in report for report in copy.reports())
    print(f"The overflow planted in {file} was {'reported' if caught else 'NOT reported'}.", flush=True)
    return caught


def _expression(choices):
    """One for all the files. A test's keywords hold the names of its folder and file."""
    return " or ".join(f"{path.replace('/', ' and ')} and ({choice})" for path, choice in choices.items())


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.safety", description=__doc__)
    parser.add_argument(
        "tests", nargs="*", help="only these, as pytest takes them; put -- before its options"
    )
    chosen = parser.parse_args().tests
    with tempfile.TemporaryDirectory(prefix="recnet-safety-") as folder:
        copy = Copy(folder)
        copy.build()
        if chosen:
            outcomes = [is_clean(copy, *chosen)]
        else:
            outcomes = [
                is_clean(copy, "-k", _expression(EXTENSIONS), *EXTENSIONS, allocator="malloc"),
                is_clean(copy, "-m", "", "-k", _expression(MODELS), *MODELS),
                *(is_caught(copy, *fault) for fault in PLANTED),
            ]
    print("Clean." if all(outcomes) else "FAILED.")
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
