# The least of an ACP agent. Task tN writes tN.txt, notes its turn, and reports a cost of N mills.
reply() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }

while IFS= read -r message; do
    id=${message#*\"id\":}
    id=${id%%[,\}]*}
    case $message in
    *'"method":"initialize"'*) reply '{"protocolVersion":1}' ;;
    *'"method":"session/new"'*) reply '{"sessionId":"only"}' ;;
    *'"method":"session/prompt"'*)
        echo "$COHORT_TASK_ID" | tee -a "$SHARED/turns" >"$COHORT_TASK_ID.txt"
        printf '{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"only","update":{"sessionUpdate":"usage_update","used":10,"size":100,"cost":{"amount":0.%s,"currency":"USD"}}}}\n' "${COHORT_TASK_ID#t}"
        reply '{"stopReason":"end_turn"}'
        ;;
    esac
done
