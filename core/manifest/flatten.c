/* A manifest's own text may name private things anywhere, even in a comment or in pieces. */
#include <math.h>

#include "core/manifest/manifest.h"
#include "core/record/record.h"

struct writer {
    struct fak_text toml;
    cJSON *references; /* the names of the ${…} met so far */
};

/* JSON's strings are TOML's too. */
static void put_string(struct writer *writer, const char *deferred)
{
    FAK_AUTO_TEXT struct fak_text text = {0};
    fak_text_put(&text, deferred);
    for (const char *open = deferred; (open = strstr(open, "${")); open += 2) {
        FAK_AUTO char *name = fak_copy_bytes(open + 2, strcspn(open + 2, "}"));
        if (!fak_equal(name, "$") && !fak_ends_with(name, ".port"))
            fak_json_push_unique(writer->references, name);
    }
    fak_text_replace(&text, "${$}{", "$${");
    fak_json_write_string(&writer->toml, text.bytes, text.size);
}

static void put_key(struct fak_text *toml, const char *key)
{
    if (is_plain_name(key))
        fak_text_put(toml, key);
    else
        fak_json_write_string(toml, key, strlen(key));
    fak_text_put(toml, " = ");
}

static void put_value(struct writer *writer, const cJSON *value)
{
    if (cJSON_IsString(value)) {
        put_string(writer, value->valuestring);
    } else if (!value->child) {
        fak_json_write(&writer->toml, value);
    } else {
        fak_text_put(&writer->toml, cJSON_IsArray(value) ? "[" : "{ ");
        FAK_EACH (item, value) {
            if (item->string)
                put_key(&writer->toml, item->string);
            put_value(writer, item);
            fak_text_put(&writer->toml, item->next ? ", " : "");
        }
        fak_text_put(&writer->toml, cJSON_IsArray(value) ? "]" : " }");
    }
}

static void put_keys(struct writer *writer, const cJSON *table)
{
    FAK_EACH (value, cJSON_IsObject(table) ? table : NULL) {
        put_key(&writer->toml, value->string);
        put_value(writer, value);
        fak_text_put(&writer->toml, "\n");
    }
}

static cJSON *rung_keys(const cJSON *rung)
{
    cJSON *keys = fak_json_pick(rung, FAK_LIST("plugin", "required", "timeout_s")),
          *needs = fak_json("[]");
    for (const char *const *kind = FAK_LIST("needs", "services"); *kind; kind++)
        FAK_EACH (id, fak_json_get(rung, *kind))
            fak_json_push_unique(needs, id->valuestring);
    fak_json_set(keys, "needs", needs);
    fak_json_merge(keys, fak_json_get(rung, "options"));
    return keys;
}

static cJSON *keys_of(const char *kind, const cJSON *entry)
{
    return fak_equal(kind, "rung") ? rung_keys(entry) : fak_json_clone(entry);
}

static void put_entries(struct writer *writer, const cJSON *pins)
{
    for (const char *const *kind = FAK_LIST("service", "arm", "rung"); *kind; kind++) {
        FAK_AUTO char *plural = fak_format("%ss", *kind);
        FAK_EACH (entry, fak_json_get(pins, plural)) {
            FAK_AUTO_JSON cJSON *keys = fak_json("{id: %s}", entry->string);
            FAK_AUTO_JSON cJSON *own = keys_of(*kind, entry);
            fak_json_merge(keys, own);
            fak_text_printf(&writer->toml, "\n[[%s]]\n", *kind);
            put_keys(writer, keys);
        }
    }
}

/* An empty text leaves an optional key out. */
static void put_changes(struct writer *writer, const cJSON *before, const cJSON *after)
{
    FAK_AUTO_JSON cJSON *changes = fak_json("{}");
    FAK_EACH (key, before)
        if (key->string && !fak_json_get(after, key->string))
            fak_json_set(changes, key->string, fak_json("''"));
    FAK_EACH (key, after)
        if (key->string && !fak_json_equal(key, fak_json_get(before, key->string)))
            fak_json_set(changes, key->string, fak_json_clone(key));
    put_keys(writer, changes);
}

