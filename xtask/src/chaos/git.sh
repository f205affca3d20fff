#!/bin/sh
# Stands in for git on Cohort's PATH. Cohort can die before, during or after each call.
read -r caller </proc/$PPID/comm
[ "$caller" = cohort ] || exec "$REAL_GIT" "$@"
. "$SHARED/points.sh"

name() {
    while [ "$1" = -c ]; do shift 2; done
    case "$*" in
    update-ref*refs/heads/cohort/*) step="git update-ref (integration branch)" ;;
    update-ref*refs/heads/*) step="git update-ref (landing)" ;;
    update-ref*refs/cohort/work/*) step="git update-ref (an agent's work)" ;;
    "read-tree -m -u"* | update-index*--refresh) step="git $1 (landing)" ;;
    *) step="git $1" ;;
    esac
}

await_death() {
    tries=0
    while kill -0 $PPID 2>/dev/null && [ $((tries += 1)) -lt 6000 ]; do sleep 0.01; done
}

name "$@"
if chosen "before $step"; then await_death; exit 1; fi
if chosen "during $step"; then await_death; exec "$REAL_GIT" "$@"; fi
"$REAL_GIT" "$@"
code=$?
if chosen "after $step"; then await_death; fi
exit $code
