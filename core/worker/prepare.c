#include "core/worker/worker.h"

static void pin(const char *name, const char *json)
{
    cJSON *value = fak_json_from(json);
    if (!name || !value)
        worker_abandon("the plugin's pin \"%s\" is not JSON", fak_or(name, ""));
    worker_send("pin", fak_json("{name: %s, value: %p}", name, value));
}

static int refuse(const char *option, const char *format, ...)
{
    FAK_FORMATTED(complaint, format);
    worker_send("refusal", fak_json("{option: %s, complaint: %s}", option, complaint));
    return -1;
}

static void will_emit(const char *file)
{
    worker_send("file", fak_json("%s", file));
}

static void will_take(double seconds)
{
    worker_send("duration", fak_json("%g", seconds));
}

static void will_be_pending(const char *format, ...)
{
    FAK_FORMATTED(reason, format);
    worker_send("lacking", fak_json("%s", reason));
}

int step_prepare(void)
{
    return worker.rung.prepare(&(struct fak_prepare){
        .size = sizeof(struct fak_prepare),
        .given = given_table(),
        .pin = pin,
        .refuse = refuse,
        .pending = worker_pending,
        .will_emit = will_emit,
        .will_take = will_take,
        .capture = child_capture,
        .will_be_pending = will_be_pending,
    });
}
