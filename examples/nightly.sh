#!/usr/bin/env bash
# nightly.sh ROOT DAY: one night's work on a lake that is partitioned by date. It is safe to run again.
#   ROOT/lake/date=DAY/     the new rows
#   ROOT/erasures/DAY.csv   ids to erase, if any
#   ROOT/changes/DAY/       what changed, for the jobs downstream
set -euo pipefail
root=$1 day=$2
neardup=${NEARDUP:-neardup}

$neardup update "$root/lake/date=$day" "$root/store" "$root/changes/$day" --batch-id "$day"

if [ -e "$root/erasures/$day.csv" ]; then
    $neardup delete "$root/erasures/$day.csv" "$root/store" "$root/changes/$day-erasures" --batch-id "$day-erasures"
    $neardup compact "$root/store"
fi
