# Turns the --help of a command into its manual page. Takes -v name=fakrun-run -v version=1.0.
function roff(text) {
    gsub(/\\/, "\\\\e", text)
    gsub(/-/, "\\-", text)
    return "\\&" text
}

function put(lines) {
    body = body lines "\n"
}

function section(title) {
    if (title != current)
        put(".SH " (current = title))
}

function item(term, meaning) {
    put(".TP\n\\fB" roff(term) "\\fR\n" roff(meaning))
}

/^$/ { next }

sub(/^Usage: /, "") { section("SYNOPSIS"); put(roff($0)); next }

sub(/^Example: /, "") { section("EXAMPLE"); put(".EX\n" roff($0) "\n.EE"); next }

# A flag's value is in capitals, and its meaning is not.
match($0, /^  --[^ ]+( [A-Z][^ ]*( |$))?/) {
    section("OPTIONS")
    meaning = substr($0, RLENGTH + 1)
    term = substr($0, 3, RLENGTH - 2)
    sub(/^ +/, "", meaning)
    item(term, meaning)
    next
}

match($0, /^  fakrun .*  /) {
    section("COMMANDS")
    term = substr($0, 3, RLENGTH - 2)
    meaning = substr($0, RLENGTH + 1)
    gsub(/ +/, " ", term)
    item(term, meaning)
    next
}

{
    section(current == "COMMANDS" || current == "NOTES" ? "NOTES" : "DESCRIPTION")
    put(roff($0))
    summary = summary $0 " "
}

END {
    sub(/^fakrun /, "", summary)
    sub(/[.:] .*/, "", summary)
    print ".TH " toupper(name) " 1 \"\" \"fakrun " version "\"\n.nh\n.ad l"
    printf ".SH NAME\n%s \\- %s\n%s", name, roff(summary), body
    if (name != "fakrun")
        print ".SH SEE ALSO\n.BR fakrun (1)"
}
