"""Why a row was dropped, and why two rows did or did not match."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neardup.errors import InputError
from neardup.io.readers.errors import explaining_read_errors
from neardup.kernels.search.measures import JACCARD, PART_MEASURES, WEIGHTED_MEASURES
from neardup.methods.base import Method
from neardup.methods.text.chats import PART_NAMES
from neardup.report.explain.cuts import explain_cuts
from neardup.report.explain.explanation import Explanation
from neardup.report.explain.history import history_of
from neardup.report.explain.scoring import Compared, compared_in, score_of, scores_by_part, share_held
from neardup.report.explain.verdicts import Verdict, reference_verdict, unchanged, verdicts_in
from neardup.report.load.checking import SCORE_SLACK
from neardup.report.load.inputs import Inputs
from neardup.report.load.result import Outcome
from neardup.report.load.sources import Side
from neardup.report.render.page import compared_fields
from neardup.rows.chats import chats_in
from neardup.settings.methods import Shape
from neardup.store.manifest import Store
from neardup.wording import counted

SHOWN_BYTES, SHOWN_CHARACTERS = 1_000_000, 6000


def explain(result: Outcome, inputs: Inputs, row_id: object, other_id: object = None) -> Explanation:
    names = [_spelled(name) for name in (row_id, other_id) if name is not None]
    if len(set(names)) < len(names) and not (result.is_match or result.is_trim):
        raise InputError(f"both ids are {names[0]}. Give another row's id, or just the one.")
    with explaining_read_errors():
        if result.is_trim:
            explanation = explain_cuts(result, inputs, names[0], names[1] if names[1:] else None)
        else:
            explanation = _Inquiry(result, inputs, names).answer()
    if inputs.dropped and result.folder and not inputs.are_untouched:
        explanation.sentences.append("The input was read as it is now, and its files may have changed since the run.")
    if inputs.store and result.summary.get("commit") not in (None, inputs.store.state.commit):
        explanation.sentences.append("The store has changed since this result, and its rows were read as they are now.")
    explanation.sentences += inputs.notes
    return explanation


def explain_stored(result: Outcome, inputs: Inputs, row_id: object, other_id: object = None) -> Explanation:
    """`explain` for a store as it is now, with the row's history."""
    assert inputs.store
    name = _spelled(row_id)
    history = history_of(inputs.store, name)
    if history and history[-1].verdict == "deleted" and other_id is None:
        explanation = Explanation("deleted", sentences=[f"Row {name} was taken out of the store."])
    else:
        explanation = explain(result, inputs, row_id, other_id)
    explanation.history = history
    if history:
        explanation.sentences += [f"The history of row {name}:", *(event.sentence for event in history)]
    return explanation


def _spelled(row_id: object) -> str:
    return row_id.hex() if isinstance(row_id, (bytes, bytearray)) else str(row_id)


def _absent(side: Side | None, name: str) -> InputError:
    return side.lacks(name) if side else InputError(f"the store has no row with the id {name}. Check its spelling.")


