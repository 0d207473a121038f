/* A point's timeline for the report. A long one has several seconds in each step. */
#include <math.h>

#include "plugins/sweep/diagnosis/diagnosis.h"

#define SHORTEST_S 1.5
#define LEAST_LAST_SECOND 0.5 /* a shorter rest would only draw noise */

enum {
    MOST_STEPS = 240,
    MOST_MARKS = 100,
};

enum merging {
    HIGHEST, /* so that no peak is lost */
    AVERAGE,
};

struct drawing {
    const struct fak_verify *host;
    double *values; /* of the line to draw, for each second */
    size_t seconds, step;
};

static void draw(const struct drawing *drawing, const char *panel, const char *series,
                 enum merging merging)
{
    size_t steps = (drawing->seconds + drawing->step - 1) / drawing->step, known = 0;
    FAK_AUTO double *merged = fak_alloc(steps, sizeof *merged);
    for (size_t step = 0; step < steps; step++) {
        double sum = 0, most = NAN, count = 0;
        for (size_t i = step * drawing->step;
             i < (step + 1) * drawing->step && i < drawing->seconds; i++) {
            sum += isnan(drawing->values[i]) ? 0 : drawing->values[i];
            count += !isnan(drawing->values[i]);
            most = fmax(most, drawing->values[i]);
        }
        merged[step] = merging == HIGHEST ? most : sum / count;
        known += count > 0;
    }
    if (known)
        drawing->host->line(panel, series, merged, steps);
}

static void draw_client(const struct drawing *drawing, const struct progress *progress)
{
    const char *ttft = "TTFT, ms, by the time of sending";
    for (size_t i = 0; i < drawing->seconds; i++)
        drawing->values[i] = progress->in_second[i].ttft_p50_ms;
    draw(drawing, ttft, "median", AVERAGE);
    for (size_t i = 0; i < drawing->seconds; i++)
        drawing->values[i] = progress->in_second[i].ttft_max_ms;
    draw(drawing, ttft, "longest", HIGHEST);
    for (size_t i = 0; i < drawing->seconds; i++)
        drawing->values[i] =
            progress->in_second[i].output_tokens / fmin(progress->duration_s - (double)i, 1);
    draw(drawing, "Output tokens a second", NULL, AVERAGE);
}

static void draw_servers(const struct drawing *drawing, const struct servers *servers)
{
    static const struct {
        const char *panel;
        double scale;
        enum merging merging;
    } lines[] = {[WAITING] = {"Requests waiting in the server", 1, HIGHEST},
                 [RUNNING] = {"Requests running", 1, AVERAGE},
                 [KV_USAGE] = {"KV cache in use, %", 100, HIGHEST},
                 [PREEMPTIONS] = {"Preemptions a second", 1, HIGHEST},
                 [CACHE_HITS] = {"Prefix cache hits, % of prompt tokens", 100, AVERAGE}};
    bool has_roles = servers->in_second[PREFILL] || servers->in_second[DECODE];
    for (enum field field = 0; field < FAK_COUNT(lines); field++) {
        for (enum role role = has_roles; role < ROLE_COUNT; role++) {
            for (size_t i = 0; i < drawing->seconds && servers->in_second[role]; i++) {
                const double *values = servers->in_second[role][i].values;
                drawing->values[i] = lines[field].scale * values[field] /
                                     (field == CACHE_HITS ? values[CACHE_QUERIES] : 1);
            }
            if (servers->in_second[role])
                draw(drawing, lines[field].panel, role_names[role], lines[field].merging);
        }
    }
}

void timeline_draw(const struct frame *frame, const struct diagnosis *diagnosis)
{
    const struct progress *progress = &diagnosis->progress;
    if (progress->duration_s < SHORTEST_S)
        return;
    size_t seconds = (size_t)(progress->duration_s + 1 - LEAST_LAST_SECOND);
    if (progress->stall_count && progress->stalls[progress->stall_count - 1].to_s > (double)seconds)
        seconds = progress->seconds;
    FAK_AUTO double *values = fak_alloc(seconds, sizeof *values);
    struct drawing drawing = {frame->host, values, seconds,
                              seconds > MOST_STEPS ? (seconds - 1) / MOST_STEPS + 1 : 1};
    FAK_AUTO char *title = fak_format("Timeline of %s", frame->plan->title);
    frame->host->chart(FAK_CHART(.kind = FAK_TIMELINE, .title = title,
                                 .start_s = diagnosis->start_s, .step_s = (double)drawing.step));
    draw_client(&drawing, progress);
    draw_servers(&drawing, &diagnosis->servers);
    if (diagnosis->energy.in_second) {
        memcpy(values, diagnosis->energy.in_second, seconds * sizeof *values);
        draw(&drawing, "GPU power, W", NULL, AVERAGE);
    }
    for (size_t i = 0; i < progress->stall_count && i < MOST_MARKS; i++) {
        struct stall stall = progress->stalls[i];
        FAK_AUTO char *label = fak_format("stall of %.1f s", stall.to_s - stall.from_s);
        frame->host->mark(label, stall.from_s, stall.to_s);
    }
}
