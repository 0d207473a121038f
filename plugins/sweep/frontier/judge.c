/* Which points no other beats in both throughput and interactivity, and which is best within an
 * SLO. */
#include <math.h>

#include "fakrun/display.h"
#include "plugins/sweep/frontier/frontier.h"

enum {
    MOST_LINES = 8, /* the chart has so many colours */
    MOST_LEADERS_NAMED = 6,
};

static bool beats(const struct candidate *a, const struct candidate *b)
{
    double more = a->throughput.value - b->throughput.value,
           faster = a->interactivity.value - b->interactivity.value;
    return more >= 0 && faster >= 0 && more + faster > 0;
}

/* By their intervals. Without one, nothing is clear. */
static bool is_clearly_above(struct fak_estimate a, struct fak_estimate b)
{
    return fak_statistic_subtract(&(struct fak_statistic){a}, &(struct fak_statistic){b})
               .estimate.low > 0;
}

static bool has_clearly_more(const struct candidate *a, const struct candidate *b)
{
    return !b->is_lower_bound && is_clearly_above(a->throughput, b->throughput);
}

static bool has_intervals(const struct candidate *candidate)
{
    return !isnan(candidate->throughput.low + candidate->interactivity.low);
}

static const char *standing_of(const struct field *field, const struct candidate *candidate)
{
    bool can_tell = has_intervals(candidate);
    for (const struct candidate *other = field->candidates;
         other < field->candidates + field->count; other++) {
        if (!beats(other, candidate))
            continue;
        if (has_clearly_more(other, candidate) ||
            is_clearly_above(other->interactivity, candidate->interactivity))
            return "no";
        can_tell &= has_intervals(other);
    }
    return candidate->is_on_frontier ? "yes"
           : can_tell                ? "no, but within noise"
                                     : "no, but an interval is missing";
}

/* A variable of the matrix may be the load itself. If it only has its name, it gets a prefix. */
static cJSON *labels_of(const struct candidate *candidate)
{
    cJSON *labels = fak_json("{}");
    FAK_EACH (label, candidate->configuration->labels) {
        const cJSON *load = fak_json_get(candidate->load, label->string);
        FAK_AUTO char *name = fak_format(
            "%s%s", load && !fak_json_equal(load, label) ? "matrix_" : "", label->string);
        fak_json_set(labels, name, fak_json_clone(label));
    }
    fak_json_merge(labels, candidate->load);
    return labels;
}

static void report(const struct field *field, const struct candidate *candidate,
                   struct fak_metric metric, struct fak_estimate estimate)
{
    FAK_AUTO_JSON cJSON *labels = labels_of(candidate);
    FAK_AUTO const char **list = fak_alloc(2 * fak_json_size(labels) + 1, sizeof *list);
    size_t count = 0;
    FAK_EACH (label, labels) {
        list[count++] = label->string;
        list[count++] = label->valuestring;
    }
    metric.size = sizeof metric;
    metric.labels = list;
    metric.unquotable |= !field->is_quotable;
    fak_report(field->host, &metric, estimate);
}

static bool meets_slo(const struct field *field, const struct candidate *candidate)
{
    return !candidate->is_overloaded &&
           candidate->attainment >= field->host->given->number("attainment");
}

static int by_throughput(const void *left, const void *right)
{
    const struct candidate *a = *(const struct candidate *const *)left,
                           *b = *(const struct candidate *const *)right;
    if (a->throughput.value != b->throughput.value)
        return a->throughput.value > b->throughput.value ? -1 : 1;
    return (a > b) - (a < b);
}

/* Each configuration stands at its best point within the SLO. Returns those that the first is not
 * clearly above. */
static size_t find_leaders(const struct field *field, const struct candidate **ranked,
                           const struct candidate **leaders)
{
    FAK_AUTO bool *is_placed = fak_alloc(field->configuration_count, sizeof *is_placed);
    size_t count = 0;
    for (size_t i = 0; i < field->count; i++) {
        bool *placed = &is_placed[ranked[i]->configuration - field->configurations];
        if (*placed || !meets_slo(field, ranked[i]))
            continue;
        *placed = true;
        if (!count || !has_clearly_more(leaders[0], ranked[i]))
            leaders[count++] = ranked[i];
    }
    return count;
}

static char *sentence_on(const struct candidate **leaders, size_t count, bool is_tie,
                         const char *names)
{
    if (!count)
        return fak_copy("No configuration met the SLO at any of these loads.");
    if (count == 1)
        return fak_format("Within the SLO, the best configuration reaches {}: %s.", names);
    if (is_tie)
        return fak_format("Within the SLO, %zu configurations tie for the best, at about {}: %s.",
                          count, names);
    FAK_AUTO_JSON cJSON *labels = labels_of(leaders[0]);
    FAK_AUTO char *first = labels_text(labels);
    return fak_format(
        "Within the SLO, the highest throughput measured was {}, with %s. Some points "
        "have no interval, so its lead is not proven.",
        first);
}

