# Turns the --help of a command into its manual page. Takes -v name=fakrun-run -v version=1.0.
function roff(text) {
    gsub(/\\/, "\\\\e", text)
    gsub(/-/, "\\-", text)
    return "\\&" text
}

function section(title) {
    if (title != current)
        print ".SH " (current = title)
}

function item(term, meaning) {
    print ".TP\n\\fB" roff(term) "\\fR\n" roff(meaning)
}

BEGIN {
    print ".TH " toupper(name) " 1 \"\" \"fakrun " version "\"\n.nh\n.ad l"
    print ".SH NAME\n" name " \\- " (name == "fakrun" ? "benchmark LLM serving, and keep the evidence" \
                                                      : "a command of fakrun")
}

/^$/ { next }

sub(/^Usage: /, "") { section("SYNOPSIS"); print roff($0); next }

sub(/^Example: /, "") { section("EXAMPLE"); print ".EX\n" roff($0) "\n.EE"; next }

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

{ section(current == "COMMANDS" || current == "NOTES" ? "NOTES" : "DESCRIPTION"); print roff($0) }

END {
    if (name != "fakrun")
        print ".SH SEE ALSO\n.BR fakrun (1)"
}
