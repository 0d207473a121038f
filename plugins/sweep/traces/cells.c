#include "plugins/sweep/traces/cells.h"

#include <ctype.h>
#include <math.h>
#include <time.h>

#define DIGITS "0123456789"
#define NO_NUMBER "is no number"
#define NO_DATE "is no date with a time; write it like 2024-05-12 08:00:01.250"

enum {
    LONGEST_NUMBER = 40
};

/* The size of a mark that only ever separates thousands, or 0. */
static size_t spacer_at(const char *at)
{
    for (const char *const *mark = FAK_LIST(" ", "'", "\u00a0", "\u202f", "\u2019"); *mark; mark++)
        if (fak_starts_with(at, *mark))
            return strlen(*mark);
    return 0;
}

static char other_mark(char mark)
{
    return mark == '.' ? ',' : '.';
}

/* The decimal mark that the cell itself shows, by its use or by the other's; or 0, as for 1,250. */
static char shown_mark(const char *cell, const char *first, bool is_whole)
{
    const char *last = first;
    for (const char *at = first; at; at = strpbrk(at + 1, ".,"))
        last = at;
    if (first != last && *first == *last)
        return other_mark(*last);
    if (first != last || strlen(last) != 4 || strspn(last + 1, DIGITS) != 3 || *cell == '0' ||
        last == cell || last - cell > 3)
        return *last;
    if (is_whole && !fak_equal(last + 1, "000"))
        return other_mark(*last);
    return '\0';
}

/* Where no cell has shown it yet. Files with semicolons come with either mark. */
static char usual_mark(char separator, char seen, bool is_whole)
{
    if (separator == ';')
        return is_whole == (seen == '.') ? ',' : '\0';
    return separator == ',' || seen == '.' || is_whole ? '.' : '\0';
}

/* Numbers that show their own marks may differ in them, as long as no other rests on the file's. */
static const char *find_mark(const char *cell, const char *first, struct number_style *style,
                             bool is_whole, const char **place)
{
    char mark = shown_mark(cell, first, is_whole);
    style->is_mixed |= mark && style->mark && mark != style->mark;
    if (style->is_mixed && (style->was_needed || !mark))
        return "has another decimal mark than an earlier number, or one that is unclear; save the "
               "file without marks for thousands";
    style->was_needed |= !mark;
    if (!mark)
        mark = style->mark;
    if (!mark)
        mark = usual_mark(style->separator, *first, is_whole);
    style->mark = mark;
    *place = strchrnul(cell, mark);
    return mark ? NULL : "may have a decimal mark or a mark for thousands; save it with neither";
}

const char *cell_number(const char *cell, struct number_style *style, bool is_whole, double *number)
{
    char plain[LONGEST_NUMBER + 1], *out = plain;
    if (!*cell || strlen(cell) > LONGEST_NUMBER)
        return *cell ? NO_NUMBER : "is empty";
    const char *first = strpbrk(cell, ".,"), *mark = cell + strlen(cell);
    const char *problem = first ? find_mark(cell, first, style, is_whole, &mark) : NULL;
    if (problem)
        return problem;
    for (const char *at = cell; *at; at++) {
        size_t grouping = isdigit((unsigned char)*at) || at == mark ? 0
                          : strchr(".,", *at)                       ? 1
                                                                    : spacer_at(at);
        if (grouping && (at == cell || at > mark || strspn(at + grouping, DIGITS) != 3))
            return NO_NUMBER;
        if (grouping)
            at += grouping - 1;
        else
            *out++ = (char)(at == mark ? '.' : *at);
    }
    *out = '\0';
    if (!fak_parse_number(plain, number) || *number < 0)
        return NO_NUMBER " from 0 up";
    return is_whole && *number != floor(*number) ? "is no whole number" : NULL;
}

/* Where the day and the month may be swapped, there is a second format. */
static const struct {
    const char *format, *swapped;
} spellings[] = {
    {"%Y-%m-%d"},
    {"%Y/%m/%d"},
    {"%Y.%m.%d"},
    {"%m/%d/%Y", "%d/%m/%Y"},
    {"%m-%d-%Y", "%d-%m-%Y"},
    {"%d.%m.%Y"},
    {"%d-%b-%Y"},
    {"%d %b %Y"},
    {"%b %d, %Y"},
    {"%b %d %Y"},
    {"%d/%b/%Y"},
    {"%a, %d %b %Y"},
};

