/* A manifest's own text may name private things anywhere, even in a comment or in pieces. */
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

char *flat_manifest(const cJSON *pins)
{
    FAK_AUTO_JSON cJSON *references = fak_json("[]");
    FAK_AUTO_JSON cJSON *head =
        fak_json("{format: %d, name: %s}", MANIFEST_FORMAT, fak_json_words(pins, "name"));
    struct writer writer = {{0}, references};
    fak_text_put(
        &writer.toml,
        "# Written from the run's pins. To run it, replace what starts with \"" WITHHELD_MARK
        "\".\n");
    put_keys(&writer, head);
    fak_text_put(&writer.toml, "\n[identity]\n");
    put_keys(&writer, fak_json_get(pins, "identity"));
    for (const char *const *kind = FAK_LIST("service", "arm", "rung"); *kind; kind++) {
        FAK_AUTO char *plural = fak_format("%ss", *kind);
        FAK_EACH (entry, fak_json_get(pins, plural)) {
            FAK_AUTO_JSON cJSON *keys = fak_json("{id: %s}", entry->string);
            FAK_AUTO_JSON cJSON *own =
                fak_equal(*kind, "rung") ? rung_keys(entry) : fak_json_clone(entry);
            fak_json_merge(keys, own);
            fak_text_printf(&writer.toml, "\n[[%s]]\n", *kind);
            put_keys(&writer, keys);
        }
    }
    fak_text_put(&writer.toml, references->child ? "\n[vars]\n" : "");
    FAK_EACH (name, references) {
        put_key(&writer.toml, name->valuestring);
        fak_text_put(&writer.toml, "{ secret = true }\n");
    }
    return fak_text_take(&writer.toml);
}
