# What the Cargo runner and the rustdoc wrapper share.

. "$_hooks/sh/common.sh"

# begin_suite FORMAT TARGET
begin_suite() {
    : >"$_record/ran"
    COHORT_RESULTS=$_results
    begin "$1"
    echo "${CARGO_PKG_NAME-}::$2" >"$_record/suite"
}

# watch COMMAND...: runs it with a copy of its output, and with the log's FIFO as descriptor 9.
# rustdoc has several harnesses, each of which would empty a plain file.
watch() {
    mkfifo "$_record/out" "$_record/err" "$_record/verdicts" || exit
    tee "$_record/output" <"$_record/out" &
    _readers=$!
    LC_ALL=C sed -n -e 's/warning: `--logfile` is deprecated//g' -e 'w /dev/stderr' <"$_record/err" &
    _readers="$_readers $!"
    cat <"$_record/verdicts" >"$_record/log" &
    _readers="$_readers $!"
    (launch "$@") >"$_record/out" 2>"$_record/err" 9>"$_record/verdicts"
    _status=$?
    # A server that a test left running keeps the FIFOs open, so this wait has an end.
    _tries=0
    for _reader in $_readers; do
        while kill -0 "$_reader" 2>/dev/null && [ $((_tries += 1)) -le 200 ]; do sleep 0.005; done
    done
}

finish_suite() {
    echo $_status >"$_record/end"
    is_selected && exit 0
    # Cargo tells a signal from an exit code.
    [ $_status -gt 128 ] && [ $_status -lt 144 ] && ulimit -c 0 && kill -$((_status - 128)) $$
    exit $_status
}
