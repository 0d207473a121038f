#include <stdio.h>

#include "fakrun/flags.h"
#include "plugins/sweep/traces/trace.h"

static const struct fak_usage usage = {
    .command = "fakrun traces",
    .summary = "Prints invented agentic coding sessions in the WEKA format, one to a line.",
    .example = "fakrun traces --sessions 100 --peak-tokens 128000 | zstd > traces.jsonl.zst",
    .flags =
        (const struct fak_flag[]){
            {"sessions", "N", "how many", "64", .numeric = true},
            {"turns", "N", "requests in each, its sub-agents' included", "16", .numeric = true},
            {"peak-tokens", "N", "the longest context", "8192", .numeric = true},
            {"scale", "NAME",
             "small, or real: as long as recorded coding agents, in a context of --max-context",
             "small"},
            {"max-context", "N", "the context, at the real scale", "1000000", .numeric = true},
            {"seed", "N", "the same seed gives the same bytes", "42", .numeric = true},
            {0},
        },
};

FAK_PROGRAM_SUMMARY("print generated agent sessions for a sweep to replay");

int main(int argc, char **argv)
{
    int exit_code;
    FAK_AUTO_JSON cJSON *flags = fak_flags_read(&usage, argc, argv, &exit_code);
    if (!flags)
        return exit_code;
    bool is_real = fak_equal(fak_json_text(flags, "scale"), "real");
    if (!is_real && !fak_equal(fak_json_text(flags, "scale"), "small"))
        return fak_complain(FAK_EXIT_USAGE, usage.command, "--scale is small or real");
    int64_t turns = fak_json_integer(flags, "turns", 0),
            peak = fak_json_integer(flags, is_real ? "max-context" : "peak-tokens", 0);
    int64_t sessions = fak_json_integer(flags, "sessions", 0),
            seed = fak_json_integer(flags, "seed", -1);
    if (sessions < 1 || seed < 0 || turns < 1 || turns > MAX_GENERATED_TURNS ||
        peak < LEAST_PEAK_TOKENS || peak > MAX_PROMPT_TOKENS)
        return fak_complain(FAK_EXIT_USAGE, usage.command,
                            "give whole numbers: --sessions from 1, --turns from 1 to %d, and "
                            "--peak-tokens or --max-context from %d to %d",
                            MAX_GENERATED_TURNS, LEAST_PEAK_TOKENS, MAX_PROMPT_TOKENS);
    FAK_AUTO_TEXT struct fak_text line = {0};
    for (size_t number = 0; number < (size_t)sessions && !ferror(stdout); number++) {
        fak_text_cut(&line, 0);
        if (is_real)
            generate_long_session(&line, (uint64_t)seed, number, (size_t)peak);
        else
            generate_session(&line, (uint64_t)seed, number, (size_t)turns, (size_t)peak);
        fwrite(line.bytes, 1, line.size, stdout);
    }
    return fak_end_output(usage.command, FAK_EXIT_OK);
}
