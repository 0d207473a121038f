/* For each request of a session: the part of its prompt that the session had sent before, beside
 * the part that the server says it had in its cache. */
#include <math.h>

#include "fakrun/display.h"
#include "plugins/sweep/diagnosis/diagnosis.h"

#define SLACK_TOKENS 8.0 /* a template ends a prompt otherwise than it ends an earlier turn */
#define SLACK_SHARE 0.01 /* and the place of a token in filler is known only so well */
#define LARGEST_GUESS 128
#define NOTABLE_EFFICIENCY 0.9

enum {
    VALUES_FOR_A_BLOCK = 4, /* the fewest different counts whose common divisor is believed */
    FEWEST_FOR_A_COST = 12,
    MOST_GROUPS = 64,
};

static uint64_t divisor_of(uint64_t a, uint64_t b)
{
    return b ? divisor_of(b, a % b) : a;
}

/* An engine caches whole blocks, so every count is a multiple of their size. */
static double block_from_counts(const struct point_samples *samples)
{
    double seen[VALUES_FOR_A_BLOCK];
    size_t different = 0;
    uint64_t divisor = 0;
    for (size_t i = 0; i < samples->ok; i++) {
        double cached = samples->rows[i].timing.cached_tokens;
        bool is_new = cached >= 1 && cached <= MAX_PROMPT_TOKENS;
        divisor = is_new ? divisor_of((uint64_t)cached, divisor) : divisor;
        for (size_t at = 0; at < different; at++)
            is_new &= seen[at] != cached;
        if (is_new && different < VALUES_FOR_A_BLOCK)
            seen[different++] = cached;
    }
    return !divisor
               ? 1
               : (double)(different == VALUES_FOR_A_BLOCK ? divisor
                                                          : divisor_of(divisor, LARGEST_GUESS));
}

struct ledger ledger_of(const struct diagnosis *diagnosis)
{
    const struct point_samples *samples = diagnosis->samples;
    double told = 0, zeros = 0, cached = 0, hits = counter_rise(samples, "cache_hits", "prefill");
    for (size_t i = 0; i < samples->ok; i++) {
        told += !isnan(samples->rows[i].timing.cached_tokens);
        zeros += samples->rows[i].timing.cached_tokens == 0;
        cached += fmax(samples->rows[i].timing.cached_tokens, 0);
    }
    double moved = counter_rise(samples, "transferred_tokens", "decode");
    struct ledger ledger = {diagnosis->servers.block_size >= 1 ? diagnosis->servers.block_size
                                                               : block_from_counts(samples),
                            zeros == 0};
    if (told == 0)
        ledger.withheld = "the replies have no cached_tokens; vLLM sends it with "
                          "--enable-prompt-tokens-details, and SGLang with --enable-cache-report";
    else if (cached < hits / 2 && samples->ok == samples->sent)
        ledger.withheld = "the replies tell of far fewer cached tokens than the engine counted";
    else if (diagnosis->servers.in_second[PREFILL] && moved > 0 && cached > hits + moved / 2)
        ledger.withheld = "the decode engines count the KV that they get from prefill as cached";
    return ledger;
}

/* A shortfall within one block is no loss. */
struct entry ledger_entry(const struct ledger *ledger, const struct row *row)
{
    const struct fak_timing *timing = &row->timing;
    double cached =
        isnan(timing->cached_tokens) && ledger->absent_is_zero ? 0 : timing->cached_tokens;
    if (ledger->withheld || timing->outcome != FAK_OK || isnan(row->reusable + cached))
        return (struct entry){NAN, NAN};
    double scale =
        row->asked_in > 0 && timing->prompt_tokens > 0 ? timing->prompt_tokens / row->asked_in : 1;
    double could = fmax(fmin(round(row->reusable * scale), timing->prompt_tokens - 1), 0);
    double slack = SLACK_TOKENS + (row->asked_in > 0 ? SLACK_SHARE * could : 0);
    if (cached > could - slack - ledger->block && (cached > 0 || could < ledger->block + slack))
        return (struct entry){fmin(cached, could), fmin(cached, could)};
    return (struct entry){floor(could / ledger->block) * ledger->block, cached};
}

