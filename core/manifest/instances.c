/* One plan from the plans of all combinations. A service or an arm that varies gets an instance for
 * each combination, and a rung one for each repeat too. */
#include "core/base/index.h"
#include "core/manifest/matrix.h"

enum {
    MOST_INSTANCES = 4096 /* of rungs */
};

struct merger {
    struct manifest *manifest;
    const struct matrix *matrix;
    const cJSON *varying;
    cJSON *pins;
    struct index taken; /* "TABLE ID" */
};

static bool is_among(const struct merger *merger, const char *list, const char *name)
{
    return fak_json_lists(fak_json_get(merger->varying, list), name);
}

/* `repeat` is 0 for what is not repeated. */
static char *id_of(const struct merger *merger, const char *table, const char *name,
                   const struct combination *combination, int64_t repeat)
{
    struct fak_text id = {0};
    fak_text_put(&id, fak_or(name, ""));
    if (is_among(merger, table, name))
        fak_text_printf(&id, "--%s", combination->id);
    if (repeat)
        fak_text_printf(&id, "--r%lld", (long long)repeat);
    return fak_text_take(&id);
}

static void relink(const struct merger *merger, cJSON *rung, const char *key, const char *table,
                   const struct combination *combination, int64_t repeat)
{
    cJSON *ids = fak_json("[]");
    FAK_EACH (name, fak_json_get(rung, key)) {
        FAK_AUTO char *id = id_of(merger, table, name->valuestring, combination, repeat);
        fak_json_push(ids, fak_json("%s", id));
    }
    fak_json_set(rung, key, ids);
}

/* Returns the instance, which the plan owns. */
static cJSON *add(struct merger *merger, const char *table, const cJSON *entry,
                  const struct combination *combination, int64_t repeat)
{
    FAK_AUTO char *id = id_of(merger, table, entry->string, combination, repeat);
    FAK_AUTO char *kind = fak_copy_bytes(table, strlen(table) - 1);
    FAK_AUTO char *key = fak_format("%s %s", table, id);
    if (index_get(&merger->taken, key))
        mistake_in(
            merger->manifest, kind, entry, "id",
            "the matrix or the repeats give it the id \"%s\", which is taken; choose another", id);
    else if (!is_plain_name(id) && is_plain_name(entry->string))
        mistake_in(merger->manifest, kind, entry, "id",
                   "the matrix or the repeats make its id longer than 64 characters; shorten it");
    index_add(&merger->taken, key, fak_json("true"));
    cJSON *instance = fak_json_clone(entry);
    if (!fak_equal(id, entry->string))
        fak_json_set(instance, "of", fak_json("%s", entry->string));
    if (is_among(merger, table, entry->string))
        fak_json_set(instance, "combination", fak_json("%s", combination->id));
    cJSON_AddItemToObject(fak_json_edit(merger->pins, table), id, instance);
    return instance;
}

static void add_servers(struct merger *merger, const struct combination *combination)
{
    bool is_first = combination == merger->matrix->combinations;
    for (const char *const *table = FAK_LIST("services", "arms"); *table; table++) {
        FAK_EACH (entry, fak_json_get(combination->pins, *table)) {
            if (!is_first && !is_among(merger, *table, entry->string))
                continue;
            cJSON *instance = add(merger, *table, entry, combination, 0);
            FAK_AUTO char *behind =
                id_of(merger, "arms", fak_json_text(entry, "fronts"), combination, 0);
            if (*behind)
                fak_json_set(instance, "fronts", fak_json("%s", behind));
        }
    }
    FAK_EACH (why, fak_json_get(combination->pins, "left_out_arms")) {
        FAK_AUTO char *id = id_of(merger, "arms", why->string, combination, 0);
        fak_json_set(fak_json_edit(merger->pins, "left_out_arms"), id, fak_json_clone(why));
    }
}

static cJSON *add_rung(struct merger *merger, const cJSON *entry,
                       const struct combination *combination, int64_t repeat)
{
    cJSON *rung = add(merger, "rungs", entry, combination, repeat);
    relink(merger, rung, "needs", "rungs", combination, repeat);
    relink(merger, rung, "services", "services", combination, 0);
    relink(merger, rung, "arms", "arms", combination, 0);
    if (repeat)
        fak_json_set(rung, "repeat", fak_json("%lld", (long long)repeat));
    if (fak_json_get(rung, "combination"))
        fak_json_set(rung, "matrix", fak_json_clone(combination->labels));
    if (fak_json_get(rung, "combination") && fak_json_true(merger->varying, "identity"))
        fak_json_set(rung, "identity", fak_json_clone(fak_json_get(combination->pins, "identity")));
    return rung;
}

