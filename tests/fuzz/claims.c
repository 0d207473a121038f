/* The input is both a document and an authority. What is found in it lies within it. */
#include "core/tools/claims/claims.h"
#include "tests/fuzz/fuzz.h"

static void check_lines(const cJSON *findings, const char *text)
{
    double lines = 1;
    for (; *text; text++)
        lines += *text == '\n';
    FAK_EACH (finding, findings) {
        double line = fak_json_number(finding, "line", 0);
        HOLDS(line >= 1 && line <= lines && fak_json_text(finding, "text"));
    }
}

int LLVMFuzzerTestOneInput(const char *bytes, size_t size)
{
    FAK_AUTO char *text = fak_copy_bytes(bytes, size);
    FAK_AUTO_JSON cJSON *unlinked = NULL;
    FAK_AUTO_JSON cJSON *claims = document_claims(text, "A.md", size % 2, &unlinked);
    check_lines(claims, text);
    check_lines(unlinked, text);
    for (struct quantity number = {text}; quantity_next(text, number.at + number.size, &number);) {
        HOLDS(number.size && number.at >= text && number.at + number.size <= text + size);
        quantity_is(&number, 1, "ms");
    }
    FAK_AUTO char *error = NULL;
    AUTO_AUTHORITY struct authority authority = {path_holding(bytes, size)};
    bool read = authority_read(&authority, &error);
    HOLDS(read == !error);
    return 0;
}