@dataclass
class _Inquiry:
    result: Outcome
    inputs: Inputs
    names: list[str]  # in a match, the second is a reference row

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        return verdicts_in(self.result, self.inputs.store, self.names)

    @cached_property
    def method(self) -> Method | None:
        store, side = self.inputs.store, self.inputs.dropped
        return store.state.layout.method() if store else side.method if side else None

    @cached_property
    def other(self) -> str | None:
        own = self.verdicts.get(self.names[0])
        return self.names[1] if self.names[1:] else own.keeper if own else None

    @cached_property
    def rows(self) -> tuple[Compared | None, Compared | None]:
        near, far = self.inputs.dropped or self.inputs.store, self.inputs.kept or self.inputs.store
        name, others = self.names[0], [] if self.other is None else [self.other]
        found = self._read(near, [name, *others] if near is far else [name])
        return found.get(name), (found if near is far else self._read(far, others)).get(self.other)  # type: ignore[arg-type]

    def _read(self, source: Side | Store | None, ids: list[str]) -> dict[str, Compared]:
        return compared_in(source, self.method, ids) if source and self.method and ids else {}

    def answer(self) -> Explanation:
        result, name = self.result, self.names[0]
        is_alone = len(self.names) == 1
        if result.is_match and is_alone and not (self.verdicts or self.rows[0]) and self._is_reference(name):
            own = reference_verdict(result, name)
            return Explanation(own.word, sentences=own.sentences)
        own = self._verdict(name, self.rows[0])
        if self.other is None:
            return Explanation(own.word, sentences=own.sentences)
        if is_alone:
            score, sentences = own.score, self._of_keeper(own)
        else:
            score, sentences = self._of_two(own, self.other)
        explanation = Explanation(own.word, own.keeper, score, sentences)
        self._add_differences(explanation, self.other)
        return explanation

    def _is_reference(self, name: str) -> bool:
        return bool(self._read(self.inputs.kept or self.inputs.store, [name]))

    def _verdict(self, name: str, row: Compared | None) -> Verdict:
        """Also for a row that the result does not list."""
        result, side = self.result, self.inputs.dropped
        if name in self.verdicts:
            return self.verdicts[name]
        if not self.method:
            raise InputError(f"the result does not list row {name}, and nothing tells if there is one. {self._lack}")
        if row:
            word, fate = ("unmatched", "has no match") if result.is_match else ("kept", "is kept")
            why = "no row was found to be like it" if len(row.features) else "it has nothing to compare"
            if len(row.features) and getattr(result.options, "one_to_one", False):
                why += ", but for any that a better match took"
            return Verdict(word, [*([unchanged(name)] if result.is_batch else []), f"Row {name} {fate}: {why}."])
        if side and side.is_left_out(name):
            return Verdict("left out", [f"Row {name} is in no output: --where left it out."])
        raise _absent(side, name)

    @property
    def _lack(self) -> str:
        return " ".join(self.inputs.notes)

    def _measured(self) -> float | None:
        row, other = self.rows
        if not (self.method and row and other and len(row.features) and len(other.features)):
            return None
        return share_held(self.method, row, other) if self._is_containment else score_of(self.method, row, other)

    @property
    def _is_containment(self) -> bool:
        return getattr(self.result.options, "containment", False)

    @property
    def _has_parts(self) -> bool:
        store, side = self.inputs.store, self.inputs.dropped
        return (store.state.layout.shape if store else side and side.as_read.shape) is Shape.PARTS

    def _score_sentence(self, score: float) -> str:
        result, limit = self.result, self.result.limit
        sentence = f"Their {'containment' if self._is_containment else result.measure} is {limit.spell(score, 4)}"
        if result.options:
            reached, missed = ("is within", "is over") if limit.is_distance else ("reaches", "is under")
            sentence += (
                f", which {reached if limit.is_reached_by(score) else missed} the {limit.name} of {limit.value:g}"
            )
        row, other = self.rows
        if self.method and self.method.measure.kind == JACCARD and row and other and not self._is_containment:
            shared = len(np.intersect1d(row.features, other.features))
            together = len(row.features) + len(other.features) - shared
            if together and abs(shared / together - score) <= SCORE_SLACK:
                sentence += f": they share {shared:,} of {counted(together, 'shingle')}"
        if self.method and self.method.measure.kind in PART_MEASURES and row and other:
            scores = scores_by_part(self.method, row, other)
            if scores and abs(min(scores.values()) - score) <= SCORE_SLACK:
                each = "; ".join(f"{self._part_name(part)} {limit.spell(its)}" for part, its in scores.items())
                sentence += f". It is the least of their parts': {each}"
        is_weighted = self.method and self.method.measure.kind in WEIGHTED_MEASURES
        return f"{sentence}. Rare shingles weigh more than common ones." if is_weighted else f"{sentence}."

    def _part_name(self, part: int) -> str:
        side, columns = self.inputs.dropped, self.result.options.column
        # A store does not say which of its columns are chats, but one column has parts only if it is a chat.
        are_chats = [bool(chats_in(side.rows, name)) for name in columns] if side else [len(columns) == 1]
        if len(are_chats) != len(columns):
            return f"part {part + 1}"
        names = [
            (f"{name}, {of_chat}" if columns[1:] else of_chat) if is_chat else name
            for name, is_chat in zip(columns, are_chats)
            for of_chat in (PART_NAMES if is_chat else [""])
        ]
        return names[part]

    def _of_keeper(self, own: Verdict) -> list[str]:
        options, score = self.result.options, float(own.score or 0)
        sentences = [*own.sentences, self._score_sentence(score)]
        if getattr(options, "one_per_cluster", False) and not self.result.limit.is_reached_by(score):
            sentences.append("Other rows join the two, and --one-per-cluster keeps only a cluster's first row.")
        if options and not self.result.is_match:
            last = "its id" if self.inputs.dropped else "its batch and then its id"
            order = f'--keep "{options.keep}", or else by {last}' if options.keep else last
            sentences.append(f"Row {own.keeper} is the one kept because it comes first by {order}.")
        measured = self._measured()
        if self.method and (measured is None or abs(measured - score) > SCORE_SLACK):
            now = "is gone or empty" if measured is None else f"has changed, to a score of {measured:.4f}"
            sentences.append(f"Since the run, one of the two {now}.")
        return sentences

    def _of_two(self, own: Verdict, other: str) -> tuple[float | None, list[str]]:
        result, name = self.result, self.names[0]
        if not self.method:
            raise InputError(f"two rows cannot be compared without what the run read. {self._lack}")
        if result.is_match and not self.rows[1]:
            raise _absent(self.inputs.kept, other)
        theirs = reference_verdict(result, other) if result.is_match else self._verdict(other, self.rows[1])
        both = f"Row {name} and reference row {other}" if result.is_match else f"Rows {name} and {other}"
        score, obstacle = self._measured(), self._obstacle(own, theirs)
        sentences = [f"{both} did not match: {obstacle}." if obstacle else f"{both} match."]
        if score is not None:
            sentences.append(self._score_sentence(score))
        if obstacle and own.cluster_id is not None and own.cluster_id == theirs.cluster_id:
            sentences.append(f"They are both in cluster {own.cluster_id}, since other rows join them.")
        return score, [*sentences, *own.sentences, *theirs.sentences]

    def _obstacle(self, own: Verdict, theirs: Verdict) -> str | None:
        """The first reason, if any, why the two rows were not linked."""
        (row, other), options, score = self.rows, self.result.options, self._measured()
        if not (row and other):
            return "one of them is not among the rows that are compared"
        if score is None:
            return "one of them has nothing to compare"
        if row.scope != other.scope:
            within = f"they differ in {', '.join(options.within)}, and --within compares only rows that agree"
            numbers = "their numbers differ, and --numbers-must-match is on"
            calls = "their tool calls, pictures or files differ"
            if row.within != other.within and None not in (row.within, other.within):
                return within
            reasons = {
                within: options.within and None in (row.within, other.within),
                numbers: options.numbers_must_match,
                calls: options.chat_rule == "parts" and self._has_parts,
            }
            return "; or ".join(why for why, is_possible in reasons.items() if is_possible)
        if not self.result.limit.is_reached_by(score):
            return "they are too unlike"
        if self.result.is_match:
            if self.other in dict(own.matches):
                return None
            if getattr(options, "one_to_one", False) and "matched" in (own.word, theirs.word):
                return "they are alike enough, but --one-to-one gave one of them to another row"
            closer = [its <= score if self.result.limit.is_distance else its >= score for _, its in own.matches]
            if sum(closer) == options.top:
                return f"they are alike enough, but --top is {options.top}, and the row's listed matches come first"
        elif (
            own.cluster_id is not None and own.cluster_id == theirs.cluster_id and "dropped" in (own.word, theirs.word)
        ):
            return None
        return "they are alike enough, but the search missed them, as it may by chance. A higher --recall misses fewer"

    def _add_differences(self, explanation: Explanation, other: str) -> None:
        near, far, name = self.inputs.dropped, self.inputs.kept, self.names[0]
        if not (near and far and near.shown_columns):
            return
        room = SHOWN_BYTES // len(near.shown_columns)
        own = near.fields_of([name, other] if near is far else [name], room)
        theirs = own if near is far else far.fields_of([other], room)
        explanation.differences = compared_fields(theirs, other, own, name, SHOWN_CHARACTERS)
        explanation.sides = (f"reference {other}" if self.result.is_match else f"row {other}"), f"row {name}"
        if any(text.is_cut for text in (*own.of(name), *theirs.of(other))):
            explanation.sentences.append("Only the start of a long row is shown. The score is that of the whole rows.")
