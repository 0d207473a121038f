/* Azure's and BurstGPT's CSV files: each row is a request with a time and two lengths. */
#include <math.h>

#include "plugins/sweep/traces/formats.h"

#define TIME_TITLE "Timestamp"
#define UNROUNDED_BYTES 15
#define HALF_A_YEAR_S 1.6e7

static const struct timetable_format {
    const char *in, *out;
    bool counts_seconds; /* else its times are dates */
    bool lists_failures; /* as rows without output */
} formats[] = {
    {"ContextTokens", "GeneratedTokens"},
    {"Request tokens", "Response tokens", true, true},
};

bool timetable_is_header(void *context, const struct table_row *row)
{
    struct timetable_reading *table = &((struct reading *)context)->table;
    table->time = table_column(row, TIME_TITLE);
    for (size_t i = 0; i < FAK_COUNT(formats) && table->time >= 0 && !table->format; i++) {
        table->in = table_column(row, formats[i].in);
        table->out = table_column(row, formats[i].out);
        table->format = table->in >= 0 && table->out >= 0 ? &formats[i] : NULL;
    }
    return table->format;
}

static bool refuse_cell(const struct table_row *row, int column, const char *title,
                        const char *problem, char **error)
{
    const char *cell = table_cell(row, column);
    return *cell ? fak_fail(error, "%zu: %s \"%.40s\" %s", row->line, title, cell, problem)
                 : fak_fail(error, "%zu: %s %s", row->line, title, problem);
}

static bool read_length(const struct table_row *row, int column, const char *title,
                        uint32_t *tokens, char **error)
{
    double number = 0;
    const char *problem = cell_number(table_cell(row, column), row->style, true, &number);
    if (problem || number > MAX_PROMPT_TOKENS)
        return refuse_cell(row, column, title, fak_or(problem, "is over 16,000,000"), error);
    *tokens = (uint32_t)number;
    return true;
}

/* In place of a date, a number's size tells its unit, if it counts from 1970. */
static const char *read_moment(struct timetable_reading *table, const struct table_row *row,
                               struct moment *moment)
{
    const char *cell = table_cell(row, table->time);
    if (strchr(cell, ':') || !*cell || (!table->format->counts_seconds && strpbrk(cell + 1, "/-")))
        return cell_moment(cell, &table->spelling, moment);
    if (strcasestr(cell, "e+") && strlen(cell) < UNROUNDED_BYTES)
        return "has been rounded, as by a spreadsheet; use the original file";
    double seconds = 0;
    const char *problem = cell_number(cell, row->style, false, &seconds);
    for (int unit = 0; unit < 3 && !table->format->counts_seconds && seconds > MAX_SECONDS; unit++)
        seconds /= 1000;
    *moment = (struct moment){seconds, seconds, .is_utc = true};
    if (!problem && !table->format->counts_seconds && seconds < MAX_SECONDS / 4)
        return "is a number whose unit is unknown; write the times as dates, like "
               "2024-05-12 08:00:01.250";
    return !problem && seconds > MAX_SECONDS ? "is over 4e9 seconds" : problem;
}

/* Until a row tells whether days or months come first, both readings are kept. */
static const char *add_arrival(struct timetable_reading *table, struct timetable *timetable,
                               struct arrival arrival, struct moment moment)
{
    table->no_month_first |= isnan(moment.month_first);
    table->no_day_first |= isnan(moment.day_first);
    table->any_offset |= !moment.is_utc;
    table->any_without_zone |= !moment.has_zone;
    if (table->no_month_first && table->no_day_first)
        return "has its day and month in another order than an earlier row";
    if (table->any_offset && table->any_without_zone)
        return "differs from an earlier row in having a time zone; give every row one, or none";
    double known = isnan(moment.day_first) ? moment.month_first : moment.day_first;
    if (moment.has_short_year && timetable->count && fabs(known - table->last) > HALF_A_YEAR_S &&
        !(fabs(moment.month_first - timetable->arrivals[timetable->count - 1].t) < HALF_A_YEAR_S))
        return "may have its year first or last; write the year with four digits";
    table->last = known;
    if (timetable->count == MAX_TIMETABLE_ROWS)
        return "is past the limit of 100,000,000 rows; split the file";
    if (!table->day_first && moment.day_first != moment.month_first)
        for (size_t i = 0, count = 0; i < timetable->count; i++)
            *FAK_PUSH(table->day_first, count) = timetable->arrivals[i].t;
    size_t count = timetable->count;
    if (table->day_first || moment.day_first != moment.month_first)
        *FAK_PUSH(table->day_first, count) = moment.day_first;
    arrival.t = moment.month_first;
    *FAK_PUSH(timetable->arrivals, timetable->count) = arrival;
    return NULL;
}

bool timetable_read_row(void *context, const struct table_row *row, char **error)
{
    struct reading *reading = context;
    struct timetable_reading *table = &reading->table;
    struct arrival arrival = {0};
    struct moment moment;
    const char *problem = read_moment(table, row, &moment);
    if (problem)
        return refuse_cell(row, table->time, TIME_TITLE, problem, error);
    if (!read_length(row, table->in, table->format->in, &arrival.in, error) ||
        !read_length(row, table->out, table->format->out, &arrival.out, error))
        return false;
    if (!arrival.in || (!arrival.out && table->format->lists_failures))
        reading->corpus->failed++;
    else if (!fits_context(reading->corpus, arrival.in, arrival.out))
        reading->corpus->too_long++;
    else
        problem = add_arrival(table, &table->timetable, arrival, moment);
    return !problem || refuse_cell(row, table->time, TIME_TITLE, problem, error);
}

static int by_time(const void *left, const void *right)
{
    const struct arrival *a = left, *b = right;
    if (a->t != b->t)
        return a->t < b->t ? -1 : 1;
    return a->in != b->in ? (a->in > b->in) - (a->in < b->in)
                          : (a->out > b->out) - (a->out < b->out);
}

/* Within one day, the order of day and month makes no difference. */
static bool choose_reading(struct timetable_reading *table)
{
    struct arrival *arrivals = table->timetable.arrivals;
    for (size_t i = 0; table->day_first && !table->no_day_first && i < table->timetable.count;
         i++) {
        double apart = arrivals[i].t - arrivals->t - (table->day_first[i] - *table->day_first);
        if (table->no_month_first)
            arrivals[i].t = table->day_first[i];
        else if (fabs(apart) > 1)
            return false;
    }
    return true;
}

bool timetable_finish(struct reading *reading, const char *path, char **error)
{
    struct corpus *corpus = reading->corpus;
    struct timetable *timetable = &reading->table.timetable;
    bool is_clear = choose_reading(&reading->table), is_sorted = true;
    free(reading->table.day_first);
    if (!is_clear || !timetable->count) {
        free(timetable->arrivals);
        return is_clear || fak_fail(error,
                                    "%s: its dates may have the day or the month first; write "
                                    "them like 2024-05-12",
                                    path);
    }
    for (size_t i = 1; i < timetable->count; i++)
        is_sorted &= timetable->arrivals[i - 1].t <= timetable->arrivals[i].t;
    if (!is_sorted)
        qsort(timetable->arrivals, timetable->count, sizeof *timetable->arrivals, by_time);
    for (size_t i = timetable->count; i--;) /* to the microsecond, which a date's double holds */
        timetable->arrivals[i].t =
            round((timetable->arrivals[i].t - timetable->arrivals->t) * 1e6) / 1e6;
    *FAK_PUSH(corpus->timetables, corpus->timetable_count) = *timetable;
    return true;
}
