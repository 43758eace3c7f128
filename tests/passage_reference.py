"""`trim` in plain Python, from every window of tokens."""

import regex

from tests.text_reference import tokens


def repeats(rows, width, reference=None):
    """For each of `rows`, a dict of id to units in the order of reading: its cuts, as (first, stop, source id)."""
    first_seen = {}
    for name, units in (rows if reference is None else reference).items():
        for start in range(len(units) - width + 1):
            first_seen.setdefault(tuple(units[start : start + width]), (name, start))
    found = {}
    for name, units in rows.items():
        cuts = found[name] = []
        for start in range(len(units) - width + 1):
            window = tuple(units[start : start + width])
            source, source_start = first_seen.get(window, (None, None))
            if source is None or None in window:
                continue
            if reference is None and source == name and source_start + width > start:
                continue
            if cuts and start <= cuts[-1][1]:
                cuts[-1] = (cuts[-1][0], start + width, cuts[-1][2])
            else:
                cuts.append((start, start + width, source))
    return found


def spans(rows, min_tokens, lines=False, reference=None):
    """For each of `rows`, a dict of id to text: (start, end, source id). Passages must be of plain words."""

    def places(text):
        return [found.span() for found in regex.finditer(r"[^\n]*\n|[^\n]+" if lines else r"\w+", text or "")]

    def unit(text):
        words = tuple(tokens(text))
        return words if len(words) >= min_tokens or not lines else None

    def units(texts):
        return {name: [unit(text[start:end]) for start, end in places(text)] for name, text in texts.items()}

    found = repeats(units(rows), 1 if lines else min_tokens, None if reference is None else units(reference))
    return {
        name: [(where[first][0], where[stop - 1][1], source) for first, stop, source in cuts]
        for name, cuts in found.items()
        for where in [places(rows[name])]
    }


def what_is_left(text, cuts, lines=False):
    edges = [0, *(edge for start, end, _ in cuts for edge in (start, end)), len(text)]
    pieces = (text[start:end] for start, end in zip(edges[::2], edges[1::2]))
    return ("" if lines else "\n").join(filter(None, pieces))


def patchwork(random, rows, vocabulary=40, longest=30):
    """Texts made of pieces of earlier texts, loops and new words, spelled and spaced in many ways."""
    alphabet = [f"{stem}{chr(97 + number % 26)}" * (1 + number // 26) for number in range(vocabulary) for stem in "wéя"]
    alphabet, history, texts = alphabet[:vocabulary], [], []
    for _ in range(rows):
        words = []
        for _ in range(random.randrange(6)):
            known, length = random.choice([*history, words]), random.randrange(1, longest)
            start = random.randrange(len(known) + 1)
            loop = random.choices(alphabet, k=random.randrange(1, 5)) * length
            new = random.choices(alphabet, k=length)
            words += random.choice([known[start : start + length], known[-length:], loop[: 2 * length], new])
        history.append(words)
        gaps = [" "] * 6 + ["\n", "\n", "\r\n", ", ", " — ", "\u3000"]
        spelled = (random.choice([word, word, word.upper()]) + random.choice(gaps) for word in words)
        texts.append(random.choice(["", "", "« "]) + "".join(spelled)[: random.choice([-1, None])])
    return texts