static void put_finding(const struct field *field, const char *sentence, const char *metric)
{
    FAK_AUTO char *whole =
        fak_format("%s%s", sentence, field->left_out ? " That leaves out what did not pass." : "");
    field->host->finding(FAK_FINDING(whole, FAK_LIST(metric), .weight = FAK_DECISION));
}

static void present_leaders(const struct field *field, size_t count, const char *sentence)
{
    const struct fak_verify *host = field->host;
    FAK_AUTO char *slo = slo_in_words(slo_of(host->given, ""), host->given->number("attainment"));
    for (size_t i = 0; i < field->count && !count; i++) {
        if (isnan(field->candidates[i].attainment)) {
            host->slo(FAK_SLO_UNKNOWN, slo, "Some replies have no time per token to hold to it");
            return;
        }
    }
    put_finding(field, sentence,
                !count       ? NULL
                : count == 1 ? "best_throughput"
                             : "tied_throughput");
    host->slo(count ? FAK_SLO_MET : FAK_SLO_MISSED, slo,
              count ? "It held for the best configuration" : "No configuration met it");
}

/* Without an SLO, the two ends of the frontier are all that can be said. */
static void present_ends(const struct field *field, const struct candidate **ranked)
{
    const struct candidate *quickest = ranked[0];
    for (size_t i = 0; i < field->count; i++)
        quickest =
            ranked[i]->interactivity.value > quickest->interactivity.value ? ranked[i] : quickest;
    FAK_AUTO_JSON cJSON *most = labels_of(ranked[0]);
    FAK_AUTO_JSON cJSON *fastest = labels_of(quickest);
    FAK_AUTO char *most_text = labels_text(most);
    FAK_AUTO char *fastest_text = labels_text(fastest);
    FAK_AUTO char *sentence = fak_format("The highest measured throughput%s was with %s, and the "
                                         "highest speed for each user with %s%s. "
                                         "Set an SLO to have the best configuration named.",
                                         field->per_gpu ? " per GPU" : "", most_text, fastest_text,
                                         field->is_quotable ? "" : " (not quotable)");
    put_finding(field, sentence, NULL);
}

static void name_the_best(const struct field *field, const struct candidate **ranked,
                          const char *slo)
{
    const struct fak_verify *host = field->host;
    FAK_AUTO const struct candidate **leaders = fak_alloc(field->count, sizeof(struct candidate *));
    FAK_AUTO_TEXT struct fak_text names = {0};
    size_t count = find_leaders(field, ranked, leaders);
    bool all_have_intervals = true;
    for (size_t i = 0; i < count; i++) {
        all_have_intervals &= !isnan(leaders[i]->throughput.low);
        FAK_AUTO_JSON cJSON *labels = labels_of(leaders[i]);
        FAK_AUTO char *text = labels_text(labels);
        if (i < MOST_LEADERS_NAMED)
            fak_text_item(&names, "; ", "%s", text);
        report(field, leaders[i],
               (struct fak_metric){.name = count == 1 ? "best_throughput" : "tied_throughput",
                                   .unit = field->per_gpu ? "tok/s/GPU" : "tok/s",
                                   .better = FAK_HIGHER,
                                   .headline = i < MOST_LEADERS_NAMED,
                                   .is_lower_bound = leaders[i]->is_lower_bound},
               leaders[i]->throughput);
    }
    double percent = 100 * host->given->number("attainment");
    FAK_AUTO char *sentence = sentence_on(leaders, count, all_have_intervals, names.bytes);
    present_leaders(field, count, sentence);
    if (!count)
        host->note("no configuration has %s for %g%% of the requests, at any of these loads", slo,
                   percent);
    else if (count == 1)
        host->note("the best configuration with %s for %g%% of the requests is %s", slo, percent,
                   names.bytes);
    else
        host->note("the leaders can't be told apart: with %s for %g%% of the requests, %s (%s). "
                   "More repeats or longer points may separate them",
                   slo, percent,
                   all_have_intervals ? "they are within noise of each other"
                                      : "some have no interval",
                   names.bytes);
    if (count == 1 &&
        fak_wilson((size_t)round(leaders[0]->attainment * (double)leaders[0]->requests),
                   leaders[0]->requests)
                    .low *
                100 <
            percent)
        host->note("its %zu requests are too few to prove that share; a capacity rung runs until "
                   "that is clear",
                   leaders[0]->requests);
}

static char *reading_of(struct fak_estimate estimate, bool is_lower_bound)
{
    if (isnan(estimate.low + estimate.high))
        return fak_format("%s%s", is_lower_bound ? "at least " : "",
                          fak_figure(estimate.value).text);
    return fak_format("%s [%s, %s]", fak_figure(estimate.value).text, fak_figure(estimate.low).text,
                      fak_figure(estimate.high).text);
}

