/* A file of prompts is refused with a reason, or else each of its requests is valid JSON in every
 * protocol. */
#include "plugins/sweep/prompts/prompts.h"
#include "tests/fuzz/fuzz.h"

static void encode(const cJSON *request, bool folds_system)
{
    HOLDS(has_user_message(fak_json_get(request, "messages")));
    for (const struct fak_protocol *const *protocol = fak_protocols; *protocol; protocol++) {
        struct fak_arm arm = {sizeof arm, .model = "m", .protocol = (*protocol)->name};
        struct fak_query query = {
            .recorded = request, .max_tokens = 1, .folds_system = folds_system};
        FAK_AUTO_WIRE struct fak_wire wire = fak_query_encode(&query, &arm);
        fak_wire_join(&wire);
        FAK_AUTO_JSON cJSON *body = cJSON_Parse(wire.own_text);
        HOLDS(fak_json_get(body, (*protocol)->prompt_field));
    }
}

int LLVMFuzzerTestOneInput(const char *bytes, size_t size)
{
    AUTO_CORPUS struct corpus sessions = {0};
    struct prompts prompts = {NULL, fak_protocol_of(NULL), size % 2 ? &sessions : NULL, 1};
    FAK_AUTO_TEXT struct fak_text text = {0};
    FAK_AUTO char *error = NULL;
    fak_text_add(&text, bytes, size);
    HOLDS(prompts_read(&prompts, "prompts", &text, &error) == !error);
    FAK_EACH (request, prompts.requests)
        encode(request, size % 3 == 0);
    for (size_t i = 0; i < sessions.count; i++)
        for (size_t turn = 0; turn < sessions.traces[i].text_count; turn++)
            encode(sessions.traces[i].texts[turn].request, size % 3 == 0);
    prompts_free(&prompts);
    return 0;
}
