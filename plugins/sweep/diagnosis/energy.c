/* A meter's reading is stale until it refreshes, so only the moments at which it changed count. */
#include <math.h>

#include "fakrun/display.h"
#include "fakrun/evidence.h"
#include "fakrun/sampler.h"
#include "plugins/sweep/diagnosis/diagnosis.h"

#define SHORTEST_SPAN_S 2.0 /* a change is seen up to 0.1 s late, which is then 5% */
#define LEAST_COVERAGE 0.75
#define LONGEST_POWER_GAP_S 3.0 /* between two readings of a meter that has no energy counter */

enum {
    FEWEST_REFRESHES = 3,
    MOST_METERS = 4096,
};

struct meter {
    double page, gpus;
    struct refresh {
        double at_s, joules;
    } * refreshes;
    size_t count;
    double watts; /* its latest, if it has no energy counter */
    double longest_gap_s;
    bool has_broken;       /* its counter fell, or its GPUs changed */
    cJSON *first_counters; /* of its GPUs */
    bool has_stuck_gpu;
};

struct meters {
    struct meter *items;
    size_t count;
    double duration_s;
    bool has_unread_page;
};

static void add_power(struct meter *meter, double at_s, double watts)
{
    struct refresh before =
        meter->count ? meter->refreshes[meter->count - 1] : (struct refresh){at_s};
    *FAK_PUSH(meter->refreshes, meter->count) =
        (struct refresh){at_s, before.joules + meter->watts * (at_s - before.at_s)};
    meter->longest_gap_s = fmax(meter->longest_gap_s, at_s - before.at_s);
    meter->watts = watts;
}

static bool has_equal_item(const cJSON *a, const cJSON *b)
{
    for (a = fak_json_first(a), b = fak_json_first(b); a && b; a = a->next, b = b->next)
        if (a->valuedouble == b->valuedouble)
            return true;
    return false;
}

static void add_line(void *context, const cJSON *line)
{
    struct meters *meters = context;
    double page = fak_json_number(line, "page", -1), at_s = fak_json_number(line, "t_ms", 0) / 1000,
           gpus = fak_json_number(line, "gpus", 0), joules = fak_json_number(line, "joules", NAN);
    size_t index = 0;
    if (fak_json_true(line, "unread")) {
        meters->has_unread_page = true;
        return;
    }
    while (index < meters->count && meters->items[index].page != page)
        index++;
    if (index == MOST_METERS)
        return;
    if (index == meters->count)
        *FAK_PUSH(meters->items, meters->count) = (struct meter){
            page, gpus, .first_counters = fak_json_clone(fak_json_get(line, "each"))};
    struct meter *meter = &meters->items[index];
    if (at_s <= 0 || at_s > meters->duration_s)
        return;
    meter->has_broken |=
        gpus != meter->gpus || (meter->count && joules < meter->refreshes[meter->count - 1].joules);
    meter->has_stuck_gpu = has_equal_item(meter->first_counters, fak_json_get(line, "each"));
    if (isnan(joules))
        add_power(meter, at_s, fak_json_number(line, "watts", NAN));
    else
        *FAK_PUSH(meter->refreshes, meter->count) = (struct refresh){at_s, joules};
}

static double span_s_of(const struct meter *meter)
{
    return meter->count ? meter->refreshes[meter->count - 1].at_s - meter->refreshes->at_s : 0;
}

static char *flaw_of(const struct meter *meter, double duration_s)
{
    if (meter->has_broken)
        return fak_copy("a meter's counter fell, or its GPUs changed");
    if (meter->has_stuck_gpu)
        return fak_copy("the counter of one GPU did not move");
    if (duration_s < SHORTEST_SPAN_S / LEAST_COVERAGE)
        return fak_format("the point took %s s, and a meter needs 3 s or more",
                          fak_figure(duration_s).text);
    if (meter->count >= FEWEST_REFRESHES && span_s_of(meter) >= LEAST_COVERAGE * duration_s &&
        meter->longest_gap_s <= LONGEST_POWER_GAP_S)
        return NULL;
    return fak_format("a meter refreshed %zu times in %s s, which is too seldom. Make the point "
                      "longer, or start dcgm-exporter with --collect-interval 1000",
                      meter->count, fak_figure(duration_s).text);
}

