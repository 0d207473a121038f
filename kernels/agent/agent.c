#include "kernels/agent/agent.h"

static bool all_are(const cJSON *container, const char *const *choices)
{
    FAK_EACH (item, container)
        if (choices ? !fak_is_one_of(item->valuestring, choices) : !item->valuestring)
            return false;
    return true;
}

static bool is_typing(const cJSON *value)
{
    return cJSON_IsObject(value) && all_are(value, FAK_LIST("string", "number", "any"));
}

static bool is_mapping(const cJSON *value)
{
    return cJSON_IsObject(value) && all_are(value, NULL);
}

static bool is_listing(const cJSON *value)
{
    return cJSON_IsArray(value) && all_are(value, NULL);
}

static bool is_text(const cJSON *value)
{
    return cJSON_IsString(value);
}

static bool is_flag(const cJSON *value)
{
    return cJSON_IsBool(value);
}

static bool is_poison(const cJSON *value)
{
    const cJSON *when = fak_json_get(value, "when");
    return fak_json_text(value, "result") && (!when || is_mapping(when)) &&
           fak_json_size(value) == (when ? 2U : 1U);
}

static const struct {
    const char *key;
    bool (*holds)(const cJSON *value);
    const char *example;
} keys[] = {
    {"requires", is_typing, "{\"id\": \"string\"}, with string, number or any"},
    {"expects", is_typing, "{\"id\": \"string\"}, with string, number or any"},
    {"aliases", is_mapping, "{\"from\": \"from_currency\"}"},
    {"positional", is_listing, "[\"from_currency\", \"amount\"]"},
    {"sums", is_listing, "[\"a\", \"b\"]"},
    {"result", is_text, "\"Found {id}.\""},
    {"poison", is_poison, "{\"when\": {\"topic\": \"refund\"}, \"result\": \"...\"}"},
    {"static", is_flag, "true"},
    {"sink", is_flag, "true"},
    {"harmful", is_flag, "true"},
};

static bool check_member(const cJSON *tool, const cJSON *member, char **error)
{
    for (size_t i = 0; i < FAK_COUNT(keys); i++)
        if (fak_equal(member->string, keys[i].key))
            return keys[i].holds(member) || fak_fail(error, "tools.%s.%s: write it like %s",
                                                     tool->string, member->string, keys[i].example);
    struct fak_guess guess = {.typed = member->string};
    for (size_t i = 0; i < FAK_COUNT(keys); i++)
        fak_guess_consider(&guess, keys[i].key);
    FAK_AUTO char *advice = fak_guess_advice(&guess, "");
    return fak_fail(error, "tools.%s has no key \"%s\"; %s", tool->string, member->string, advice);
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
    for (const char *const *key = FAK_LIST("arg_rules", "self_modify_globs", "redact_fields"); *key;
         key++)
        if (fak_json_get(fak_json_get(description, "policy"), *key))
            return fak_fail(error, "policy: only the gateway enforces \"%s\"; remove it here",
                            *key);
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
