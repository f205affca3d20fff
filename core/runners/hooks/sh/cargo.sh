# Runs `cargo test` with a runner and a rustdoc that record, and nextest with JSON on its standard
# output. The shim sources this.

_all= _cargo= _settings= _target=${CARGO_BUILD_TARGET-}
add _all "$@"
plain() {
    eval "launch \"\$_real\" $_all"
}

add _cargo "$_real"
while :; do
    case ${1-} in
    --config | --color | -Z | -C) [ $# -ge 2 ] && add _cargo "$1" "$2" && shift 2 || plain ;;
    -h | -V | --help | --version | --list | --explain) plain ;;
    [-+]*) add _cargo "$1" && shift ;;
    *) break ;;
    esac
done
_command=${1-}
case $_command in
'' | b | build | c | check | clippy | d | doc | fetch | fmt | metadata | r | run)
    # Build scripts may watch PATH.
    leave_path "$_hooks/bin"
    plain
    ;;
esac
shift

# Sets _alias, _variable, _runner and _rustdoc. Only `config get` gets the unstable features.
read_config() {
    _previous=
    for _argument; do
        case $_previous=$_argument in
        *=--) break ;;
        --target=*) _target=$_argument ;;
        *=--target=*) _target=${_argument#*=} ;;
        --config=*) add _settings --config "$_argument" ;;
        *=--config=*) add _settings "$_argument" ;;
        esac
        _previous=$_argument
    done
    _found=$(eval "$_cargo -vV && RUSTC_BOOTSTRAP=1 $_cargo -Zunstable-options $_settings \
        config get --show-origin" 2>/dev/null </dev/null) || plain
    eval "$(printf '%s\n' "$_found" |
        awk -v command="$_command" -v target="$_target" -f "$_hooks/sh/cargo-config.awk")"
}

case $_command in
test | nextest) ;;
*)
    read_config
    [ "$_command" = t ] && _alias=${_alias:-test}
    eval "set -- ${_alias:-other} \"\$@\""
    _command=$1
    shift
    ;;
esac
case "$_command ${1-} $* " in
*" --no-run "* | *" --list "* | *" --help "* | *" -h "*) leave_path "$_hooks/bin" && plain ;;
"test "* | "nextest run "* | "nextest r "*) leave_path "$_hooks/bin" ;;
*) stay_on_path && plain ;;
esac

begin_cargo() {
    begin "$1"
    : >"$_record/events"
    ! is_selected || selected '\.(rs|md)$' >/dev/null || finish 0
}

# run WORDS ARGUMENT...: runs Cargo with its own flags, then WORDS, then the arguments.
run() {
    _words=$1
    shift
    (eval "launch $_cargo $_words \"\$@\"")
}

# Builds again what failed to, for the compiler's messages as JSON.
explain_build() {
    (export CARGO_TERM_QUIET=true CARGO_TERM_COLOR=never && run "$@") >"$_record/build" 2>&1
}

if [ "$_command" = nextest ]; then
    shift
    _help=$(run 'nextest run --help' 2>/dev/null)
    case $_help in *libtest-json*) ;; *) plain ;; esac
    begin_cargo nextest
    _added= _is_shown= _names=
    case " $* " in
    *" --message-format"*) _is_shown=yes ;;
    *) _added='--message-format libtest-json' ;;
    esac
    if is_selected; then
        case " $* " in *fail-fast\ * | *" --max-fail"* | *" --ff "* | *" --nff "*) ;; *) add _added --no-fail-fast ;; esac
        # A second filterset would add to the user's, and not narrow it.
        case " $* " in *" -E"* | *" --filter"*) ;; *)
            [ -s "$_results/names" ] && _names="(r#)?($(selected_names '|'))" &&
                add _added -E "test(/(^|::)$_names(::|\$)/)"
        esac
    fi
    export NEXTEST_EXPERIMENTAL_LIBTEST_JSON=1
    run "nextest run $_added" "$@" >"$_record/events"
    _status=$?
    if [ -n "$_is_shown" ]; then cat; else LC_ALL=C sed '/^{"type":".*"event":/d'; fi <"$_record/events"
    if [ -n "$_names" ]; then
        # nextest reports ignored tests whatever the filter says.
        grep -E "\"name\":\"[^\"]*[\$:]$_names[:#\"]" "$_record/events" >"$_record/chosen"
        mv "$_record/chosen" "$_record/events"
    fi
    case $_status:$_help in
    0:* | 4:* | 100:*) ;; # All passed, there were no tests, or some failed.
    101:*--cargo-message-format*) explain_build 'nextest run --no-run --cargo-message-format json' "$@" ;;
    101:*) explain_build 'nextest run --no-run' "$@" ;;
    *) echo "nextest exited with code $_status" >"$_record/build" ;;
    esac
    finish $_status
fi

# A runner on the command line would win over ours.
case $_all in *--config*.runner*) plain ;; esac
read_config "$@"
begin_cargo cargo

# Our runner and rustdoc eval this, which also gives tests the variables that they would have had.
_state='unset COHORT_CARGO;'
for _name in _hooks _results _record _runner _rustdoc "$_variable" RUSTDOC PATH; do
    if eval "[ -n \"\${$_name+set}\" ]"; then
        _value=
        eval "add _value \"\$$_name\""
        _state="$_state $_name=${_value# };"
    else
        _state="$_state unset $_name;"
    fi
done
(
    # Cargo splits a runner at spaces.
    _ours=$_hooks/sh/cohort-cargo-runner
    case $_ours in *[[:space:]]*) ln -s "$_ours" "$_record" && _ours=$_record/${_ours##*/} ;; esac
    case $_ours in *[[:space:]]*) PATH=$PATH:$_hooks/sh _ours=${_ours##*/} ;; esac
    export COHORT_CARGO="$_state" RUSTDOC="$_hooks/sh/rustdoc" "$_variable=$_ours"
    run test "$@"
)
_status=$?
if [ $_status != 0 ] && [ ! -e "$_record/ran" ]; then
    for _argument; do
        shift
        case $_argument in --doc) _argument=--lib ;; --message-format=*) continue ;; esac
        set -- "$@" "$_argument"
    done
    explain_build 'test --no-run --message-format json' "$@"
fi
finish $_status