static void show_row(const struct field *field, const struct candidate *candidate, bool has_cost,
                     bool has_slo)
{
    FAK_AUTO char *load = labels_text(candidate->load);
    FAK_AUTO char *throughput = reading_of(candidate->throughput, candidate->is_lower_bound);
    FAK_AUTO char *speed = reading_of(candidate->interactivity, false);
    FAK_AUTO_JSON cJSON *row = fak_json("[%s, %s, %s, %s, %s]", candidate->configuration->title,
                                        load, throughput, speed, standing_of(field, candidate));
    if (has_cost)
        fak_json_push(row, fak_json("%s", fak_figure_of(candidate->cost, "value").text));
    FAK_AUTO char *share = fak_format("%g%%", floor(candidate->attainment * 1e4 + 1e-6) / 100);
    if (has_slo)
        fak_json_push_format(row, "%s (%s)", meets_slo(field, candidate) ? "yes" : "no",
                             candidate->is_overloaded       ? "its queue grows"
                             : isnan(candidate->attainment) ? "not known"
                                                            : share);
    FAK_AUTO const char **cells = fak_json_argv(row);
    field->host->row(cells);
}

/* The frontier comes first, from the highest throughput down. */
static void show_table(const struct field *field, const struct candidate **ranked, bool has_slo)
{
    bool has_cost = false;
    for (size_t i = 0; i < field->count; i++)
        has_cost |= ranked[i]->cost != NULL;
    FAK_AUTO_JSON cJSON *headings =
        fak_json("['configuration', 'load', %s, 'tok/s per user', 'on the frontier']",
                 field->per_gpu ? "tok/s per GPU" : "tok/s");
    fak_json_push_unique(headings, has_cost ? "cost per million output tokens" : NULL);
    fak_json_push_unique(headings, has_slo ? "meets the SLO" : NULL);
    FAK_AUTO const char **cells = fak_json_argv(headings);
    field->host->table("Output throughput and median interactivity, with 95% intervals", cells);
    for (int on = 1; on >= 0; on--)
        for (size_t i = 0; i < field->count; i++)
            if (ranked[i]->is_on_frontier == on)
                show_row(field, ranked[i], has_cost, has_slo);
}

/* Each configuration is a line. With too many, only the frontier is, and the rest are dots. */
static void show_chart(const struct field *field, const struct candidate **ranked)
{
    const struct fak_verify *host = field->host;
    bool is_crowded = field->configuration_count > MOST_LINES;
    host->chart(
        FAK_CHART(.title = "Throughput against interactivity, by configuration",
                  .x_title = "Tokens/s for each user, at the median",
                  .y_title = field->per_gpu ? "Output tokens/s for each GPU" : "Output tokens/s"));
    for (size_t i = 0; i < field->count; i++) {
        const struct candidate *candidate = is_crowded ? ranked[i] : &field->candidates[i];
        const char *load = fak_json_text(
            candidate->load, fak_json_get(candidate->load, "rate") ? "rate" : "concurrency");
        if (!is_crowded)
            fak_plot(host, candidate->configuration->title, candidate->is_on_frontier ? load : NULL,
                     candidate->interactivity, candidate->throughput);
        else if (candidate->is_on_frontier)
            fak_plot(host, "the frontier", NULL, candidate->interactivity, candidate->throughput);
        else
            host->plot(FAK_POINT(.x = candidate->interactivity.value,
                                 .y = candidate->throughput.value, .in_background = true));
    }
}

static void rank(struct field *field)
{
    struct slo slo = slo_of(field->host->given, "");
    FAK_AUTO char *limits = slo_text(slo);
    FAK_AUTO const struct candidate **ranked = fak_alloc(field->count, sizeof(struct candidate *));
    size_t doubtful = 0;
    for (size_t i = 0; i < field->count; i++) {
        struct candidate *candidate = &field->candidates[i];
        candidate->is_on_frontier = true;
        for (size_t other = 0; other < field->count; other++)
            candidate->is_on_frontier &= !beats(&field->candidates[other], candidate);
        doubtful += !candidate->is_quotable;
        ranked[i] = candidate;
    }
    qsort(ranked, field->count, sizeof(struct candidate *), by_throughput);
    show_table(field, ranked, slo_is_set(slo));
    show_chart(field, ranked);
    field->is_quotable = engines_are_comparable(field) && !doubtful;
    if (slo_is_set(slo))
        name_the_best(field, ranked, limits);
    else if (field->count)
        present_ends(field, ranked);
    for (size_t i = 0; i < field->count; i++)
        report(field, &field->candidates[i],
               (struct fak_metric){.name = "on_frontier", .better = FAK_HIGHER},
               (struct fak_estimate){field->candidates[i].is_on_frontier, NAN, NAN});
    if (doubtful)
        field->host->note("%zu of the points %s, so the ranking is not quotable either", doubtful,
                          doubtful == 1 ? "is not quotable or speculates on filler"
                                        : "are not quotable or speculate on filler");
    if (!field->per_gpu)
        field->host->note("no arm states its gpus, so this is each server's whole throughput");
}

int frontier_verify(const struct fak_verify *host)
{
    if (!FAK_HAS(host->sealed, gathered))
        return host->given->fail("this fakrun is too old for the frontier");
    FAK_AUTO_JSON cJSON *gathered = fak_json_from(host->sealed->gathered);
    __attribute__((cleanup(field_free))) struct field field = {host};
    if (field_read(&field, gathered))
        rank(&field);
    return 0;
}
