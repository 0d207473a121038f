#include "fakrun/evidence.h"

#include <math.h>
#include <unistd.h>

/* The way to a value from the top of its document, as in "trials[2].shared". */
struct path {
    const struct path *parent;
    const char *key; /* NULL in a list */
    size_t index;
};

/* A reader goes through the text of a shape and through a value together. */
struct reader {
    const struct fak_verify *host;
    const char *rung, *file, *shape;
    size_t line;    /* 0 in a document */
    const char *at; /* in the shape */
    void (*each)(void *context, const cJSON *record);
    void *context;
};

void fak_evidence_fault(const struct fak_verify *host, const char *file, const char *format, ...)
{
    FAK_FORMATTED(fault, format);
    host->given->fail("%s: %s", file, fault);
    _exit(EXIT_FAILURE);
}

static void put_path(struct fak_text *out, const struct path *path)
{
    if (path->parent)
        put_path(out, path->parent);
    if (path->key)
        fak_text_item(out, ".", "%s", path->key);
    else
        fak_text_printf(out, "[%zu]", path->index);
}

static _Noreturn void reject(const struct reader *reader, const struct path *path,
                             const char *fault)
{
    FAK_AUTO_TEXT struct fak_text place = {0};
    FAK_AUTO_TEXT struct fak_text key = {0};
    fak_text_put(&place, fak_or(reader->rung, ""));
    fak_text_item(&place, "/", "%s", reader->file);
    if (reader->line)
        fak_text_printf(&place, ":%zu", reader->line);
    if (!path)
        fak_evidence_fault(reader->host, place.bytes, "it %s", fault);
    put_path(&key, path);
    fak_evidence_fault(reader->host, place.bytes, "\"%s\" %s", key.bytes, fault);
}

static bool accept(struct reader *reader, char sign)
{
    reader->at += strspn(reader->at, " ");
    return *reader->at == sign && reader->at++;
}

static void expect(struct reader *reader, bool found)
{
    if (!found)
        fak_evidence_fault(reader->host, reader->file, "the plugin's shape is wrong at \"%s\"",
                           reader->at);
}

static bool is_word(const char *word, size_t size, const char *string)
{
    return string && strncmp(word, string, size) == 0 && !string[size];
}

static bool is_scalar(struct reader *reader, const cJSON *value)
{
    bool quoted = accept(reader, '\'');
    const char *word = reader->at;
    size_t size = strcspn(word, quoted ? "'" : "|,]} ");
    reader->at += size;
    if (quoted) {
        expect(reader, accept(reader, '\''));
        return is_word(word, size, cJSON_GetStringValue(value));
    }
    double number = cJSON_GetNumberValue(value);
    bool whole = fabs(number) <= 0x1p53 && number == floor(number);
    const struct {
        const char *name;
        bool fits;
    } types[] = {{"count", whole && number >= 0},
                 {"number", !isnan(number)},
                 {"text", cJSON_IsString(value)},
                 {"bool", cJSON_IsBool(value)},
                 {"null", cJSON_IsNull(value)},
                 {"int", whole},
                 {"any", true}};
    size_t i = 0;
    while (!is_word(word, size, types[i].name))
        expect(reader, ++i < FAK_COUNT(types));
    return types[i].fits;
}

/* Given no value, each of these only moves past its part of the shape. */
static void match(struct reader *reader, const cJSON *value, const struct path *path);

/* Holds `item` and all that follow it to one shape. */
static void match_rest(struct reader *reader, const cJSON *item, const char *shape,
                       struct path path)
{
    for (; item; item = item->next, path.index++) {
        reader->at = shape;
        path.key = item->string;
        match(reader, item, &path);
    }
}

static void match_list(struct reader *reader, const cJSON *list, const struct path *path)
{
    const char *first = reader->at;
    struct path item = {path};
    do {
        match(reader, fak_json_at(list, item.index), &item);
        item.index++;
    } while (accept(reader, ','));
    if (item.index == 1)
        match_rest(reader, fak_json_at(list, 1), first, item);
    else if (list && fak_json_size(list) != item.index)
        reject(reader, path, fak_format("must have %zu items", item.index));
    expect(reader, accept(reader, ']'));
}

