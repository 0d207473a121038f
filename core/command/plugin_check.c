/* `fakrun plugins --check`: the mistakes of a rung's author that a passing run would hide. */
#include <libgen.h>
#include <unistd.h>

#include "core/base/tree.h"
#include "core/command/commands.h"
#include "core/process/process.h"
#include "core/report/report.h"
#include "fakrun/file.h"

#define COMMAND "fakrun plugins"
#define CLOCK_TICK_US 1100000 /* so that even time() differs between two verifications */

struct trial {
    const struct plugin *plugin;
    struct record record;
    const struct plan_rung *rung;
    bool measured, passed, failed;
};

FAK_PRINTF(3) static void say(struct trial *trial, bool ok, const char *format, ...)
{
    FAK_FORMATTED(text, format);
    trial->failed |= !ok;
    print_line("%-5s %s", ok ? "ok" : "FAIL", text);
}

static bool load_run(struct trial *trial, const char *folder)
{
    struct record *record = &trial->record;
    record_free(record);
    *record =
        (struct record){realpath(folder, NULL), .seals = fak_json("{}"), .results = fak_json("{}")};
    FAK_AUTO char *run = fak_format("%s/" RUN_FILE, folder);
    record_set_run(record, fak_file_read_json(run, DOCUMENT_MAX_BYTES, NULL), NULL);
    PLAN_EACH (rung, record->plan.rungs) {
        FAK_AUTO char *path = record_path(record, "%s/seal.json", rung->id);
        cJSON *seal = fak_file_read_json(path, DOCUMENT_MAX_BYTES, NULL);
        if (seal && !trial->rung && !fak_json_get(seal, "stopped") &&
            fak_equal(rung->plugin, trial->plugin->name))
            trial->rung = rung;
        fak_json_set(record->seals, rung->id, seal);
        FAK_AUTO char *result = record_path(record, "%s/result.json", rung->id);
        fak_json_set(record->results, rung->id,
                     fak_file_read_json(result, DOCUMENT_MAX_BYTES, NULL));
    }
    return trial->measured = trial->rung != NULL;
}

/* With its presets. That takes no arm, so nothing is sent anywhere. */
static bool run_alone(struct trial *trial, const char *scratch)
{
    FAK_AUTO char *out = fak_format("%s/run", scratch);
    FAK_AUTO_JSON cJSON *argv =
        fak_json("['fakrun', 'rung', %s, '--out', %s]", trial->plugin->name, out);
    struct process process;
    if (!process_start(&process, &(struct launch){.argv = argv, .log_fd = -1, .nests = true}, NULL))
        return false;
    while (!process_wait(&process, 1)) {
    }
    return load_run(trial, out);
}

static void invent_run(struct trial *trial, const char *scratch)
{
    const struct plugin *plugin = trial->plugin;
    record_free(&trial->record);
    trial->record = (struct record){.folder = fak_copy(scratch), .seals = fak_json("{}")};
    cJSON *rungs = fak_json("{}");
    fak_json_set(rungs, plugin->name,
                 fak_json("{plugin: %s, needs: [], timeout_s: 60}", plugin->name));
    record_set_run(&trial->record,
                   fak_json("{run_id: 'check', pins: {identity: {}, arms: {}, rungs: %p}}", rungs),
                   NULL);
    fak_json_set(trial->record.seals, plugin->name,
                 fak_json("{options: {}, plugin: %p}",
                          fak_json_pick(plugin->description, FAK_LIST("schema"))));
    trial->rung = trial->record.plan.rungs[0];
}

static void check_findings(struct trial *trial, cJSON *result)
{
    fak_json_set(result, "has_sound_figures", fak_json("true"));
    FAK_AUTO char *finding = finding_of(result);
    if (!finding && fak_json_first(fak_json_get(fak_json_get(result, "presentation"), "findings")))
        say(trial, false,
            "each finding names a metric that verify does not report, so none is shown");
}

static void check_determinism(struct trial *trial)
{
    AUTO_ASSESSMENT struct assessment first =
        assess(&trial->record, trial->rung, trial->plugin, NULL, NULL);
    usleep(CLOCK_TICK_US);
    AUTO_ASSESSMENT struct assessment second =
        assess(&trial->record, trial->rung, trial->plugin, NULL, NULL);
    FAK_AUTO_JSON cJSON *differences = fak_json("[]");
    compare_json(differences, "result.json", "", second.result, first.result, "the first time");
    compare_files(differences, "", second.emitted, first.emitted, "the first time");
    trial->passed = trial->measured && status_of(first.result) == STATUS_PASS;
    if (differences->child) {
        FAK_AUTO char *difference = problem_text(differences->child);
        say(trial, false,
            "verify or emit is not deterministic: %s. Use the sealed "
            "evidence only, and no clock, random number or address",
            difference);
    } else if (trial->measured && first.failure.reason) {
        say(trial, false, "verify or emit breaks on a run's evidence: %s", first.failure.reason);
    } else if (trial->measured) {
        say(trial, true, "verify and emit say the same twice");
    }
    if (trial->passed)
        check_findings(trial, first.result);
}