/* NaN outside its refreshes. `*next` only moves on, so ask in the order of time. */
static double joules_at(const struct meter *meter, size_t *next, double at_s)
{
    while (*next < meter->count && meter->refreshes[*next].at_s < at_s)
        ++*next;
    if (!*next || *next == meter->count)
        return NAN;
    struct refresh before = meter->refreshes[*next - 1], after = meter->refreshes[*next];
    return before.joules +
           (after.joules - before.joules) * (at_s - before.at_s) / (after.at_s - before.at_s);
}

static void add_meter(struct energy *energy, const struct meter *meter, size_t seconds)
{
    size_t next = 0;
    double before = NAN;
    energy->watts +=
        (meter->refreshes[meter->count - 1].joules - meter->refreshes->joules) / span_s_of(meter);
    for (size_t second = 0; second < seconds; second++) {
        double after = joules_at(meter, &next, (double)second + 1);
        energy->in_second[second] += after - before;
        before = after;
    }
}

struct energy energy_of(const struct fak_verify *host, const struct point_samples *samples,
                        const struct progress *progress)
{
    struct meters meters = {.duration_s = samples->window_end_ms / 1000};
    struct energy energy = {NAN};
    FAK_AUTO char *file = fak_format(ENERGY_FILE, samples->plan.name);
    fak_evidence_each(host, NULL, file, "?" FAK_ENERGY_SHAPE, add_line, &meters);
    for (size_t i = 0; i < meters.count; i++) {
        energy.gpus += meters.items[i].gpus;
        energy.is_local |= meters.items[i].page < 0;
        if (!energy.withheld)
            energy.withheld = flaw_of(&meters.items[i], meters.duration_s);
    }
    if (meters.count && meters.has_unread_page && !energy.withheld)
        energy.withheld =
            fak_copy("a page of metrics_urls could not be read, which may be a meter's");
    if (meters.count && !energy.withheld) {
        energy.watts = 0;
        energy.in_second = fak_alloc(progress->seconds, sizeof *energy.in_second);
    }
    for (size_t i = 0; i < meters.count; i++) {
        if (energy.in_second)
            add_meter(&energy, &meters.items[i], progress->seconds);
        free(meters.items[i].refreshes);
        cJSON_Delete(meters.items[i].first_counters);
    }
    free(meters.items);
    return energy;
}

/* A meter covers every GPU of its machine, and a local port may be a tunnel to another machine. */
void energy_report(struct frame *frame, const struct energy *energy,
                   const struct curve_point *point)
{
    if (energy->withheld)
        note_on(frame, "power and energy are withheld, since %s", energy->withheld);
    if (isnan(energy->watts))
        return;
    bool is_doubtful = frame->gpus > 0 ? frame->gpus != energy->gpus : energy->is_local;
    if (is_doubtful && frame->gpus > 0)
        note_on(frame,
                "the meters cover %g GPUs and the arm has %g, so power and energy are not quotable",
                energy->gpus, frame->gpus);
    else if (is_doubtful)
        note_on(frame,
                "power and energy are those of all %g GPUs of the client's machine. They are "
                "quotable once the arm's gpus says that the server has them all",
                energy->gpus);
    figures_put(frame,
                (struct fak_metric){
                    .name = "power", .unit = "W", .better = FAK_LOWER, .unquotable = is_doubtful},
                NULL, (struct fak_statistic){{energy->watts, NAN, NAN}});
    if (point->output_throughput.is_lower_bound)
        note_on(frame,
                "energy_per_output_token is withheld, since the throughput is only a lower bound");
    else
        figures_put(frame,
                    (struct fak_metric){.name = "energy_per_output_token",
                                        .unit = "J",
                                        .better = FAK_LOWER,
                                        .headline = true,
                                        .unquotable = is_doubtful || point->chunks_for_tokens},
                    NULL,
                    (struct fak_statistic){
                        {energy->watts / point->output_throughput.estimate.value, NAN, NAN}});
}
