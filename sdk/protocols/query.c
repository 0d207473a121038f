/* The table of protocols, and a query's way into a body: the fields of a chat request, which the
 * protocol translates and the arm adapts; and then the prompt, in the protocol's form. */
#include "fakrun/chat.h"
#include "fakrun/span.h"
#include "sdk/protocols/protocol.h"

#define NEWER_LIMIT "max_completion_tokens"

/* The first is the default. A route comes before one that is its ending. */
const struct fak_protocol *const fak_protocols[] = {&fak_chat_protocol, &fak_completions_protocol,
                                                    &fak_messages_protocol, &fak_responses_protocol,
                                                    NULL};

const struct fak_protocol *fak_protocol_named(const char *name)
{
    const struct fak_protocol *const *protocol = fak_protocols;
    while (*protocol && !fak_equal((*protocol)->name, name))
        protocol++;
    return *protocol;
}

static const struct fak_protocol *named_or_default(const char *name)
{
    const struct fak_protocol *protocol = fak_protocol_named(name);
    return protocol ? protocol : fak_protocols[0];
}

const struct fak_protocol *fak_protocol_of(const struct fak_arm *arm)
{
    return named_or_default(FAK_ARM_KEY(arm, protocol));
}

const struct fak_protocol *fak_protocol_pinned(const struct fak_given *given, const char *arm)
{
    FAK_AUTO_JSON cJSON *pins = fak_json_from(given->pins);
    return named_or_default(
        fak_json_text(fak_json_get(fak_json_get(pins, "arms"), arm), "protocol"));
}

bool fak_arm_omits(const struct fak_arm *arm, const char *field)
{
    return FAK_ARM_KEY(arm, omit) && fak_is_one_of(field, arm->omit);
}

static const char *limit_field(const cJSON *body, const struct fak_protocol *protocol)
{
    return fak_json_get(body, NEWER_LIMIT) ? NEWER_LIMIT : protocol->limit_field;
}

/* Returns the limit on the reply that the body then has, or 0. */
static int64_t adapt(const struct fak_arm *arm, const struct fak_protocol *protocol, cJSON *body)
{
    const char *own = limit_field(body, protocol);
    const char *wanted = fak_or(FAK_ARM_KEY(arm, max_tokens_field), own);
    if (FAK_ARM_KEY(arm, max_tokens_field) && !fak_equal(own, protocol->limit_field))
        fak_json_remove(body, protocol->limit_field);
    fak_field_rename(body, own, wanted);
    for (const char *const *field = FAK_ARM_KEY(arm, omit); field && *field; field++)
        fak_json_remove(body, *field);
    return fak_json_integer(body, wanted, 0);
}

void fak_arm_adapt(const struct fak_arm *arm, cJSON *body)
{
    if (fak_arm_omits(arm, "system"))
        fak_recorded_fold_system(fak_json_edit(body, "messages"));
    adapt(arm, &fak_chat_protocol, body);
}

static cJSON *opening_fields(const struct fak_query *query, const char *model)
{
    if (!query->settings_first && !query->recorded)
        return fak_chat_body(model, fak_json("[]"), query->max_tokens, query->stream);
    FAK_AUTO_JSON cJSON *settings =
        fak_json("{model: %s, stream: %i, stream_options?: %p, temperature?: %p}",
                 fak_or(fak_json_text(query->recorded, "model"), fak_or(model, "")), query->stream,
                 query->stream ? fak_json("{include_usage: true}") : NULL,
                 query->recorded ? NULL : fak_json("0"));
    if (!query->recorded)
        return FAK_TAKE(settings);
    cJSON *body = fak_json_clone(query->recorded);
    fak_json_set(body, limit_field(body, &fak_chat_protocol),
                 fak_json("%lld", (long long)query->max_tokens));
    fak_json_remove(body, "n");
    fak_json_merge(body, settings);
    return body;
}

/* A chat request, with an empty list where the query's parts belong. */
static cJSON *chat_fields(const struct fak_query *query, const struct fak_arm *arm)
{
    cJSON *body = opening_fields(query, arm->model);
    if (query->tools) {
        fak_json_set(body, "tools", fak_json("[]"));
        fak_json_set(body, "tool_choice", fak_json("'required'"));
    }
    FAK_EACH (tool, query->tools)
        fak_json_push(fak_json_edit(body, "tools"),
                      fak_json("{type: 'function', function: %p}", fak_json_clone(tool)));
    if (query->forces_length && !fak_protocol_of(arm)->cannot_force)
        fak_json_set(body, FAK_FORCING_FIELD, fak_json("true"));
    FAK_EACH (field, query->extra)
        if (!fak_json_get(query->recorded, field->string))
            fak_json_set(body, field->string, fak_json_clone(field));
    if (query->settings_first && !query->recorded) {
        fak_json_set(body, "max_tokens", fak_json("%lld", (long long)query->max_tokens));
        fak_json_set(body, "messages", fak_json("[]"));
    }
    return body;
}

/* A copy of the parts that the protocol is to write. NULL if the body has its prompt already. */
static struct fak_part *parts_of(const struct fak_query *query, bool folds, cJSON *body,
                                 struct fak_wire *wire, size_t *count)
{
    if (fak_json_first(fak_json_get(body, "messages"))) {
        if (folds)
            fak_recorded_fold_system(fak_json_edit(body, "messages"));
        if (wire->protocol == &fak_chat_protocol)
            return NULL;
        struct fak_part *parts = fak_recorded_parts(wire, fak_json_get(body, "messages"), count);
        fak_json_set(body, "messages", fak_json("[]"));
        return parts;
    }
    struct fak_part *parts = NULL;
    for (size_t i = 0; i < query->part_count; i++) {
        struct fak_part *part = FAK_PUSH(parts, *count);
        *part = query->parts[i];
        part->role = folds && part->role == FAK_SYSTEM ? FAK_USER : part->role;
    }
    return parts;
}

struct fak_wire fak_query_encode(const struct fak_query *query, const struct fak_arm *arm)
{
    const struct fak_protocol *protocol = fak_protocol_of(arm);
    struct fak_wire wire = {.protocol = protocol, .suits_arm = true};
    FAK_AUTO_JSON cJSON *body = chat_fields(query, arm);
    size_t count = 0;
    FAK_AUTO struct fak_part *parts =
        parts_of(query, query->folds_system || fak_arm_omits(arm, "system"), body, &wire, &count);
    if (protocol->translate) {
        fak_field_rename(body, "messages", protocol->prompt_field);
        fak_field_rename(body, limit_field(body, &fak_chat_protocol), protocol->limit_field);
        protocol->translate(body);
    }
    wire.max_tokens = adapt(arm, protocol, body);
    wire.forced_tokens = fak_json_true(body, FAK_FORCING_FIELD) ? wire.max_tokens : 0;
    char *text = wire.own_text = fak_json_compact(body);
    fak_wire_put(&wire, FAK_LIST(text));
    struct fak_span place =
        parts ? fak_span_get((struct fak_span){text, strlen(text)}, protocol->prompt_field)
              : (struct fak_span){0};
    if (place.at) {
        wire.pieces[0].size = (size_t)(place.at - text);
        protocol->put_prompt(&wire, parts, count);
        fak_wire_put(&wire, FAK_LIST(place.at + place.size));
    }
    return wire;
}
