"""The stages of `match`: those of `dedup`, on links from an input to a reference, and then a ranking."""

from functools import partial

from neardup.settings.match import MatchOptions
from neardup.stages.candidates import Candidates, find_candidates
from neardup.stages.match.ranking import Matches, rank_matches
from neardup.stages.search import Corpus, Search
from neardup.stages.skew.hot_buckets import links_for_matches
from neardup.stages.verify import verify


def find_matches(search: Search, rows: Corpus, reference: Corpus, options: MatchOptions) -> tuple[Matches, Candidates]:
    sides, top = [rows, reference], reference.counts.rows if options.one_to_one else options.top
    candidates = find_candidates(search, sides)
    verified = verify(search, candidates, sides, partial(links_for_matches, top))
    return rank_matches(search, verified.links, sides, options), candidates
