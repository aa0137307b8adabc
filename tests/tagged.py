"""A small corpus in which the context tells people from places."""

from itertools import product

PEOPLE = ["Ada", "Ben Diaz", "Cara", "Zoë van Dam", "Eli"]
PLACES = ["Oslo", "New York", "Lima", "Saint-Malo"]
FRAMES = ["{} flew to {} .", "we met {} in {} today ."]


def write_conll(path):
    lines = []
    for frame, person, place in product(FRAMES, PEOPLE, PLACES):
        entities = iter([(person, "PER"), (place, "LOC")])
        for token in frame.split():
            name, label = next(entities) if token == "{}" else (token, "")
            for index, word in enumerate(name.split()):
                lines.append(f"{word}\t{'BI'[index > 0]}-{label}" if label else f"{word}\tO")
        lines.append("")
    path.write_text("\n".join(lines), encoding="utf-8")
    return path
