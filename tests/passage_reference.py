"""`trim` in plain Python, from every window of tokens."""

from itertools import pairwise

import regex

from tests.text_reference import tokens


def repeats(rows, width, reference=None):
    """For each of `rows`, a dict of id to units in the order of reading: the source id of each window that repeats."""
    first_seen = {}
    for name, units in (rows if reference is None else reference).items():
        for start in range(len(units) - width + 1):
            first_seen.setdefault(tuple(units[start : start + width]), (name, start))
    found = {name: {} for name in rows}
    for name, units in rows.items():
        for start in range(len(units) - width + 1):
            window = tuple(units[start : start + width])
            source, source_start = first_seen.get(window, (None, None))
            overlaps_itself = reference is None and source == name and source_start + width > start
            if source is not None and None not in window and not overlaps_itself:
                found[name][start] = source
    return found


def ranges_of(window_starts, width):
    ranges = []
    for start in window_starts:
        if ranges and start <= ranges[-1][1]:
            ranges[-1][1] = start + width
        else:
            ranges.append([start, start + width])
    return ranges


def whole_words(text, where, first, stop):
    """The tokens that are left of a range, and their start and end in the text."""
    gaps = {token: text[where[token - 1][1] : where[token][0]] for token in range(1, len(where))}
    breaks = [0, *(token for token, gap in gaps.items() if regex.search(r"\s", gap)), len(where)]
    first = min((token for token in breaks if first <= token <= first + 8), default=first)
    stop = max((token for token in breaks if stop - 8 <= token <= stop), default=stop)
    return (first, where[first][0], where[stop - 1][1]) if first < stop else None


def whole_sentences(text, where, first, stop):
    """As `whole_words`. It knows only the ends of sentences that `patchwork` writes."""
    ends = [0, *(found.end() for found in regex.finditer(r"\n|。|\?”(?= \p{Lu})", text)), len(text)]
    inside = []
    for start, end in pairwise(ends):
        own = [token for token, (at, _) in enumerate(where) if start <= at < end]
        if own and first <= own[0] and own[-1] < stop:
            left, right = regex.search(r"(?s)\S(.*\S)?", text[start:end]).span()
            inside.append((own[0], start + left, start + right))
    return (*inside[0][:2], inside[-1][2]) if inside else None


def spans(rows, min_tokens, lines=False, reference=None, sentences=False, drop_over=1):
    """For each of `rows`, a dict of id to text: (start, end, source id). Passages must be of plain words."""

    def places(text):
        return [found.span() for found in regex.finditer(r"[^\n]*\n|[^\n]+" if lines else r"\w+", text or "")]

    def unit(text):
        words = tuple(tokens(text))
        return words if len(words) >= min_tokens or not lines else None

    def units(texts):
        return {name: [unit(text[start:end]) for start, end in places(text)] for name, text in texts.items()}

    def cuts_of(text, sources):
        where, ranges = places(text), ranges_of(sources, width)
        repeated = sum(stop - first for first, stop in ranges)
        if lines or repeated == len(where) or repeated / len(where) > drop_over:
            cuts = [(first, where[first][0], where[stop - 1][1]) for first, stop in ranges]
        else:
            cuts = [(whole_sentences if sentences else whole_words)(text, where, *each) for each in ranges]
        return [
            (start, end, sources[max(window for window in sources if window <= first)])
            for first, start, end in filter(None, cuts)
        ]

    width = 1 if lines else min_tokens
    found = repeats(units(rows), width, None if reference is None else units(reference))
    return {name: cuts_of(rows[name], sources) for name, sources in found.items()}


def what_is_left(text, cuts, lines=False):
    edges = [0, *(edge for start, end, _ in cuts for edge in (start, end)), len(text)]
    pieces = (text[start:end] for start, end in zip(edges[::2], edges[1::2]))
    return ("" if lines else "\n").join(filter(None, pieces))


def patchwork(random, rows, vocabulary=40, longest=30, joined=True):
    """Texts made of pieces of earlier texts, loops and new words, spelled and spaced, or `joined`, in many ways."""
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
        gaps = [" "] * 6 + ["\n", "\n", "\r\n", ", ", " — ", "\u3000", "。", "?” "]
        gaps += ["'", "-", "/", "."] * random.choice([0, 1, 20] if joined else [0])
        spelled = (random.choice([word, word, word.upper()]) + random.choice(gaps) for word in words)
        texts.append(random.choice(["", "", "« "]) + "".join(spelled)[: random.choice([-1, None])])
    return texts
