#include "plugins/sweep/traces/formats.h"

#include <math.h>

/* A file has the first format of which its first document has a key. */
static const struct trace_format {
    const char *name, *const *keys;
    bool (*read)(struct reading *reading, const cJSON *document);
} formats[] = {
    {"WEKA", FAK_LIST("requests"), weka_read},
    {"Bailian", FAK_LIST("chat_id", "parent_chat_id"), bailian_read},
    {"Mooncake", FAK_LIST("input_length", "timestamp", "text_input", "messages", "payload"),
     mooncake_read},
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

bool read_id(struct reading *reading, const cJSON *object, const char *key)
{
    return fabs(fak_json_number(object, key, 0)) < 0x1p53 ||
           refuse(reading, object, key, "in quotes, since so long a number is not read exactly");
}

bool read_tokens(struct reading *reading, const cJSON *object, const char *key, int64_t preset,
                 uint32_t *tokens)
{
    int64_t value = fak_json_integer(object, key, fak_json_get(object, key) ? -1 : preset);
    *tokens = (uint32_t)value;
    return (value >= 0 && value <= MAX_PROMPT_TOKENS) ||
           refuse(reading, object, key, "a whole number of tokens, from 0 to 16,000,000");
}

bool read_blocks(struct reading *reading, const cJSON *request, const char *in, bool required,
                 struct turn *turn)
{
    struct trace *trace = &reading->trace;
    int64_t prompt = document_ids(request);
    if (!required && !fak_json_get(request, "hash_ids"))
        prompt = prefixes_add(&reading->prefixes, trace, NULL, 0, 0);
    if (prompt < 0 || (size_t)prompt >= trace->prompt_count)
        return refuse(reading, request, "hash_ids", "a list of block ids");
    turn->prompt = (uint32_t)prompt;
    uint32_t blocks = trace->prompts[prompt].blocks;
    return !in || blocks <= (turn->in + trace->block_tokens - 1) / trace->block_tokens ||
           fak_fail(reading->error,
                    "%zu: \"hash_ids\" has %u blocks of %u tokens, more than \"%s\" holds",
                    document_line(request), blocks, trace->block_tokens, in);
}

struct turn *read_turn(struct reading *reading, const cJSON *request, const char *in,
                       const char *out)
{
    struct turn *turn = trace_add_turn(&reading->trace);
    if (!read_tokens(reading, request, in, -1, &turn->in) ||
        !read_tokens(reading, request, out, -1, &turn->out) ||
        !read_blocks(reading, request, in, true, turn))
        return NULL;
    for (const char *name = fak_json_words(request, "model"); *name; name++)
        turn->model = turn->model * 31 + (unsigned char)*name;
    return turn;
}

bool fits_context(const struct corpus *corpus, size_t in, size_t out)
{
    return !corpus->max_context || in + out <= corpus->max_context;
}

void finish_trace(struct reading *reading)
{
    struct corpus *corpus = reading->corpus;
    struct trace *trace = &reading->trace;
    bool all_fit = true;
    if (trace->open_loop)
        requests_order(reading);
    for (size_t i = 0; i < trace->turn_count; i++)
        all_fit &= fits_context(corpus, trace->turns[i].in, trace->turns[i].out);
    corpus->too_long += all_fit ? 0 : trace->turn_count;
    if (all_fit && trace->turn_count)
        *FAK_PUSH(corpus->traces, corpus->count) = *trace;
    else
        trace_free(trace);
    *trace = (struct trace){0};
    prefixes_free(&reading->prefixes);
}

static bool read_document(void *context, const cJSON *document, char **error)
{
    struct reading *reading = context;
    FAK_AUTO_TEXT struct fak_text lacked = {0};
    reading->error = error;
    for (size_t i = 0; i < FAK_COUNT(formats) && !reading->format; i++) {
        for (const char *const *key = formats[i].keys; *key; key++)
            reading->format = fak_json_get(document, *key) ? &formats[i] : reading->format;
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
    bool follows_ids = reading->after_ids == reading->trace.prompt_count;
    reading->after_ids = reading->trace.prompt_count + 1;
    return prefixes_add(&reading->prefixes, &reading->trace, ids, count,
                        follows_ids ? repeated : 0);
}

bool formats_read(struct corpus *corpus, const char *path, const struct fak_text *text,
                  char **error)
{
    struct reading reading = {.corpus = corpus};
    struct document_reader reader = {
        &reading,
        read_ids,
        read_document,
        {&reading,
         "Azure's TIMESTAMP, ContextTokens and GeneratedTokens, or BurstGPT's Timestamp, Request "
         "tokens and Response tokens",
         timetable_is_header, timetable_read_row}};
    bool ok = documents_read(path, text, &reader, error);
    finish_trace(&reading);
    ok &= timetable_finish(&reading, path, ok ? error : NULL);
    return ok && (reading.format || reading.table.format ||
                  fak_fail(error, "%s:1: it holds no trace", path));
}
