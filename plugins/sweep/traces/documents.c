#include "plugins/sweep/traces/documents.h"

#include <ctype.h>

#include "plugins/sweep/traces/ids.h"

#define DOCUMENT_MAX_BYTES ((size_t)128 << 20) /* without its ids; and of one array of ids */
#define IDS_MARK "\\u0001"                     /* no real file has a string that starts so */

struct scanner {
    struct stream *stream;
    size_t line;
    const struct document_reader *reader;
    struct fak_text document; /* with a number in place of each array of ids */
    size_t *object_lines, object_count;
    struct ids ids;
};

static int peek(struct scanner *scanner)
{
    return stream_peek(scanner->stream);
}

static void skip_between(struct scanner *scanner, const char *punctuation)
{
    for (int byte; (byte = peek(scanner)) > 0 && (isspace(byte) || strchr(punctuation, byte));
         scanner->stream->at++)
        scanner->line += byte == '\n';
}

static bool take_ids(struct scanner *scanner, char **error)
{
    struct ids *ids = &scanner->ids;
    const char *close = NULL;
    while (!close && ids->text.size < DOCUMENT_MAX_BYTES && peek(scanner) >= 0) {
        close =
            memchr(scanner->stream->at, ']', (size_t)(scanner->stream->end - scanner->stream->at));
        fak_text_add(&ids->text, scanner->stream->at,
                     (size_t)((close ? close : scanner->stream->end) - scanner->stream->at));
        scanner->stream->at = close ? close + 1 : scanner->stream->end;
    }
    if (!close && ids->text.size >= DOCUMENT_MAX_BYTES)
        return fak_fail(error, "%zu: \"hash_ids\" is over %zu MiB", scanner->line,
                        DOCUMENT_MAX_BYTES >> 20);
    if (!ids_parse(ids) || !close)
        return fak_fail(error, "%zu: \"hash_ids\" must be a list of whole numbers", scanner->line);
    const struct document_reader *reader = scanner->reader;
    fak_text_printf(&scanner->document, "\"" IDS_MARK "%zu\"",
                    reader->on_ids(reader->context, ids->values, ids->count, ids->repeated));
    for (const char *at = ids->previous.bytes; (at = strchr(at, '\n')); at++, scanner->line++)
        fak_text_put(&scanner->document, "\n");
    return true;
}

static size_t size_without_space(const struct fak_text *text, size_t size)
{
    while (size && isspace((unsigned char)text->bytes[size - 1]))
        size--;
    return size;
}

static bool opens_ids(const struct scanner *scanner)
{
    static const char key[] = "\"hash_ids\"";
    const struct fak_text *text = &scanner->document;
    size_t colon = size_without_space(text, text->size);
    size_t size = colon && text->bytes[colon - 1] == ':' ? size_without_space(text, colon - 1) : 0;
    return scanner->reader->on_ids && size >= strlen(key) &&
           strncasecmp(text->bytes + size - strlen(key), key, strlen(key)) == 0;
}

/* So that a line that was cut short is blamed, and not all the lines after it. */
static bool starts_next_line(const struct scanner *scanner)
{
    const struct fak_text *text = &scanner->document;
    size_t size = size_without_space(text, text->size);
    return size && text->bytes[text->size - 1] == '\n' && !strchr("[,:", text->bytes[size - 1]);
}

/* Copies one object. It only counts brackets; the strict parser finds what else is wrong. */
static bool take_document(struct scanner *scanner, char **error)
{
    bool in_string = false, escaped = false;
    for (int depth = 0, byte; (byte = peek(scanner)) >= 0;) {
        if (in_string ? byte == '\n' : byte == '{' && starts_next_line(scanner))
            break;
        if (scanner->document.size > DOCUMENT_MAX_BYTES)
            return fak_fail(error, "%zu: one record is over %zu MiB", scanner->line,
                            DOCUMENT_MAX_BYTES >> 20);
        scanner->stream->at++;
        if (!in_string && byte == '[' && opens_ids(scanner)) {
            if (!take_ids(scanner, error))
                return false;
            continue;
        }
        fak_text_add(&scanner->document, &(char){(char)byte}, 1);
        if (!in_string && byte == '{')
            *FAK_PUSH(scanner->object_lines, scanner->object_count) = scanner->line;
        depth += in_string ? 0 : (byte == '{') - (byte == '}');
        scanner->line += byte == '\n';
        in_string ^= byte == '"' && !escaped;
        escaped = in_string && byte == '\\' && !escaped;
        if (depth == 0)
            break;
    }
    return true;
}

