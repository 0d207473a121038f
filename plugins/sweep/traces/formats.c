/* The WEKA and Mooncake trace formats. */
#include <math.h>

#include "plugins/sweep/traces/documents.h"
#include "plugins/sweep/traces/trace.h"

#define WEKA_BLOCK_TOKENS 64
#define MOONCAKE_BLOCK_TOKENS 512
#define MAX_SESSION_TURNS 100000
#define MAX_SECONDS 4e9 /* a timestamp may count from 1970 */

struct reading {
    struct corpus *corpus;
    struct trace trace; /* a WEKA document, or a whole Mooncake file */
    struct prefixes *prefixes;
    size_t documents;
    char **error;
};

static bool refuse(struct reading *reading, const cJSON *object, const char *key, const char *what)
{
    return fak_fail(reading->error, "%zu: \"%s\" %s %s", document_line(object), key,
                    fak_json_get(object, key) ? "must be" : "is missing; it is", what);
}

static bool read_seconds(struct reading *reading, const cJSON *object, const char *key,
                         double per_s, bool required, double *seconds)
{
    *seconds =
        fak_json_number(object, key, required || fak_json_get(object, key) ? NAN : 0) / per_s;
    return (*seconds >= 0 && *seconds <= MAX_SECONDS) ||
           refuse(reading, object, key, "a time from 0 up to 4e9 seconds");
}

/* A negative `preset` makes the key required. */
static bool read_tokens(struct reading *reading, const cJSON *object, const char *key,
                        int64_t preset, uint32_t *tokens)
{
    int64_t value = fak_json_integer(object, key, fak_json_get(object, key) ? -1 : preset);
    *tokens = (uint32_t)value;
    return (value >= 0 && value <= MAX_PROMPT_TOKENS) ||
           refuse(reading, object, key, "a whole number of tokens, from 0 to 16,000,000");
}

static struct turn *read_turn(struct reading *reading, const cJSON *request, const char *in,
                              const char *out)
{
    struct trace *trace = &reading->trace;
    struct turn turn = {
        .after = NOBODY, .joins = NOBODY, .first_follower = NOBODY, .next_follower = NOBODY};
    int64_t prompt = document_ids(request);
    if (!read_tokens(reading, request, in, -1, &turn.in) ||
        !read_tokens(reading, request, out, -1, &turn.out))
        return NULL;
    if (prompt < 0 || (size_t)prompt >= trace->prompt_count) {
        refuse(reading, request, "hash_ids", "a list of block ids");
        return NULL;
    }
    turn.prompt = (uint32_t)prompt;
    if (trace->prompts[prompt].blocks > (turn.in + trace->block_tokens - 1) / trace->block_tokens) {
        fak_fail(reading->error,
                 "%zu: \"hash_ids\" has %u blocks of %u tokens, more than \"%s\" holds",
                 document_line(request), trace->prompts[prompt].blocks, trace->block_tokens, in);
        return NULL;
    }
    for (const char *name = fak_json_words(request, "model"); *name; name++)
        turn.model = turn.model * 31 + (unsigned char)*name;
    struct turn *added = FAK_PUSH(trace->turns, trace->turn_count);
    *added = turn;
    return added;
}

static bool is_subagent(const cJSON *request)
{
    return fak_equal(fak_json_text(request, "type"), "subagent");
}

static bool read_request(struct reading *reading, const cJSON *request)
{
    const char *type = fak_json_text(request, "type");
    if (fak_json_get(request, "type") && !fak_equal(type, "n") && !fak_equal(type, "s"))
        return refuse(reading, request, "type", "\"n\", \"s\" or \"subagent\"");
    struct turn *turn = read_turn(reading, request, "in", "out");
    return turn && read_seconds(reading, request, "t", 1, true, &turn->t) &&
           read_seconds(reading, request, "api_time", 1, false, &turn->end);
}

static bool read_list(struct reading *reading, const cJSON *owner, double owner_t, uint32_t parent);

/* A sub-agent starts from the turn before its marker, and the turn after that waits for it. */
static bool read_subagent(struct reading *reading, const cJSON *marker, double offset,
                          uint32_t before, uint32_t agent)
{
    struct trace *trace = &reading->trace;
    uint32_t first = (uint32_t)trace->turn_count, last = first;
    double t;
    if (!read_seconds(reading, marker, "t", 1, true, &t) ||
        !read_list(reading, marker, t + offset, before))
        return false;
    if (before == NOBODY) {
        reading->corpus->orphans += trace->turn_count - first;
        trace->turn_count = first;
    }
    for (uint32_t index = first; index < trace->turn_count; index++)
        if (trace->turns[index].joins == NOBODY &&
            (trace->turns[last].joins != NOBODY ||
             trace->turns[index].end >= trace->turns[last].end))
            last = index;
    if (last < trace->turn_count)
        agents_join(trace, last, agent, before, 0);
    return true;
}

/* Nested times count from the marker in some corpora, and from the session's start in others. */
static double offset_of(const cJSON *requests, double owner_t)
{
    return fak_json_number(fak_json_first(requests), "t", 0) < owner_t ? owner_t : 0;
}

