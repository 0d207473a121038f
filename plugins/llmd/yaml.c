/* YAML as a cJSON tree, built from libfyaml's events so that its size is known as it grows. A
 * node's `valueint` is its line, and a scalar's `valuedouble` says whether it was unquoted. */
#include <libfyaml.h>
#include <math.h>

#include "fakrun/file.h"
#include "plugins/llmd/llmd.h"

#define YAML_MAX_BYTES ((size_t)4 << 20)
#define MOST_WEIGHT ((size_t)64 << 20) /* bytes of tree, with every alias expanded */

enum {
    MOST_DEPTH = 64,
    MOST_KEYS = 4096,
};

struct reader {
    struct fy_parser *parser;
    cJSON *anchors;
    size_t weight;
    char *error;
};

static cJSON *refuse(struct reader *reader, struct fy_event *event, const char *problem)
{
    const struct fy_mark *mark = fy_event_start_mark(event);
    if (!reader->error)
        reader->error = fak_format("%d:%d: %s", mark ? mark->line + 1 : 1,
                                   mark ? mark->column + 1 : 1, problem);
    return NULL;
}

/* A tree that is too deep weighs too much. */
static size_t weight_of(const cJSON *node, int depth)
{
    size_t weight = depth > MOST_DEPTH ? MOST_WEIGHT
                                       : sizeof *node + strlen(fak_or(node->valuestring, "")) +
                                             strlen(fak_or(node->string, ""));
    FAK_EACH (child, node)
        weight += weight_of(child, depth + 1);
    return weight;
}

static cJSON *read_node(struct reader *reader, struct fy_event *event, int depth);

static const char *add_member(cJSON *table, const cJSON *key, cJSON *value)
{
    FAK_AUTO_JSON cJSON *owned = value;
    if (!key->valuestring)
        return "a key must be text";
    if (fak_equal(key->valuestring, "<<")) {
        for (const cJSON *from = cJSON_IsArray(value) ? value->child : value; from;
             from = from == value ? NULL : from->next)
            FAK_EACH (member, cJSON_IsObject(from) ? from : NULL)
                if (fak_json_size(table) >= MOST_KEYS)
                    return "this table has over 4,096 keys";
                else if (!cJSON_GetObjectItemCaseSensitive(table, member->string))
                    cJSON_AddItemToObject(table, member->string, fak_json_clone(member));
        return NULL;
    }
    const cJSON *earlier = cJSON_GetObjectItemCaseSensitive(table, key->valuestring);
    if (earlier && earlier->valueint >= table->valueint) /* and so not merged in from above */
        return "this key is there twice; keep one";
    if (fak_json_size(table) >= MOST_KEYS)
        return "this table has over 4,096 keys";
    value->valueint = key->valueint;
    fak_json_set(table, key->valuestring, FAK_TAKE(owned));
    return NULL;
}

static bool read_children(struct reader *reader, cJSON *parent, int depth)
{
    FAK_AUTO_JSON cJSON *key = NULL;
    for (struct fy_event *event; !reader->error && (event = fy_parser_parse(reader->parser));) {
        bool ends = event->type == FYET_SEQUENCE_END || event->type == FYET_MAPPING_END;
        cJSON *node = ends ? NULL : read_node(reader, event, depth + 1);
        if (node && cJSON_IsArray(parent)) {
            fak_json_push(parent, node);
        } else if (node && !key) {
            key = node;
        } else if (node) {
            const char *problem = add_member(parent, key, node);
            if (problem)
                reader->error = fak_format("%d:%d: %s", key->valueint, 1, problem);
            cJSON_Delete(FAK_TAKE(key));
        }
        fy_parser_event_free(reader->parser, event);
        if (!node)
            return ends;
    }
    return false;
}

static cJSON *read_alias(struct reader *reader, struct fy_event *event, int depth)
{
    const cJSON *anchored = cJSON_GetObjectItemCaseSensitive(
        reader->anchors, fak_or(fy_token_get_text0(event->alias.anchor), ""));
    if (!anchored)
        return refuse(reader, event, "this alias names no anchor above it");
    if ((reader->weight += weight_of(anchored, depth)) > MOST_WEIGHT)
        return refuse(reader, event, "the aliases expand to over 64 MiB, or nest over 64 deep");
    return fak_json_clone(anchored);
}

