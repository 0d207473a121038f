/* A user's own messages, in OpenAI's chat form, for a server that takes another. */
#include "sdk/protocols/protocol.h"

#define BETWEEN "\n\n" /* two texts that become one */

static enum fak_role role_of(const cJSON *message)
{
    const char *name = fak_json_text(message, "role");
    for (enum fak_role role = FAK_SYSTEM; role <= FAK_TOOL; role++)
        if (fak_equal(name, fak_role_name(role)))
            return role;
    return fak_equal(name, "developer") ? FAK_SYSTEM : FAK_USER;
}

static void add_content(struct fak_text *text, const cJSON *message)
{
    fak_text_put(text, fak_json_words(message, "content"));
    FAK_EACH (part, fak_json_get(message, "content"))
        fak_text_printf(text, "%s%s", fak_json_words(part, "text"), part->next ? "\n" : "");
}

const char *fak_protocol_lacks(const struct fak_protocol *protocol, const cJSON *recorded)
{
    if (protocol == &fak_chat_protocol)
        return NULL;
    FAK_EACH (message, fak_json_get(recorded, "messages"))
        FAK_EACH (part, fak_json_get(message, "content"))
            if (!fak_json_text(part, "text"))
                return "content that is not text";
    return protocol->is_raw && fak_json_first(fak_json_get(recorded, "tools")) ? "tools" : NULL;
}

static const char *escaped(struct fak_wire *wire, const char *text)
{
    FAK_AUTO_TEXT struct fak_text quoted = {0};
    fak_json_write_string(&quoted, text, strlen(text));
    fak_text_cut(&quoted, quoted.size - 1);
    return fak_wire_keep(wire, quoted.bytes + 1);
}

struct fak_part *fak_recorded_parts(struct fak_wire *wire, const cJSON *messages, size_t *count)
{
    struct fak_part *parts = NULL;
    FAK_EACH (message, messages) {
        enum fak_role role = role_of(message);
        const cJSON *calls = role == FAK_ASSISTANT ? fak_json_get(message, "tool_calls") : NULL;
        bool continues = parts && parts[*count - 1].role == role && !parts[*count - 1].call_id;
        FAK_AUTO_TEXT struct fak_text text = {0};
        fak_text_put(&text, continues ? BETWEEN : "");
        add_content(&text, message);
        const char *bytes = escaped(wire, fak_text_string(&text));
        const char *answers =
            role == FAK_TOOL ? escaped(wire, fak_json_words(message, "tool_call_id")) : NULL;
        if (text.size || !fak_json_first(calls))
            *FAK_PUSH(parts, *count) = (struct fak_part){role, {bytes, strlen(bytes)}, answers};
        FAK_EACH (call, calls) {
            const cJSON *function = fak_json_get(call, "function"),
                        *given = fak_json_get(function, "arguments");
            FAK_AUTO char *arguments = given ? fak_json_spell(given) : NULL;
            *FAK_PUSH(parts, *count) =
                (struct fak_part){role,
                                  {"", 0},
                                  escaped(wire, fak_json_words(call, "id")),
                                  escaped(wire, fak_json_words(function, "name")),
                                  escaped(wire, fak_or(arguments, "{}"))};
        }
    }
    return parts;
}

static void prepend(cJSON *message, const char *opening)
{
    FAK_AUTO char *text = fak_format("%s%s", opening, fak_json_words(message, "content"));
    cJSON *content = cJSON_IsArray(fak_json_get(message, "content"))
                         ? fak_json("[{type: 'text', text: %s}]", text)
                         : fak_json("%s", text);
    FAK_EACH (part, fak_json_get(message, "content"))
        fak_json_push(content, fak_json_clone(part));
    fak_json_set(message, "content", content);
}

/* Each system message opens the user's message after it; with none after it, it becomes one. */
void fak_recorded_fold_system(cJSON *messages)
{
    FAK_AUTO_TEXT struct fak_text waiting = {0};
    for (cJSON *message = messages ? messages->child : NULL, *next; message; message = next) {
        next = message->next;
        if (role_of(message) == FAK_SYSTEM) {
            add_content(&waiting, message);
            fak_text_put(&waiting, BETWEEN);
            cJSON_Delete(cJSON_DetachItemViaPointer(messages, message));
        } else if (role_of(message) == FAK_USER && waiting.size && cJSON_IsObject(message)) {
            prepend(message, waiting.bytes);
            fak_text_cut(&waiting, 0);
        }
    }
    if (waiting.size)
        fak_json_push(messages, fak_json("{role: 'user', content: %s}", waiting.bytes));
}
