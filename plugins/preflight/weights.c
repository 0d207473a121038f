/* Whether the checkpoint is on this machine, and if not, whether the disk has room for it. The
 * evidence names no path. */
#include <glob.h>
#include <math.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "fakrun/display.h"
#include "fakrun/file.h"
#include "plugins/preflight/preflight.h"

#define INDEX_MAX_BYTES ((size_t)256 << 20)

struct files {
    size_t present, missing;
    double bytes;
};

/* What `git clone` leaves in a large file's place, where Git LFS is not installed. */
static bool is_lfs_pointer(const char *path)
{
    FAK_AUTO_TEXT struct fak_text text = {0};
    return fak_file_read(path, 1 << 10, &text, NULL) &&
           fak_starts_with(text.bytes, "version https://git-lfs");
}

/* The hub's cache holds links, and one that dangles is a file that is missing. */
static void add_file(struct files *files, const char *path)
{
    struct stat file;
    bool there = stat(path, &file) == 0 && S_ISREG(file.st_mode) && file.st_size > 0 &&
                 !is_lfs_pointer(path);
    files->present += there;
    files->missing += !there;
    files->bytes += there ? (double)file.st_size : 0;
}

/* The paths in a folder that match; the folder's own name is no pattern. */
static cJSON *matches_in(const char *folder, const char *pattern)
{
    FAK_AUTO_TEXT struct fak_text whole = {0};
    for (const char *at = folder; *at; at++)
        fak_text_printf(&whole, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
    fak_text_printf(&whole, "/%s", pattern);
    cJSON *paths = fak_json("[]");
    glob_t found = {0};
    for (size_t i = glob(whole.bytes, 0, NULL, &found) == 0 ? 0 : SIZE_MAX; i < found.gl_pathc; i++)
        fak_json_push(paths, fak_json("%s", found.gl_pathv[i]));
    globfree(&found);
    return paths;
}

/* What the index lists, or NULL if there is none. */
static cJSON *indexed_shards(const char *folder)
{
    FAK_AUTO char *path = fak_format("%s/model.safetensors.index.json", folder);
    FAK_AUTO_JSON cJSON *index = fak_file_read_json(path, INDEX_MAX_BYTES, NULL);
    FAK_AUTO_JSON cJSON *names = fak_json("[]");
    FAK_EACH (tensor, fak_json_get(index, "weight_map"))
        fak_json_push_unique(names, tensor->valuestring);
    cJSON *paths = names->child ? fak_json("[]") : NULL;
    FAK_EACH (name, names)
        fak_json_push_format(paths, "%s/%s", folder, name->valuestring);
    return paths;
}

static struct files weights_in(const char *folder)
{
    struct files files = {0};
    FAK_AUTO_JSON cJSON *paths = indexed_shards(folder);
    bool indexed = paths != NULL;
    for (const char *const *form =
             FAK_LIST("*.safetensors", "*model*.bin", "*.gguf", "consolidated*.pt*");
         *form && !fak_json_first(paths); form++) {
        cJSON_Delete(paths);
        paths = matches_in(folder, *form);
    }
    FAK_EACH (path, paths)
        add_file(&files, path->valuestring);
    /* A download that stopped before the index still tells the count: model-00001-of-00141. */
    FAK_AUTO char *total = first_match(fak_or(cJSON_GetStringValue(fak_json_first(paths)), ""),
                                       "-of-([0-9]{1,6})\\.[a-z]+$");
    size_t shards = total ? strtoul(total, NULL, 10) : 0;
    if (!indexed && shards > files.present)
        files.missing = shards - files.present;
    return files;
}

/* As huggingface_hub chooses it. */
static char *hub_cache(const struct fak_given *given)
{
    static const char *const places[][2] = {
        {"HF_HUB_CACHE", ""},
        {"HUGGINGFACE_HUB_CACHE", ""},
        {"HF_HOME", "/hub"},
        {"XDG_CACHE_HOME", "/huggingface/hub"},
        {"HOME", "/.cache/huggingface/hub"},
    };
    FAK_AUTO char *home = engine_variable(given, "HOME");
    for (size_t i = 0; i < FAK_COUNT(places); i++) {
        FAK_AUTO char *folder = engine_variable(given, places[i][0]);
        bool tilde = fak_starts_with(folder, "~/");
        if (folder)
            return fak_format("%s%s%s", tilde ? fak_or(home, "") : "", folder + tilde,
                              places[i][1]);
    }
    return fak_copy("/");
}

/* A branch that was never asked for by name has no entry in refs, and any snapshot then serves. */
static char *snapshot_of(const char *repository, const char *revision)
{
    FAK_AUTO char *reference = fak_format("%s/refs/%s", repository, revision);
    FAK_AUTO char *commit = first_match(revision, "^([0-9a-f]{40})$");
    FAK_AUTO_TEXT struct fak_text named = {0};
    if (!commit && fak_file_read(reference, 1 << 10, &named, NULL))
        commit = first_match(fak_text_string(&named), "([[:alnum:]]+)");
    FAK_AUTO_JSON cJSON *snapshots = matches_in(repository, "snapshots/*");
    if (!commit && snapshots->child && fak_equal(revision, "main"))
        return fak_copy(snapshots->child->valuestring);
    return fak_format("%s/snapshots/%s", repository, fak_or(commit, revision));
}

static double free_bytes_at(const char *path)
{
    FAK_AUTO char *folder = fak_format("%s%s", *path == '/' ? "" : "./", path);
    while (*folder && access(folder, F_OK) != 0)
        *strrchr(folder, '/') = '\0';
    struct statvfs disk;
    return statvfs(fak_or(folder, "/"), &disk) == 0 ? (double)disk.f_bavail * (double)disk.f_frsize
                                                    : NAN;
}

static cJSON *describe(const char *place, struct files files, double free_bytes)
{
    return fak_json("{place: %s, files: %zu, missing_files: %zu, bytes: %g, disk_free_bytes?: %g}",
                    place, files.present, files.missing, files.bytes, free_bytes);
}

cJSON *weights_probe(const struct fak_given *given)
{
    const char *checkpoint = given->text("checkpoint");
    FAK_AUTO char *hub_name = first_match(checkpoint, "^([[:alnum:]_][^/]*(/[^/]+)?)$");
    if (access(checkpoint, F_OK) == 0 || !hub_name) {
        struct files single = {0};
        add_file(&single, checkpoint);
        return describe("folder", single.present ? single : weights_in(checkpoint), NAN);
    }
    FAK_AUTO_TEXT struct fak_text name = {0};
    fak_text_put(&name, hub_name);
    fak_text_replace(&name, "/", "--");
    FAK_AUTO char *cache = hub_cache(given);
    FAK_AUTO char *repository = fak_format("%s/models--%s", cache, name.bytes);
    FAK_AUTO char *snapshot = snapshot_of(repository, given->text("revision"));
    return describe("cache", weights_in(snapshot), free_bytes_at(repository));
}

bool weights_are_whole(const cJSON *weights)
{
    return fak_json_number(weights, "files", 0) > 0 &&
           fak_json_number(weights, "missing_files", 1) == 0;
}

static char *what_was_found(const struct fak_given *given, const cJSON *weights)
{
    double files = fak_json_number(weights, "files", 0),
           missing = fak_json_number(weights, "missing_files", 0);
    const char *place = fak_equal(fak_json_text(weights, "place"), "cache")
                            ? "in the Hugging Face cache"
                            : "in that folder";
    if (files == 0)
        return fak_format("there are no weights of %s %s", given->text("checkpoint"), place);
    return fak_format("%g of the %g weight files of %s are %s (%s GB)", files, files + missing,
                      given->text("checkpoint"), place,
                      fak_figure(fak_json_number(weights, "bytes", 0) / 1e9).text);
}

static void judge_disk(struct decision *d, const cJSON *weights)
{
    double weights_gb = d->fit.build.weights_gb;
    double free_gb = fak_json_number(weights, "disk_free_bytes", NAN) / 1e9,
           needed_gb = weights_gb - fak_json_number(weights, "bytes", 0) / 1e9;
    FAK_AUTO char *detail =
        fak_format("the download needs %s GB, and the cache's disk has %s GB free",
                   fak_figure(fmax(needed_gb, 0)).text, fak_figure(free_gb).text);
    if (weights_gb > 0 && !isnan(free_gb))
        add_finding(d, "disk_room", free_gb >= needed_gb ? NULL : "BLOCKED_DISK", detail,
                    "more room there, or HF_HOME set to a folder on a larger disk");
}

void weights_judge(struct decision *d)
{
    const struct fak_given *given = d->given;
    const cJSON *weights = fak_json_get(d->probe, "weights");
    if (!weights || !given->text("checkpoint"))
        return;
    FAK_AUTO char *detail = what_was_found(given, weights);
    if (weights_are_whole(weights) || !fak_equal(fak_json_text(weights, "place"), "cache")) {
        add_finding(d, "weights", weights_are_whole(weights) ? NULL : "BLOCKED_WEIGHTS", detail,
                    "a checkpoint that names a whole model's folder, or a model on the hub");
        return;
    }
    FAK_AUTO_TEXT struct fak_text fetch = {0};
    fak_text_put(&fetch, "fetching them first, with: hf download ");
    fak_put_shell(&fetch, given->text("checkpoint"));
    if (!fak_equal(given->text("revision"), "main")) {
        fak_text_put(&fetch, " --revision ");
        fak_put_shell(&fetch, given->text("revision"));
    }
    judge_disk(d, weights);
    if (given->flag("may_download"))
        d->host->note("%s, so the engine downloads them within its time to start. Avoid that by %s",
                      detail, fetch.bytes);
    else
        add_finding(d, "weights", "BLOCKED_WEIGHTS", detail, fetch.bytes);
}