/* cJSON keeps no positions, but leaves an object's `valuedouble` unused. */
static const size_t *note_lines(cJSON *json, const size_t *lines)
{
    if (cJSON_IsObject(json))
        json->valuedouble = (double)*lines++;
    for (cJSON *child = json->child; child; child = child->next)
        lines = note_lines(child, lines);
    return lines;
}

size_t document_line(const cJSON *object)
{
    return (size_t)object->valuedouble;
}

int64_t document_ids(const cJSON *object)
{
    const char *mark = fak_json_text(object, "hash_ids");
    return mark && *mark == '\1' ? strtoll(mark + 1, NULL, 10) : -1;
}

static bool read_document(struct scanner *scanner, char **error)
{
    size_t first_line = scanner->line;
    if (peek(scanner) != '{')
        return fak_fail(error, "%zu: expected a JSON object, in UTF-8", first_line);
    fak_text_cut(&scanner->document, 0);
    scanner->object_count = 0;
    if (!take_document(scanner, error))
        return false;
    FAK_AUTO char *problem = NULL;
    const struct fak_text *text = &scanner->document;
    FAK_AUTO_JSON cJSON *json =
        fak_json_parse_lossy(text->bytes, size_without_space(text, text->size), &problem);
    if (!json)
        return fak_fail(error, "%zu:%s", first_line + strtoul(problem, NULL, 10) - 1,
                        strchr(problem, ' '));
    note_lines(json, scanner->object_lines);
    for (cJSON *member = json->child; member; member = member->next)
        for (char *letter = member->string; *letter; letter++)
            *letter = (char)tolower((unsigned char)*letter);
    return scanner->reader->on_document(scanner->reader->context, json, error);
}

static bool read_json(struct scanner *scanner, char **error)
{
    bool is_array = peek(scanner) == '[', ok = true;
    if (is_array)
        scanner->stream->at++;
    while (ok && (skip_between(scanner, is_array ? "," : ""), peek(scanner) >= 0)) {
        if (is_array && peek(scanner) == ']') {
            scanner->stream->at++;
            is_array = false;
        } else {
            ok = read_document(scanner, error);
        }
    }
    fak_text_free(&scanner->document);
    free(scanner->object_lines);
    ids_free(&scanner->ids);
    return ok && (!is_array || fak_fail(error, "%zu: the list has no closing ]", scanner->line));
}

bool documents_read(const char *path, const struct fak_text *text,
                    const struct document_reader *reader, char **error)
{
    AUTO_STREAM struct stream stream = {0};
    if (text && text->size)
        stream = (struct stream){text->bytes, text->bytes + text->size};
    else if (!text && !stream_open(&stream, path, error))
        return false;
    FAK_AUTO char *problem = NULL;
    struct scanner scanner = {.stream = &stream, .line = 1, .reader = reader};
    if (peek(&scanner) >= 0xFE)
        return fak_fail(error, "%s:1: this is UTF-16; save it in UTF-8", path);
    if (peek(&scanner) >= 0)
        stream.at += fak_bom_size(stream.at, (size_t)(stream.end - stream.at));
    while (peek(&scanner) > 0 && strchr(" \r\n", *stream.at))
        scanner.line += *stream.at++ == '\n';
    const char *first = stream.at;
    while (first < stream.end && isspace((unsigned char)*first))
        first++;
    bool ok;
    if (first == stream.end || *first == '{' || *first == '[') {
        skip_between(&scanner, "");
        ok = read_json(&scanner, &problem);
    } else {
        ok = table_read(&stream, scanner.line, &reader->table, &problem);
    }
    if (stream.broken)
        return fak_fail(error, "%s:%zu: the file is damaged or cut short: %s", path, scanner.line,
                        stream_damage(&stream));
    return ok || fak_fail(error, "%s:%s", path, problem);
}
