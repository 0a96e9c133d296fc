"""From a model that fails to a small one that fails in the same way."""

from dataclasses import replace

from tests.random_models.terms import Statement, Term


def shrink(program, fails, tries):
    """The smallest program found for which `fails(text)` holds, in at most `tries` calls."""
    tried = {str(program)}

    def accept(candidate):
        nonlocal program
        candidate = candidate.pruned()
        text = str(candidate)
        if len(text) >= len(str(program)) or text in tried or len(tried) > tries:
            return False
        tried.add(text)
        if smaller := fails(text):
            program = candidate
        return smaller

    accept(program)
    while True:
        before = program
        for root in reversed(program.roots):
            accept(replace(program, roots=tuple(name for name in program.roots if name != root)))
        # What has been refused once is not offered again in this round, though the rest of the model changes.
        refused = set()
        while offers := [offer for offer in _offers(program) if offer[1] not in refused]:
            for _, change, candidate in sorted(offers, key=lambda offer: -offer[0]):
                refused.add(change)
                if accept(candidate):
                    break
        if program is before:
            return program


def _offers(program):
    """The characters saved, a description and the resulting program, for each single simplification."""
    for place, statement in enumerate(program.statements):
        before, after = program.statements[:place], program.statements[place + 1 :]
        text = str(statement.term)
        if text.startswith(("frontier ", "edge ")) or " ~ " in text:
            yield len(text), text, replace(program, statements=before + after)
        for path, term in statement.term.walk():
            if term.sort is None:
                continue
            simpler = [Term((term.plain,))] if term.plain else []
            simpler += [inner for below, inner in term.walk() if below and inner.sort == term.sort][:3]
            for new in simpler:
                changed = Statement(statement.name, statement.term.put(path, new))
                saved = len(str(term)) - len(str(new))
                change = (statement.name, str(term), str(new))
                yield saved, change, replace(program, statements=(*before, changed, *after))
