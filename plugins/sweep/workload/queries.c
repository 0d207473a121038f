/* Queries, in parts that point into the filler, so a million tokens cost a few pointers. */
#include <math.h>

#include "plugins/sweep/workload/point.h"

struct writer {
    const struct filler *filler;
    struct sweep_request *sweep_request;
    enum fak_role role; /* of the open message; 0 before the first */
    bool tagged;
    double tokens; /* what the server will count so far */
};

static void put(struct writer *writer, const char *bytes, size_t size)
{
    struct sweep_request *request = writer->sweep_request;
    *FAK_PUSH(request->parts, request->query.part_count) =
        (struct fak_part){writer->role, {bytes, size}};
    request->query.parts = request->parts;
}

static void open_message(struct writer *writer, enum fak_role role)
{
    writer->tokens +=
        writer->role ? writer->filler->per_message : writer->filler->opening[role == FAK_SYSTEM];
    writer->role = role;
    if (role == FAK_USER && !writer->tagged)
        put(writer, writer->sweep_request->tag, TAG_SIZE - 1);
    writer->tagged |= role == FAK_USER;
}

static void put_words(struct writer *writer, uint64_t key, double end, bool needs_some)
{
    size_t words =
        (size_t)fmax(round((end - writer->tokens) / writer->filler->per_word), needs_some);
    writer->tokens += (double)words * writer->filler->per_word;
    for (size_t at = key % FILLER_WORDS; words; at = 0) {
        size_t taken = words < FILLER_WORDS - at ? words : FILLER_WORDS - at;
        put(writer, writer->filler->text + at * WORD_BYTES, taken * WORD_BYTES);
        words -= taken;
    }
}

static void put_text(struct writer *writer, uint64_t key, double end, bool needs_some)
{
    const struct pool *pool = writer->filler->pool;
    for (size_t at = key % pool->count;; at = 0, needs_some = false) {
        size_t count = pool_span(pool, at, end - writer->tokens);
        count += !count && needs_some;
        struct fak_piece piece = pool_piece(pool, at, count);
        if (count)
            put(writer, piece.bytes, piece.size);
        writer->tokens += pool_tokens(pool, at, count);
        if (at + count < pool->count)
            return;
    }
}

/* Filler until the prompt has `end` tokens. The same key and start give the same text, so a prompt
 * that stops earlier is a prefix of one that goes on. Templates want a system message first, and a
 * user's before any reply. */
static void put_passage(struct writer *writer, enum fak_role role, uint64_t key, double end)
{
    if ((role == FAK_SYSTEM && writer->role > FAK_SYSTEM) ||
        (role == FAK_ASSISTANT && !writer->tagged))
        role = FAK_USER;
    bool opens = role != writer->role;
    if (opens)
        open_message(writer, role);
    (writer->filler->pool ? put_text : put_words)(writer, key, end, opens);
}

struct fak_query query_for(const struct point *point, size_t out)
{
    return (struct fak_query){.max_tokens =
                                  (int64_t)(out < point->least_out ? point->least_out : out),
                              .folds_system = point->filler->folds_system,
                              .stream = true,
                              .forces_length = point->workload->kind != PROMPTS,
                              .settings_first = true,
                              .keeps_text = canaries_need_all_text(point->canaries),
                              .extra = point->extra_body};
}

static struct writer begin(const struct point *point, uint64_t key, size_t in, size_t out)
{
    struct sweep_request *sweep_request = fak_alloc(1, sizeof *sweep_request);
    sweep_request->query = query_for(point, out);
    sweep_request->in = in;
    tag_write(sweep_request->tag, key);
    return (struct writer){point->filler, sweep_request};
}

struct sweep_request *request_fixed(const struct point *point, uint64_t key, size_t in, size_t out)
{
    struct writer writer = begin(point, key, in, out);
    put_passage(&writer, FAK_USER, mix(key, 1), (double)in);
    return writer.sweep_request;
}

static void put_sentence(struct writer *writer, const char *text)
{
    const double bytes_a_token = 3.5;
    put(writer, text, strlen(text));
    writer->tokens += (double)strlen(text) / bytes_a_token;
}

struct sweep_request *request_recall(const struct point *point, uint64_t key, double depth,
                                     const char *fact, const char *question)
{
    const double question_tokens = 20;
    struct writer writer = begin(point, key, point->usual_in, 1);
    put_passage(&writer, FAK_USER, mix(key, 1), depth * (double)point->usual_in);
    put_sentence(&writer, fact);
    put_passage(&writer, FAK_USER, mix(key, 2), (double)point->usual_in - question_tokens);
    put_sentence(&writer, question);
    return writer.sweep_request;
}

struct sweep_request *request_words(const struct point *point, const char *words)
{
    struct writer writer = begin(point, 0, 0, 1);
    open_message(&writer, FAK_USER);
    put_sentence(&writer, words);
    writer.sweep_request->in = (size_t)writer.tokens;
    return writer.sweep_request;
}

