/* The way in: tool results that a client sends are screened before the engine sees them. */
#include "plugins/gateway/gateway.h"

#define LOOK_BACK 256 /* results follow their calls closely; this keeps the work linear */

struct known_call {
    struct fak_span id, name;
    const char *message; /* its place tells the calls of one turn from those of another */
};

struct history {
    struct known_call *calls;
    size_t count;
};

struct message {
    struct fak_span role, content, id, name, tool_calls;
};

/* In one pass, since the content can be long. */
static struct message read_message(struct fak_cursor *entered)
{
    struct message message = {0};
    struct fak_cursor member = {0};
    while (fak_span_next(entered->value, &member)) {
        if (fak_span_equals(member.key, "role"))
            message.role = member.value;
        else if (fak_span_equals(member.key, "content"))
            message.content = member.value;
        else if (fak_span_equals(member.key, "tool_call_id"))
            message.id = member.value;
        else if (fak_span_equals(member.key, "name"))
            message.name = member.value;
        else if (fak_span_equals(member.key, "tool_calls"))
            message.tool_calls = member.value;
    }
    fak_span_leave(entered, &member);
    return message;
}

static void remember_calls(struct history *history, struct fak_span tool_calls)
{
    struct fak_cursor call = {0};
    while (fak_span_next(tool_calls, &call)) {
        struct fak_span function = fak_span_get(call.value, "function");
        *FAK_PUSH(history->calls, history->count) = (struct known_call){
            fak_span_get(call.value, "id"),
            fak_span_get(function.at ? function : fak_span_get(call.value, "custom"), "name"),
            tool_calls.at,
        };
    }
}

static bool same_bytes(struct fak_span a, struct fak_span b)
{
    return a.at && b.at && a.size == b.size && memcmp(a.at, b.at, a.size) == 0;
}

/* The latest call with that id, or NULL. */
static const struct known_call *call_behind(const struct history *history, struct fak_span id)
{
    for (size_t i = history->count; i > 0 && i + LOOK_BACK > history->count; i--)
        if (same_bytes(history->calls[i - 1].id, id))
            return &history->calls[i - 1];
    return NULL;
}

static bool distrusts(const struct fak_policy *policy, struct fak_span name)
{
    FAK_AUTO char *tool = fak_span_text(name);
    return fak_policy_distrusts(policy, tool);
}

/* A result is trusted only if every tool that it could have come from is. Some engines give all the
 * calls of a turn one id. */
static bool taints_chat(const struct fak_policy *policy, const struct history *history,
                        const struct known_call *call, const struct message *result,
                        struct fak_verdict verdict)
{
    if (!fak_policy_distrusts(policy, NULL))
        return false;
    if (verdict.kind != FAK_ALLOW ||
        ((result->name.at || !call) && distrusts(policy, result->name)))
        return true;
    size_t end = call ? (size_t)(call - history->calls) + 1 : 0;
    for (size_t i = end; i > 0 && history->calls[i - 1].message == call->message; i--)
        if (end - i >= LOOK_BACK || (same_bytes(history->calls[i - 1].id, call->id) &&
                                     distrusts(policy, history->calls[i - 1].name)))
            return true;
    return false;
}

enum reading {
    APART,      /* every key and string, with line breaks between */
    JOINED,     /* every string but a part's type */
    TEXTS_ONLY, /* the members that templates join */
};

static void gather(struct fak_span value, enum reading reading, struct fak_text *out)
{
    if (fak_span_is_string(value)) {
        fak_text_put(out, out->size && reading == APART ? "\n" : "");
        fak_span_decode(value, out);
    }
    struct fak_cursor cursor = {0};
    while (fak_span_next(value, &cursor)) {
        bool is_text = !cursor.key.at || fak_span_equals(cursor.key, "text");
        if (fak_span_equals(cursor.key, "type") && fak_span_equals(cursor.value, "text"))
            continue;
        if (reading == APART && !is_text)
            gather(cursor.key, reading, out);
        if (reading != TEXTS_ONLY || is_text)
            gather(cursor.value, reading, out);
    }
}

