#include "plugins/sweep/prompts/prompts.h"

#include <math.h>

#include "fakrun/digest.h"
#include "plugins/sweep/traces/documents.h"

enum {
    MODELS_NAMED = 4
};

struct reading {
    struct prompts *prompts;
    cJSON *titles; /* of a table */
};

static bool read_limit(cJSON *request, const char *key, size_t line, char **error)
{
    const cJSON *limit = fak_json_get(request, key);
    double tokens = fak_json_number(request, key, 0);
    if (!limit)
        return true;
    if (cJSON_IsString(limit) && !fak_parse_number(limit->valuestring, &tokens))
        tokens = 0;
    FAK_AUTO char *written = fak_json_compact(limit);
    if (tokens < 1 || tokens > MAX_PROMPT_TOKENS || tokens != floor(tokens))
        return fak_fail(error,
                        "%zu: \"%s\" is %.40s; give a whole number from 1 to %d, or leave it out "
                        "for the rung's own limit",
                        line, key, written, MAX_PROMPT_TOKENS);
    fak_json_set(request, key, fak_json("%g", tokens));
    return true;
}

bool row_read_limits(cJSON *request, size_t line, char **error)
{
    return read_limit(request, "max_tokens", line, error) &&
           read_limit(request, "max_completion_tokens", line, error);
}

/* A dataset's row ends with the answer, and a model asked after that has nothing to add. A request
 * may also ask for its last message to be continued. */
static bool drop_answer(cJSON *request)
{
    cJSON *messages = fak_json_edit(request, "messages");
    size_t count = fak_json_size(messages), kept = count;
    while (!fak_json_true(request, "continue_final_message") &&
           fak_equal(fak_json_text(fak_json_at(messages, kept - 1), "role"), "assistant") &&
           !fak_json_true(fak_json_at(messages, kept - 1), "prefix"))
        cJSON_DeleteItemFromArray(messages, (int)--kept);
    return kept < count;
}

/* A data set's turn counts only if it was answered, since the answer gives the reply's limit. */
static void keep_answered(cJSON *turns)
{
    int answered = 0;
    for (const cJSON *turn = turns->child; fak_json_integer(turn, "answer_words", 0) > 0;
         turn = turn->next)
        answered++;
    while (cJSON_GetArrayItem(turns, answered))
        cJSON_DeleteItemFromArray(turns, answered);
}

static bool has_own_limit(const cJSON *request)
{
    return fak_json_get(request, "max_tokens") || fak_json_get(request, "max_completion_tokens");
}

static void note_fields(struct prompts *prompts, const cJSON *request)
{
    if (fak_json_size(prompts->models) < MODELS_NAMED)
        fak_json_push_unique(prompts->models, fak_json_text(request, "model"));
    FAK_EACH (field, prompts->extra_body)
        if (fak_json_get(request, field->string) &&
            !fak_json_equal(fak_json_get(request, field->string), field))
            fak_json_push_unique(prompts->own_fields, field->string);
}

/* Of a recorded conversation that is not played as a session, the first pair is sent. */
static void add_turns(struct prompts *prompts, cJSON *request, bool is_recorded)
{
    FAK_AUTO_JSON cJSON *turns = conversation_turns(fak_json_get(request, "messages"));
    if (is_recorded)
        keep_answered(turns);
    if (!turns->child) {
        prompts->left_out++;
        return;
    }
    prompts->count++;
    prompts->limits_from_answers +=
        !has_own_limit(request) && fak_json_integer(turns->child, "answer_words", 0) > 0;
    if (prompts->sessions) {
        conversation_add(prompts->sessions, request, turns, prompts->usual_limit);
        return;
    }
    fak_json_set(request, "messages", fak_json_clone(fak_json_get(turns->child, "messages")));
    if (!has_own_limit(request))
        fak_json_set(request, "max_tokens",
                     fak_json_clone(fak_json_get(turns->child, "answer_words")));
    fak_json_push(prompts->requests, fak_json_clone(request));
}

static bool add_row(struct prompts *prompts, const cJSON *row, size_t line, char **error)
{
    bool is_recorded;
    FAK_AUTO_JSON cJSON *request = row_request(row, prompts->unsent, &is_recorded);
    if (!is_recorded && !has_user_message(fak_json_get(request, "messages")))
        return fak_fail(error,
                        "%zu: \"messages\" must be a list with a user's message in it; or give a "
                        "\"prompt\", or ShareGPT's \"conversations\"",
                        line);
    if (!row_read_limits(request, line, error))
        return false;
    const char *lacked = fak_protocol_lacks(prompts->protocol, request);
    if (lacked)
        return fak_fail(error, "%zu: it has %s, which only the protocol \"chat\" can send", line,
                        lacked);
    note_fields(prompts, request);
    if (is_recorded || prompts->sessions) {
        add_turns(prompts, request, is_recorded);
        return true;
    }
    prompts->count++;
    prompts->answers_dropped += drop_answer(request);
    fak_json_push(prompts->requests, FAK_TAKE(request));
    return true;
}

static bool on_document(void *context, const cJSON *document, char **error)
{
    return add_row(((struct reading *)context)->prompts, document, document_line(document), error);
}

static bool is_header(void *context, const struct table_row *row)
{
    return (((struct reading *)context)->titles = row_titles(row));
}

static bool on_row(void *context, const struct table_row *row, char **error)
{
    const struct reading *reading = context;
    FAK_AUTO_JSON cJSON *object = row_of_table(reading->titles, row, error);
    return object && add_row(reading->prompts, object, row->line, error);
}

bool prompts_read(struct prompts *prompts, const char *path, const struct fak_text *text,
                  char **error)
{
    struct reading reading = {prompts};
    prompts->requests = fak_json("[]");
    prompts->models = fak_json("[]");
    prompts->own_fields = fak_json("[]");
    prompts->unsent = fak_json("[]");
    struct document_reader reader = {
        &reading, NULL, on_document, {&reading, "a column \"prompt\"", is_header, on_row}};
    bool ok = documents_read(path, text, &reader, error);
    cJSON_Delete(reading.titles);
    return ok &&
           (prompts->count || fak_fail(error, "%s:1: it holds no %s", path,
                                       prompts->left_out ? "question with an answer" : "request"));
}

static cJSON *if_any(const cJSON *list)
{
    return list->child ? fak_json_clone(list) : NULL;
}

static double unless_zero(size_t count)
{
    return count ? (double)count : NAN;
}

cJSON *prompts_describe(const struct prompts *prompts)
{
    return fak_json("{count: %zu, digest: %s, answers_dropped?: %g, models?: %p, own_fields?: %p, "
                    "unsent?: %p, left_out?: %g, limits_from_answers?: %g}",
                    prompts->count, fak_digest_json(prompts->requests).hex,
                    unless_zero(prompts->answers_dropped), if_any(prompts->models),
                    if_any(prompts->own_fields), if_any(prompts->unsent),
                    unless_zero(prompts->left_out), unless_zero(prompts->limits_from_answers));
}

void prompts_free(struct prompts *prompts)
{
    cJSON_Delete(prompts->requests);
    cJSON_Delete(prompts->models);
    cJSON_Delete(prompts->own_fields);
    cJSON_Delete(prompts->unsent);
}
