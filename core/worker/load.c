#include <dlfcn.h>

#include "core/process/catalog.h"
#include "core/worker/worker.h"

enum {
    MAX_OPTIONS = 256
};

static int copy_options(void)
{
    worker.options = fak_alloc(MAX_OPTIONS + 1, sizeof *worker.options);
    const char *row = (const char *)worker.rung.options;
    for (size_t i = 0; row; i++, row += worker.rung.option_size) {
        struct fak_option option;
        copy_sized(&option, sizeof option, row, worker.rung.option_size);
        if (!option.name)
            break;
        if (i == MAX_OPTIONS)
            return worker_fail("it has over %d options; end the table with {0}", MAX_OPTIONS);
        if (!is_plain_name(option.name) ||
            fak_is_one_of(option.name, FAK_LIST("id", "plugin", "needs", "required", "timeout_s")))
            return worker_fail("\"%s\" can't be an option's name; choose another", option.name);
        if (option.type < FAK_TEXT || option.type > FAK_RUNG_ID)
            return worker_fail("option \"%s\" has no type that this fakrun knows", option.name);
        worker.options[i] = option;
    }
    return 0;
}

int plugin_load(void)
{
    const char *path = job_text("library");
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        const char *error = fak_or(dlerror(), "unknown error");
        return worker_fail("it can't be loaded%s%s", fak_starts_with(error, path) ? "" : ": ",
                           fak_starts_with(error, path) ? error + strlen(path) : error);
    }
    const struct fak_rung *(*entry)(void) = dlsym(library, FAK_ENTRY_POINT);
    if (!entry)
        return worker_fail("it has no " FAK_ENTRY_POINT "; declare the rung with FAK_RUNG");
    const struct fak_rung *theirs = entry();
    if (!theirs)
        return worker_fail("it failed to initialise: " FAK_ENTRY_POINT " returned NULL");
    copy_sized(&worker.rung, sizeof worker.rung, theirs, theirs->size);
    if (worker.rung.abi != FAK_ABI)
        return worker_fail(
            "it was built for ABI %u, and this fakrun speaks ABI %d; rebuild it against "
            "this fakrun's rung.h",
            worker.rung.abi, FAK_ABI);
    if (!worker.rung.run || !worker.rung.verify)
        return worker_fail("it lacks the callback \"%s\"", worker.rung.run ? "verify" : "run");
    if (!fak_equal(worker.rung.name, job_text("plugin")))
        return worker_fail("it calls itself \"%s\"; name the file after it",
                           fak_or(worker.rung.name, ""));
    return copy_options();
}

int step_load(void)
{
    cJSON *options = fak_json("[]");
    for (const struct fak_option *row = worker.options; row->name; row++)
        fak_json_push(options,
                      fak_json("{name: %s, type: %d, preset?: %s, min?: %g, max: %g, help?: %s, "
                               "choices?: %s, optional: %i, list: %i, name_only: %i, "
                               "min_count: %zu, max_count: %zu, spares_units: %i, "
                               "shapes_workload: %i, builtins?: %s, bare_if_single: %i, "
                               "gathers: %i}",
                               row->name, (int)row->type, row->preset, row->min, row->max,
                               row->help, row->choices, row->optional, row->list, row->name_only,
                               (size_t)row->min_count, (size_t)row->max_count, row->spares_units,
                               row->shapes_workload, row->builtins, row->bare_if_single,
                               row->gathers));
    cJSON *description = fak_json(
        "{name: %s, summary: %s, version?: %s, versions?: %s, schema: %zu, "
        "prepare_ignores_services: %i, prepares: %i, "
        "emits: %i, lists_rows: %i, protocols?: %s, example?: %s, options: %p}",
        worker.rung.name, fak_or(worker.rung.summary, ""), worker.rung.version,
        worker.rung.versions, (size_t)worker.rung.schema, worker.rung.prepare_ignores_services,
        worker.rung.prepare != NULL, worker.rung.emit != NULL, worker.rung.rows != NULL,
        worker.rung.protocols, worker.rung.example, options);
    worker_send("description", description);
    return 0;
}