struct group {
    double requests, reusable, obtained;
};

/* A way to split the requests. A request in no group has MOST_GROUPS. */
struct split {
    const char *title;
    size_t (*group_of)(const struct row *row);
    const char *const *names;
};

static size_t step_of(double value, const double *limits, size_t count)
{
    size_t step = 0;
    while (step < count && value >= limits[step])
        step++;
    return isnan(value) ? MOST_GROUPS : step;
}

static size_t idle_group(const struct row *row)
{
    static const double limits_ms[] = {1e3, 1e4, 6e4, 3e5};
    return isnan(row->idle_ms) ? FAK_COUNT(limits_ms) + 1
                               : step_of(row->idle_ms, limits_ms, FAK_COUNT(limits_ms));
}

static size_t turn_group(const struct row *row)
{
    static const double limits[] = {2, 5, 17, 65};
    return step_of(row->turn, limits, FAK_COUNT(limits));
}

static size_t server_group(const struct row *row)
{
    return isnan(row->server + row->last_server) ? MOST_GROUPS : row->server != row->last_server;
}

static void list_split(const struct frame *frame, const struct point_samples *samples,
                       const struct ledger *ledger, struct split split, double lost, cJSON *tables)
{
    struct group groups[MOST_GROUPS + 1] = {0};
    for (size_t i = 0; i < samples->ok; i++) {
        struct entry entry = ledger_entry(ledger, &samples->rows[i]);
        struct group *group = &groups[split.group_of(&samples->rows[i])];
        if (entry.reusable > 0)
            *group = (struct group){group->requests + 1, group->reusable + entry.reusable,
                                    group->obtained + entry.obtained};
    }
    for (size_t i = 0; split.names[i]; i++) {
        struct group group = groups[i];
        if (group.requests > 0)
            tables_add(tables, "Cache ledger",
                       FAK_LIST("point", "by", "group", "requests", "reusable tokens",
                                "lost tokens", "efficiency, %", "share of the loss, %"),
                       FAK_LIST(frame->plan->title, split.title, split.names[i],
                                fak_figure(group.requests).text, fak_figure(group.reusable).text,
                                fak_figure(group.reusable - group.obtained).text,
                                percent_cell_of(group.obtained / group.reusable).text,
                                percent_cell_of((group.reusable - group.obtained) / lost).text));
    }
}

static int by_tokens(const void *a, const void *b)
{
    const double *x = a, *y = b;
    return x[0] != y[0] ? (x[0] > y[0]) - (x[0] < y[0]) : (x[1] > y[1]) - (x[1] < y[1]);
}

