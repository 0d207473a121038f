#include <stdio.h>

#include "fakrun/file.h"
#include "fakrun/flags.h"
#include "kernels/agent/agent.h"

#define INPUT_MAX_BYTES ((size_t)1 << 20)

static const struct fak_usage usage = {
    .command = "fakrun adjudicate",
    .summary =
        "Judges one tool call from standard input, as a hook would, and exits 1 if it is denied.",
    .example = "echo '{\"tool\": \"delete_account\"}' | fakrun adjudicate",
    .flags =
        (const struct fak_flag[]){
            {"agent", "FILE", "the tools and the policy; by default the airline's"}, {0}},
};

FAK_PROGRAM_SUMMARY("allow or deny one tool call, as an agent's hook would");

int main(int argc, char **argv)
{
    int exit_code;
    FAK_AUTO_JSON cJSON *flags = fak_flags_read(&usage, argc, argv, &exit_code);
    if (!flags)
        return exit_code;
    const char *path = fak_json_text(flags, "agent");
    FAK_AUTO char *error = NULL;
    FAK_AUTO_AGENT struct fak_agent agent = {0};
    cJSON *description = path ? fak_file_read_json(path, INPUT_MAX_BYTES, &error) : fak_airline();
    FAK_AUTO_JSON cJSON *item = description && fak_agent_read(&agent, description, &error)
                                    ? fak_file_read_json("/dev/stdin", INPUT_MAX_BYTES, &error)
                                    : NULL;
    if (!fak_json_text(item, "tool"))
        return fak_complain(FAK_EXIT_USAGE, usage.command, "%s",
                            fak_or(error, "a call is {\"tool\": \"NAME\", \"args\": {...}}"));
    struct fak_session session = {agent.tools, agent.policy, NULL, fak_cache_new(1)};
    struct fak_tool_call call = fak_call_read(item);
    struct fak_ruling ruling = fak_session_judge(&session, &call);
    FAK_AUTO_JSON cJSON *answer =
        fak_json("{class: %s, verdict: %p, repaired_arguments?: %p, answer?: %s}",
                 fak_class_names[ruling.class], fak_verdict_json(ruling.verdict), ruling.repaired,
                 ruling.class == FAK_CLASS_DENY ? NULL : ruling.answer);
    FAK_AUTO char *text = fak_json_compact(answer);
    puts(text);
    fak_session_end(&session);
    fak_cache_free(session.cache);
    return ruling.class == FAK_CLASS_DENY ? FAK_EXIT_FAILED : FAK_EXIT_OK;
}
