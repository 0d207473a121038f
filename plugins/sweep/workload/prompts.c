/* A file of the user's own chat requests. What is changed in them is counted, for the notes. */
#include <math.h>

#include "fakrun/digest.h"
#include "plugins/sweep/sweep.h"
#include "plugins/sweep/traces/documents.h"

enum {
    MODELS_NAMED = 4
};

struct reading {
    struct prompts *prompts;
    const cJSON *extra_body;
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
                        "for prompt_max_tokens",
                        line, key, written, MAX_PROMPT_TOKENS);
    fak_json_set(request, key, fak_json("%g", tokens));
    return true;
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

/* A line may be a chat request, a batch entry that has one as its `body`, or just a `prompt`. */
static bool add_prompt(void *context, const cJSON *document, char **error)
{
    const struct reading *reading = context;
    struct prompts *prompts = reading->prompts;
    const cJSON *body =
        cJSON_IsObject(fak_json_get(document, "body")) ? fak_json_get(document, "body") : document;
    FAK_AUTO_JSON cJSON *request = fak_json_clone(body);
    size_t line = document_line(document);
    if (!fak_json_get(body, "messages") && fak_json_text(body, "prompt")) {
        fak_json_set(request, "messages",
                     fak_json("[{role: 'user', content: %s}]", fak_json_text(body, "prompt")));
        fak_json_remove(request, "prompt");
    }
    bool has_user = false;
    FAK_EACH (message, fak_json_get(request, "messages"))
        has_user |=
            fak_equal(fak_json_text(message, "role"), "user") && fak_json_get(message, "content");
    if (!has_user || !cJSON_IsArray(fak_json_get(request, "messages")))
        return fak_fail(error, "%zu: \"messages\" must be a list with a user's message in it",
                        line);
    if (!read_limit(request, "max_tokens", line, error) ||
        !read_limit(request, "max_completion_tokens", line, error))
        return false;
    prompts->answers_dropped += drop_answer(request);
    if (fak_json_size(prompts->models) < MODELS_NAMED)
        fak_json_push_unique(prompts->models, fak_json_text(request, "model"));
    FAK_EACH (field, reading->extra_body)
        if (fak_json_get(request, field->string) &&
            !fak_json_equal(fak_json_get(request, field->string), field))
            fak_json_push_unique(prompts->own_fields, field->string);
    fak_json_push(prompts->requests, FAK_TAKE(request));
    return true;
}

bool prompts_load(struct prompts *prompts, const struct fak_given *given, char **error)
{
    const char *path = given->text("prompts");
    FAK_AUTO_JSON cJSON *extra_body = fak_json_from(given->text("extra_body"));
    struct reading reading = {prompts, extra_body};
    *prompts = (struct prompts){fak_json("[]"), fak_json("[]"), fak_json("[]")};
    if (!path)
        return fak_fail(error, "name a file of chat requests");
    return documents_read(path, &(struct document_reader){&reading, NULL, add_prompt}, error) &&
           (prompts->requests->child || fak_fail(error, "%s:1: it holds no request", path));
}

static cJSON *if_any(const cJSON *list)
{
    return list->child ? fak_json_clone(list) : NULL;
}

cJSON *prompts_describe(const struct prompts *prompts)
{
    return fak_json("{count: %zu, digest: %s, answers_dropped?: %g, models?: %p, own_fields?: %p}",
                    fak_json_size(prompts->requests), fak_digest_json(prompts->requests).hex,
                    prompts->answers_dropped ? (double)prompts->answers_dropped : NAN,
                    if_any(prompts->models), if_any(prompts->own_fields));
}

void prompts_free(struct prompts *prompts)
{
    cJSON_Delete(prompts->requests);
    cJSON_Delete(prompts->models);
    cJSON_Delete(prompts->own_fields);
}
