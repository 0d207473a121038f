#include <math.h>
#include <stdio.h>

#include "fakrun/json.h"

enum {
    COMPACT = -1
};

void fak_json_write_string(struct fak_text *out, const char *bytes, size_t size)
{
    static const char special[] = "\"\\\n\r\t", letters[] = "\"\\nrt";
    const char *end = bytes + size, *written = bytes;
    fak_text_put(out, "\"");
    for (const char *at = bytes; at < end;) {
        unsigned char byte = (unsigned char)*at;
        size_t length = byte < 0x80 ? 1 : fak_utf8_length(at, (size_t)(end - at));
        if (length && byte >= 0x20 && byte != '"' && byte != '\\' && byte != 0x7F) {
            at += length;
            continue;
        }
        fak_text_add(out, written, (size_t)(at - written));
        const char *named = byte ? strchr(special, byte) : NULL;
        if (named)
            fak_text_add(out, (const char[]){'\\', letters[named - special]}, 2);
        else if (length)
            fak_text_printf(out, "\\u%04x", byte);
        else
            fak_text_add_utf8(out, 0xFFFD);
        written = ++at;
    }
    fak_text_add(out, written, (size_t)(end - written));
    fak_text_put(out, "\"");
}

/* `units` / 10^`places`, without trailing zeros. */
static void write_decimal(struct fak_text *out, double units, int places)
{
    char digits[24], *const end = digits + sizeof digits, *start = end;
    uint64_t rest = (uint64_t)fabs(units);
    for (; places && rest % 10 == 0; places--)
        rest /= 10;
    for (; rest || places >= 0; rest /= 10) {
        *--start = (char)('0' + rest % 10);
        if (--places == 0)
            *--start = '.';
    }
    if (units < 0)
        *--start = '-';
    fak_text_add(out, start, (size_t)(end - start));
}

/* The fewest digits that read back as the same number. Most have few, and need no printf. */
static void write_number(struct fak_text *out, double number)
{
    double millionths = rint(number * 1e6);
    if (fabs(number) <= 0x1p53 && number == floor(number)) {
        write_decimal(out, number, 0);
    } else if (fabs(number) >= 1e-4 && fabs(number) < 1e9 && millionths / 1e6 == number) {
        write_decimal(out, millionths, 6);
    } else {
        char digits[32] = "null";
        for (int precision = 15;
             isfinite(number) && precision <= 17 && strtod(digits, NULL) != number; precision++)
            snprintf(digits, sizeof digits, "%.*g", precision, number);
        fak_text_put(out, digits);
    }
}

static bool holds_only_numbers(const cJSON *array)
{
    FAK_EACH (item, array)
        if (!cJSON_IsNumber(item))
            return false;
    return true;
}

static void write_value(struct fak_text *out, const cJSON *json, int depth);

static void write_container(struct fak_text *out, const cJSON *json, int depth)
{
    bool object = cJSON_IsObject(json);
    bool spread = depth != COMPACT && json->child && (object || !holds_only_numbers(json));
    fak_text_put(out, object ? "{" : "[");
    FAK_EACH (item, json) {
        if (item != json->child)
            fak_text_put(out, depth == COMPACT || spread ? "," : ", ");
        if (spread)
            fak_text_printf(out, "\n%*s", 2 * depth + 2, "");
        if (object) {
            fak_json_write_string(out, item->string, strlen(item->string));
            fak_text_put(out, depth == COMPACT ? ":" : ": ");
        }
        write_value(out, item, depth == COMPACT ? COMPACT : depth + 1);
    }
    if (spread)
        fak_text_printf(out, "\n%*s", 2 * depth, "");
    fak_text_put(out, object ? "}" : "]");
}

static void write_value(struct fak_text *out, const cJSON *json, int depth)
{
    if (!json || cJSON_IsNull(json))
        fak_text_put(out, "null");
    else if (cJSON_IsBool(json))
        fak_text_put(out, cJSON_IsTrue(json) ? "true" : "false");
    else if (cJSON_IsNumber(json))
        write_number(out, json->valuedouble);
    else if (cJSON_IsString(json))
        fak_json_write_string(out, json->valuestring, strlen(json->valuestring));
    else
        write_container(out, json, depth);
}

void fak_json_write(struct fak_text *out, const cJSON *json)
{
    write_value(out, json, COMPACT);
}

char *fak_json_compact(const cJSON *json)
{
    struct fak_text out = {0};
    fak_json_write(&out, json);
    return fak_text_take(&out);
}

char *fak_json_pretty(const cJSON *json)
{
    struct fak_text out = {0};
    write_value(&out, json, 0);
    fak_text_put(&out, "\n");
    return fak_text_take(&out);
}
