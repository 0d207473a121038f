#include <ctype.h>

#include <fakrun/digest.h>
#include <fakrun/random.h>

#include "compare.h"

enum {
    LONGEST_ID = 120
};

bool dataset_load(const struct fak_given *given, struct fak_dataset *dataset, char **error)
{
    FAK_AUTO char *problem = NULL;
    if (given->flag("fixture")) {
        fixture_write(&dataset->text);
        return fak_dataset_parse(dataset, "fixture", error);
    }
    if (!given->text("dataset") || fak_dataset_read(dataset, given->text("dataset"), &problem))
        return true;
    return fak_fail(error, "%s%s", problem,
                    dataset->count ? ""
                                   : ". A dataset is one plain file of JSON Lines, and no Parquet, "
                                     "archive or folder; make it with: " HOW_TO_EXPORT);
}

struct candidate {
    const struct fak_row *row;
    struct fak_digest sort_key; /* its place within its stratum */
};

static int by_stratum(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    int order = strcmp(fak_or(a->row->repo, ""), fak_or(b->row->repo, ""));
    if (!order)
        order = strcmp(fak_or(a->row->difficulty, ""), fak_or(b->row->difficulty, ""));
    return order ? order : strcmp(a->sort_key.hex, b->sort_key.hex);
}

/* Even steps from a random start through the rows, sorted by stratum: every task is equally likely,
 * and each repository and stratum gets its share to within one. The file's order plays no part. */
static void add_sample(cJSON *ids, const struct fak_dataset *dataset, size_t wanted, int64_t seed)
{
    size_t count = dataset->count;
    FAK_AUTO struct candidate *candidates = fak_alloc(count, sizeof *candidates);
    for (size_t i = 0; i < count; i++) {
        FAK_AUTO char *seeded = fak_format("%lld %s", (long long)seed, dataset->rows[i].id);
        candidates[i] = (struct candidate){&dataset->rows[i], fak_digest(seeded, strlen(seeded))};
    }
    qsort(candidates, count, sizeof *candidates, by_stratum);
    wanted = wanted < count ? wanted : count;
    size_t start = fak_random_below(&(struct fak_random){(uint64_t)seed}, count);
    for (size_t i = 0; i < wanted; i++)
        fak_json_push_format(ids, "%s", candidates[(start + i * count) / wanted].row->id);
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

static bool add_slice(cJSON *ids, const struct fak_dataset *dataset, const char *text, char **error)
{
    const char *at = text;
    size_t count = dataset->count, from = read_bound(&at, 0);
    bool divided = *at == ':';
    at += divided;
    size_t to = read_bound(&at, count);
    if (ids->child)
        return fak_fail(error, "give it or instance_ids, not both");
    if (!divided || *at || (count && (from >= to || to > count)))
        return fak_fail(error, "\"%s\" is no slice of %zu tasks; write FROM:TO, such as 0:20", text,
                        count);
    for (; from < to && from < count; from++)
        fak_json_push_format(ids, "%s", dataset->rows[from].id);
    return true;
}

/* A task's id names a unit and a container, which allow less than a dataset does. */
static bool can_run(const struct fak_dataset *dataset, const char *id, char **error)
{
    size_t size = 0;
    while (isalnum((unsigned char)id[size]) || (size && id[size] && strchr("._-", id[size])))
        size++;
    if (!size || size > LONGEST_ID || id[size] || fak_equal(id, GRADING_UNIT))
        return fak_fail(error, "\"%s\" is no id such as astropy__astropy-12907", id);
    if (!dataset->count || fak_dataset_find(dataset, id))
        return true;
    struct fak_guess guess = {.typed = id};
    for (size_t i = 0; i < dataset->count; i++)
        fak_guess_consider(&guess, dataset->rows[i].id);
    fak_text_free(&guess.all);
    FAK_AUTO char *advice = fak_guess_advice(&guess, "remove it, or give another dataset");
    return fak_fail(error, "the dataset has no task \"%s\"; %s", id, advice);
}

cJSON *selection_make(const struct fak_given *given, const struct fak_dataset *dataset,
                      const char **option, char **error)
{
    FAK_AUTO_JSON cJSON *ids = fak_option_list(given, "instance_ids");
    const char *slice = given->text("slice");
    *option = slice ? "slice" : ids->child ? "instance_ids" : "dataset";
    if (slice && !add_slice(ids, dataset, slice, error))
        return NULL;
    if (!ids->child && dataset->count)
        add_sample(ids, dataset, (size_t)given->integer("sample"), given->integer("seed"));
    FAK_EACH (id, ids)
        if (!can_run(dataset, id->valuestring, error))
            return NULL;
    return FAK_TAKE(ids);
}

cJSON *pinned(const struct fak_given *given, const char *name)
{
    return fak_pinned(given, FAK_LIST("rungs", given->rung, "pins", name));
}
