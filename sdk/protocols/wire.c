/* A body in pieces. */
#include "sdk/protocols/protocol.h"

const char *fak_role_name(enum fak_role role)
{
    static const char *const names[] = {[FAK_SYSTEM] = "system",
                                        [FAK_USER] = "user",
                                        [FAK_ASSISTANT] = "assistant",
                                        [FAK_TOOL] = "tool"};
    return names[role];
}

void fak_field_rename(cJSON *object, const char *key, const char *name)
{
    cJSON *field = fak_json_edit(object, key);
    if (!field || fak_equal(key, name))
        return;
    fak_json_remove(object, name);
    cJSON *renamed = fak_json_clone(field);
    cJSON_free(renamed->string);
    renamed->string = fak_copy(name);
    cJSON_ReplaceItemViaPointer(object, field, renamed);
}

void fak_wire_put(struct fak_wire *wire, const char *const *strings)
{
    for (; *strings; strings++)
        *FAK_PUSH(wire->pieces, wire->count) = (struct fak_piece){*strings, strlen(*strings)};
}

const struct fak_part *fak_wire_put_text(struct fak_wire *wire, const struct fak_part *first,
                                         const struct fak_part *end)
{
    const struct fak_part *part = first;
    do
        *FAK_PUSH(wire->pieces, wire->count) = part->text;
    while (++part < end && part->role == first->role && !part->call_id && !first->call_id);
    return part;
}

const char *fak_wire_keep(struct fak_wire *wire, const char *string)
{
    cJSON *copy = fak_json("%s", string);
    wire->kept = wire->kept ? wire->kept : fak_json("[]");
    fak_json_push(wire->kept, copy);
    return copy->valuestring;
}

static char *whole_text(const struct fak_wire *wire)
{
    struct fak_text whole = {0};
    for (size_t i = 0; i < wire->count; i++)
        fak_text_add(&whole, wire->pieces[i].bytes, wire->pieces[i].size);
    return fak_text_take(&whole);
}

void fak_wire_join(struct fak_wire *wire)
{
    char *whole = whole_text(wire);
    free(wire->own_text);
    wire->own_text = whole;
    wire->count = 0;
    fak_wire_put(wire, FAK_LIST(wire->own_text));
}

struct fak_wire fak_wire_adapted(const struct fak_wire *wire, const struct fak_arm *arm)
{
    FAK_AUTO char *text = whole_text(wire);
    FAK_AUTO_JSON cJSON *body = fak_json_from(text);
    struct fak_wire adapted = {.protocol = wire->protocol, .suits_arm = true};
    if (cJSON_IsObject(body))
        fak_arm_adapt(arm, body);
    adapted.own_text = body ? fak_json_compact(body) : FAK_TAKE(text);
    adapted.forced_tokens = fak_arm_omits(arm, FAK_FORCING_FIELD) ? 0 : wire->forced_tokens;
    fak_wire_put(&adapted, FAK_LIST(adapted.own_text));
    return adapted;
}

void fak_wire_free(struct fak_wire *wire)
{
    free(wire->pieces);
    free(wire->own_text);
    cJSON_Delete(wire->kept);
}
