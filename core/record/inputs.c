/* The files that a rung's options name, and their hashes. */
#include <sys/stat.h>

#include "core/base/tree.h"
#include "core/options/keys.h"
#include "core/record/record.h"
#include "fakrun/digest.h"

static cJSON *hash_input(const char *path, struct failure *failure)
{
    struct stat file;
    struct fak_digest digest;
    FAK_AUTO char *error = NULL;
    if (stat(path, &file) != 0 || (!S_ISREG(file.st_mode) && !S_ISDIR(file.st_mode)))
        return NULL;
    FAK_AUTO_JSON cJSON *listing = S_ISDIR(file.st_mode) ? tree_hash(path, &error) : NULL;
    if (listing)
        digest = fak_digest_json(listing);
    else if (error || !fak_digest_file(path, &digest, &error))
        failure_set(failure, "%s", error);
    return error ? NULL : fak_json("%s", digest.hex);
}

cJSON *inputs_hash(const cJSON *paths, struct failure *failure)
{
    cJSON *hashes = fak_json("{}");
    FAK_EACH (option, paths) {
        FAK_AUTO_JSON cJSON *values = option_values(paths, option->string);
        fak_json_set(hashes, option->string, fak_json("[]"));
        FAK_EACH (path, values)
            fak_json_push(fak_json_edit(hashes, option->string),
                          hash_input(path->valuestring, failure));
    }
    return hashes;
}

bool input_is_unchanged(const cJSON *hashes, const cJSON *seal, const cJSON *files)
{
    if (fak_json_equal(hashes, fak_json_get(fak_json_get(seal, "inputs"), hashes->string)))
        return true;
    FAK_AUTO_JSON cJSON *emitted = seal_uncovered(files);
    return fak_json_size(hashes) == 1 && fak_json_lists(emitted, hashes->child->valuestring);
}