static bool read_list(struct reading *reading, const cJSON *owner, double owner_t, uint32_t parent)
{
    struct trace *trace = &reading->trace;
    const cJSON *requests = fak_json_get(owner, "requests");
    uint32_t tools, system, first = (uint32_t)trace->turn_count;
    double offset = offset_of(requests, owner_t);
    if (!read_tokens(reading, owner, "tool_tokens", 0, &tools) ||
        !read_tokens(reading, owner, "system_tokens", 0, &system))
        return false;
    if (!cJSON_IsArray(requests))
        return refuse(reading, owner, "requests", "a list of requests");
    FAK_EACH (request, requests) {
        if (!cJSON_IsObject(request))
            return refuse(reading, owner, "requests", "a list of objects");
        if (!is_subagent(request) && !read_request(reading, request))
            return false;
    }
    uint32_t count = (uint32_t)trace->turn_count - first, agent = NOBODY, before = NOBODY;
    for (uint32_t index = first; index < first + count; index++)
        trace->turns[index].end += trace->turns[index].t += offset;
    if (count)
        agent = agents_link(trace, first, count, parent,
                            (tools + system + trace->block_tokens - 1) / trace->block_tokens);
    if (first == 0)
        trace->main_agent = agent;
    FAK_EACH (request, requests) {
        if (!is_subagent(request)) {
            before = trace->turns[first].agent == agent ? first : before;
            first++;
        } else if (!read_subagent(reading, request, offset, before, agent)) {
            return false;
        }
    }
    return true;
}

static bool fits(const struct corpus *corpus, const struct turn *turn)
{
    return !corpus->max_context || turn->in + turn->out <= corpus->max_context;
}

static int by_time(const void *left, const void *right)
{
    const struct turn *a = left, *b = right;
    return a->t != b->t ? (a->t < b->t ? -1 : 1)
                        : (a->prompt > b->prompt) - (a->prompt < b->prompt);
}

static void finish_trace(struct reading *reading)
{
    struct corpus *corpus = reading->corpus;
    struct trace *trace = &reading->trace;
    bool all_fit = true;
    if (trace->open_loop && trace->turn_count)
        qsort(trace->turns, trace->turn_count, sizeof *trace->turns, by_time);
    for (size_t i = 0; i < trace->turn_count; i++)
        all_fit &= fits(corpus, &trace->turns[i]);
    corpus->too_long += all_fit ? 0 : trace->turn_count;
    if (all_fit && trace->turn_count) {
        *FAK_PUSH(corpus->traces, corpus->count) = *trace;
    } else {
        free(trace->prompts);
        free(trace->turns);
    }
    *trace = (struct trace){0};
    prefixes_free(reading->prefixes);
    reading->prefixes = prefixes_new();
}

static bool read_weka(struct reading *reading, const cJSON *document)
{
    if (!read_tokens(reading, document, "block_size", WEKA_BLOCK_TOKENS,
                     &reading->trace.block_tokens))
        return false;
    if (!reading->trace.block_tokens)
        return refuse(reading, document, "block_size", "at least 1");
    if (reading->trace.prompt_count > MAX_SESSION_TURNS)
        return refuse(reading, document, "requests", "at most 100,000 in one session");
    if (!read_list(reading, document, 0, NOBODY))
        return false;
    finish_trace(reading);
    return true;
}

static bool read_mooncake(struct reading *reading, const cJSON *document)
{
    struct trace *trace = &reading->trace;
    trace->open_loop = true;
    trace->block_tokens = MOONCAKE_BLOCK_TOKENS;
    struct turn *turn = read_turn(reading, document, "input_length", "output_length");
    if (!turn || !read_seconds(reading, document, "timestamp", 1000, true, &turn->t))
        return false;
    if (!fits(reading->corpus, turn)) {
        reading->corpus->too_long++;
        trace->turn_count--;
    }
    return true;
}

static bool read_document(void *context, const cJSON *document, char **error)
{
    struct reading *reading = context;
    reading->error = error;
    bool first = reading->documents++ == 0;
    bool has_mooncake_key =
        fak_json_get(document, "timestamp") || fak_json_get(document, "input_length");
    if (first ? has_mooncake_key && !fak_json_get(document, "requests") : reading->trace.open_loop)
        return read_mooncake(reading, document);
    if (first && !fak_json_get(document, "requests"))
        return fak_fail(error,
                        "%zu: this is no trace: it has neither WEKA's \"requests\" nor Mooncake's "
                        "\"input_length\"",
                        document_line(document));
    return read_weka(reading, document);
}

static size_t read_ids(void *context, const uint64_t *ids, size_t count, size_t repeated)
{
    struct reading *reading = context;
    return prefixes_add(reading->prefixes, &reading->trace, ids, count, repeated);
}

bool formats_read(struct corpus *corpus, const char *path, const struct fak_text *text,
                  char **error)
{
    struct reading reading = {.corpus = corpus, .prefixes = prefixes_new()};
    struct document_reader reader = {&reading, read_ids, read_document};
    bool ok = text ? documents_read_text(path, text, &reader, error)
                   : documents_read(path, &reader, error);
    finish_trace(&reading);
    prefixes_free(reading.prefixes);
    return ok && (reading.documents || fak_fail(error, "%s:1: it holds no trace", path));
}
