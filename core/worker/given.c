/* The table that every step gets. */
#include "core/options/keys.h"
#include "core/worker/worker.h"

static const cJSON *option_value(const char *option)
{
    if (!keys_find(worker.options, option))
        worker_abandon("the plugin asked for \"%s\", which its option table lacks", option);
    return fak_json_get(fak_json_get(worker.job, "options"), option);
}

/* A place in the list that was last asked for, so that a loop over it does not start anew each
 * time. */
static _Thread_local struct bookmark {
    const cJSON *list, *item;
    size_t size, index;
} bookmark;

static struct bookmark *bookmark_in(const cJSON *list)
{
    if (bookmark.list != list)
        bookmark = (struct bookmark){list, list->child, fak_json_size(list), 0};
    return &bookmark;
}

static const cJSON *value_at(const char *option, size_t index)
{
    const cJSON *value = option_value(option);
    if (!value || !cJSON_IsArray(value))
        return index == 0 ? value : NULL;
    struct bookmark *mark = bookmark_in(value);
    if (index < mark->index)
        *mark = (struct bookmark){value, value->child, mark->size, 0};
    for (; mark->item && mark->index < index; mark->index++)
        mark->item = mark->item->next;
    return mark->item;
}

static size_t count(const char *option)
{
    const cJSON *value = option_value(option);
    return value && cJSON_IsArray(value) ? bookmark_in(value)->size : value != NULL;
}

static const char *text_at(const char *option, size_t index)
{
    const cJSON *value = value_at(option, index);
    if (!value)
        return NULL;
    return cJSON_IsString(value) ? value->valuestring : worker_keep(fak_json_compact(value));
}

static double number_at(const char *option, size_t index)
{
    const cJSON *value = value_at(option, index);
    return value && cJSON_IsNumber(value) ? value->valuedouble : 0;
}

static const char *text(const char *option)
{
    return text_at(option, 0);
}

static double number(const char *option)
{
    return number_at(option, 0);
}

static int64_t integer(const char *option)
{
    return (int64_t)number(option);
}

static bool flag(const char *option)
{
    return cJSON_IsTrue(value_at(option, 0));
}

const struct fak_given *given_table(void)
{
    static struct fak_given given;
    given = (struct fak_given){
        .size = sizeof given,
        .rung = job_text("rung"),
        .run_id = job_text("run_id"),
        .pins = worker_keep(fak_json_compact(fak_json_get(worker.job, "pins"))),
        .count = count,
        .text = text,
        .integer = integer,
        .number = number,
        .flag = flag,
        .text_at = text_at,
        .number_at = number_at,
        .fail = worker_fail,
    };
    return &given;
}
