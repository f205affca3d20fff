# What the shims share. Their variables start with `_`, so as not to overwrite exported ones.

_newline='
'

# leave_path PREFIX: takes the folder PREFIX, and those inside it, off PATH.
leave_path() {
    _rest=$PATH: _kept=
    while [ -n "$_rest" ]; do
        case ${_rest%%:*}/ in
        "$1"/*) ;;
        *) _kept=$_kept${_rest%%:*}: ;;
        esac
        _rest=${_rest#*:}
    done
    PATH=${_kept%:}
}

# launch COMMAND...: exec, with the variables that dash drops, such as CARGO_BIN_EXE_my-tool.
launch() {
    [ -z "${BASH_VERSION-}" ] && [ -r /proc/$$/environ ] || exec "$@"
    _odd=$({ tr '\n\0' ' \n' </proc/$$/environ |
        LC_ALL=C grep -E '^[A-Za-z0-9_]+[-.:][^=]*='; } 2>/dev/null) || exec "$@"
    # nice keeps env from taking a path with `=` in it for a variable.
    set -f
    IFS=$_newline
    exec env $_odd nice -n 0 "$@"
}

# begin FORMAT: starts the record `$_record`, and hides the recorder from what runs next.
begin() {
    _results=$COHORT_RESULTS
    _record=$(mktemp -d "$_results/$1.XXXXXXXX") || exit
    echo "${_record##*/}" >>"$_results/index"
    unset COHORT_RESULTS
    leave_path "$_hooks/bin"
}

is_selected() {
    [ -e "$_results/files" ]
}

# finish STATUS: ends the record, unless a signal ended the runner, and exits.
finish() {
    [ "$1" -gt 128 ] || echo "$1" >"$_record/end"
    is_selected && exit 0
    exit "$1"
}

# add LIST WORD...: adds words to the variable LIST, quoted for eval.
add() {
    _list=$1
    shift
    for _word; do
        _quoted=
        while :; do
            case $_word in *\'*) ;; *) break ;; esac
            _quoted=$_quoted${_word%%\'*}\'\\\'\' _word=${_word#*\'}
        done
        eval "$_list=\"\${$_list-} '\$_quoted\$_word'\""
    done
}

# selected PATTERN: prints the selected files that match, and fails if there are none.
selected() {
    grep -E "$1" "$_results/files"
}

# selected_names SEPARATOR: prints the selected names that are identifiers.
selected_names() {
    LC_ALL=C grep -v '[][ !"$%&'\''()*+,./:;<=>?@\\^`{|}~-]' "$_results/names" |
        sed 's/^r#//' | paste -s -d "$1" -
}