static void tag_first_user_message(cJSON *messages, const char *tag)
{
    cJSON *message = messages->child;
    while (!fak_equal(fak_json_text(message, "role"), "user") || !fak_json_get(message, "content"))
        message = message->next;
    FAK_AUTO char *text =
        fak_format("%.*s\n\n%s", (int)strcspn(tag, "\\"), tag, fak_json_words(message, "content"));
    cJSON *content = cJSON_IsArray(fak_json_get(message, "content"))
                         ? fak_json("[{type: 'text', text: %s}]", text)
                         : fak_json("%s", text);
    FAK_EACH (part, fak_json_get(message, "content"))
        fak_json_push(content, fak_json_clone(part));
    fak_json_set(message, "content", content);
}

struct sweep_request *request_prompt(const struct point *point, uint64_t key, cJSON *request,
                                     size_t out)
{
    const struct fak_given *given = point->host->given;
    int64_t own = fak_json_integer(request, "max_tokens", given->integer("prompt_max_tokens"));
    own = fak_json_integer(request, "max_completion_tokens", own);
    struct sweep_request *sweep_request =
        begin(point, key, 0, out ? out : (size_t)own).sweep_request;
    sweep_request->query.recorded = sweep_request->recorded = request;
    if (!is_on(given, "keep_prompt_models"))
        fak_json_remove(request, "model");
    if (is_on(given, "tag_prompts"))
        tag_first_user_message(fak_json_edit(request, "messages"), sweep_request->tag);
    return sweep_request;
}

/* The blocks that `owner` added to the history, up to block `end`. */
static void put_own_blocks(struct writer *writer, const struct trace *trace, uint32_t owner,
                           uint32_t end, uint64_t key, double in)
{
    const struct prompt *prompt = &trace->prompts[owner];
    const uint32_t limits[] = {prompt->system_end, prompt->assistant_end, end};
    static const enum fak_role roles[] = {FAK_SYSTEM, FAK_ASSISTANT, FAK_USER};
    uint32_t at = prompt->shared;
    for (size_t part = 0; part < FAK_COUNT(roles); part++) {
        uint32_t until = limits[part] < end ? limits[part] : end;
        /* A prompt ends with a user's message, so another role leaves room for one. */
        double room = in - (roles[part] == FAK_USER ? 0 : writer->filler->per_message + 1);
        if (until > at)
            put_passage(writer, roles[part], mix(key, part),
                        fmin((double)until * trace->block_tokens, room));
        at = until > at ? until : at;
    }
}

/* Returns how many of the prompt's blocks had been sent before. */
static size_t put_prompt(struct writer *writer, const struct trace *trace, const struct turn *turn,
                         uint64_t trace_key, uint32_t *seen)
{
    FAK_AUTO uint32_t *owners = NULL;
    size_t count = 0, hits = 0;
    for (uint32_t owner = turn->prompt; owner != NOBODY; owner = trace->prompts[owner].parent)
        *FAK_PUSH(owners, count) = owner;
    while (count--) {
        uint32_t owner = owners[count], start = trace->prompts[owner].shared;
        uint32_t end =
            count ? trace->prompts[owners[count - 1]].shared : trace->prompts[owner].blocks;
        put_own_blocks(writer, trace, owner, end, mix(trace_key, owner), turn->in);
        if (seen[owner] > start)
            hits += (seen[owner] < end ? seen[owner] : end) - start;
        seen[owner] = seen[owner] > end ? seen[owner] : end;
    }
    put_passage(writer, FAK_USER, mix(~trace_key, turn->prompt), turn->in);
    return hits;
}

/* In an open loop, a later turn is the turn before it, filler for that one's reply, and its own new
 * input. An agent that shares no block has a tag of its own. */
struct sweep_request *request_turn(const struct point *point, uint64_t key,
                                   const struct trace *trace, const struct turn *turn, size_t out,
                                   uint32_t *seen)
{
    uint64_t trace_key = mix(point->salt, (uint64_t)(trace - point->workload->corpus.traces));
    FAK_AUTO const struct turn **later = NULL;
    size_t count = 0;
    const struct turn *first = turn;
    for (; trace->open_loop && first->after != NOBODY; first = &trace->turns[first->after])
        *FAK_PUSH(later, count) = first;
    size_t blocks = trace->prompts[first->prompt].blocks;
    struct writer writer =
        begin(point, trace->open_loop && !blocks ? mix(key, first->prompt) : key, turn->in, out);
    struct sweep_request *request = writer.sweep_request;
    request->hit_blocks = put_prompt(&writer, trace, first, trace_key, seen);
    request->blocks = blocks;
    request->reuse.tokens =
        count ? trace->turns[turn->after].in
              : (size_t)fmin((double)request->hit_blocks * trace->block_tokens, turn->in);
    if (point->workload->corpus.counts_tokens) {
        request->hit_blocks = request->reuse.tokens;
        request->blocks = turn->in;
    }
    for (const struct turn *before = first; count--; before = later[count]) {
        uint64_t turn_key = mix(~trace_key, later[count]->prompt);
        double room = later[count]->in - point->filler->per_message - 1;
        put_passage(&writer, FAK_ASSISTANT, mix(turn_key, 1), fmin(before->in + before->out, room));
        put_passage(&writer, FAK_USER, turn_key, later[count]->in);
    }
    return request;
}
