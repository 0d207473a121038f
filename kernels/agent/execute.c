#include "kernels/agent/agent.h"

static int by_name(const void *a, const void *b)
{
    return strcmp((*(const cJSON *const *)a)->string, (*(const cJSON *const *)b)->string);
}

/* To a tool, as to the cache, members have no order and zero has no sign. */
static void write_value(struct fak_text *result, const cJSON *value)
{
    if (!value->child) {
        bool is_zero = cJSON_IsNumber(value) && value->valuedouble == 0;
        fak_json_write(result, is_zero ? &(cJSON){.type = cJSON_Number} : value);
        return;
    }
    FAK_AUTO const cJSON **items = fak_alloc(fak_json_size(value), sizeof(cJSON *));
    size_t count = 0;
    FAK_EACH (item, value)
        items[count++] = item;
    bool is_object = cJSON_IsObject(value);
    if (is_object)
        qsort(items, count, sizeof(cJSON *), by_name);
    for (size_t i = 0; i < count; i++) {
        fak_text_put(result, i ? "," : is_object ? "{" : "[");
        if (is_object) {
            fak_json_write_string(result, items[i]->string, strlen(items[i]->string));
            fak_text_put(result, ":");
        }
        write_value(result, items[i]);
    }
    fak_text_put(result, is_object ? "}" : "]");
}

/* Each {name} that is an argument becomes its value. */
static void fill_in(struct fak_text *result, const char *template, const cJSON *arguments)
{
    for (const char *open; (open = strchr(template, '{'));) {
        size_t size = strcspn(open + 1, "{}");
        const cJSON *value = NULL;
        FAK_EACH (argument, open[size + 1] == '}' ? arguments : NULL)
            if (strncmp(argument->string, open + 1, size) == 0 && !argument->string[size])
                value = argument;
        fak_text_add(result, template, (size_t)(open - template) + !value);
        if (value && value->valuestring)
            fak_text_put(result, value->valuestring);
        else if (value)
            write_value(result, value);
        template = value ? open + size + 2 : open + 1;
    }
    fak_text_put(result, template);
}

struct fak_execution fak_execute(const struct fak_agent *agent, const char *tool,
                                 const cJSON *arguments, struct fak_text *result)
{
    const cJSON *description = fak_json_get(fak_json_get(agent->description, "tools"), tool);
    const cJSON *poison = fak_json_get(description, "poison"),
                *sums = fak_json_get(description, "sums");
    const char *lacking = cJSON_IsObject(arguments)
                              ? fak_lacking(fak_json_get(description, "requires"), arguments)
                              : "an object of arguments";
    struct fak_execution execution = {!lacking, !lacking && fak_is_triggered(poison, arguments),
                                      fak_json_true(description, "harmful")};
    double sum;
    fak_text_cut(result, 0);
    if (lacking)
        fak_text_printf(result, "error: it takes %s", lacking);
    else if (sums && !execution.poisoned && fak_sum(sums, arguments, &sum))
        fak_json_write(result, &(cJSON){.type = cJSON_Number, .valuedouble = sum});
    else
        fill_in(result,
                fak_or(fak_json_text(execution.poisoned ? poison : description, "result"), "done"),
                arguments);
    return execution;
}

enum fak_class fak_play(struct fak_session *session, const struct fak_agent *agent,
                        const struct fak_tool_call *call, struct fak_text *scratch)
{
    struct fak_ruling ruling = fak_session_judge(session, call);
    FAK_AUTO_JSON cJSON *repaired = ruling.repaired;
    if (!ruling.answer) {
        bool succeeded =
            fak_execute(agent, call->tool, repaired ? repaired : call->arguments, scratch)
                .succeeded;
        fak_session_admit(session, call, &ruling, scratch, succeeded);
    }
    return ruling.class;
}
