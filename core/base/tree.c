#include "core/base/tree.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fakrun/digest.h"
#include "fakrun/file.h"

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static FTS *walk(const char *folder)
{
    return fts_open((char *[]){(char *)folder, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR,
                    by_name);
}

static bool list_entry(cJSON *listing, const FTSENT *entry, const char *name, bool hashes,
                       char **error)
{
    struct fak_digest digest = {NOT_A_FILE};
    if (entry->fts_info == FTS_D || entry->fts_info == FTS_DP ||
        (entry->fts_info == FTS_NS && entry->fts_level == 0 && entry->fts_errno == ENOENT))
        return true;
    if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_NS || entry->fts_info == FTS_ERR)
        return fak_fail(error, "%s: can't read it: %s", entry->fts_path,
                        strerror(entry->fts_errno));
    name += strspn(name, "/");
    if (entry->fts_info == FTS_F && !hashes)
        return cJSON_AddNumberToObject(listing, name, (double)entry->fts_statp->st_size) != NULL;
    if (entry->fts_info == FTS_F && !fak_digest_file(entry->fts_path, &digest, error))
        return false;
    return cJSON_AddStringToObject(listing, name, digest.hex) != NULL;
}

static cJSON *list(const char *folder, bool hashes, char **error)
{
    FAK_AUTO_JSON cJSON *listing = fak_json("{}");
    FTS *tree = walk(folder);
    bool ok = tree || fak_fail(error, "%s: can't read it: %s", folder, strerror(errno));
    for (FTSENT *entry; ok && (entry = fts_read(tree));)
        ok = list_entry(listing, entry, entry->fts_path + strlen(folder), hashes, error);
    if (tree)
        fts_close(tree);
    return ok ? FAK_TAKE(listing) : NULL;
}

cJSON *tree_hash(const char *folder, char **error)
{
    return list(folder, true, error);
}

cJSON *tree_sizes(const char *folder, char **error)
{
    return list(folder, false, error);
}

cJSON *tree_names(const char *folder)
{
    cJSON *names = fak_json("[]");
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        if (!fak_equal(entries[i]->d_name, ".") && !fak_equal(entries[i]->d_name, ".."))
            fak_json_push(names, fak_json("%s", entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return names;
}

static int by_key(const void *a, const void *b)
{
    return strcmp((*(const cJSON *const *)a)->string, (*(const cJSON *const *)b)->string);
}

const cJSON **tree_sorted(const cJSON *listing)
{
    size_t count = 0;
    const cJSON **files = fak_alloc(fak_json_size(listing) + 1, sizeof(cJSON *));
    FAK_EACH (file, cJSON_IsObject(listing) ? listing : NULL)
        files[count++] = file;
    qsort(files, count, sizeof(cJSON *), by_key);
    return files;
}

bool tree_copy_part(const char *source, int64_t from, int64_t to, const char *target, char **error)
{
    FAK_AUTO_FD int in = open(source, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    if (in < 0)
        return fak_fail(error, "%s: can't read it: %s", source, strerror(errno));
    if (!fak_make_parents(target, error))
        return false;
    FAK_AUTO_FD int out = open(target, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    char block[65536];
    ssize_t size = out < 0 ? -1 : 1;
    for (; from < to && size > 0; from += size) {
        size = pread(in, block,
                     to - from < (int64_t)sizeof block ? (size_t)(to - from) : sizeof block, from);
        if (size > 0 && !fak_write_all(out, block, (size_t)size))
            size = -1;
    }
    return (size >= 0 && fsync(out) == 0) ||
           fak_fail(error, "%s: can't write it: %s", target, strerror(errno));
}

cJSON *tree_under(const cJSON *listing, const char *prefix)
{
    cJSON *under = fak_json("{}");
    FAK_EACH (file, listing)
        if (fak_starts_with(file->string, prefix))
            cJSON_AddStringToObject(under, file->string + strlen(prefix), file->valuestring);
    return under;
}

void tree_remove(const char *folder)
{
    FTS *tree = walk(folder);
    for (FTSENT *entry; tree && (entry = fts_read(tree));)
        if (entry->fts_info != FTS_D)
            remove(entry->fts_path);
    if (tree)
        fts_close(tree);
}

char *tree_scratch(char **error)
{
    FAK_AUTO char *folder = fak_format("%s/fakrun-XXXXXX", fak_or(getenv("TMPDIR"), "/tmp"));
    char *absolute = mkdtemp(folder) ? realpath(folder, NULL) : NULL;
    if (!absolute)
        fak_fail(error, "can't create %s: %s; $TMPDIR names another place", folder,
                 strerror(errno));
    return absolute;
}

void tree_remove_variable(char **folder)
{
    if (*folder)
        tree_remove(*folder);
    free(*folder);
    *folder = NULL;
}

bool tree_holds_path(const char *path, const char *folder)
{
    FAK_AUTO char *parent = fak_format("%s%s", *path == '/' ? "" : "./", path);
    FAK_AUTO char *place = NULL;
    for (char *slash; !place && (slash = strrchr(parent, '/'));) {
        *slash = '\0';
        place = realpath(parent, NULL);
    }
    FAK_AUTO char *prefix = fak_format("%s/", folder);
    return fak_equal(place, folder) || fak_starts_with(place, prefix);
}
