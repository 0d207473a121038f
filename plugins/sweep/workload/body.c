/* Request bodies, as pieces that point into the filler, so a million tokens cost a few pointers. */
#include <math.h>

#include "plugins/sweep/workload/point.h"

enum role {
    NO_ROLE,
    SYSTEM,
    USER,
    ASSISTANT,
};

struct writer {
    const struct filler *filler;
    struct sweep_request *sweep_request;
    enum role role; /* of the open message */
    bool tagged;
    double tokens; /* what the server will count so far */
};

static void put_bytes(struct sweep_request *sweep_request, const char *bytes, size_t size)
{
    *FAK_PUSH(sweep_request->pieces, sweep_request->piece_count) = (struct fak_piece){bytes, size};
}

static void put(struct sweep_request *sweep_request, const char *text)
{
    put_bytes(sweep_request, text, strlen(text));
}

static void open_message(struct writer *writer, enum role role)
{
    static const char *const openings[] = {[SYSTEM] = "{\"role\":\"system\",\"content\":\"",
                                           [USER] = "{\"role\":\"user\",\"content\":\"",
                                           [ASSISTANT] = "{\"role\":\"assistant\",\"content\":\""};
    if (role == writer->role)
        return;
    if (writer->role != NO_ROLE)
        put(writer->sweep_request, "\"},");
    put(writer->sweep_request, openings[role]);
    writer->tokens += writer->role == NO_ROLE ? writer->filler->opening[role == SYSTEM]
                                              : writer->filler->per_message;
    writer->role = role;
    if (role == USER && !writer->tagged)
        put(writer->sweep_request, writer->sweep_request->tag);
    writer->tagged |= role == USER;
}

/* Words until the prompt has `end` tokens. The same key and start give the same words, so a prompt
 * that stops earlier is a prefix of one that goes on. Templates want a system message first, and a
 * user's before any reply. */
static void put_passage(struct writer *writer, enum role role, uint64_t key, double end)
{
    if ((role == SYSTEM && writer->role > SYSTEM) || (role == ASSISTANT && !writer->tagged))
        role = USER;
    bool opens = role != writer->role;
    open_message(writer, role);
    size_t words = (size_t)fmax(round((end - writer->tokens) / writer->filler->per_word), opens);
    writer->tokens += (double)words * writer->filler->per_word;
    for (size_t at = key % FILLER_WORDS; words; at = 0) {
        size_t taken = words < FILLER_WORDS - at ? words : FILLER_WORDS - at;
        put_bytes(writer->sweep_request, writer->filler->text + at * WORD_BYTES,
                  taken * WORD_BYTES);
        words -= taken;
    }
}

static struct writer begin(const struct point *point, uint64_t key, size_t in, size_t out)
{
    struct sweep_request *sweep_request = fak_alloc(1, sizeof *sweep_request);
    sweep_request->in = in;
    sweep_request->out = out;
    sweep_request->own_text = fak_format("%zu,\"messages\":[", out);
    tag_write(sweep_request->tag, key);
    put(sweep_request, point->head);
    put(sweep_request, sweep_request->own_text);
    return (struct writer){point->filler, sweep_request, NO_ROLE, false, 0};
}

static struct sweep_request *finish(struct writer *writer, uint64_t padding_key)
{
    put_passage(writer, USER, padding_key, (double)writer->sweep_request->in);
    put(writer->sweep_request, "\"}]}");
    return writer->sweep_request;
}

cJSON *body_fields(const struct point *point)
{
    cJSON *fields = fak_json("{model: %s, stream: true, stream_options: {include_usage: true}}",
                             point->arm->model);
    if (point->workload->kind != PROMPTS) {
        fak_json_set(fields, "temperature", fak_json("0"));
        fak_json_set(fields, "ignore_eos", fak_json("true"));
    }
    fak_option_overlay(point->host->given, "extra_body", fields);
    return fields;
}

struct sweep_request *body_fixed(const struct point *point, uint64_t key, size_t in, size_t out)
{
    struct writer writer = begin(point, key, in, out);
    return finish(&writer, mix(key, 1));
}

