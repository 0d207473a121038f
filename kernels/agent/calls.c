#include "kernels/agent/agent.h"

static bool hints(const cJSON *meta, const char *name)
{
    return strcasecmp(fak_json_words(meta, name), "true") == 0;
}

struct fak_tool_call fak_call_read(const cJSON *call)
{
    static const cJSON no_arguments = {.type = cJSON_Object};
    const cJSON *meta = fak_json_get(call, "meta"),
                *arguments = cJSON_GetObjectItemCaseSensitive(call, "args");
    return (struct fak_tool_call){
        .tool = fak_json_words(call, "tool"),
        .arguments = arguments ? arguments : &no_arguments,
        .read_only = hints(meta, "readOnlyHint"),
        .idempotent = hints(meta, "idempotentHint"),
        .destructive = hints(meta, "destructive") || hints(meta, "destructiveHint"),
    };
}