/* Those that vary, or else those that all combinations share. */
static void add_rungs(struct merger *merger, const struct combination *combination, int64_t repeat,
                      bool varying)
{
    FAK_EACH (entry, fak_json_get(combination->pins, "rungs"))
        if (!is_among(merger, "last", entry->string) &&
            is_among(merger, "rungs", entry->string) == varying)
            add_rung(merger, entry, combination, repeat);
}

static cJSON *instances_of(const struct merger *merger, const cJSON *names)
{
    cJSON *ids = fak_json("[]");
    FAK_EACH (rung, fak_json_get(merger->pins, "rungs"))
        if (fak_json_lists(names, entry_name(rung)))
            fak_json_push(ids, fak_json("%s", rung->string));
    return ids;
}

static void add_last_rungs(struct merger *merger)
{
    const struct combination *first = merger->matrix->combinations;
    FAK_EACH (entry, fak_json_get(first->pins, "rungs")) {
        if (!is_among(merger, "last", entry->string))
            continue;
        cJSON *rung = add_rung(merger, entry, first, 0);
        for (const char *const *key = FAK_LIST("needs", "gathers"); *key; key++)
            if (fak_json_get(entry, *key))
                fak_json_set(rung, *key, instances_of(merger, fak_json_get(entry, *key)));
    }
}

struct turn {
    size_t combination;
    size_t waited; /* the sum of its places in the repeats so far */
};

static int by_longest_wait(const void *left, const void *right)
{
    const struct turn *a = left, *b = right;
    if (a->waited != b->waited)
        return a->waited > b->waited ? -1 : 1;
    return (a->combination > b->combination) - (a->combination < b->combination);
}

/* Those that have come latest so far come first, so that all end with the same mean place, and a
 * steady drift favours none. Pairs of repeats cancel by being each other's reverse. An odd number
 * starts with three that cancel, of which the second begins in the middle. */
static void add_repeats(struct merger *merger)
{
    const struct combination *combinations = merger->matrix->combinations;
    size_t count = merger->matrix->count;
    int64_t repeats = merger->manifest->repeats;
    FAK_AUTO struct turn *turns = fak_alloc(count, sizeof *turns);
    for (size_t i = 0; i < count; i++)
        turns[i].combination = i;
    for (int64_t repeat = 1; repeat <= repeats; repeat++) {
        size_t start = repeat == 2 && repeats % 2 ? (count + 1) / 2 : 0;
        if (repeat != 2 || repeats % 2 == 0)
            qsort(turns, count, sizeof *turns, by_longest_wait);
        add_rungs(merger, combinations, repeats > 1 ? repeat : 0, false);
        for (size_t place = 0; place < count; place++) {
            struct turn *turn = &turns[(start + place) % count];
            turn->waited += place;
            add_rungs(merger, &combinations[turn->combination], repeats > 1 ? repeat : 0, true);
        }
    }
}

static cJSON *common_identity(const struct matrix *matrix)
{
    cJSON *common = fak_json("{}");
    FAK_EACH (field, fak_json_get(matrix->combinations->pins, "identity")) {
        bool is_shared = true;
        for (size_t i = 1; i < matrix->count; i++)
            is_shared &= fak_json_equal(
                field, fak_json_get(fak_json_get(matrix->combinations[i].pins, "identity"),
                                    field->string));
        if (is_shared)
            fak_json_set(common, field->string, fak_json_clone(field));
    }
    return common;
}

static bool is_within_limit(struct manifest *manifest, const struct matrix *matrix,
                            const cJSON *varying)
{
    size_t last = fak_json_size(fak_json_get(varying, "last")),
           each = fak_json_size(manifest->rungs) - last +
                  (matrix->count - 1) * fak_json_size(fak_json_get(varying, "rungs"));
    size_t total = each * (size_t)manifest->repeats + last;
    if (total > MOST_INSTANCES)
        mistake(&manifest->mistakes, (struct place){0},
                "the matrix and the repeats make %zu runs of rungs, and may make %d at most; give "
                "fewer",
                total, MOST_INSTANCES);
    return total <= MOST_INSTANCES;
}

void instances_make(struct manifest *manifest, const struct matrix *matrix)
{
    if (!matrix->combinations->id && manifest->repeats == 1)
        return;
    FAK_AUTO_JSON cJSON *varying = varying_entries(manifest, matrix);
    if (!is_within_limit(manifest, matrix, varying))
        return;
    struct merger merger = {manifest, matrix, varying,
                            fak_json("{name: %s, identity: %p, repeats: %lld, services: {}, arms: "
                                     "{}, left_out_arms: {}, rungs: {}}",
                                     fak_json_text(manifest->pins, "name"), common_identity(matrix),
                                     (long long)manifest->repeats)};
    for (size_t i = 0; i < matrix->count; i++)
        add_servers(&merger, &matrix->combinations[i]);
    add_repeats(&merger);
    add_last_rungs(&merger);
    index_free(&merger.taken);
    manifest_set_pins(manifest, merger.pins);
}