static void match_member(struct reader *reader, const cJSON *object, const struct path *path)
{
    size_t size = strcspn(reader->at, "?@:");
    FAK_AUTO char *key = fak_copy_bytes(reader->at, size);
    struct path here = {path, key};
    reader->at += size;
    bool every = fak_equal(key, "*"), optional = every || accept(reader, '?');
    if (accept(reader, '@')) {
        optional = reader->host->sealed->schema < strtoul(reader->at, NULL, 10);
        reader->at += strspn(reader->at, "0123456789");
    }
    expect(reader, accept(reader, ':'));
    const char *shape = reader->at;
    const cJSON *member = cJSON_GetObjectItemCaseSensitive(object, key);
    if (object && !member && !optional)
        reject(reader, &here, "is missing");
    match(reader, optional && cJSON_IsNull(member) ? NULL : member, &here);
    match_rest(reader, every ? fak_json_first(object) : NULL, shape, here);
}

static void match(struct reader *reader, const cJSON *value, const struct path *path)
{
    const char *shape = reader->at + strspn(reader->at, " ");
    bool fits = !value;
    do {
        if (accept(reader, '[')) {
            fits |= cJSON_IsArray(value);
            match_list(reader, cJSON_IsArray(value) ? value : NULL, path);
        } else if (accept(reader, '{')) {
            fits |= cJSON_IsObject(value);
            for (; !accept(reader, '}'); accept(reader, ','))
                match_member(reader, cJSON_IsObject(value) ? value : NULL, path);
        } else {
            fits |= is_scalar(reader, value);
        }
    } while (accept(reader, '|'));
    if (!fits)
        reject(reader, path,
               *shape == '['   ? "must be a list"
               : *shape == '{' ? "must be an object"
                               : fak_format("must be %.*s", (int)(reader->at - shape), shape));
}

static void match_whole(struct reader *reader, const cJSON *json)
{
    reader->at = reader->shape;
    if (!accept(reader, '?') && !json)
        reject(reader, NULL, "is missing");
    match(reader, json, NULL);
    expect(reader, !*reader->at);
}

static cJSON *parse(struct reader *reader, const char *text, size_t size)
{
    FAK_AUTO char *error = NULL;
    cJSON *json = text ? fak_json_parse(text, size, &error) : NULL;
    if (error)
        reject(reader, NULL, fak_format("is not JSON: %s", error));
    match_whole(reader, json);
    return json;
}

void fak_evidence_require(const struct fak_verify *host, const char *file, const cJSON *json,
                          const char *shape)
{
    match_whole(&(struct reader){host, NULL, file, shape}, json);
}

cJSON *fak_evidence_from(const struct fak_verify *host, const char *rung, const char *file,
                         const char *shape)
{
    size_t size = 0;
    const char *text = host->sealed->read(rung, file, &size);
    return parse(&(struct reader){host, rung, file, shape}, text, size);
}

cJSON *fak_evidence_json(const struct fak_verify *host, const char *file, const char *shape)
{
    return fak_evidence_from(host, NULL, file, shape);
}

static bool read_line(void *context, const char *line, size_t size)
{
    struct reader *reader = context;
    reader->line++;
    FAK_AUTO_JSON cJSON *record = parse(reader, line, size);
    reader->each(reader->context, record);
    return true;
}

bool fak_evidence_each(const struct fak_verify *host, const char *rung, const char *file,
                       const char *shape, void (*each)(void *context, const cJSON *record),
                       void *context)
{
    struct reader reader = {host, rung, file, shape, .each = each, .context = context};
    bool found = host->sealed->lines(rung, file, read_line, &reader);
    if (!found)
        match_whole(&reader, NULL);
    return found;
}

static void keep(void *records, const cJSON *record)
{
    fak_json_push(records, fak_json_clone(record));
}

cJSON *fak_evidence_records(const struct fak_verify *host, const char *file, const char *shape)
{
    FAK_AUTO_JSON cJSON *records = fak_json("[]");
    return fak_evidence_each(host, NULL, file, shape, keep, records) ? FAK_TAKE(records) : NULL;
}
