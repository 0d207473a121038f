#include "core/record/tree.h"

#include <errno.h>
#include <fts.h>
#include <stdio.h>

#include "fakrun/digest.h"

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static FTS *walk(const char *folder)
{
    return fts_open((char *[]){(char *)folder, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR,
                    by_name);
}

static bool list_entry(cJSON *listing, const FTSENT *entry, const char *name, char **error)
{
    struct fak_digest digest = {NOT_A_FILE};
    if (entry->fts_info == FTS_D || entry->fts_info == FTS_DP ||
        (entry->fts_info == FTS_NS && entry->fts_level == 0 && entry->fts_errno == ENOENT))
        return true;
    if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_NS || entry->fts_info == FTS_ERR)
        return fak_fail(error, "%s: can't read it: %s", entry->fts_path,
                        strerror(entry->fts_errno));
    if (entry->fts_info == FTS_F && !fak_digest_file(entry->fts_path, &digest, error))
        return false;
    return cJSON_AddStringToObject(listing, name + strspn(name, "/"), digest.hex) != NULL;
}

cJSON *tree_hash(const char *folder, char **error)
{
    FAK_AUTO_JSON cJSON *listing = fak_json("{}");
    FTS *tree = walk(folder);
    bool ok = tree || fak_fail(error, "%s: can't read it: %s", folder, strerror(errno));
    for (FTSENT *entry; ok && (entry = fts_read(tree));)
        ok = list_entry(listing, entry, entry->fts_path + strlen(folder), error);
    if (tree)
        fts_close(tree);
    return ok ? FAK_TAKE(listing) : NULL;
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
