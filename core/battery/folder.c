/* The run folder's own files, at the start of a run and at its end. */
#include <ctype.h>
#include <curl/curl.h>
#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "core/battery/battery.h"
#include "core/process/secrets.h"
#include "core/record/tree.h"
#include "fakrun/clock.h"
#include "fakrun/digest.h"
#include "fakrun/file.h"
#include "fakrun/random.h"

static bool refuse_existing(const char *out, char **error)
{
    return fak_fail(error,
                    "%s exists already, and a run is never overwritten; give --out a new "
                    "or empty folder",
                    out);
}

bool folder_is_free(const char *out, char **error)
{
    if (!*out)
        return fak_fail(error, "--out needs a folder's name");
    DIR *listing = opendir(out);
    if (!listing)
        return errno == ENOENT ||
               fak_fail(error, "%s can't be the run's folder: %s", out, strerror(errno));
    bool empty = true;
    for (struct dirent *entry; (entry = readdir(listing));)
        empty &= fak_equal(entry->d_name, ".") || fak_equal(entry->d_name, "..");
    closedir(listing);
    return empty || refuse_existing(out, error);
}

static char *default_folder(const char *name, const char *run_id)
{
    FAK_AUTO char *plain = fak_format("%.48s", name);
    for (char *at = plain; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '_')
            *at = '-';
    return fak_format("runs/%s-%s", plain, run_id);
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

/* Of two runs that are given one empty folder, only one can create this. */
static bool claim(const char *folder, char **error)
{
    FAK_AUTO char *logs = fak_format("%s/private", folder);
    if (!fak_make_parents(logs, error))
        return false;
    if (mkdir(logs, 0777) == 0)
        return true;
    return errno == EEXIST ? refuse_existing(folder, error)
                           : fak_fail(error, "%s: can't write there: %s", folder, strerror(errno));
}

static bool write_run(const struct record *record, char **error)
{
    FAK_AUTO char *path = record_path(record, "run.json");
    return fak_file_write_json(path, record->run, error);
}

char *folder_create(struct battery *battery, const char *out, const cJSON *profiles, char **error)
{
    const struct manifest *manifest = battery->manifest;
    struct record *record = &battery->record;
    FAK_AUTO char *run_id = new_run_id();
    FAK_AUTO char *folder =
        out ? fak_copy(out) : default_folder(fak_json_text(manifest->pins, "name"), run_id);
    if (!claim(folder, error))
        return NULL;
    record->folder = realpath(folder, NULL);

    FAK_AUTO_TEXT struct fak_text text = {0};
    mask_manifest(manifest, &text);
    record->run = fak_json(
        "{format: %d, run_id: %s, started_at: %s, finished_at: null, attempts: 1, "
        "versions: {fakrun: %s, libcurl: %s}, hardware: %p, "
        "manifest: {sha256: %s, profiles: %p, variables: %p}, pins: %p, observed: {}}",
        RUN_FORMAT, run_id, fak_date_now().text, PACKAGE_VERSION,
        curl_version_info(CURLVERSION_NOW)->version, describe_hardware(),
        fak_digest(text.bytes, text.size).hex, profiles ? fak_json_clone(profiles) : fak_json("[]"),
        fak_json_clone(manifest->variables.shown), fak_json_clone(manifest->pins));
    secrets_mask_json(record->run); /* one may also have been typed into an ordinary value */
    FAK_AUTO char *path = record_path(record, "manifest.toml");
    bool written = fak_file_write(path, text.bytes, text.size, error) && write_run(record, error);
    return written ? FAK_TAKE(folder) : NULL;
}

static bool write_text(const struct record *record, const char *name, const char *text,
                       char **error)
{
    FAK_AUTO char *path = record_path(record, "%s", name);
    return fak_file_write(path, text, strlen(text), error);
}

cJSON *folder_finish(struct battery *battery, char **error)
{
    struct record *record = &battery->record;
    fak_json_set(record->run, "finished_at", fak_json("%s", fak_date_now().text));
    if (!write_run(record, error))
        return NULL;
    FAK_AUTO_JSON cJSON *final_check = gate_decide(record);
    FAK_AUTO_JSON cJSON *files = gate_files(record, final_check);
    FAK_EACH (file, files)
        if (!write_text(record, file->string, file->valuestring, error))
            return NULL;
    FAK_AUTO_JSON cJSON *listing = tree_hash(record->folder, error);
    FAK_AUTO char *checksums = checksums_write(listing);
    return listing && write_text(record, CHECKSUMS_FILE, checksums, error) ? FAK_TAKE(final_check)
                                                                           : NULL;
}
