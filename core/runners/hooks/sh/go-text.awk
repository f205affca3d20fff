# Turns the events of `go test -json` into the text that `mode` (quiet, verbose or json) asks for.

function field(name) {
    if (!match($0, "\"" name "\":\"([^\"\\\\]|\\\\.)*\"")) return ""
    return substr($0, RSTART + length(name) + 4, RLENGTH - length(name) - 5)
}

function show(text,    parts, count, i) {
    gsub(/\\\\/, "\001", text)
    gsub(/\\n/, "\n", text); gsub(/\\t/, "\t", text); gsub(/\\r/, "\r", text); gsub(/\\"/, "\"", text)
    gsub(/\\u003c/, "<", text); gsub(/\\u003e/, ">", text); gsub(/\\u0026/, "\\&", text)
    gsub(/\\u001b/, "\033", text)
    count = split(text, parts, "\001")
    for (i = 1; i <= count; i++) printf "%s%s", parts[i], (i < count ? "\\" : "")
}

function release(test, is_shown,    i) {
    for (i = 1; i <= held[test]; i++) {
        if (is_shown) show(lines[test, i])
        delete lines[test, i]
    }
    delete held[test]
}

mode == "json" || !/^\{/ { print; next }

{
    action = field("Action"); test = field("Test"); output = field("Output")
    if (mode == "verbose") show(output)
    else if (test != "" && action == "output") { if (output !~ /^=== /) lines[test, ++held[test]] = output }
    else if (test != "") { if (action ~ /^(pass|skip|fail)$/) release(test, action == "fail") }
    else {
        # A test that crashed has no event for its end.
        if (output ~ /^FAIL/ || action == "fail") for (test in held) release(test, 1)
        if (output != "PASS\\n") show(output)
        fflush()
    }
}
