/* Each input is mounted at the path that it has here. So the manifest travels as it is, and any way
 * of naming a file, relative, absolute or through a variable, leads to the same file in the pod. */
#include <errno.h>
#include <openssl/evp.h>
#include <sys/stat.h>

#include "core/base/secrets.h"
#include "core/base/tree.h"
#include "core/launch/kubernetes/kubernetes.h"
#include "fakrun/file.h"

#define USE_A_CLAIM "put it on a volume claim, and name that in \"mounts\""

enum {
    CONFIG_MAP_MAX_BYTES = 1 << 20,
    MOST_FILES = 500,
};

/* Absolute, and without "." or "..". Links stay, since the pod has none in their place. */
static char *plain_path(const char *folder, const char *path)
{
    FAK_AUTO char *whole = fak_format("%s/%s", *path == '/' ? "" : folder, path);
    struct fak_text plain = {0};
    for (char *rest = whole, *part; (part = strsep(&rest, "/"));) {
        if (fak_equal(part, "..") && plain.size)
            fak_text_cut(&plain, (size_t)(strrchr(plain.bytes, '/') - plain.bytes));
        else if (*part && !fak_is_among(part, ".,.."))
            fak_text_printf(&plain, "/%s", part);
    }
    return fak_text_take(&plain);
}

static bool lies_below(const char *path, const char *folder)
{
    return fak_starts_with(path, folder) && path[strlen(folder)] == '/';
}

static bool is_covered(const struct cargo *cargo, const cJSON *inputs, const char *path)
{
    FAK_EACH (claim, cargo->claims)
        if (fak_equal(path, claim->string) || lies_below(path, claim->string))
            return true;
    FAK_EACH (input, inputs)
        if (lies_below(path, input->string))
            return true;
    return false;
}

static bool is_text(const struct fak_text *file)
{
    for (size_t at = 0, length; at < file->size; at += length) {
        unsigned char byte = (unsigned char)file->bytes[at];
        length = fak_utf8_length(file->bytes + at, file->size - at);
        if (!length || (byte < ' ' && byte != '\n' && byte != '\t'))
            return false;
    }
    return true;
}

static void store(struct cargo *cargo, const char *key, const struct fak_text *file)
{
    cargo->bytes += file->size;
    if (is_text(file)) {
        fak_json_set(cargo->texts, key, fak_json("%s", fak_text_string(file)));
        return;
    }
    FAK_AUTO char *encoded = fak_alloc(file->size / 3 + 2, 4);
    EVP_EncodeBlock((unsigned char *)encoded, (const unsigned char *)file->bytes, (int)file->size);
    fak_json_set(cargo->binaries, key, fak_json("%s", encoded));
}

/* `place` is its path in the volume. */
static bool add_file(struct cargo *cargo, const char *path, const char *place, char **error)
{
    struct stat state;
    if (stat(path, &state) != 0 || !S_ISREG(state.st_mode))
        return fak_fail(error, "%s is no plain file, so it can't travel to the pod", path);
    if (fak_starts_with(basename(path), ".env") || fak_equal(basename(path), ".netrc"))
        return fak_fail(error,
                        "%s is a kind of file that holds keys, which a ConfigMap would show; move "
                        "it out of the inputs",
                        path);
    if (cargo->bytes + (size_t)state.st_size > CONFIG_MAP_MAX_BYTES)
        return fak_fail(
            error, "%s (%lld bytes) takes the inputs over the 1 MiB of a ConfigMap; " USE_A_CLAIM,
            path, (long long)state.st_size);
    if (fak_json_size(cargo->items) == MOST_FILES)
        return fak_fail(error, "%s takes the inputs over %d files; " USE_A_CLAIM, path, MOST_FILES);
    FAK_AUTO_TEXT struct fak_text file = {0};
    if (!fak_file_read(path, CONFIG_MAP_MAX_BYTES, &file, error))
        return false;
    if (secrets_mask(&file, SECRET_IN_DATA))
        return fak_fail(error,
                        "%s holds a secret, which a ConfigMap would show; take it from a Secret "
                        "that \"secrets\" names",
                        path);
    FAK_AUTO char *key = fak_format("file-%zu", fak_json_size(cargo->items));
    store(cargo, key, &file);
    fak_json_push(cargo->items, fak_json("{key: %s, path: %s, mode: %d}", key, place,
                                         state.st_mode & S_IXUSR ? 0555 : 0444));
    return true;
}

/* With a subPath the pod sees plain files, and not the links of a ConfigMap's volume. */
static bool add_input(struct cargo *cargo, const char *path, const char *source, char **error)
{
    struct stat state;
    if (stat(source, &state) != 0)
        return fak_fail(error, "%s: %s; a relative path starts at the manifest's folder", source,
                        strerror(errno));
    FAK_AUTO char *place = fak_format("input-%zu", fak_json_size(cargo->mounts));
    fak_json_push(cargo->mounts, fak_json("{name: %s, mountPath: %s, subPath: %s, readOnly: true}",
                                          INPUTS_VOLUME, path, place));
    if (!S_ISDIR(state.st_mode))
        return add_file(cargo, source, place, error);
    FAK_AUTO_JSON cJSON *files = tree_sizes(source, error);
    FAK_EACH (file, files) {
        FAK_AUTO char *from = fak_format("%s/%s", source, file->string);
        FAK_AUTO char *to = fak_format("%s/%s", place, file->string);
        if (!add_file(cargo, from, to, error))
            return false;
    }
    return files != NULL;
}

/* {path in the pod: path here} */
static cJSON *list_inputs(const struct submission *submission)
{
    const char *folder = submission->manifest_folder;
    FAK_AUTO_JSON cJSON *paths = fak_json("[%s]", strrchr(submission->manifest, '/') + 1);
    FAK_EACH (path, submission->inputs)
        fak_json_push_unique(paths, path->valuestring);
    FAK_EACH (path, fak_json_get(submission->settings->values, "files"))
        fak_json_push_unique(paths, path->valuestring);
    cJSON *inputs = fak_json("{}");
    FAK_EACH (item, paths) {
        const char *path = item->valuestring;
        FAK_AUTO char *there = plain_path(folder, path);
        FAK_AUTO char *here = *path == '/' ? fak_copy(path) : fak_format("%s/%s", folder, path);
        if (*path)
            fak_json_set(inputs, there, fak_json("%s", here));
    }
    return inputs;
}

bool cargo_load(struct cargo *cargo, const struct submission *submission, char **error)
{
    *cargo = (struct cargo){fak_json("{}"), fak_json("{}"), fak_json("[]"), fak_json("[]"),
                            fak_json("{}")};
    FAK_EACH (claim, fak_json_get(submission->settings->values, "mounts")) {
        FAK_AUTO char *path = plain_path(submission->manifest_folder, claim->string);
        fak_json_set(cargo->claims, path, fak_json_clone(claim));
    }
    FAK_AUTO_JSON cJSON *inputs = list_inputs(submission);
    FAK_EACH (input, inputs) {
        /* The manifest comes first. The Job runs the one that was checked, whatever a claim holds.
         */
        bool is_manifest = input == inputs->child;
        if ((is_manifest || !is_covered(cargo, inputs, input->string)) &&
            !add_input(cargo, input->string, input->valuestring, error))
            return false;
    }
    return true;
}

void cargo_free(struct cargo *cargo)
{
    cJSON_Delete(cargo->texts);
    cJSON_Delete(cargo->binaries);
    cJSON_Delete(cargo->items);
    cJSON_Delete(cargo->mounts);
    cJSON_Delete(cargo->claims);
}
