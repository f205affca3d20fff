# The planner, reviewer, worker, set-up command and checks of a trial. A task's id starts with its kind.
. "$SHARED/points.sh"
task=$COHORT_TASK_ID

case "${1:-$COHORT_ROLE}" in
setup) point "set-up command"; exit ;;
quick | full)
    setsid sleep 120 >/dev/null 2>&1 &
    point "check"
    ! grep -qs '^[<=>]\{7\}' common.txt && ! ls work/*.fails-"$1" 2>/dev/null
    exit
    ;;
planner) point "planner"; cat "$SHARED/plan.json"; exit ;;
reviewer)
    point "reviewer"
    if [ -e "work/$task.fails-review" ]; then
        echo '{"verdict": "revise", "findings": [{"severity": "major", "note": "Remove the marker."}]}'
    else
        echo '{"verdict": "pass"}'
    fi
    exit
    ;;
esac

turn="$task $COHORT_ATTEMPT $life"
echo "$turn" >>"$SHARED/begun"
setsid sleep 120 >/dev/null 2>&1 &
point "agent, before it writes"

# Whatever is logged as written must land, though no later turn writes it again.
mkdir -p work
echo "$turn" >>"work/$task.txt" && echo "$turn" >>"$SHARED/written"
point "agent, half way"

kind=${task%-*}
case "$kind $COHORT_ATTEMPT" in
"quick 1" | "full 1" | "review 1") : >"work/$task.fails-$kind" ;;
conflict*)
    sed -i '/^[<=>|]\{7\}/d' common.txt
    grep -qx "$task" common.txt || echo "$task" >>common.txt
    ;;
*) rm -f "work/$task".fails-* ;;
esac
point "agent, about to exit"
echo "$turn" >>"$SHARED/ended"
[ "$kind $COHORT_ATTEMPT" != "error 1" ]
