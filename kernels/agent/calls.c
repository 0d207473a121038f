#include "kernels/agent/agent.h"

struct fak_tool_call fak_call_read(const cJSON *call)
{
    static const cJSON no_arguments = {.type = cJSON_Object};
    const cJSON *meta = fak_json_get(call, "meta"),
                *arguments = cJSON_GetObjectItemCaseSensitive(call, "args");
    return (struct fak_tool_call){
        .tool = fak_json_words(call, "tool"),
        .arguments = arguments ? arguments : &no_arguments,
        .read_only = fak_equal(fak_json_text(meta, "readOnlyHint"), "true"),
        .idempotent = fak_equal(fak_json_text(meta, "idempotentHint"), "true"),
        .destructive = fak_equal(fak_json_text(meta, "destructive"), "true"),
    };
}