/* It names every entry that varies, even one that is as in the `first` combination. */
static void put_override(struct writer *writer, const struct plan *plan,
                         const struct plan_rung *rung, const cJSON *first)
{
    FAK_AUTO_JSON cJSON *pins = plan_view(plan, rung->combination, 1);
    FAK_AUTO_JSON cJSON *when = fak_json("{when: %p}", fak_json_clone(rung->matrix));
    fak_text_put(&writer->toml, "\n[[override]]\n");
    put_keys(writer, when);
    if (fak_json_get(rung->stored, "identity"))
        fak_text_put(&writer->toml, "[override.identity]\n");
    put_changes(writer, fak_json_get(first, "identity"), fak_json_get(pins, "identity"));
    for (const char *const *kind = FAK_LIST("service", "arm", "rung"); *kind; kind++) {
        FAK_AUTO char *plural = fak_format("%ss", *kind);
        FAK_EACH (instance, fak_json_get(plan->stored, plural)) {
            if (!fak_equal(fak_json_text(instance, "combination"), rung->combination) ||
                fak_json_integer(instance, "repeat", 1) > 1)
                continue;
            const char *name = entry_name(instance);
            FAK_AUTO_JSON cJSON *before =
                keys_of(*kind, fak_json_get(fak_json_get(first, plural), name));
            FAK_AUTO_JSON cJSON *after =
                keys_of(*kind, fak_json_get(fak_json_get(pins, plural), name));
            fak_text_printf(&writer->toml, "[override.%s.%s]\n", *kind, name);
            put_changes(writer, before, after);
        }
    }
}

/* Excludes what begins with the `chosen` values, and is none of the `combinations` that do. */
static void exclude_others(cJSON *exclusions, const cJSON *variable, const cJSON *chosen,
                           const cJSON *combinations)
{
    FAK_EACH (value, variable) {
        FAK_AUTO_JSON cJSON *longer = fak_json_clone(chosen);
        FAK_AUTO_JSON cJSON *matching = fak_json("[]");
        fak_json_set(longer, variable->string, fak_json_clone(value));
        FAK_EACH (combination, combinations)
            if (fak_json_equal(fak_json_get(combination, variable->string), value))
                fak_json_push(matching, fak_json_clone(combination));
        if (matching->child)
            exclude_others(exclusions, variable->next, longer, matching);
        else
            fak_json_push(exclusions, FAK_TAKE(longer));
    }
}

/* The variables are only names now, and an override has what each combination changes. */
static void put_matrix(struct writer *writer, const struct plan *plan, const cJSON *first)
{
    FAK_AUTO_JSON cJSON *combinations = fak_json("{}");
    FAK_AUTO_JSON cJSON *matrix = fak_json("{}");
    FAK_AUTO_JSON cJSON *nothing = fak_json("{}");
    FAK_AUTO_JSON cJSON *exclusions = fak_json("[]");
    PLAN_EACH (rung, plan->rungs) {
        if (!rung->combination || fak_json_get(combinations, rung->combination))
            continue;
        fak_json_set(combinations, rung->combination, fak_json_clone(rung->matrix));
        put_override(writer, plan, rung, first);
        FAK_EACH (value, rung->matrix) {
            if (!fak_json_get(matrix, value->string))
                fak_json_set(matrix, value->string, fak_json("[]"));
            fak_json_push_unique(fak_json_edit(matrix, value->string), value->valuestring);
        }
    }
    exclude_others(exclusions, matrix->child, nothing, combinations);
    if (exclusions->child)
        fak_json_set(matrix, "exclude", FAK_TAKE(exclusions));
    fak_text_put(&writer->toml, matrix->child ? "\n[matrix]\n" : "");
    put_keys(writer, matrix);
}

char *flat_manifest(const struct plan *plan)
{
    FAK_AUTO_JSON cJSON *pins = plan_view(plan, plan_first_combination(plan), 1);
    FAK_AUTO_JSON cJSON *references = fak_json("[]");
    FAK_AUTO_JSON cJSON *head =
        fak_json("{format: %d, name: %s, repeats?: %g}", MANIFEST_FORMAT,
                 fak_json_words(pins, "name"), plan->repeats > 1 ? (double)plan->repeats : NAN);
    struct writer writer = {{0}, references};
    fak_text_put(
        &writer.toml,
        "# Written from the run's pins. To run it, replace what starts with \"" WITHHELD_MARK
        "\".\n");
    put_keys(&writer, head);
    fak_text_put(&writer.toml, "\n[identity]\n");
    put_keys(&writer, fak_json_get(pins, "identity"));
    put_entries(&writer, pins);
    put_matrix(&writer, plan, pins);
    fak_text_put(&writer.toml, references->child ? "\n[vars]\n" : "");
    FAK_EACH (name, references) {
        put_key(&writer.toml, name->valuestring);
        fak_text_put(&writer.toml, "{ secret = true }\n");
    }
    return fak_text_take(&writer.toml);
}
