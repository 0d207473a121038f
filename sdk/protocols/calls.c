#include "fakrun/calls.h"

enum {
    MOST_CALLS = 1024,
    MOST_MEMBERS = 64,
    MOST_BYTES = 64 << 20,
};

static struct fak_call *call_continued_by(struct fak_calls *calls, const cJSON *piece)
{
    const char *id = fak_json_text(piece, "id");
    int64_t index = fak_json_integer(piece, "index", 0);
    bool index_taken = false;
    for (size_t i = calls->count; i-- > 0;) {
        struct fak_call *call = &calls->items[i];
        if (call->index != index)
            continue;
        if (fak_is_empty(id) || !call->id || fak_equal(call->id, id))
            return call;
        index_taken = true;
    }
    calls->shared_index |= index_taken;
    return NULL;
}

static void add_piece(struct fak_call *call, const cJSON *piece)
{
    if (!call->id && !fak_is_empty(fak_json_text(piece, "id")))
        call->id = fak_copy(fak_json_text(piece, "id"));
    call->is_custom |=
        fak_json_get(piece, "custom") && !fak_json_get(piece, "function") && !call->name.size;
    const cJSON *function = fak_json_get(piece, call->is_custom ? "custom" : "function");
    const cJSON *given = fak_json_get(function, call->is_custom ? "input" : "arguments");
    const char *name = fak_json_text(function, "name");
    if (name && !fak_equal(call->name.bytes, name)) /* some engines repeat it in every piece */
        fak_text_put(&call->name, name);
    if (given) {
        FAK_AUTO char *arguments = fak_json_spell(given);
        fak_text_put(&call->arguments, arguments);
    }
    FAK_EACH (member, cJSON_IsObject(piece) ? piece : NULL) {
        const char *key = member->string;
        if (fak_equal(key, "index") || fak_equal(key, "id") || fak_equal(key, "function") ||
            fak_equal(key, "custom") || cJSON_IsNull(member))
            continue;
        call->extra = call->extra ? call->extra : fak_json("{}");
        fak_json_set(call->extra, key, fak_json_clone(member));
        if (fak_json_size(call->extra) > MOST_MEMBERS)
            return;
    }
}

void fak_calls_add(struct fak_calls *calls, const cJSON *tool_calls, bool whole)
{
    FAK_EACH (piece, tool_calls) {
        if (calls->overflowed)
            return;
        struct fak_call *call = whole ? NULL : call_continued_by(calls, piece);
        if (!call) {
            call = FAK_PUSH(calls->items, calls->count);
            call->index = fak_json_integer(piece, "index", 0);
        }
        calls->bytes -= call->name.size + call->arguments.size;
        add_piece(call, piece);
        calls->bytes += call->name.size + call->arguments.size;
        calls->overflowed = calls->count > MOST_CALLS || calls->bytes > MOST_BYTES ||
                            fak_json_size(call->extra) > MOST_MEMBERS;
    }
}

cJSON *fak_call_delta(const struct fak_call *call, size_t index)
{
    const char *name = fak_text_string(&call->name), *arguments = fak_text_string(&call->arguments);
    const char *type = call->is_custom ? "custom" : "function";
    cJSON *delta = fak_json("{index: %zu, id?: %s, type: %s}", index, call->id, type);
    fak_json_set(delta, type,
                 call->is_custom ? fak_json("{name: %s, input: %s}", name, arguments)
                                 : fak_json("{name: %s, arguments: %s}", name, arguments));
    fak_json_merge(delta, call->extra);
    return delta;
}

void fak_calls_free(struct fak_calls *calls)
{
    for (size_t i = 0; i < calls->count; i++) {
        free(calls->items[i].id);
        fak_text_free(&calls->items[i].name);
        fak_text_free(&calls->items[i].arguments);
        cJSON_Delete(calls->items[i].extra);
    }
    free(calls->items);
    *calls = (struct fak_calls){0};
}