/* Templates join parts with a line break or with nothing, and a secret can hide from either. */
static struct fak_verdict screen_content(struct fak_screen *screen, struct fak_span content,
                                         struct fak_text *text)
{
    for (enum reading reading = APART;; reading++) {
        fak_text_cut(text, 0);
        gather(content, reading, text);
        struct fak_verdict verdict = fak_screen_result(screen, text->bytes, text->size);
        if (verdict.kind != FAK_ALLOW || fak_span_is_string(content) || reading == TEXTS_ONLY)
            return verdict;
    }
}

static struct fak_verdict screen_once(struct gateway *gateway, struct fak_span content,
                                      struct fak_text *text)
{
    if (passed_has(gateway->passed, content)) {
        gateway->meters.known_results++;
        return fak_screen_allowance();
    }
    struct fak_verdict verdict = screen_content(gateway->screen, content, text);
    if (verdict.kind == FAK_ALLOW)
        passed_add(gateway->passed, content);
    return verdict;
}

static bool is_tool_result(const struct message *message, struct fak_text *scratch)
{
    fak_text_cut(scratch, 0);
    fak_span_decode(message->role, scratch);
    const char *role = fak_text_string(scratch);
    return strcasecmp(role, "tool") == 0 || strcasecmp(role, "function") == 0 ||
           strcasecmp(role, "ipython") == 0;
}

static void put_member(struct fak_text *out, const char *opening, struct fak_span string)
{
    fak_text_put(out, opening);
    if (fak_span_is_string(string))
        fak_text_add(out, string.at, string.size);
    else
        fak_text_put(out, "null");
}

static void put_admission(struct fak_text *out, struct fak_span id, struct fak_span tool,
                          struct fak_verdict verdict, bool taints)
{
    put_member(out, out->size ? ",{\"tool_call_id\":" : "{\"tool_call_id\":", id);
    put_member(out, ",\"tool\":", tool);
    fak_text_put(out, ",\"verdict\":");
    fak_verdict_write(out, verdict);
    fak_text_put(out, taints ? ",\"taints\":true}" : "}");
}

bool admit_results(struct gateway *gateway, struct fak_span messages, struct chat *chat)
{
    const char *copied = chat->exchange->body, *end = copied + chat->exchange->body_size;
    struct history history = {0};
    FAK_AUTO_TEXT struct fak_text text = {0};
    struct fak_cursor cursor = {0};
    bool readable = fak_span_is_array(messages);
    while (readable && fak_span_enter(messages, &cursor)) {
        readable = fak_span_is_object(cursor.value);
        struct message message = read_message(&cursor);
        if (!is_tool_result(&message, &text)) {
            remember_calls(&history, message.tool_calls);
            continue;
        }
        struct fak_verdict verdict = screen_once(gateway, message.content, &text);
        meters_count(&gateway->meters, "proxy_admit", verdict);
        const struct known_call *call = call_behind(&history, message.id);
        bool taints = taints_chat(gateway->policy, &history, call, &message, verdict);
        chat->tainted |= taints;
        put_admission(&chat->admissions, message.id, call ? call->name : message.name, verdict,
                      taints);
        if (verdict.kind == FAK_ALLOW)
            continue;
        FAK_AUTO char *stub = fak_quarantine_stub(verdict, text.bytes, text.size);
        chat->stubs = chat->stubs ? chat->stubs : fak_json("[]");
        fak_json_push_format(chat->stubs, "%s", stub);
        fak_text_add(&chat->screened, copied, (size_t)(message.content.at - copied));
        fak_json_write_string(&chat->screened, stub, strlen(stub));
        copied = message.content.at + message.content.size;
    }
    if (chat->screened.size)
        fak_text_add(&chat->screened, copied, (size_t)(end - copied));
    free(history.calls);
    return readable;
}
