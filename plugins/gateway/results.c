/* The way in: tool results that a client sends are screened before the engine sees them. */
#include "plugins/gateway/gateway.h"

struct known_call {
    struct fak_span id, name;
};

struct history {
    struct known_call *calls;
    size_t count;
};

static void remember_calls(struct history *history, struct fak_span tool_calls)
{
    struct fak_cursor call = {0};
    while (fak_span_next(tool_calls, &call))
        *FAK_PUSH(history->calls, history->count) = (struct known_call){
            fak_span_get(call.value, "id"),
            fak_span_get(fak_span_get(call.value, "function"), "name"),
        };
}

static char *tool_behind(const struct history *history, struct fak_span message, const char *id)
{
    enum {
        LOOK_BACK = 256
    }; /* results follow their calls closely; this keeps the work linear */
    for (size_t i = history->count; id && i > 0 && i + LOOK_BACK > history->count; i--)
        if (fak_span_equals(history->calls[i - 1].id, id))
            return fak_span_text(history->calls[i - 1].name);
    return fak_span_text(fak_span_get(message, "name"));
}

/* Every string in a result given as parts, or as any other JSON. */
static void gather(struct fak_span value, const char *separator, struct fak_text *out)
{
    if (fak_span_is_string(value)) {
        fak_text_put(out, out->size ? separator : "");
        fak_span_decode(value, out);
    }
    struct fak_cursor cursor = {0};
    while (fak_span_next(value, &cursor))
        if (!fak_span_equals(cursor.key, "type") || !fak_span_equals(cursor.value, "text"))
            gather(cursor.value, separator, out);
}

/* Templates join parts with a line break or with nothing, and a secret can hide from either. */
static struct fak_verdict screen_content(struct fak_screen *screen, struct fak_span content,
                                         struct fak_text *text)
{
    gather(content, "\n", text);
    struct fak_verdict verdict = fak_screen_result(screen, text->bytes, text->size);
    if (verdict.kind != FAK_ALLOW || fak_span_is_string(content))
        return verdict;
    fak_text_cut(text, 0);
    gather(content, "", text);
    return fak_screen_result(screen, text->bytes, text->size);
}

static bool is_tool_result(struct fak_span message)
{
    FAK_AUTO char *role = fak_span_text(fak_span_get(message, "role"));
    return role && (strcasecmp(role, "tool") == 0 || strcasecmp(role, "function") == 0 ||
                    strcasecmp(role, "ipython") == 0);
}

cJSON *admit_results(struct fak_screen *screen, const struct fak_exchange *exchange,
                     struct fak_span request, struct fak_text *screened)
{
    cJSON *admissions = fak_json("[]");
    struct history history = {0};
    const char *copied = exchange->body;
    struct fak_span messages = fak_span_get(request, "messages");
    struct fak_cursor message = {0};
    while (fak_span_next(messages, &message)) {
        if (!is_tool_result(message.value)) {
            remember_calls(&history, fak_span_get(message.value, "tool_calls"));
            continue;
        }
        struct fak_span content = fak_span_get(message.value, "content");
        FAK_AUTO_TEXT struct fak_text text = {0};
        struct fak_verdict verdict = screen_content(screen, content, &text);
        FAK_AUTO char *id = fak_span_text(fak_span_get(message.value, "tool_call_id"));
        FAK_AUTO char *tool = tool_behind(&history, message.value, id);
        fak_json_push(admissions, fak_json("{tool_call_id: %s, tool: %s, verdict: %p}", id, tool,
                                           fak_verdict_json(verdict)));
        if (verdict.kind == FAK_ALLOW)
            continue;
        FAK_AUTO char *stub = fak_quarantine_stub(verdict, text.bytes, text.size);
        fak_text_add(screened, copied, (size_t)(content.at - copied));
        fak_json_write_string(screened, stub, strlen(stub));
        copied = content.at + content.size;
    }
    if (screened->size)
        fak_text_add(screened, copied, (size_t)(exchange->body + exchange->body_size - copied));
    free(history.calls);
    return admissions;
}
