#include "plugins/sim/sim.h"

char *message_text(const cJSON *message)
{
    struct fak_text text = {0};
    fak_text_put(&text, fak_json_words(message, "content"));
    FAK_EACH (part, fak_json_get(message, "content"))
        if (fak_json_text(part, "text"))
            fak_text_item(&text, "\n", "%s", fak_json_text(part, "text"));
    return fak_text_take(&text);
}

const cJSON *last_message(const cJSON *messages, const char *role)
{
    const cJSON *last = NULL;
    FAK_EACH (message, messages)
        if (!role || fak_equal(fak_json_text(message, "role"), role))
            last = message;
    return last;
}
