/* The kinds of request. All text is invented, and none of it is anything that a screen objects to.
 */
#include "plugins/tax/tax.h"

enum {
    OPENING_WORDS = 12,
    HISTORY_BYTES = 128 << 10,
    TURNS = 60,
    OPENING_BYTES = 80, /* about */
};

bool is_streamed(const char *case_name)
{
    return fak_equal(case_name, "stream");
}

bool has_history(const char *case_name)
{
    return fak_ends_with(case_name, "-128k");
}

bool calls_a_tool(const char *case_name)
{
    return fak_equal(case_name, "tool-call");
}

int64_t tokens_for(const struct fak_given *given, const char *case_name)
{
    return given->integer(calls_a_tool(case_name)  ? "call_tokens"
                          : is_streamed(case_name) ? "stream_tokens"
                                                   : "small_tokens");
}

static const char *any_word(struct fak_random *random)
{
    return fak_words[fak_random_below(random, FAK_WORD_COUNT)];
}

/* Keeps the text, escaped as a query takes it. */
static struct fak_piece keep(struct case_queries *queries, const char *text)
{
    FAK_AUTO_TEXT struct fak_text quoted = {0};
    fak_json_write_string(&quoted, text, strlen(text));
    fak_text_cut(&quoted, quoted.size - 1);
    cJSON *kept = fak_json("%s", quoted.bytes + 1);
    fak_json_push(queries->texts, kept);
    return (struct fak_piece){kept->valuestring, quoted.size - 1};
}

static void add_part(struct case_queries *queries, struct fak_part part)
{
    *FAK_PUSH(queries->parts, queries->query.part_count) = part;
}

/* Source code, with the line breaks and quotes that a gateway must decode; or else prose. */
static struct fak_piece turn_text(struct case_queries *queries, struct fak_random *random,
                                  bool is_source, size_t size)
{
    FAK_AUTO_TEXT struct fak_text text = {0};
    while (text.size < size) {
        const char *a = any_word(random), *b = any_word(random), *c = any_word(random);
        if (is_source)
            fak_text_printf(&text, "def %s_of(%s):\n    return find(%s, \"%s\", limit=%zu)\n\n", a,
                            b, b, c, text.size);
        else
            fak_text_printf(&text, "The %s stood between the %s and the %s. ", a, b, c);
    }
    return keep(queries, text.bytes);
}

static void add_history(struct case_queries *queries, bool of_tools, size_t first_new)
{
    struct fak_random random = {1};
    for (size_t turn = 0; turn < TURNS; turn++) {
        if (!of_tools) {
            add_part(queries,
                     (struct fak_part){turn % 2 ? FAK_USER : FAK_ASSISTANT,
                                       turn_text(queries, &random, false, HISTORY_BYTES / TURNS)});
            continue;
        }
        FAK_AUTO char *name = fak_format("call%05zu", turn); /* some models want nine of a-z, 0-9 */
        FAK_AUTO char *arguments = fak_format("{\"command\":\"cat %s.py\"}", any_word(&random));
        const char *id = keep(queries, name).bytes;
        add_part(queries, (struct fak_part){
                              FAK_ASSISTANT, {"", 0}, id, "bash", keep(queries, arguments).bytes});
        bool is_new = turn >= first_new;
        struct fak_piece text =
            turn_text(queries, &random, true, HISTORY_BYTES / TURNS - (is_new ? OPENING_BYTES : 0));
        if (is_new)
            *FAK_PUSH(queries->new_results, queries->new_result_count) =
                (struct new_result){queries->query.part_count, text.bytes};
        add_part(queries, (struct fak_part){FAK_TOOL, text, id});
    }
}

/* A story is more than any limit allows, in case ignore_eos is dropped. */
struct case_queries case_queries_for(const struct fak_given *given, const char *case_name)
{
    struct case_queries queries = {.texts = fak_json("[]"),
                                   .extra = fak_json_from(given->text("extra_body"))};
    if (calls_a_tool(case_name)) /* vLLM holds the arguments to the schema only when strict */
        queries.tools = fak_json("[{name: 'bash', strict: true, parameters: {type: 'object', "
                                 "properties: {command: {type: 'string', enum: ['ls']}}, "
                                 "required: ['command'], additionalProperties: false}}]");
    queries.query = (struct fak_query){.max_tokens = tokens_for(given, case_name),
                                       .stream = is_streamed(case_name),
                                       .forces_length = !queries.tools && given->flag("ignore_eos"),
                                       .tools = queries.tools,
                                       .extra = queries.extra,
                                       .timeout_s = given->number("request_timeout_s")};
    const char *task = queries.tools ? ". List the files with bash."
                                     : ". Write a long story that uses these words.";
    add_part(&queries, (struct fak_part){FAK_USER}); /* the opening */
    add_part(&queries, (struct fak_part){FAK_USER, {task, strlen(task)}});
    const char *fresh = given->text("new_results");
    if (has_history(case_name))
        add_history(&queries, fak_equal(case_name, "tools-128k"),
                    fak_equal(fresh, "none")   ? TURNS
                    : fak_equal(fresh, "last") ? TURNS - 1
                                               : 0);
    return queries;
}

void case_queries_free(struct case_queries *queries)
{
    for (size_t i = 0; i < queries->new_result_count; i++)
        free(queries->new_results[i].text);
    free(queries->new_results);
    free(queries->parts);
    cJSON_Delete(queries->texts);
    cJSON_Delete(queries->tools);
    cJSON_Delete(queries->extra);
}

char *fresh_opening(struct fak_random *random)
{
    return fak_random_words(random, OPENING_WORDS);
}

struct fak_query query_opened_by(struct case_queries *queries, const char *opening)
{
    queries->parts[0].text = (struct fak_piece){opening, strlen(opening)};
    for (size_t i = 0; i < queries->new_result_count; i++) {
        struct new_result *result = &queries->new_results[i];
        free(result->text);
        result->text = fak_format("# %s\\n%s", opening, result->rest);
        queries->parts[result->part].text = (struct fak_piece){result->text, strlen(result->text)};
    }
    queries->query.parts = queries->parts;
    return queries->query;
}
