#include "fakrun/digest.h"
#include "plugins/sweep/answers/answers.h"
#include "plugins/sweep/prompts/prompts.h"
#include "plugins/sweep/traces/documents.h"

#define SOLUTION_END "####"

struct reading {
    struct questions *questions;
    const struct fak_protocol *protocol;
    cJSON *titles; /* of a table */
};

static const cJSON *column_named(const cJSON *row, const char *title)
{
    FAK_EACH (column, row)
        if (is_same_title(column->string, title) && !cJSON_IsNull(column))
            return column;
    return NULL;
}

static char *trimmed(const char *text)
{
    text += strspn(text, " \t\r\n");
    size_t size = strlen(text);
    while (size && strchr(" \t\r\n", text[size - 1]))
        size--;
    return fak_copy_bytes(text, size);
}

/* NULL if the row has none. */
static char *expect_of(const cJSON *row, bool *is_worked)
{
    const cJSON *expect = column_named(row, "expect"), *answer = column_named(row, "answer");
    const cJSON *given = expect ? expect : answer;
    if (!cJSON_IsString(given) && !cJSON_IsNumber(given))
        return NULL;
    FAK_AUTO char *text = fak_json_spell(given);
    const char *start = text;
    for (const char *end; !expect && (end = strstr(start, SOLUTION_END));)
        start = end + strlen(SOLUTION_END);
    *is_worked |= start > text;
    FAK_AUTO char *found = trimmed(start);
    return *found ? FAK_TAKE(found) : NULL;
}

static bool add_question(struct reading *reading, const cJSON *row, size_t line, char **error)
{
    struct questions *questions = reading->questions;
    FAK_AUTO_JSON cJSON *unsent = fak_json("[]");
    bool is_recorded;
    FAK_AUTO_JSON cJSON *request = row_request(row, unsent, &is_recorded);
    FAK_AUTO char *expect = expect_of(row, &questions->are_worked);
    const char *lacked = fak_protocol_lacks(reading->protocol, request);
    if (!has_user_message(fak_json_get(request, "messages")))
        return fak_fail(
            error, "%zu: give a \"prompt\", or \"messages\" with a user's message in it", line);
    if (!expect)
        return fak_fail(error, "%zu: give \"expect\", a text that the right reply holds", line);
    if (lacked)
        return fak_fail(error, "%zu: it has %s, which only the protocol \"chat\" can send", line,
                        lacked);
    if (!row_read_limits(request, line, error))
        return false;
    fak_json_remove(request, "model");
    *FAK_PUSH(questions->items, questions->count) =
        (struct question){FAK_TAKE(request), FAK_TAKE(expect)};
    return true;
}

static bool on_document(void *context, const cJSON *document, char **error)
{
    return add_question(context, document, document_line(document), error);
}

static bool is_header(void *context, const struct table_row *row)
{
    bool has_answers = table_column(row, "expect") >= 0 || table_column(row, "answer") >= 0;
    return has_answers && (((struct reading *)context)->titles = row_titles(row));
}

static bool on_row(void *context, const struct table_row *row, char **error)
{
    struct reading *reading = context;
    FAK_AUTO_JSON cJSON *object = row_of_table(reading->titles, row, error);
    return object && add_question(reading, object, row->line, error);
}

bool questions_read(struct questions *questions, const char *path,
                    const struct fak_protocol *protocol, char **error)
{
    struct reading reading = {questions, protocol};
    *questions = (struct questions){0};
    struct document_reader reader = {
        &reading,
        NULL,
        on_document,
        {&reading, "the columns \"prompt\" and \"expect\"", is_header, on_row}};
    bool ok = documents_read(path, NULL, &reader, error);
    cJSON_Delete(reading.titles);
    return ok && (questions->count || fak_fail(error, "%s:1: it holds no question", path));
}

cJSON *questions_describe(const struct questions *questions)
{
    FAK_AUTO_TEXT struct fak_text all = {0};
    for (size_t i = 0; i < questions->count; i++)
        fak_text_printf(&all, "%s %s\n", fak_digest_json(questions->items[i].request).hex,
                        questions->items[i].expect);
    return fak_json("{count: %zu, digest: %s}", questions->count,
                    fak_digest(all.bytes, all.size).hex);
}

struct fak_query question_query(const struct question *question, const cJSON *extra,
                                int64_t usual_limit)
{
    cJSON *request = fak_json_clone(question->request);
    if (!fak_json_get(request, "temperature") && !fak_json_get(extra, "temperature"))
        fak_json_set(request, "temperature", fak_json("0"));
    int64_t limit = fak_json_integer(request, "max_tokens", usual_limit);
    return (struct fak_query){.recorded = request,
                              .max_tokens =
                                  fak_json_integer(request, "max_completion_tokens", limit),
                              .stream = true,
                              .extra = extra,
                              .keeps_text = true};
}

void questions_free(struct questions *questions)
{
    for (size_t i = 0; i < questions->count; i++) {
        cJSON_Delete(questions->items[i].request);
        free(questions->items[i].expect);
    }
    free(questions->items);
}