static double median_of(double (*pairs)[2], size_t count, size_t side)
{
    FAK_AUTO double *values = fak_alloc(count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = pairs[i][side];
    return fak_quantile(values, count, 0.5);
}

/* The TTFT that one more uncached token costs: from the tenth of the requests with the most such
 * tokens, and the quarter with the fewest. NaN if those two hardly differ. */
static double ms_for_a_token(const struct point_samples *samples)
{
    FAK_AUTO double(*pairs)[2] = fak_alloc(samples->ok, sizeof *pairs);
    size_t count = 0;
    for (size_t i = 0; i < samples->ok; i++) {
        const struct fak_timing *timing = &samples->rows[i].timing;
        pairs[count][0] = timing->prompt_tokens - fmax(timing->cached_tokens, 0);
        pairs[count][1] = fak_ttft_ms(timing);
        count += !is_inserted(&samples->rows[i]) && !isnan(pairs[count][0]);
    }
    if (count < FEWEST_FOR_A_COST)
        return NAN;
    qsort(pairs, count, sizeof *pairs, by_tokens);
    size_t few = count / 4, many = count / 10 > 3 ? count / 10 : 3;
    double low = median_of(pairs, few, 0), high = median_of(pairs + count - many, many, 0);
    double rise_ms = median_of(pairs + count - many, many, 1) - median_of(pairs, few, 1);
    return high > 1.5 * low && rise_ms > 0 ? rise_ms / (high - low) : NAN;
}

static struct fak_statistic efficiency_of(const struct point_samples *samples,
                                          const struct ledger *ledger, struct group *total)
{
    FAK_AUTO double *obtained = fak_alloc(samples->cluster_span, sizeof *obtained);
    FAK_AUTO double *reusable = fak_alloc(samples->cluster_span, sizeof *reusable);
    size_t count = 0;
    for (size_t i = 0; i < samples->ok; i++) {
        struct entry entry = ledger_entry(ledger, &samples->rows[i]);
        if (isnan(entry.reusable))
            continue;
        obtained[samples->rows[i].cluster] += entry.obtained;
        reusable[samples->rows[i].cluster] += entry.reusable;
        *total = (struct group){total->requests + 1, total->reusable + entry.reusable,
                                total->obtained + entry.obtained};
    }
    for (size_t at = 0; at < samples->cluster_span; at++) {
        obtained[count] = obtained[at];
        reusable[count] = reusable[at];
        count += reusable[at] > 0;
    }
    struct fak_estimate share = fak_series_rate(obtained, reusable, count).estimate;
    bool has_interval = share.low < share.high;
    return (struct fak_statistic){
        {total->obtained / total->reusable, has_interval ? fmax(share.low, 0) : NAN,
         has_interval ? fmin(share.high, 1) : NAN, (size_t)total->requests}};
}

void ledger_report(struct frame *frame, const struct diagnosis *diagnosis, cJSON *tables)
{
    const struct point_samples *samples = diagnosis->samples;
    struct ledger ledger = ledger_of(diagnosis);
    struct group total = {0};
    bool could_reuse = false;
    for (size_t i = 0; i < samples->ok; i++)
        could_reuse |= samples->rows[i].reusable > 0;
    if (could_reuse && ledger.withheld)
        note_on(frame, "cache_efficiency is withheld, since %s", ledger.withheld);
    struct fak_statistic efficiency = efficiency_of(samples, &ledger, &total);
    if (total.reusable == 0)
        return;
    double lost = total.reusable - total.obtained,
           cost_ms = lost > 0 ? ms_for_a_token(samples) * lost / total.requests : 0;
    figures_put(
        frame,
        (struct fak_metric){.name = "cache_efficiency", .better = FAK_HIGHER, .headline = true},
        NULL, efficiency);
    figures_put(frame, (struct fak_metric){.name = "cache_lost_tokens", .better = FAK_LOWER}, NULL,
                (struct fak_statistic){{lost, NAN, NAN}});
    figures_put(
        frame,
        (struct fak_metric){
            .name = "cache_loss_ttft", .unit = "ms", .better = FAK_LOWER, .unquotable = true},
        NULL, (struct fak_statistic){{cost_ms, NAN, NAN}});
    FAK_AUTO char *cost = isnan(cost_ms) ? fak_copy("The requests do not show what that costs")
                                         : fak_format("That adds about %s ms to the mean TTFT",
                                                      fak_figure(cost_ms).text);
    if (efficiency.estimate.value < NOTABLE_EFFICIENCY)
        note_on(frame,
                "the server computed %.0f%% of the reusable prompt tokens again. %s; the report's "
                "cache ledger shows where they were lost",
                100 * lost / total.reusable, cost);
    const struct split splits[] = {
        {"idle time", idle_group,
         FAK_LIST("under 1 s", "1 to 10 s", "10 to 60 s", "1 to 5 min", "over 5 min",
                  "no earlier reply")},
        {"turn", turn_group, FAK_LIST("1", "2 to 4", "5 to 16", "17 to 64", "over 64")},
        {"rank", server_group, FAK_LIST("as in the turn before", "another than before")}};
    for (size_t i = 0; i < FAK_COUNT(splits); i++)
        list_split(frame, samples, &ledger, splits[i], lost, tables);
}
