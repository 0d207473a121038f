/* A stall is a time in which no reply got a token, though some request was overdue for one. */
#include <math.h>

#include "plugins/sweep/diagnosis/diagnosis.h"

#define LONGEST_S 1.1e6
#define SHORTEST_STALL_MS 500.0
#define OVERDUE_GAPS 10.0 /* times the median gap between chunks */
#define OVERDUE_TTFTS 3.0 /* times the median TTFT, and more for a longer prompt */

enum {
    SLOT_MS = 20,
    HAS_TOKEN = 1,
    IS_OVERDUE = 2,
};

struct reading {
    const struct point_samples *samples;
    struct progress *progress;
    unsigned char *slots;
    size_t slot_count, row;
    double overdue_gap_ms, usual_ttft_ms, usual_in;
};

static size_t place_of(double ms, double width_ms, size_t count)
{
    return ms > 0 ? (size_t)fmin(ms / width_ms, (double)count - 1) : 0;
}

static struct client_second *second_at(const struct progress *progress, double ms)
{
    return &progress->in_second[place_of(ms, 1000, progress->seconds)];
}

static void add_chunk(struct reading *reading, double at_ms, double tokens)
{
    reading->slots[place_of(at_ms, SLOT_MS, reading->slot_count)] |= HAS_TOKEN;
    second_at(reading->progress, at_ms)->output_tokens += tokens;
}

static void add_wait(struct reading *reading, double from_ms, double wait_ms, double overdue_ms)
{
    if (!(wait_ms > fmax(overdue_ms, SHORTEST_STALL_MS)))
        return;
    size_t last = place_of(from_ms + wait_ms, SLOT_MS, reading->slot_count);
    for (size_t slot = place_of(from_ms, SLOT_MS, reading->slot_count); slot <= last; slot++)
        reading->slots[slot] |= IS_OVERDUE;
}

static void add_first_wait(struct reading *reading, const struct row *row, double wait_ms)
{
    add_wait(reading, row->timing.sent_ns / 1e6, wait_ms,
             OVERDUE_TTFTS * reading->usual_ttft_ms *
                 fmax(row->timing.prompt_tokens / reading->usual_in, 1));
}

/* The line's form has been checked. A reply's tokens are spread evenly over its chunks. */
static bool add_reply(void *context, const char *line, size_t size)
{
    struct reading *reading = context;
    if (reading->row == reading->samples->ok)
        return false;
    double *longest_ms = &reading->progress->longest_gap_ms[reading->row];
    const struct row *row = &reading->samples->rows[reading->row++];
    const struct fak_timing *timing = &row->timing;
    double at_ms = timing->sent_ns / 1e6 + fak_ttft_ms(timing),
           tokens = timing->completion_tokens / fmax(timing->chunks, 1);
    add_first_wait(reading, row, fak_ttft_ms(timing));
    add_chunk(reading, at_ms, tokens);
    for (char *end; *line; line = end) {
        double gap_ms = (double)strtoull(line, &end, 10) / 1000;
        if (end == line)
            break;
        *longest_ms = fmax(*longest_ms, gap_ms);
        add_wait(reading, at_ms, gap_ms, reading->overdue_gap_ms);
        add_chunk(reading, at_ms += gap_ms, tokens);
    }
    return true;
}

/* Of a reply that did not finish, only the first and the last chunk have a time. */
static void add_request(struct reading *reading, const struct row *row)
{
    const struct fak_timing *timing = &row->timing;
    double sent_ms = timing->sent_ns / 1e6, first_ms = timing->first_token_ns / 1e6,
           last_ms = timing->last_token_ns / 1e6;
    struct client_second *last = second_at(reading->progress, sent_ms + fak_latency_ms(timing));
    second_at(reading->progress, sent_ms)->sent++;
    last->finished += timing->outcome == FAK_OK;
    last->failed += timing->outcome != FAK_OK && !row->unfinished && !was_aborted(row);
    if (timing->outcome == FAK_OK)
        return;
    add_first_wait(reading, row, timing->chunks > 0 ? first_ms : fak_latency_ms(timing));
    if (timing->chunks > 0)
        add_wait(reading, sent_ms + last_ms, fak_latency_ms(timing) - last_ms,
                 reading->overdue_gap_ms);
    size_t chunks = (size_t)fmin(fmax(timing->chunks, 0), (double)reading->slot_count);
    for (size_t i = 0; i < chunks; i++)
        add_chunk(
            reading,
            sent_ms + first_ms + (last_ms - first_ms) * (double)i / fmax((double)chunks - 1, 1), 0);
}

