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
from neardup.report.explain.scoring import RowFeatures, containment, exact_score, read_features, scores_by_part
from neardup.report.explain.verdicts import Verdict, reference_verdict, unchanged, verdicts_in
from neardup.report.load.checking import SCORE_SLACK
from neardup.report.load.inputs import Inputs, InputSide
from neardup.report.load.result import OpenedResult
from neardup.report.render.formatting import id_string
from neardup.report.render.page import diff_fields
from neardup.rows.chats import chats_in
from neardup.settings.methods import Shape
from neardup.store.manifest import Store
from neardup.wording import counted

SHOWN_BYTES, SHOWN_CHARACTERS = 1_000_000, 6000


def explain(result: OpenedResult, inputs: Inputs, row_id: object, other_id: object = None) -> Explanation:
    names = [id_string(name) for name in (row_id, other_id) if name is not None]
    if len(set(names)) < len(names) and not (result.is_match or result.is_trim):
        raise InputError(f"both ids are {names[0]}. Give another row's id, or just the one.")
    with explaining_read_errors():
        if result.is_trim:
            explanation = explain_cuts(result, inputs, names[0], names[1] if names[1:] else None)
        else:
            explanation = _Explainer(result, inputs, names).explain()
    if inputs.input_side and result.folder and not inputs.are_unchanged:
        explanation.sentences.append("The input was read as it is now, and its files may have changed since the run.")
    if inputs.store and result.summary.get("commit") not in (None, inputs.store.state.commit):
        explanation.sentences.append("The store has changed since this result, and its rows were read as they are now.")
    explanation.sentences += inputs.notes
    return explanation


def explain_stored(result: OpenedResult, inputs: Inputs, row_id: object, other_id: object = None) -> Explanation:
    """Explain a row of a store as it is now, and add the row's history."""
    assert inputs.store
    name = id_string(row_id)
    history = history_of(inputs.store, name)
    if history and history[-1].verdict == "deleted" and other_id is None:
        explanation = Explanation("deleted", sentences=[f"Row {name} was taken out of the store."])
    else:
        explanation = explain(result, inputs, row_id, other_id)
    explanation.history = history
    if history:
        explanation.sentences += [f"The history of row {name}:", *(event.sentence for event in history)]
    return explanation


def _absent(side: InputSide | None, name: str) -> InputError:
    return side.lacks(name) if side else InputError(f"the store has no row with the id {name}. Check its spelling.")


