/* The run folder, and its own files at the start of an attempt. */
#include <ctype.h>
#include <curl/curl.h>
#include <dirent.h>
#include <errno.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "core/base/secrets.h"
#include "core/base/tree.h"
#include "core/battery/battery.h"
#include "core/report/report.h"
#include "fakrun/clock.h"
#include "fakrun/digest.h"
#include "fakrun/file.h"
#include "fakrun/random.h"

/* A run that was killed before it had written run.json has left nothing else but these. */
static bool is_false_start(const char *folder, const char *name)
{
    FAK_AUTO char *lock = fak_format("%s/private/lock", folder);
    return access(lock, F_OK) == 0 && (fak_equal(name, "private") || fak_ends_with(name, ".part"));
}

bool folder_is_free(const char *folder, bool resuming, char **error)
{
    if (!*folder)
        return fak_fail(error, "--out needs a folder's name");
    DIR *listing = opendir(folder);
    if (!listing)
        return errno == ENOENT ||
               fak_fail(error, "%s can't be the run's folder: %s", folder, strerror(errno));
    closedir(listing);
    FAK_AUTO_JSON cJSON *names = tree_names(folder);
    FAK_EACH (name, names)
        if (!is_false_start(folder, name->valuestring))
            return resuming ? fak_fail(error,
                                       "%s has no " RUN_FILE ", so it is no run to resume; "
                                       "give --out a run's folder, or a new one",
                                       folder)
                            : fak_fail(error,
                                       "%s exists already, and a run is never overwritten; give "
                                       "--out a new or empty folder, or --resume to continue it",
                                       folder);
    return true;
}

static char *folder_prefix(const char *name)
{
    char *prefix = fak_format("%.48s-", name);
    for (char *at = prefix; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '_')
            *at = '-';
    return prefix;
}

char *folder_latest(const char *name)
{
    FAK_AUTO char *prefix = folder_prefix(name);
    FAK_AUTO_JSON cJSON *folders = tree_names("runs");
    const char *latest = NULL;
    FAK_EACH (folder, folders) {
        FAK_AUTO char *path = fak_format("runs/%s/" RUN_FILE, folder->valuestring);
        FAK_AUTO_JSON cJSON *run = fak_starts_with(folder->valuestring, prefix)
                                       ? fak_file_read_json(path, DOCUMENT_MAX_BYTES, NULL)
                                       : NULL;
        if (fak_equal(fak_json_text(fak_json_get(run, "pins"), "name"), name))
            latest = folder->valuestring;
    }
    return latest ? fak_format("runs/%s", latest) : NULL;
}

static char *new_run_id(void)
{
    char suffix[7];
    fak_random_hex(&(struct fak_random){fak_random_seed()}, suffix, 6);
    struct fak_text id = {0};
    fak_text_put(&id, fak_date_now().text);
    fak_text_replace(&id, "-", "");
    fak_text_replace(&id, ":", "");
    fak_text_printf(&id, "-%s", suffix);
    return fak_text_take(&id);
}

char *folder_name_new(const char *name)
{
    FAK_AUTO char *prefix = folder_prefix(name);
    FAK_AUTO char *id = new_run_id();
    return fak_format("runs/%s%s", prefix, id);
}

static cJSON *describe_hardware(void)
{
    struct utsname system;
    uname(&system);
    FAK_AUTO_TEXT struct fak_text cpuinfo = {0};
    fak_file_read("/proc/cpuinfo", 1 << 16, &cpuinfo, NULL);
    const char *line = strstr(fak_text_string(&cpuinfo), "model name");
    const char *name = line && strstr(line, ": ") ? strstr(line, ": ") + 2 : "unknown";
    FAK_AUTO char *cpu = fak_copy_bytes(name, strcspn(name, "\n"));
    return fak_json("{cpu: %s, cores: %ld, memory_bytes: %ld, architecture: %s, kernel: %s}", cpu,
                    sysconf(_SC_NPROCESSORS_ONLN), sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
                    system.machine, system.release);
}

