#include "plugins/sweep/traces/formats.h"

#include <math.h>

#define MAX_SECONDS 4e9 /* a timestamp may count from 1970 */

/* A file has the first format of which its first document has a key. */
static const struct trace_format {
    const char *name, *keys[2];
    bool (*read)(struct reading *reading, const cJSON *document);
} formats[] = {
    {"WEKA", {"requests"}, weka_read},
    {"Mooncake", {"input_length", "timestamp"}, mooncake_read},
};

bool refuse(struct reading *reading, const cJSON *object, const char *key, const char *what)
{
    return fak_fail(reading->error, "%zu: \"%s\" %s %s", document_line(object), key,
                    fak_json_get(object, key) ? "must be" : "is missing; it is", what);
}

bool read_seconds(struct reading *reading, const cJSON *object, const char *key, double per_s,
                  bool required, double *seconds)
{
    *seconds =
        fak_json_number(object, key, required || fak_json_get(object, key) ? NAN : 0) / per_s;
    return (*seconds >= 0 && *seconds <= MAX_SECONDS) ||
           refuse(reading, object, key, "a time from 0 up to 4e9 seconds");
}

bool read_tokens(struct reading *reading, const cJSON *object, const char *key, int64_t preset,
                 uint32_t *tokens)
{
    int64_t value = fak_json_integer(object, key, fak_json_get(object, key) ? -1 : preset);
    *tokens = (uint32_t)value;
    return (value >= 0 && value <= MAX_PROMPT_TOKENS) ||
           refuse(reading, object, key, "a whole number of tokens, from 0 to 16,000,000");
}

struct turn *read_turn(struct reading *reading, const cJSON *request, const char *in,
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
    uint32_t blocks = trace->prompts[prompt].blocks;
    if (blocks > (turn.in + trace->block_tokens - 1) / trace->block_tokens)
        return FAK_FAIL_NULL(reading->error,
                             "%zu: \"hash_ids\" has %u blocks of %u tokens, more than \"%s\" holds",
                             document_line(request), blocks, trace->block_tokens, in);
    for (const char *name = fak_json_words(request, "model"); *name; name++)
        turn.model = turn.model * 31 + (unsigned char)*name;
    struct turn *added = FAK_PUSH(trace->turns, trace->turn_count);
    *added = turn;
    return added;
}

bool fits_context(const struct corpus *corpus, const struct turn *turn)
{
    return !corpus->max_context || turn->in + turn->out <= corpus->max_context;
}

static int by_time(const void *left, const void *right)
{
    const struct turn *a = left, *b = right;
    return a->t != b->t ? (a->t < b->t ? -1 : 1)
                        : (a->prompt > b->prompt) - (a->prompt < b->prompt);
}

void finish_trace(struct reading *reading)
{
    struct corpus *corpus = reading->corpus;
    struct trace *trace = &reading->trace;
    bool all_fit = true;
    if (trace->open_loop && trace->turn_count)
        qsort(trace->turns, trace->turn_count, sizeof *trace->turns, by_time);
    for (size_t i = 0; i < trace->turn_count; i++)
        all_fit &= fits_context(corpus, &trace->turns[i]);
    corpus->too_long += all_fit ? 0 : trace->turn_count;
    if (all_fit && trace->turn_count) {
        *FAK_PUSH(corpus->traces, corpus->count) = *trace;
    } else {
        free(trace->prompts);
        free(trace->turns);
    }
    *trace = (struct trace){0};
    prefixes_free(&reading->prefixes);
}

static bool read_document(void *context, const cJSON *document, char **error)
{
    struct reading *reading = context;
    FAK_AUTO_TEXT struct fak_text lacked = {0};
    reading->error = error;
    for (size_t i = 0; i < FAK_COUNT(formats) && !reading->format; i++) {
        if (fak_json_get(document, formats[i].keys[0]) ||
            fak_json_get(document, formats[i].keys[1]))
            reading->format = &formats[i];
        fak_text_item(&lacked, " nor ", "%s's \"%s\"", formats[i].name, formats[i].keys[0]);
    }
    if (!reading->format)
        return fak_fail(error, "%zu: this is no trace: it has neither %s", document_line(document),
                        lacked.bytes);
    return reading->format->read(reading, document);
}

static size_t read_ids(void *context, const uint64_t *ids, size_t count, size_t repeated)
{
    struct reading *reading = context;
    return prefixes_add(&reading->prefixes, &reading->trace, ids, count, repeated);
}

bool formats_read(struct corpus *corpus, const char *path, const struct fak_text *text,
                  char **error)
{
    struct reading reading = {.corpus = corpus};
    struct document_reader reader = {&reading, read_ids, read_document};
    bool ok = text ? documents_read_text(path, text, &reader, error)
                   : documents_read(path, &reader, error);
    finish_trace(&reading);
    return ok && (reading.format || fak_fail(error, "%s:1: it holds no trace", path));
}