@dataclass
class _Explainer:
    """Explains one row against its keeper, or two rows against each other. It reads each thing only once."""

    result: OpenedResult
    inputs: Inputs
    names: list[str]  # in a match, the second is a reference row

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        return verdicts_in(self.result, self.inputs.store, self.names)

    @cached_property
    def method(self) -> Method | None:
        store, side = self.inputs.store, self.inputs.input_side
        return store.state.layout.method() if store else side.method if side else None

    @cached_property
    def other(self) -> str | None:
        own = self.verdicts.get(self.names[0])
        return self.names[1] if self.names[1:] else own.keeper if own else None

    @cached_property
    def rows(self) -> tuple[RowFeatures | None, RowFeatures | None]:
        own_side, other_side = self.inputs.input_side or self.inputs.store, self.inputs.keeper_side or self.inputs.store
        name, others = self.names[0], [] if self.other is None else [self.other]
        found = self._read(own_side, [name, *others] if own_side is other_side else [name])
        theirs = found if own_side is other_side else self._read(other_side, others)
        return found.get(name), None if self.other is None else theirs.get(self.other)

    def _read(self, source: InputSide | Store | None, ids: list[str]) -> dict[str, RowFeatures]:
        return read_features(source, self.method, ids) if source and self.method and ids else {}

    def explain(self) -> Explanation:
        result, name = self.result, self.names[0]
        is_alone, keepers = len(self.names) == 1, self.inputs.keeper_side or self.inputs.store
        if result.is_match and is_alone and not (self.verdicts or self.rows[0]) and self._read(keepers, [name]):
            own = reference_verdict(result, name)
            return Explanation(own.word, sentences=own.sentences)
        own = self._verdict(name, self.rows[0])
        if self.other is None:
            return Explanation(own.word, sentences=own.sentences)
        score, sentences = (own.score, self._against_keeper(own)) if is_alone else self._against_other(own, self.other)
        explanation = Explanation(own.word, own.keeper, score, sentences)
        self._add_differences(explanation, self.other)
        return explanation

    def _verdict(self, name: str, row: RowFeatures | None) -> Verdict:
        """Look up a row's verdict, or work it out if the result does not list the row."""
        result, side = self.result, self.inputs.input_side
        if name in self.verdicts:
            return self.verdicts[name]
        if not self.method:
            why = " ".join(self.inputs.notes)
            raise InputError(f"the result does not list row {name}, and nothing tells if there is one. {why}")
        if row:
            word, fate = ("unmatched", "has no match") if result.is_match else ("kept", "is kept")
            why = "no row was found to be like it" if len(row.features) else "it has nothing to compare"
            if len(row.features) and getattr(result.options, "one_to_one", False):
                why += ", but for any that a better match took"
            return Verdict(word, [*([unchanged(name)] if result.is_batch else []), f"Row {name} {fate}: {why}."])
        if side and side.is_left_out(name):
            return Verdict("left out", [f"Row {name} is in no output: --where left it out."])
        raise _absent(side, name)

    @cached_property
    def score(self) -> float | None:
        row, other = self.rows
        if not (self.method and row and other and len(row.features) and len(other.features)):
            return None
        return containment(self.method, row, other) if self._is_containment else exact_score(self.method, row, other)

    @property
    def _is_containment(self) -> bool:
        return getattr(self.result.options, "containment", False)

    @property
    def _has_parts(self) -> bool:
        store, side = self.inputs.store, self.inputs.input_side
        return (store.state.layout.shape if store else side and side.as_read.shape) is Shape.PARTS

    def _score_sentence(self, score: float) -> str:
        result, threshold = self.result, self.result.threshold
        sentence = f"Their {'containment' if self._is_containment else result.measure} is {threshold.format(score, 4)}"
        if result.options:
            reached, missed = ("is within", "is over") if threshold.is_distance else ("reaches", "is under")
            relation = reached if threshold.is_reached_by(score) else missed
            sentence += f", which {relation} the {threshold.name} of {threshold.value:g}"
        row, other = self.rows
        if self.method and self.method.measure.kind == JACCARD and row and other and not self._is_containment:
            shared = len(np.intersect1d(row.features, other.features))
            together = len(row.features) + len(other.features) - shared
            if together and abs(shared / together - score) <= SCORE_SLACK:
                sentence += f": they share {shared:,} of {counted(together, 'shingle')}"
        if self.method and self.method.measure.kind in PART_MEASURES and row and other:
            scores = scores_by_part(self.method, row, other)
            if scores and abs(min(scores.values()) - score) <= SCORE_SLACK:
                each = "; ".join(f"{self._part_name(part)} {threshold.format(its)}" for part, its in scores.items())
                sentence += f". It is the least of their parts': {each}"
        is_weighted = self.method and self.method.measure.kind in WEIGHTED_MEASURES
        return f"{sentence}. Rare shingles weigh more than common ones." if is_weighted else f"{sentence}."

    def _part_name(self, part: int) -> str:
        side, columns = self.inputs.input_side, self.result.options.column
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

    def _against_keeper(self, own: Verdict) -> list[str]:
        options, score = self.result.options, float(own.score or 0)
        sentences = [*own.sentences, self._score_sentence(score)]
        if getattr(options, "one_per_cluster", False) and not self.result.threshold.is_reached_by(score):
            sentences.append("Other rows join the two, and --one-per-cluster keeps only a cluster's first row.")
        if options and not self.result.is_match:
            last = "its id" if self.inputs.input_side else "its batch and then its id"
            order = f'--keep "{options.keep}", or else by {last}' if options.keep else last
            sentences.append(f"Row {own.keeper} is the one kept because it comes first by {order}.")
        if self.method and (self.score is None or abs(self.score - score) > SCORE_SLACK):
            now = "is gone or empty" if self.score is None else f"has changed, to a score of {self.score:.4f}"
            sentences.append(f"Since the run, one of the two {now}.")
        return sentences

    def _against_other(self, own: Verdict, other: str) -> tuple[float | None, list[str]]:
        result, name = self.result, self.names[0]
        if not self.method:
            raise InputError(f"two rows cannot be compared without what the run read. {' '.join(self.inputs.notes)}")
        if result.is_match and not self.rows[1]:
            raise _absent(self.inputs.keeper_side, other)
        theirs = reference_verdict(result, other) if result.is_match else self._verdict(other, self.rows[1])
        both = f"Row {name} and reference row {other}" if result.is_match else f"Rows {name} and {other}"
        is_one_cluster = own.cluster_id is not None and own.cluster_id == theirs.cluster_id
        score, obstacle = self.score, self._obstacle(own, theirs, is_one_cluster)
        sentences = [f"{both} did not match: {obstacle}." if obstacle else f"{both} match."]
        if score is not None:
            sentences.append(self._score_sentence(score))
        if obstacle and is_one_cluster:
            sentences.append(f"They are both in cluster {own.cluster_id}, since other rows join them.")
        return score, [*sentences, *own.sentences, *theirs.sentences]

    def _obstacle(self, own: Verdict, theirs: Verdict, is_one_cluster: bool) -> str | None:
        """Give the first reason, if any, why the two rows were not linked."""
        (row, other), options, score = self.rows, self.result.options, self.score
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
        if not self.result.threshold.is_reached_by(score):
            return "they are too unlike"
        if self.result.is_match:
            if self.other in dict(own.matches):
                return None
            if getattr(options, "one_to_one", False) and "matched" in (own.word, theirs.word):
                return "they are alike enough, but --one-to-one gave one of them to another row"
            closer = [self.result.threshold.is_reached_by(its, score) for _, its in own.matches]
            if sum(closer) == options.top:
                return f"they are alike enough, but --top is {options.top}, and the row's listed matches come first"
        elif is_one_cluster and "dropped" in (own.word, theirs.word):
            return None
        return "they are alike enough, but the search missed them, as it may by chance. A higher --recall misses fewer"

    def _add_differences(self, explanation: Explanation, other: str) -> None:
        own_side, other_side, name = self.inputs.input_side, self.inputs.keeper_side, self.names[0]
        if not (own_side and other_side and own_side.shown_columns):
            return
        room = SHOWN_BYTES // len(own_side.shown_columns)
        own = own_side.texts_if_present([name, other] if own_side is other_side else [name], room)
        theirs = own if own_side is other_side else other_side.texts_if_present([other], room)
        explanation.differences = diff_fields(theirs, other, own, name, SHOWN_CHARACTERS)
        explanation.sides = (f"reference {other}" if self.result.is_match else f"row {other}"), f"row {name}"
        if any(text.is_cut for text in (*own.of(name), *theirs.of(other))):
            explanation.sentences.append("Only the start of a long row is shown. The score is that of the whole rows.")
