# Runs `go test` with -json, and prints its events as text. The shim sources this.

_leading= _flags= _packages= _build= _trailing= _mode=quiet _has_run= _folder=.
_all=
add _all "$@"
plain() {
    leave_path "$_hooks/bin"
    eval "launch \"\$_real\" $_all"
}

[ "${1-}" = -C ] && [ $# -ge 2 ] && _folder=$2 && shift 2
[ "${1-}" = test ] || plain
shift
[ "${1-}" = -C ] && [ $# -ge 2 ] && _folder=$2 && shift 2
[ "$_folder" = . ] || add _leading -C "$_folder"

note_flag() {
    case $1 in
    -c | -n | -h | -help | -list | -list=* | -fuzz | -fuzz=* | -json=false | -C=*) plain ;;
    -json | -json=true) _mode=json ;;
    -v | -v=true | -bench | -bench=*) [ $_mode = json ] || _mode=verbose ;;
    -run | -run=*) _has_run=yes ;;
    esac
}
set -f
for _flag in ${GOFLAGS-}; do note_flag "$_flag"; done
set +f

while [ $# -gt 0 ]; do
    _flag=$1
    case $_flag in --?*) _flag=${_flag#-} ;; esac
    case $_flag in -test.*) _flag=-${_flag#-test.} ;; esac
    note_flag "$_flag"
    case $_flag in
    -args | --) break ;;
    -tags=* | -mod=* | -modfile=* | -overlay=* | -race) add _build "$1" && add _flags "$1" ;;
    -*=* | -a | -v | -x | -json | -short | -cover | -failfast | -fullpath | -benchmem | -trimpath | \
        -msan | -asan | -work | -linkshared | -modcacherw | -buildvcs | -artifacts) add _flags "$1" ;;
    -run | -skip | -count | -timeout | -parallel | -p | -cpu | -vet | -shuffle | -exec | -o | -bench | \
        -benchtime | -cover?* | -*profile | -*flags | -tags | -mod | -modfile | -overlay)
        [ $# -ge 2 ] || plain
        case $_flag in -tags | -mod | -modfile | -overlay) add _build "$1" "$2" ;; esac
        add _flags "$1" "$2"
        shift
        ;;
    -*) break ;;
    *) add _packages "$1" ;;
    esac
    shift
done
# These are the tests' own, or flags that are not known here.
add _trailing "$@"
for _flag; do
    case $_flag in
    -v | -json) note_flag "$_flag" ;;
    -*run | -*run=*) _has_run=yes ;;
    esac
done

begin go
: >"$_record/events"

narrow() {
    selected '\.go$' >"$_record/files" || finish 0
    add _flags -failfast=false
    # A test that is a method, as in testify's suites, runs under another function's name.
    if [ -s "$_results/names" ] && [ -z "$_has_run" ] &&
        ! tr '\n' '\0' <"$_record/files" | xargs -0 grep -q '^func (.*) Test'; then
        add _flags "-run=^($(selected_names '|'))\$"
    fi
    # After a flag that is not known, it is not known either which words are packages.
    case $_packages in *.go\'*) return ;; '') [ -z "$_trailing" ] || return ;; esac
    eval "\"\$_real\" list $_leading -e -find -f '{{.ImportPath}} {{.Dir}}' $_build $_packages" \
        >"$_record/packages" 2>/dev/null || return
    _packages=
    while read -r _package _dir; do
        while IFS= read -r _file; do
            [ "${_file%/*}" -ef "$_dir" ] && add _packages "$_package" && break
        done <"$_record/files"
    done <"$_record/packages"
    [ -n "$_packages" ] || finish 0
}
if is_selected; then
    narrow
    eval "set -- $_flags $_packages $_trailing"
else
    eval "set -- $_all"
    [ "$1" = -C ] && shift 2
    shift
    [ "${1-}" = -C ] && shift 2
fi

{
    (eval "launch \"\$_real\" test $_leading -json \"\$@\"")
    echo $? >"$_record/status"
} | tee "$_record/events" | LC_ALL=C awk -v mode=$_mode -f "$_hooks/sh/go-text.awk"
read -r _status <"$_record/status"
finish "${_status:-137}"
