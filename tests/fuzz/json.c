/* What the strict pass accepts, spans and cJSON read alike, and the writer gives back. */
#include <math.h>

#include "fakrun/span.h"
#include "tests/fuzz/fuzz.h"

/* Returns whether every number is finite; the writer makes null of the others. */
static bool compare(struct fak_span span, const cJSON *tree)
{
    FAK_AUTO_TEXT struct fak_text text = {0};
    fak_span_decode(span, &text);
    HOLDS(fak_span_is_string(span) == !!cJSON_IsString(tree));
    HOLDS(!cJSON_IsString(tree) || fak_equal(fak_text_string(&text), tree->valuestring));
    HOLDS(!cJSON_IsNumber(tree) || fak_span_number(span, NAN) == tree->valuedouble);
    bool finite = isfinite(tree->valuedouble);
    struct fak_cursor cursor = {0};
    FAK_EACH (child, tree) {
        HOLDS(fak_span_next(span, &cursor));
        HOLDS(!child->string || fak_span_equals(cursor.key, child->string));
        finite &= compare(cursor.value, child);
    }
    HOLDS(!fak_span_next(span, &cursor));
    return finite;
}

int LLVMFuzzerTestOneInput(const char *bytes, size_t size)
{
    FAK_AUTO char *error = NULL;
    FAK_AUTO_JSON cJSON *tree = fak_json_parse(bytes, size, &error);
    FAK_AUTO_JSON cJSON *lossy = fak_json_parse_lossy(bytes, size, NULL);
    HOLDS(!tree != !error && (lossy || !tree));
    FAK_AUTO char *ended = fak_copy_bytes(bytes, size); /* spans rely on the NUL */
    struct fak_span span = fak_span_check(ended, size, NULL);
    HOLDS(span.at || !lossy);
    if (!tree || !compare(span, tree))
        return 0;
    FAK_AUTO char *written = size % 2 ? fak_json_compact(tree) : fak_json_pretty(tree);
    FAK_AUTO_JSON cJSON *again = fak_json_from(written);
    HOLDS(fak_json_equal(tree, again));
    return 0;
}