static cJSON *read_node(struct reader *reader, struct fy_event *event, int depth)
{
    if (event->type == FYET_ALIAS)
        return read_alias(reader, event, depth);
    if (depth > MOST_DEPTH)
        return refuse(reader, event, "this is nested over 64 deep");
    bool is_scalar = event->type == FYET_SCALAR, is_list = event->type == FYET_SEQUENCE_START;
    struct fy_token *anchor = is_scalar ? event->scalar.anchor
                              : is_list ? event->sequence_start.anchor
                                        : event->mapping_start.anchor;
    const struct fy_mark *mark = fy_event_start_mark(event);
    const char *text =
        is_scalar && event->scalar.value ? fy_token_get_text0(event->scalar.value) : NULL;
    FAK_AUTO_JSON cJSON *node =
        is_scalar ? fak_json("%s", fak_or(text, "")) : fak_json(is_list ? "[]" : "{}");
    node->valueint = mark ? mark->line + 1 : 0;
    node->valuedouble = is_scalar && fy_token_scalar_style(event->scalar.value) == FYSS_PLAIN;
    if (!is_scalar && !read_children(reader, node, depth))
        return NULL;
    if (anchor && ((reader->weight += weight_of(node, 0)) > MOST_WEIGHT ||
                   fak_json_size(reader->anchors) >= MOST_KEYS))
        return refuse(reader, event, "there are over 4,096 anchors, or they expand to over 64 MiB");
    if (anchor)
        fak_json_set(reader->anchors, fak_or(fy_token_get_text0(anchor), ""), fak_json_clone(node));
    return FAK_TAKE(node);
}

static char *parse(struct source *source)
{
    struct fy_diag_cfg diagnosis;
    fy_diag_cfg_default(&diagnosis);
    struct fy_diag *diag = fy_diag_create(&diagnosis);
    fy_diag_set_collect_errors(diag, true);
    FAK_AUTO_JSON cJSON *anchors = fak_json("{}");
    struct reader reader = {
        fy_parser_create(&(struct fy_parse_cfg){.flags = FYPCF_QUIET, .diag = diag}), anchors};
    fy_parser_set_string(reader.parser, fak_text_string(&source->text), source->text.size);
    for (struct fy_event *event; !reader.error && (event = fy_parser_parse(reader.parser));) {
        bool is_node = event->type == FYET_SCALAR || event->type == FYET_SEQUENCE_START ||
                       event->type == FYET_MAPPING_START;
        cJSON *document = is_node ? read_node(&reader, event, 0) : NULL;
        if (document)
            fak_json_push(source->documents, document);
        fy_parser_event_free(reader.parser, event);
    }
    const struct fy_diag_error *found = fy_diag_errors_iterate(diag, &(void *){NULL});
    if (!reader.error && (found || fy_parser_get_stream_error(reader.parser)))
        reader.error =
            fak_format("%d:%d: bad YAML: %s", found ? found->line : 1, found ? found->column : 1,
                       found ? found->msg : "it can't be read");
    fy_parser_destroy(reader.parser);
    fy_diag_destroy(diag);
    return reader.error;
}

/* libfyaml 0.7 never returns from a directive with such a byte. */
static char *bad_encoding(const struct fak_text *text)
{
    size_t line = 1;
    for (size_t at = 0, size; at < text->size; at += size) {
        if (!(size = fak_utf8_length(text->bytes + at, text->size - at)))
            return fak_format("%zu:1: this line is not UTF-8; save the file as UTF-8", line);
        line += text->bytes[at] == '\n';
    }
    return NULL;
}

bool source_read(struct source *source, const char *path, char **error)
{
    *source = (struct source){fak_copy(path), .documents = fak_json("[]")};
    if (!fak_file_read_text(path, YAML_MAX_BYTES, &source->text, error))
        return false;
    FAK_AUTO char *problem = bad_encoding(&source->text);
    problem = problem ? problem : parse(source);
    source->root = source->documents->child;
    if (problem)
        return fak_fail(error, "%s:%s", path, problem);
    return cJSON_IsObject(source->root) ||
           fak_fail(error, "%s:1:1: this must be a YAML table of keys", path);
}

void source_free(struct source *source)
{
    free(source->path);
    fak_text_free(&source->text);
    cJSON_Delete(source->documents);
}

int line_of(const cJSON *node)
{
    return node && node->valueint > 0 ? node->valueint : 1;
}

double number_in(const cJSON *table, const char *key, double fallback)
{
    double number;
    if (!fak_json_get(table, key))
        return fallback;
    return fak_parse_number(fak_json_words(table, key), &number) ? number : NAN;
}

bool is_on(const cJSON *table, const char *key)
{
    const char *text = fak_json_words(table, key);
    return !strcasecmp(text, "true") || !strcasecmp(text, "yes") || !strcasecmp(text, "on") ||
           fak_equal(text, "1");
}

cJSON *yaml_typed(const cJSON *node)
{
    double number;
    bool plain = cJSON_IsString(node) && node->valuedouble != 0;
    if (plain && fak_parse_number(node->valuestring, &number))
        return fak_json("%g", number);
    if (plain &&
        (!strcasecmp(node->valuestring, "true") || !strcasecmp(node->valuestring, "false")))
        return fak_json("%i", !strcasecmp(node->valuestring, "true"));
    if (plain && (!*node->valuestring || fak_equal(node->valuestring, "null") ||
                  fak_equal(node->valuestring, "~")))
        return fak_json("null");
    cJSON *copy = cJSON_Duplicate(node, false); /* without its children */
    FAK_EACH (child, node) {
        if (cJSON_IsArray(node))
            fak_json_push(copy, yaml_typed(child));
        else
            fak_json_set(copy, child->string, yaml_typed(child));
    }
    return copy;
}
