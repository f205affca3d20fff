# Sourced by every script of a trial. Each names the points that it passes.
. "$SHARED/aim"

# Succeeds if Cohort is to die at this point, and tells the harness so.
chosen() (
    set -C
    case "$ambushes" in
    *"|$1|"*) ;;
    *)
        case "$1" in $pattern) ;; *) exit 1 ;; esac
        # With noclobber only one process can make a file, so no two get the same number.
        n=1
        until true >"$SHARED/$life/$n" || [ $n -gt "$nth" ]; do n=$((n + 1)); done
        [ $n = "$nth" ] || exit 1
        ;;
    esac
    echo "$1" >"$SHARED/$life/hit"
) 2>/dev/null

# Hangs at the chosen point, so that only Cohort's clean-up can end the script in time.
point() {
    if chosen "$1"; then exec sleep 120; fi
}
