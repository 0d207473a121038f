#include <ctype.h>

#include <fakrun/digest.h>
#include <fakrun/random.h>

#include "compare.h"

struct candidate {
    const cJSON *row;
    struct fak_digest lot; /* its place within its stratum */
};

static int by_stratum(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    int order = strcmp(fak_json_words(a->row, "repo"), fak_json_words(b->row, "repo"));
    if (!order)
        order = strcmp(fak_json_words(a->row, "difficulty"), fak_json_words(b->row, "difficulty"));
    return order ? order : strcmp(a->lot.hex, b->lot.hex);
}

/* Even steps from a random start through the rows, sorted by stratum: every task is equally likely,
 * and each repository and stratum gets its share to within one. The file's order plays no part. */
static cJSON *sample_of(const cJSON *rows, size_t wanted, int64_t seed)
{
    FAK_AUTO struct candidate *candidates = NULL;
    size_t count = 0;
    cJSON *ids = fak_json("[]");
    FAK_EACH (row, rows) {
        FAK_AUTO char *ticket = fak_format("%lld %s", (long long)seed, fak_json_words(row, "id"));
        *FAK_PUSH(candidates, count) = (struct candidate){row, fak_digest(ticket, strlen(ticket))};
    }
    if (!candidates)
        return ids;
    qsort(candidates, count, sizeof *candidates, by_stratum);
    wanted = wanted < count ? wanted : count;
    size_t start = fak_random_below(&(struct fak_random){(uint64_t)seed}, count);
    for (size_t i = 0; i < wanted; i++)
        fak_json_push(
            ids, fak_json_clone(fak_json_get(candidates[(start + i * count) / wanted].row, "id")));
    return ids;
}

static size_t read_bound(const char **text, size_t fallback)
{
    char *end;
    if (!isdigit((unsigned char)**text))
        return fallback;
    size_t bound = strtoull(*text, &end, 10);
    *text = end;
    return bound;
}

static cJSON *slice_of(const cJSON *rows, const char *text, char **error)
{
    const char *at = text;
    size_t count = fak_json_size(rows), from = read_bound(&at, 0), index = 0;
    bool divided = *at == ':';
    at += divided;
    size_t to = read_bound(&at, count);
    if (!divided || *at || (count && (from >= to || to > count))) {
        fak_fail(error, "\"%s\" is no slice of %zu tasks; write FROM:TO, such as 0:20", text,
                 count);
        return NULL;
    }
    cJSON *ids = fak_json("[]");
    FAK_EACH (row, rows) {
        if (index >= from && index < to)
            fak_json_push(ids, fak_json_clone(fak_json_get(row, "id")));
        index++;
    }
    return ids;
}

static bool is_listed(const cJSON *rows, const char *id, char **error)
{
    if (!is_instance_id(id))
        return fak_fail(error, "\"%s\" is no id such as astropy__astropy-12907", id);
    if (!rows->child || row_find(rows, id))
        return true;
    struct fak_guess guess = {.typed = id};
    FAK_EACH (row, rows)
        fak_guess_consider(&guess, fak_json_text(row, "id"));
    fak_text_free(&guess.all);
    FAK_AUTO char *advice = fak_guess_advice(&guess, "remove it, or give another dataset");
    return fak_fail(error, "the dataset has no task \"%s\"; %s", id, advice);
}

cJSON *selection_make(const struct fak_given *given, const cJSON *rows, const char **option,
                      char **error)
{
    FAK_AUTO_JSON cJSON *ids = fak_option_list(given, "instance_ids");
    const char *slice = given->text(*option = "slice");
    if (slice && ids->child) {
        fak_fail(error, "give it or instance_ids, not both");
        return NULL;
    }
    if (slice)
        return slice_of(rows, slice, error);
    if (!ids->child)
        return sample_of(rows, (size_t)given->integer("sample"), given->integer("seed"));
    *option = "instance_ids";
    FAK_EACH (id, ids)
        if (!is_listed(rows, id->valuestring, error))
            return NULL;
    return FAK_TAKE(ids);
}

cJSON *pinned(const struct fak_given *given, const char *name)
{
    return fak_pinned(given, FAK_LIST("rungs", given->rung, "pins", name));
}