/* Returns what follows the date, or NULL. */
static const char *read_date(const char *cell, const char *format, double *seconds,
                             bool *has_short_year)
{
    struct tm date = {0};
    const char *rest = format ? strptime(cell, format, &date) : NULL;
    if (!rest || (fak_starts_with(format, "%Y") && strspn(cell, DIGITS) != 4))
        return NULL;
    *has_short_year = date.tm_year < 100 - 1900;
    date.tm_year += *has_short_year ? 2000 : 0;
    int day = date.tm_mday;
    time_t midnight = timegm(&date);
    if (date.tm_mday != day)
        return NULL;
    *seconds = (double)midnight;
    return rest;
}

/* Takes one or two digits, or gives -1. */
static int take_digits(const char **at)
{
    int value = -1;
    for (int i = 0; i < 2 && isdigit((unsigned char)**at); i++)
        value = (i ? 10 * value : 0) + *(*at)++ - '0';
    return value;
}

static bool take(const char **at, const char *word)
{
    bool is_there = strncasecmp(*at, word, strlen(word)) == 0;
    *at += is_there ? strlen(word) : 0;
    return is_there;
}

static const char *read_zone(const char *at, struct moment *moment, double *seconds)
{
    moment->has_zone = *at != '\0';
    if (!take(&at, "Z") && !take(&at, "UTC"))
        take(&at, "GMT");
    int sign = take(&at, "+") ? 1 : -take(&at, "-");
    int hours = sign ? take_digits(&at) : 0;
    int minutes = sign && (take(&at, ":") || isdigit((unsigned char)*at)) ? take_digits(&at) : 0;
    take(&at, " UTC");
    moment->is_utc = !hours && !minutes;
    *seconds -= sign * (3600 * hours + 60 * minutes);
    return *at || hours < 0 || minutes < 0 ? NO_DATE : NULL;
}

static const char *read_time(const char *at, struct moment *moment, double *seconds)
{
    at += strspn(at, " T,:_");
    int hour = take_digits(&at), minute = take(&at, ":") ? take_digits(&at) : -1;
    if (hour < 0 || hour > 24 || minute < 0 || minute > 59)
        return NO_DATE;
    if (!take(&at, ":"))
        return "has no seconds, as when a spreadsheet has saved it; use the original file";
    int second = take_digits(&at);
    double fraction = 0, scale = 1;
    if (take(&at, ".") || take(&at, ","))
        while (isdigit((unsigned char)*at))
            fraction += (*at++ - '0') * (scale /= 10);
    at += spacer_at(at);
    bool is_afternoon = take(&at, "PM") || take(&at, "p.m.");
    if (is_afternoon || take(&at, "AM") || take(&at, "a.m."))
        hour = hour % 12 + 12 * is_afternoon;
    *seconds = 3600 * hour + 60 * minute + second + fraction;
    return second < 0 || second > 60 ? NO_DATE : read_zone(at + strspn(at, " "), moment, seconds);
}

const char *cell_moment(const char *cell, size_t *spelling, struct moment *moment)
{
    *moment = (struct moment){NAN, NAN};
    for (size_t tries = FAK_COUNT(spellings); tries--;
         *spelling = (*spelling + 1) % FAK_COUNT(spellings)) {
        const char *swapped = spellings[*spelling].swapped,
                   *rest = read_date(cell, spellings[*spelling].format, &moment->month_first,
                                     &moment->has_short_year),
                   *other = read_date(cell, swapped, &moment->day_first, &moment->has_short_year);
        if (!rest && !other)
            continue;
        double seconds = 0;
        const char *problem = read_time(rest ? rest : other, moment, &seconds);
        moment->month_first += seconds;
        moment->day_first = swapped ? moment->day_first + seconds : moment->month_first;
        return problem;
    }
    if (!*cell)
        return "is empty";
    return strchr(cell, ':') && !cell[strspn(cell, DIGITS ":.,")]
               ? "has no date, as when a spreadsheet has saved it; use the original file"
               : NO_DATE;
}