static const char *add_failure(void *context, const struct row *row)
{
    if (row->timing.outcome != FAK_OK)
        add_request(context, row);
    return NULL;
}

static void find_stalls(const struct reading *reading)
{
    struct progress *progress = reading->progress;
    for (size_t first = 0, end; first < reading->slot_count; first = end + 1) {
        for (end = first; end < reading->slot_count && reading->slots[end] == IS_OVERDUE;)
            end++;
        if ((double)(end - first) * SLOT_MS < SHORTEST_STALL_MS)
            continue;
        *FAK_PUSH(progress->stalls, progress->stall_count) =
            (struct stall){(double)first * SLOT_MS / 1000, (double)end * SLOT_MS / 1000};
        for (size_t slot = first; slot < end; slot++)
            second_at(progress, (double)slot * SLOT_MS)->stalled_s += SLOT_MS / 1000.0;
    }
}

static void describe_waits(struct reading *reading)
{
    const struct point_samples *samples = reading->samples;
    struct progress *progress = reading->progress;
    FAK_AUTO struct waits {
        double *ms;
        size_t count;
    } *waits = fak_alloc(progress->seconds, sizeof *waits);
    FAK_AUTO double *all = fak_alloc(samples->ok, sizeof *all);
    FAK_AUTO double *prompts = fak_alloc(samples->ok, sizeof *prompts);
    for (size_t i = 0; i < samples->ok + samples->cut_count; i++) {
        const struct row *row = row_at(samples, i);
        struct waits *second = &waits[place_of(row->timing.sent_ns / 1e6, 1000, progress->seconds)];
        if (!is_inserted(row) && row->timing.chunks > 0)
            *FAK_PUSH(second->ms, second->count) = fak_ttft_ms(&row->timing);
        if (i < samples->ok) {
            all[i] = fak_ttft_ms(&row->timing);
            prompts[i] = fmax(row->timing.prompt_tokens, 1);
        }
    }
    for (size_t i = 0; i < progress->seconds; i++) {
        progress->in_second[i].ttft_p50_ms = fak_quantile(waits[i].ms, waits[i].count, 0.5);
        progress->in_second[i].ttft_max_ms = fak_quantile(waits[i].ms, waits[i].count, 1);
        free(waits[i].ms);
    }
    reading->usual_ttft_ms = fak_quantile(all, samples->ok, 0.5);
    reading->usual_in = fak_quantile(prompts, samples->ok, 0.5);
}

struct progress progress_of(const struct fak_verify *host, const struct point_samples *samples)
{
    double end_ms = fmax(fmax(samples->window_end_ms, samples->last_sent_ms), 0);
    for (size_t i = 0; i < samples->cut_count; i++) {
        const struct fak_timing *timing = &samples->cut_off[i].timing;
        end_ms = fmax(end_ms, timing->sent_ns / 1e6 + fak_latency_ms(timing));
    }
    struct progress progress = {fmin(end_ms / 1000, LONGEST_S)};
    progress.seconds = (size_t)fmax(ceil(progress.duration_s), 1);
    progress.in_second = fak_alloc(progress.seconds, sizeof *progress.in_second);
    progress.longest_gap_ms = fak_alloc(samples->ok, sizeof *progress.longest_gap_ms);
    size_t slot_count = (size_t)(progress.duration_s * 1000 / SLOT_MS) + 1;
    FAK_AUTO unsigned char *slots = fak_alloc(slot_count, 1);
    struct reading reading = {samples, &progress, slots, slot_count,
                              .overdue_gap_ms =
                                  OVERDUE_GAPS * gaps_quantile_ms(&samples->gaps, 0.5)};
    describe_waits(&reading);
    FAK_AUTO char *gaps = fak_format(GAPS_FILE, samples->plan.name);
    if (samples->ok)
        host->sealed->lines(NULL, gaps, add_reply, &reading);
    for (size_t i = 0; i < samples->ok; i++)
        add_request(&reading, &samples->rows[i]);
    if (samples->sent > samples->ok)
        rows_read(host, NULL, samples->plan.name, add_failure, &reading);
    if (samples->ok)
        find_stalls(&reading);
    return progress;
}

void progress_free(struct progress *progress)
{
    free(progress->in_second);
    free(progress->stalls);
    free(progress->longest_gap_ms);
}