/* Returns what is wrong, or NULL. */
static const char *fault_with(const struct trial *trial, const cJSON *files, const char *folder)
{
    struct record record = trial->record;
    FAK_AUTO_JSON cJSON *seals = record.seals = fak_json_clone(record.seals);
    cJSON *seal = fak_json_edit(seals, trial->rung->id);
    record.folder = (char *)folder;
    fak_json_set(seal, "files", fak_json_clone(files));
    fak_json_set(seal, "units", fak_json("[]"));
    AUTO_ASSESSMENT struct assessment found =
        assess(&record, trial->rung, trial->plugin, NULL, NULL);
    if (trial->measured && (fak_starts_with(found.failure.reason, "the plugin died") ||
                            fak_starts_with(found.failure.reason, "the plugin exited")))
        return "verify or emit crashes on empty evidence; `read` gives NULL for an absent file";
    return status_of(found.result) == STATUS_PASS
               ? "verify passes on empty evidence; add a check that all that was asked for was "
                 "measured"
               : NULL;
}

/* Once without any file, and once with each file there but empty. */
static void check_emptiness(struct trial *trial, const char *scratch)
{
    FAK_AUTO char *hollow = fak_format("%s/hollow", scratch);
    FAK_AUTO_JSON cJSON *none = fak_json("{}");
    FAK_EACH (seal, trial->record.seals) {
        FAK_AUTO char *place = fak_format("%s/%s", hollow, seal->string);
        FAK_AUTO char *real = record_path(&trial->record, "%s", seal->string);
        bool own = fak_equal(seal->string, trial->rung->id);
        if (!is_plain_name(seal->string) || !fak_make_parents(place, NULL) ||
            (!own && symlink(real, place) != 0))
            continue;
        FAK_EACH (file, own ? fak_json_get(seal, "files") : NULL) {
            FAK_AUTO char *path = fak_format("%s/%s", place, file->string);
            if (!strstr(file->string, "..") && fak_make_parents(path, NULL))
                fak_file_write(path, "", 0, NULL);
        }
    }
    const cJSON *files = fak_json_get(fak_json_get(trial->record.seals, trial->rung->id), "files");
    const char *fault = fault_with(trial, none, hollow);
    if (!fault && fak_json_first(files))
        fault = fault_with(trial, files, hollow);
    say(trial, !fault, "%s", fak_or(fault, "verify does not pass on empty evidence"));
}

static int check_loaded(const struct plugin *plugin, const char *run)
{
    FAK_AUTO char *error = NULL;
    AUTO_SCRATCH char *scratch = tree_scratch(&error);
    if (!scratch)
        return fak_complain(FAK_EXIT_FAILED, COMMAND, "%s", error);
    struct trial trial = {plugin};
    if (run && !load_run(&trial, run)) {
        record_free(&trial.record);
        return fak_complain(FAK_EXIT_USAGE, COMMAND,
                            "--run: %s is no run folder in which %s finished", run, plugin->name);
    }
    say(&trial, true, "it loads, with this ABI and every callback that it needs");
    if (!plugin_has_had(plugin, fak_json_words(plugin->description, "version")))
        say(&trial, false,
            "`versions` lacks its `version`; add it, or the next one will refuse these runs");
    if (!run && !run_alone(&trial, scratch))
        invent_run(&trial, scratch);
    check_determinism(&trial);
    check_emptiness(&trial, scratch);
    record_free(&trial.record);
    if (!trial.passed)
        print_line("skip  verify was not tried on a run that passes; give one with --run DIR");
    return trial.failed ? FAK_EXIT_FAILED : trial.passed ? FAK_EXIT_OK : FAK_EXIT_PENDING;
}

int plugin_check(const char *file, const char *run)
{
    FAK_AUTO char *for_folder = fak_copy(file);
    const char *slash = strrchr(file, '/'), *base = slash ? slash + 1 : file;
    FAK_AUTO char *name = fak_copy_bytes(base, fak_ends_with(base, ".so") ? strlen(base) - 3 : 0);
    if (access(file, R_OK) != 0 || !is_plain_name(name))
        return fak_complain(
            FAK_EXIT_USAGE, COMMAND,
            "--check: %s is no file named NAME.so, with letters, digits, - and _ in NAME", file);
    FAK_AUTO_JSON cJSON *folders = fak_json("[%s]", dirname(for_folder));
    AUTO_CATALOG struct catalog catalog = catalog_open(folders);
    const struct plugin *plugin = catalog_load(&catalog, name);
    if (plugin && !plugin->problem)
        return check_loaded(plugin, run);
    print_line("FAIL  %s",
               plugin ? plugin->problem
                      : "its folder can't be on the plugin path, having a colon in its name");
    return FAK_EXIT_FAILED;
}