static void tag_first_user_message(cJSON *messages, uint64_t key)
{
    char tag[TAG_SIZE];
    tag_write(tag, key);
    tag[strcspn(tag, "\\")] = '\0';
    cJSON *message = messages->child;
    while (!fak_equal(fak_json_text(message, "role"), "user") || !fak_json_get(message, "content"))
        message = message->next;
    FAK_AUTO char *text = fak_format("%s\n\n%s", tag, fak_json_words(message, "content"));
    cJSON *content = cJSON_IsArray(fak_json_get(message, "content"))
                         ? fak_json("[{type: 'text', text: %s}]", text)
                         : fak_json("%s", text);
    FAK_EACH (part, fak_json_get(message, "content"))
        fak_json_push(content, fak_json_clone(part));
    fak_json_set(message, "content", content);
}

struct sweep_request *body_prompt(const struct point *point, uint64_t key, const cJSON *request)
{
    FAK_AUTO_JSON cJSON *body = fak_json_clone(request);
    FAK_AUTO_JSON cJSON *fields = body_fields(point);
    const char *limit =
        fak_json_get(body, "max_completion_tokens") ? "max_completion_tokens" : "max_tokens";
    struct sweep_request *sweep_request = fak_alloc(1, sizeof *sweep_request);
    sweep_request->out =
        (size_t)fak_json_integer(body, limit, point->host->given->integer("prompt_max_tokens"));
    fak_json_set(body, limit, fak_json("%zu", sweep_request->out));
    fak_json_remove(body, "n");
    fak_json_merge(body, fields);
    tag_first_user_message(fak_json_edit(body, "messages"), key);
    put(sweep_request, sweep_request->own_text = fak_json_compact(body));
    return sweep_request;
}

/* The blocks that `owner` added to the history, up to block `end`. */
static void put_own_blocks(struct writer *writer, const struct trace *trace, uint32_t owner,
                           uint32_t end, uint64_t key)
{
    const struct prompt *prompt = &trace->prompts[owner];
    const uint32_t limits[] = {prompt->system_end, prompt->assistant_end, end};
    static const enum role roles[] = {SYSTEM, ASSISTANT, USER};
    uint32_t at = prompt->shared;
    for (size_t part = 0; part < FAK_COUNT(roles); part++) {
        uint32_t until = limits[part] < end ? limits[part] : end;
        /* A prompt ends with a user's message, so another role leaves room for one. */
        double room = (double)writer->sweep_request->in -
                      (roles[part] == USER ? 0 : writer->filler->per_message + 1);
        if (until > at)
            put_passage(writer, roles[part], mix(key, part),
                        fmin((double)until * trace->block_tokens, room));
        at = until > at ? until : at;
    }
}

struct sweep_request *body_turn(const struct point *point, uint64_t key, const struct trace *trace,
                                const struct turn *turn, size_t out, uint32_t *seen)
{
    struct writer writer = begin(point, key, turn->in, out);
    uint64_t trace_key = mix(point->salt, (uint64_t)(trace - point->workload->corpus.traces));
    FAK_AUTO uint32_t *owners = NULL;
    size_t count = 0;
    for (uint32_t owner = turn->prompt; owner != NOBODY; owner = trace->prompts[owner].parent)
        *FAK_PUSH(owners, count) = owner;
    while (count--) {
        uint32_t owner = owners[count], start = trace->prompts[owner].shared;
        uint32_t end =
            count ? trace->prompts[owners[count - 1]].shared : trace->prompts[owner].blocks;
        put_own_blocks(&writer, trace, owner, end, mix(trace_key, owner));
        if (seen[owner] > start)
            writer.sweep_request->hit_blocks += (seen[owner] < end ? seen[owner] : end) - start;
        seen[owner] = seen[owner] > end ? seen[owner] : end;
    }
    writer.sweep_request->blocks = trace->prompts[turn->prompt].blocks;
    return finish(&writer, mix(~trace_key, turn->prompt));
}
