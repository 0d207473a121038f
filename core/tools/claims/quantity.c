#include <ctype.h>
#include <math.h>

#include "core/tools/claims/claims.h"

/* Units of one `kind` convert. "tok/s" stands before "tok", which starts it. */
static const struct unit {
    const char *kind;
    double factor;
    const char *spellings[5]; /* ended by NULL */
} units[] = {
    {"time", 1e-9, {"ns", "nanoseconds"}},
    {"time", 1e-6, {"us", "\xC2\xB5s", "\xCE\xBCs", "microseconds"}},
    {"time", 1e-3, {"ms", "msec", "milliseconds"}},
    {"time", 1, {"s", "sec", "second", "seconds"}},
    {"time", 60, {"min", "minutes"}},
    {"time", 3600, {"h", "hour", "hours"}},
    {"time", 86400, {"days"}},
    {"ratio", 0.01, {"%", "percent"}},
    {"ratio", 1, {"x", "\xC3\x97", "times"}},
    {"token rate", 1, {"tps", "tok/s", "tokens/s"}},
    {"request rate", 1, {"req/s", "requests/s"}},
    {"tokens", 1, {"tok", "tokens"}},
    {"size", 1, {"bytes"}},
    {"size", 1e3, {"kB"}},
    {"size", 1e6, {"MB"}},
    {"size", 1e9, {"GB"}},
    {"size", 1e12, {"TB"}},
    {"size", 0x1p10, {"KiB"}},
    {"size", 0x1p20, {"MiB"}},
    {"size", 0x1p30, {"GiB"}},
};

static const struct unit *unit_at(const char *at, const char **spelling)
{
    for (size_t i = 0; i < FAK_COUNT(units); i++)
        for (size_t j = 0; (*spelling = units[i].spellings[j]); j++)
            if (fak_starts_with(at, *spelling) && !isalnum((unsigned char)at[strlen(*spelling)]))
                return &units[i];
    return NULL;
}

static size_t space_at(const char *at)
{
    for (const char *const *space =
             FAK_LIST(" ", "&nbsp;", "\xC2\xA0", "\xE2\x80\xAF", "\xE2\x80\x89");
         *space; space++)
        if (fak_starts_with(at, *space))
            return strlen(*space);
    return 0;
}

static size_t digits_at(const char *at)
{
    return strspn(at, "0123456789");
}

/* Reads 1,234.5, 1.2e-05 or 1.1M, and returns what follows. */
static const char *read_number(const char *at, struct quantity *quantity)
{
    FAK_AUTO_TEXT struct fak_text plain = {0};
    int decimals = 0;
    do {
        at += *at == ',';
        fak_text_add(&plain, at, digits_at(at));
        at += digits_at(at);
    } while (*at == ',' && digits_at(at + 1) == 3 && *plain.bytes != '0');
    if (*at == '.' && digits_at(at + 1)) {
        decimals = (int)digits_at(at + 1);
        fak_text_add(&plain, at, (size_t)decimals + 1);
        at += decimals + 1;
    }
    double scale = 1;
    if (*at == 'e' && digits_at(at + 1 + (at[1] == '-' || at[1] == '+'))) {
        char *end;
        scale = pow(10, (double)strtol(at + 1, &end, 10));
        at = end;
    } else if (*at && strchr("kKM", *at) && !isalnum((unsigned char)at[1])) {
        scale = *at++ == 'M' ? 1e6 : 1e3;
    }
    quantity->value = strtod(plain.bytes, NULL) * scale;
    quantity->half_step = 0.5 * pow(10, -decimals) * scale;
    return at;
}

static bool is_inside_word(const char *text, const char *at)
{
    if (at == text)
        return false;
    return isalnum((unsigned char)at[-1]) ||
           (at - text > 1 && strchr("._", at[-1]) && isalnum((unsigned char)at[-2]));
}

static bool is_ordinal_ending(const char *at)
{
    for (const char *const *ending = FAK_LIST("st", "nd", "rd", "th"); *ending; ending++)
        if (fak_starts_with(at, *ending) && !isalpha((unsigned char)at[2]))
            return true;
    return false;
}

/* The size of a minus sign before a number. A dash between two numbers is a range. */
static size_t minus_before(const char *text, const char *at)
{
    if (at - text >= 3 && fak_starts_with(at - 3, "\xE2\x88\x92"))
        return 3;
    return at > text && at[-1] == '-' && (at - 1 == text || !isalnum((unsigned char)at[-2]));
}

bool quantity_next(const char *text, const char *from, struct quantity *quantity)
{
    for (const char *at = from; *at; at++) {
        bool starts = isdigit((unsigned char)*at) || (*at == '.' && isdigit((unsigned char)at[1]));
        if (!starts || is_inside_word(text, at))
            continue;
        const char *end = read_number(at, quantity), *label = end + space_at(end);
        quantity->unit = unit_at(label, &quantity->spelling);
        bool hyphenated = at - text > 1 && at[-1] == '-' && isalpha((unsigned char)at[-2]);
        if (!quantity->unit && (hyphenated || is_ordinal_ending(end)))
            continue;
        quantity->suffix_size = 0;
        while (!quantity->unit && isalpha((unsigned char)end[quantity->suffix_size]))
            quantity->suffix_size++;
        end = quantity->unit ? label + strlen(quantity->spelling) : end + quantity->suffix_size;
        size_t minus = minus_before(text, at);
        quantity->value *= minus ? -1 : 1;
        quantity->at = at - minus;
        quantity->size = (size_t)(end - quantity->at);
        return true;
    }
    return false;
}

bool quantity_is_near(const struct quantity *quantity, double value, double slack, const char *unit)
{
    const char *spelling;
    const struct unit *ours = unit_at(unit, &spelling), *theirs = quantity->unit;
    if (quantity->suffix_size && strncmp(quantity->at + quantity->size - quantity->suffix_size,
                                         unit, quantity->suffix_size) != 0)
        return false;
    if (!fak_equal(spelling, unit))
        ours = NULL;
    if (theirs && ours && !fak_equal(ours->kind, theirs->kind))
        return false;
    if (theirs && !ours && !fak_equal(theirs->kind, "tokens") &&
        !fak_starts_with(unit, quantity->spelling) && (*unit || !fak_equal(theirs->kind, "ratio")))
        return false;
    double scale = theirs && (ours || !*unit) ? (ours ? ours->factor : 1) / theirs->factor : 1;
    return fabs(value * scale - quantity->value) <=
           (quantity->half_step + slack * scale) * (1 + 1e-9);
}

bool quantity_is(const struct quantity *quantity, double value, const char *unit)
{
    return quantity_is_near(quantity, value, 0, unit);
}