/* A secret variable's default may be too short to search for, but not with its quotes. */
static void mask_manifest(const struct manifest *manifest, struct fak_text *text)
{
    fak_text_add(text, manifest->text.bytes, manifest->text.size);
    secrets_mask(text, SECRET_IN_DATA);
    FAK_EACH (secret, manifest->variables.secrets) {
        for (const char *quote = "\"'"; *quote && !fak_is_empty(secret->valuestring); quote++) {
            FAK_AUTO char *quoted = fak_format("%c%s%c", *quote, secret->valuestring, *quote);
            fak_text_replace(text, quoted, "\"***\"");
        }
    }
}

static cJSON *describe_manifest(const struct manifest *manifest)
{
    FAK_AUTO_TEXT struct fak_text text = {0};
    mask_manifest(manifest, &text);
    const struct variables *variables = &manifest->variables;
    cJSON *described = fak_json(
        "{path: %s, sha256: %s, profiles: %p, settings: %p, environment: %p, variables: %p}",
        manifest->mistakes.typed ? MANIFEST_FILE : manifest->mistakes.file,
        fak_digest(text.bytes, text.size).hex, fak_json_clone(manifest->profiles),
        fak_json_clone(variables->settings), fak_json_clone(variables->environment),
        fak_json_clone(variables->shown));
    fak_json_merge(described, manifest->from_flags);
    return described;
}

cJSON *folder_describe(const struct battery *battery, const cJSON *earlier)
{
    FAK_AUTO char *run_id = new_run_id();
    FAK_AUTO_JSON cJSON *lasting =
        fak_json_pick(earlier, FAK_LIST("run_id", "started_at", "observed"));
    cJSON *history = fak_json("[]");
    FAK_EACH (attempt, fak_json_get(earlier, "history"))
        fak_json_push(history, fak_json_clone(attempt));
    if (earlier)
        fak_json_push(history, fak_json_pick(earlier, FAK_LIST("resumed_at", "finished_at",
                                                               "versions", "hardware")));
    cJSON *run = fak_json(
        "{format: %d, run_id: %s, started_at: %s, resumed_at?: %s, finished_at: null, "
        "attempts: %zu, versions: {fakrun: %s, reports: %d, libcurl: %s}, hardware: %p, "
        "manifest: %p, pins: %p, observed: {}, superseded: [], history: %p}",
        RUN_FORMAT, run_id, fak_date_now().text, earlier ? fak_date_now().text : NULL,
        fak_json_size(history) + 1, PACKAGE_VERSION, REPORT_LAYOUT,
        curl_version_info(CURLVERSION_NOW)->version, describe_hardware(),
        describe_manifest(battery->manifest), fak_json_clone(battery->manifest->pins), history);
    fak_json_merge(run, lasting);
    secrets_mask_json(run); /* one may also have been typed into an ordinary value */
    return run;
}

bool folder_write_manifest(const struct battery *battery, char **error)
{
    FAK_AUTO_TEXT struct fak_text text = {0};
    FAK_AUTO char *path = record_path(&battery->record, MANIFEST_FILE);
    mask_manifest(battery->manifest, &text);
    return fak_file_write(path, text.bytes, text.size, error);
}

char *folder_create(struct battery *battery, const char *out, char **error)
{
    struct record *record = &battery->record;
    record_set_run(record, folder_describe(battery, NULL), NULL);
    FAK_AUTO char *prefix = folder_prefix(battery->plan.name);
    FAK_AUTO char *folder =
        out ? fak_copy(out) : fak_format("runs/%s%s", prefix, fak_json_text(record->run, "run_id"));
    /* Another run may have come and gone while this one prepared. */
    if (!folder_lock(folder, error) || !folder_is_free(folder, false, error))
        return NULL;
    record->folder = realpath(folder, NULL);
    FAK_AUTO_JSON cJSON *names = tree_names(folder);
    FAK_EACH (name, names) {
        FAK_AUTO char *path = record_path(record, "%s", name->valuestring);
        if (fak_ends_with(path, ".part"))
            unlink(path);
    }
    bool written = record_write_json(record, RUN_FILE, record->run, error) &&
                   folder_write_manifest(battery, error);
    return written ? FAK_TAKE(folder) : NULL;
}
