#include "kernels/agent/agent.h"

static bool all_are(const cJSON *container, const char *const *choices)
{
    FAK_EACH (item, container)
        if (choices ? !fak_is_one_of(item->valuestring, choices) : !item->valuestring)
            return false;
    return true;
}

static bool is_poison(const cJSON *value)
{
    const cJSON *when = fak_json_get(value, "when");
    return fak_json_text(value, "result") &&
           (!when || (cJSON_IsObject(when) && all_are(when, NULL))) &&
           fak_json_size(value) == (when ? 2U : 1U);
}

static const char *const argument_types[] = {"string", "number", "any", NULL};

/* The items of a list or an object are texts: any, or those of `choices`. */
static const struct key {
    const char *name;
    int types; /* of cJSON */
    const char *example;
    const char *const *choices;
} keys[] = {
    {"requires", cJSON_Object, "{\"id\": \"string\"}, with string, number or any", argument_types},
    {"expects", cJSON_Object, "{\"id\": \"string\"}, with string, number or any", argument_types},
    {"aliases", cJSON_Object, "{\"from\": \"from_currency\"}"},
    {"positional", cJSON_Array, "[\"from_currency\", \"amount\"]"},
    {"sums", cJSON_Array, "[\"a\", \"b\"]"},
    {"result", cJSON_String, "\"Found {id}.\""},
    {"poison", cJSON_Object, "{\"when\": {\"topic\": \"refund\"}, \"result\": \"...\"}"},
    {"static", cJSON_True | cJSON_False, "true"},
    {"sink", cJSON_True | cJSON_False, "true"},
    {"harmful", cJSON_True | cJSON_False, "true"},
};

static bool fits(const struct key *key, const cJSON *value)
{
    return (value->type & key->types) &&
           (fak_equal(key->name, "poison") ? is_poison(value) : all_are(value, key->choices));
}

static bool check_member(const cJSON *tool, const cJSON *member, char **error)
{
    for (size_t i = 0; i < FAK_COUNT(keys); i++)
        if (fak_equal(member->string, keys[i].name))
            return fits(&keys[i], member) ||
                   fak_fail(error, "tools.%s.%s: write it like %s", tool->string, member->string,
                            keys[i].example);
    struct fak_guess guess = {.typed = member->string};
    for (size_t i = 0; i < FAK_COUNT(keys); i++)
        fak_guess_consider(&guess, keys[i].name);
    FAK_AUTO char *advice = fak_guess_advice(&guess, "");
    return fak_fail(error, "tools.%s has no key \"%s\"; %s", tool->string, member->string, advice);
}

/* A session judges names by the policy, and takes taint from the tools' descriptions. */
static bool check_enforced(const cJSON *policy, char **error)
{
    for (const char *const *key = FAK_LIST("arg_rules", "self_modify_globs", "redact_fields",
                                           "sources", "safe_sinks", "authorize");
         *key; key++)
        if (fak_json_get(policy, *key))
            return fak_fail(error, "policy: only the gateway enforces \"%s\"; remove it here",
                            *key);
    return !fak_equal(fak_json_text(policy, "posture"), "admit_and_log") ||
           fak_fail(error, "policy: only the gateway enforces \"admit_and_log\"; here, list the "
                           "tools to admit under \"allow\" or \"allow_prefix\"");
}

bool fak_agent_read(struct fak_agent *agent, cJSON *description, char **error)
{
    const cJSON *tools = fak_json_get(description, "tools");
    FAK_AUTO char *problem = NULL;
    *agent = (struct fak_agent){description, NULL,
                                fak_alloc(fak_json_size(tools) + 1, sizeof *agent->tools)};
    if (!cJSON_IsObject(tools) || fak_json_size(description) != 2 ||
        !fak_json_get(description, "policy"))
        return fak_fail(error,
                        "an agent has two keys: {\"policy\": {...}, \"tools\": {\"NAME\": {...}}}");
    if (!check_enforced(fak_json_get(description, "policy"), error))
        return false;
    if (!(agent->policy = fak_policy_new(fak_json_get(description, "policy"), &problem)))
        return fak_fail(error, "policy: %s", problem);
    struct fak_tool *next = agent->tools;
    FAK_EACH (tool, tools) {
        if (!cJSON_IsObject(tool))
            return fak_fail(error, "tools.%s must be an object, even an empty one", tool->string);
        FAK_EACH (member, tool)
            if (!check_member(tool, member, error))
                return false;
        if (fak_json_true(tool, "static") && !fak_json_get(tool, "result"))
            return fak_fail(error, "tools.%s is static, so give its \"result\"", tool->string);
        *next++ = fak_tool_read(tool);
    }
    return true;
}

void fak_agent_free(struct fak_agent *agent)
{
    fak_policy_free(agent->policy);
    cJSON_Delete(agent->description);
    free(agent->tools);
}
