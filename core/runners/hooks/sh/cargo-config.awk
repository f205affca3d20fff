# Reads `cargo -vV` and `cargo config get --show-origin`, and prints as shell assignments the alias
# `command`, the user's runner and rustdoc, and the variable that names a runner for `target`.

function quote(text,    parts, count, i, quoted) {
    count = split(text, parts, "'")
    for (i = 1; i <= count; i++) quoted = quoted (i > 1 ? "'\\''" : "") parts[i]
    return "'" quoted "'"
}

# Takes the TOML string that `text` starts with, and notes the folder that its paths start from.
function string(key, text,    value, i, letter, mark) {
    mark = substr(text, 1, 3) ~ /^("""|''')/ ? substr(text, 1, 3) : substr(text, 1, 1)
    for (i = length(mark) + 1; i <= length(text) && substr(text, i, length(mark)) != mark; i++) {
        letter = substr(text, i, 1)
        value = value (letter == "\\" && mark ~ /"/ ? substr(text, ++i, 1) : letter)
    }
    base[key] = substr(text, i)
    if (!sub(/^[^#]*# \//, "/", base[key])) base[key] = ENVIRON["PWD"] "/./."
    sub(/\/[^\/]*\/[^\/]*$/, "", base[key])
    return value
}

function set_words(key, text,    parts, i) {
    size[key] = split(text, parts, " ")
    for (i = 1; i <= size[key]; i++) word[key, i] = parts[i]
}

function words(key,    i, list) {
    if (word[key, 1] ~ /^[^\/].*\//) word[key, 1] = base[key] "/" word[key, 1]
    for (i = 1; i <= size[key]; i++) list = list " " quote(word[key, i])
    return list
}

function holds(cfg,    rustc, line, atom, inner, value) {
    if (!asked++) {
        rustc = "\"${RUSTC:-rustc}\" --print cfg $RUSTFLAGS --target " quote(target) " 2>/dev/null"
        while ((rustc | getline line) > 0) is_set[line] = 1
    }
    gsub(/ /, "", cfg)
    gsub(/(cfg|all)\(/, "\\&(", cfg); gsub(/any\(/, "|(", cfg); gsub(/not\(/, "!(", cfg)
    while (match(cfg, /[A-Za-z_][A-Za-z0-9_]*(="[^"]*")?/)) {
        atom = substr(cfg, RSTART, RLENGTH)
        cfg = substr(cfg, 1, RSTART - 1) (atom in is_set || atom == "true") substr(cfg, RSTART + RLENGTH)
    }
    while (match(cfg, /[&|!]\([01,]*\)/)) {
        inner = substr(cfg, RSTART, RLENGTH)
        value = inner ~ /^&/ ? inner !~ /0/ : inner ~ /^!/ ? inner !~ /1/ : inner ~ /1/
        cfg = substr(cfg, 1, RSTART - 1) value substr(cfg, RSTART + RLENGTH)
    }
    return cfg == "1"
}

/^host: / { host = $2 }
/^\]/ { array = "" }
array != "" { sub(/^ */, ""); word[array, ++size[array]] = string(array, $0); next }
match($0, /^(alias\.[^ ]*|build\.(target|rustdoc)|target\..*\.runner) = /) {
    key = substr($0, 1, RLENGTH - 3); text = substr($0, RLENGTH + 1)
    if (key ~ /^target\.["']/) key = "target." string("", substr(key, 8)) ".runner"
    if (text == "[") array = key
    else if (key == "build.rustdoc") { word[key, 1] = string(key, text); size[key] = 1 }
    else set_words(key, string(key, text))
}

END {
    if (target == "") target = word["build.target", 1]
    if (target == "" || target == "host-tuple") target = host
    triple = target
    if (sub(/\.json$/, "", triple)) sub(/.*\//, "", triple)
    variable = "CARGO_TARGET_" toupper(triple) "_RUNNER"
    gsub(/[^A-Z0-9]/, "_", variable)

    runner = "target." triple ".runner"
    if (ENVIRON[variable] != "") { set_words(runner, ENVIRON[variable]); base[runner] = ENVIRON["PWD"] }
    if (!(runner in size))
        for (key in size)
            if (key ~ /^target\.cfg\(/ && holds(substr(key, 8, length(key) - 14))) runner = key
    rustdoc = ENVIRON["RUSTDOC"] != "" ? ENVIRON["RUSTDOC"] : ENVIRON["CARGO_BUILD_RUSTDOC"]
    rustdoc = rustdoc != "" ? quote(rustdoc) : words("build.rustdoc")

    print "_alias=" quote(words("alias." command)), "_variable=" variable
    print "_runner=" quote(words(runner)), "_rustdoc=" quote(rustdoc != "" ? rustdoc : "rustdoc")
}
