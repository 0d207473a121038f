#include "kernels/adjudicator/disguise.h"

#include <ctype.h>

static void add_pattern(cJSON *patterns, struct fak_text *pattern)
{
    fak_json_push_unique(patterns, pattern->bytes);
    fak_text_free(pattern);
}

/* The digits that the phrase alone decides, when it starts `shift` bytes into a group of three. */
static void add_base64(cJSON *patterns, const char *phrase, size_t shift)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    struct fak_text pattern = {0};
    for (size_t bit = (6 - 8 * shift % 6) % 6; bit + 6 <= 8 * strlen(phrase); bit += 6) {
        unsigned pair = (unsigned)phrase[bit / 8] << 8 | (unsigned)phrase[bit / 8 + 1];
        char digit = digits[pair >> (10 - bit % 8) & 63];
        fak_text_printf(&pattern, "%s%c", digit == '+' ? "\\" : "", digit);
    }
    add_pattern(patterns, &pattern);
}

void fak_add_disguises(cJSON *patterns, const char *phrase)
{
    struct fak_text pattern = {0};
    fak_text_put(&pattern, "(?i)");
    for (size_t i = strlen(phrase); i--;)
        fak_text_add(&pattern, &phrase[i], 1);
    add_pattern(patterns, &pattern);

    fak_text_printf(&pattern, "(?i)%c", *phrase);
    for (const char *at = phrase + 1; *at; at++)
        if (*at != ' ')
            fak_text_printf(&pattern, "%s%c", at[-1] == ' ' ? " {1,3}" : " ", *at);
    add_pattern(patterns, &pattern);

    FAK_AUTO char *cased = fak_copy(phrase);
    for (size_t capitals = 0; capitals <= 1; capitals++) {
        *cased = (char)(capitals ? toupper((unsigned char)*phrase) : *phrase);
        for (size_t shift = 0; shift < 3; shift++)
            add_base64(patterns, cased, shift);
    }
}
