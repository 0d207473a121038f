/* Whether the manifest forces an engine's acceptance length. */
#include <regex.h>

#include "plugins/sweep/sweep.h"

static bool matches(const char *text, const char *pattern)
{
    regex_t compiled;
    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        abort();
    bool found = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}

/* The URL refers to the service's port or host, or has its fixed port on this machine. */
static bool leads_to(const char *url, const cJSON *service)
{
    FAK_AUTO char *reference = fak_format("${%s.", service->string);
    FAK_AUTO char *local = fak_format("^https?://(localhost|127\\.0\\.0\\.1|\\[::1\\]):%lld(/|$)",
                                      (long long)fak_json_integer(service, "port", 0));
    return strstr(url, reference) || matches(url, local);
}

bool is_forced_behind(const struct fak_given *given, const char *rung, const char *arm_id)
{
    FAK_AUTO_JSON cJSON *pins = fak_json_from(given->pins);
    const cJSON *entry = fak_json_get(fak_json_get(pins, "rungs"), rung),
                *options = fak_json_get(entry, "options"), *arms = fak_json_get(pins, "arms"),
                *arm = fak_json_get(arms, arm_id ? arm_id : fak_json_text(options, "arm"));
    for (size_t hops = fak_json_size(arms); hops && fak_json_text(arm, "fronts"); hops--)
        arm = fak_json_get(arms, fak_json_text(arm, "fronts"));
    bool forced = fak_json_true(options, "forced_acceptance");
    FAK_EACH (id, fak_json_get(entry, "services")) {
        const cJSON *service = fak_json_get(fak_json_get(pins, "services"), id->valuestring);
        FAK_AUTO char *command = fak_json_join(fak_json_get(service, "command"), " ");
        FAK_AUTO char *env = fak_json_join(fak_json_get(service, "env"), " ");
        forced |= service && leads_to(fak_json_words(arm, "url"), service) &&
                  (matches(env, "\"synthetic_acceptance_(length|rates?)\"[ :[]+[0-9]") ||
                   matches(command, "synthetic_acceptance_(length|rates?)[\\\"' :=[]+[0-9]"));
    }
    return forced;
}

bool is_acceptance_forced(const struct fak_given *given, const char *rung)
{
    return is_forced_behind(given, rung, NULL);
}
