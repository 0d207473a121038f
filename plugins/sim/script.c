#include "fakrun/file.h"
#include "plugins/sim/sim.h"

#define SCRIPT_MAX_BYTES ((size_t)64 << 20)

static bool check_calls(const cJSON *calls, char **error)
{
    bool sound = cJSON_IsArray(calls);
    FAK_EACH (call, calls)
        sound &=
            fak_json_text(call, "name") || fak_json_text(fak_json_get(call, "function"), "name");
    return sound ||
           fak_fail(error, "write \"tool_calls\" as [{\"name\": \"f\", \"arguments\": {}}]");
}

static bool check_reply(const cJSON *reply, char **error)
{
    if (!cJSON_IsObject(reply))
        return fak_fail(error, "a reply is an object, such as {\"content\": \"Hello\"}");
    FAK_EACH (member, reply) {
        const char *key = member->string;
        if (fak_equal(key, "content") || fak_equal(key, "reasoning") || fak_equal(key, "match")) {
            if (!cJSON_IsString(member) && !cJSON_IsNull(member))
                return fak_fail(error, "\"%s\" must be text", key);
        } else if (fak_equal(key, "turn")) {
            if (fak_json_integer(reply, key, 0) < 1)
                return fak_fail(error, "\"turn\" must be a whole number from 1 up");
        } else if (fak_equal(key, "tool_calls")) {
            if (!check_calls(member, error))
                return false;
        } else if (!fak_equal(key, "role")) {
            return fak_fail(error,
                            "a reply has no key \"%s\"; the keys are content, reasoning, "
                            "tool_calls, match and turn",
                            key);
        }
    }
    return true;
}

static bool load_array(struct script *script, const char *path, const struct fak_text *text,
                       char **error)
{
    FAK_AUTO char *problem = NULL;
    script->replies = fak_json_parse(text->bytes, text->size, &problem);
    if (!script->replies)
        return fak_fail(error, "%s:%s", path, problem);
    size_t number = 0;
    FAK_EACH (reply, script->replies)
        if (number++, !check_reply(reply, &problem))
            return fak_fail(error, "%s: reply %zu: %s", path, number, problem);
    return true;
}

static bool load_lines(struct script *script, const char *path, char *text, char **error)
{
    FAK_AUTO char *problem = NULL;
    script->replies = fak_json("[]");
    size_t number = 1;
    for (char *line; (line = strsep(&text, "\n")); number++) {
        if (!line[strspn(line, " \t\r")])
            continue;
        cJSON *reply = fak_json_parse(line, strlen(line), &problem);
        if (!reply)
            return fak_fail(error, "%s:%zu%s; write one reply to a line, or all in one array", path,
                            number, strchr(problem, ':'));
        fak_json_push(script->replies, reply);
        if (!check_reply(reply, &problem))
            return fak_fail(error, "%s:%zu: %s", path, number, problem);
    }
    return true;
}

bool script_load(struct script *script, const char *path, char **error)
{
    FAK_AUTO_TEXT struct fak_text text = {0};
    if (!fak_file_read_text(path, SCRIPT_MAX_BYTES, &text, error))
        return false;
    bool is_array = text.bytes[strspn(text.bytes, " \t\r\n")] == '[';
    if (!(is_array ? load_array(script, path, &text, error)
                   : load_lines(script, path, text.bytes, error)))
        return false;
    return fak_json_first(script->replies) ||
           fak_fail(error, "%s: it holds no reply; add one", path);
}

static bool has_condition(const cJSON *reply)
{
    return fak_json_get(reply, "match") || fak_json_get(reply, "turn");
}

const cJSON *script_reply(struct script *script, const cJSON *messages)
{
    if (!script->replies)
        return NULL;
    FAK_AUTO char *last = message_text(last_message(messages, NULL));
    int64_t turn = 1;
    FAK_EACH (message, messages)
        turn += fak_equal(fak_json_text(message, "role"), "assistant");
    size_t unconditional = 0;
    FAK_EACH (reply, script->replies) {
        unconditional += !has_condition(reply);
        if (has_condition(reply) && fak_json_integer(reply, "turn", turn) == turn &&
            strstr(last, fak_json_words(reply, "match")))
            return reply;
    }
    size_t skip = unconditional ? script->served++ % unconditional : 0;
    FAK_EACH (reply, script->replies)
        if (!has_condition(reply) && skip-- == 0)
            return reply;
    return NULL;
}
