"""The command that says what data files hold."""

import json
from collections.abc import Iterator

import click

import recnet
from recnet.cli import options, streams
from recnet.cli.census import Facts, census
from recnet.cli.joining import is_joined
from recnet.cli.suggestion import generator_suggestion, quoted, suggestion
from recnet.encoding.attributes import is_name
from recnet.formats.pairing import require_own_targets
from recnet.structures.pairs import SIDES, has_sides
from recnet.structures.structures import store_of

_LEVELS = {"nodes": "nodes", "graph": "structures", "links": "links"}
_VALUES_SHOWN = 6
_LONGEST_VALUE = 20


@click.command()
@click.argument("files", metavar="DATA...", nargs=-1, required=True)
@click.option(
    "--format",
    "layout",
    type=click.Choice(["text", "json", "rn"]),
    default="text",
    help="By default text. rn is the start of a model alone.",
)
@options.data_format
@options.data_options
@options.limit
def data(
    files: tuple[str, ...], layout: str, data_format: str | None, data_options: options.DataOptions
) -> None:
    """Say what files or folders hold, and how a model of them starts.

    Several are read as one set.
    """
    streams.check_files(files, streams.STANDARD, data_format, data_options)
    require_own_targets(data_options.get("targets"), len(files))
    sources = [streams.DataFile(path, data_format, data_options) for path in files]
    structures = recnet.Structures.concat([source.read() for source in sources])
    facts = census(structures)
    facts = {
        "files": [{"name": source.path, "format": source.format} for source in sources],
        **facts,
    }
    if has_sides(store_of(structures)):
        given, made = structures.sources, structures.targets
        made = made.with_attributes(graph=dict.fromkeys(structures.graph))
        facts |= {"source": census(given), "target": census(made)}
        facts["model"] = generator_suggestion(facts["source"], facts["target"], given)
        lines = _text_of_pairs(facts, joined=is_joined(given))
    else:
        facts["model"] = suggestion(facts, structures, [source.format for source in sources])
        lines = _text(facts, _files(facts), joined=is_joined(structures))
    if layout == "text":
        streams.write_text((line + "\n" for line in (*lines, "", facts["model"].rstrip("\n"))), "-")
    else:
        shown = facts["model"] if layout == "rn" else json.dumps(facts, indent=2, ensure_ascii=False) + "\n"
        streams.write_text([shown], "-")


def _files(facts: Facts) -> list[list[str]]:
    return [["read", f"{file['name']} ({file['format'] or 'a folder'})"] for file in facts["files"]]


def _text_of_pairs(facts: Facts, *, joined: bool) -> Iterator[str]:
    yield from _aligned([*_files(facts), ["pairs", f"{facts['structures']:,}"]])
    for side in SIDES:
        yield from ("", f"The {side}s")
        lines = _text(facts[side], [], joined=joined and side == "source")
        yield from (line and f"  {line}" for line in lines)


def _text(facts: Facts, above: list[list[str]], *, joined: bool) -> Iterator[str]:
    size = facts["size"]
    positions = f", at positions up to {facts['positions']}" * (facts["positions"] > facts["outdegree"])
    rows = [
        *above,
        [
            "structures",
            f"{facts['structures']:,}" + f", of which {facts['empty']:,} empty" * bool(facts["empty"]),
        ],
        ["nodes", f"{facts['nodes']:,}" + (f"; per structure {_span(size)}" if size else "")],
        ["links", f"{facts['links']:,}"],
        ["class", facts["class"]],
        ["outdegree", f"{facts['outdegree']:,}{positions}"],
        ["indegree", f"{facts['indegree']:,}"],
        ["depth", "none: the links form cycles" if facts["depth"] is None else f"{facts['depth']:,}"],
    ]
    if (lacking := facts["without_supersource"]) and facts["class"] != "graphs":
        remedy = (
            "the command adds one for a model that needs it"
            if joined
            else "`data.with_supersource()` adds one"
        )
        rows.append(["supersource", f"missing in {lacking:,}; {remedy}"])
    yield from _aligned(rows)
    if facts["attributes"]:
        yield ""
        yield from _aligned(
            [["attribute", "of", "type", "absent", "values"], *map(_row, facts["attributes"])]
        )


def _row(attribute: Facts) -> list[str]:
    parts = [attribute["fault"]] if "fault" in attribute else []
    if "range" in attribute:
        parts.append(_span(attribute["range"]))
    if "absent_entries" in attribute:
        parts.append(f"{attribute['absent_entries']:,} entries absent")
    if distinct := attribute.get("distinct"):
        shown = [_value(each) for each in attribute["commonest"][:_VALUES_SHOWN]]
        parts.append(f"{distinct:,} distinct: " + ", ".join(shown + ["..."] * (distinct > len(shown))))
    name = attribute["name"] if is_name(attribute["name"]) else quoted(attribute["name"])
    return [
        name,
        _LEVELS[attribute["level"]],
        attribute["type"],
        f"{attribute['absent']:,}",
        "; ".join(parts),
    ]


def _value(entry: Facts) -> str:
    value = entry["value"]
    if isinstance(value, str) and len(value) > _LONGEST_VALUE:
        value = value[: _LONGEST_VALUE - 3] + "..."
    return quoted(value) + f" ({entry['count']:,})" * bool(entry["count"] > 1)


def _span(span: Facts) -> str:
    low, high = (f"{end:,}" if isinstance(end, int) else f"{end:.6g}" for end in (span["min"], span["max"]))
    return f"{low} to {high}, mean {span['mean']:.4g}"


def _aligned(rows: list[list[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
