/* Reads the sweeps' points, and refuses those that are not alike. */
#include <math.h>
#include <stdio.h>

#include "plugins/sweep/frontier/frontier.h"

enum {
    MOST_LEFT_OUT_NAMED = 8
};

/* The rest of a sweep's workload says how much load it applies and for how long, which may differ.
 */
const char *workload_difference(const cJSON *a, const cJSON *b)
{
    const char *const *of_load =
        FAK_LIST("requests", "duration_s", "grace_s", "warmup", "seed", "rate", "max_context");
    for (const char *const *key = workload_options; *key; key++) {
        const cJSON *value = fak_json_get(a, *key);
        bool is_list_of_lengths = fak_ends_with(*key, "put_tokens") && cJSON_IsArray(value);
        if (!fak_is_one_of(*key, of_load) &&
            (is_list_of_lengths || !fak_json_equal(value, fak_json_get(b, *key))))
            return *key;
    }
    return fak_equal(fak_or(fak_json_text(a, "text"), "words"),
                     fak_or(fak_json_text(b, "text"), "words"))
               ? NULL
               : "text";
}

char *labels_text(const cJSON *labels)
{
    struct fak_text text = {0};
    FAK_EACH (label, labels)
        fak_text_item(&text, ", ", "%s=%s", label->string, fak_or(label->valuestring, ""));
    return fak_text_take(&text);
}

static const char *setup_difference(const cJSON *a, const cJSON *b)
{
    const cJSON *ours = fak_json_get(a, "workload"), *theirs = fak_json_get(b, "workload");
    for (const char *const *key = FAK_LIST("kind", "route", "corpus", "prompts"); *key; key++)
        if (!fak_json_equal(fak_json_get(ours, *key), fak_json_get(theirs, *key)))
            return fak_equal(*key, "route") ? "protocol" : *key;
    if (fak_json_true(a, "forces_length") != fak_json_true(b, "forces_length"))
        return "whether lengths are forced";
    return workload_difference(ours, theirs);
}

static bool check_alike(struct field *field)
{
    const struct configuration *first = field->configurations, *other_class = NULL,
                               *other_work = NULL, *with_gpus = NULL, *without = NULL;
    for (const struct configuration *each = first; each < first + field->configuration_count;
         each++) {
        if (!fak_equal(fak_json_text(each->result, "evidence"),
                       fak_json_text(first->result, "evidence")))
            other_class = each;
        if (setup_difference(each->setup, first->setup))
            other_work = each;
        *(fak_json_number(each->setup, "gpus", 0) > 0 ? &with_gpus : &without) = each;
    }
    const struct fak_verify *host = field->host;
    bool alike =
        other_class
            ? host->check("same_evidence", false,
                          "%s is %s and %s is %s, and classes of evidence are never ranked",
                          first->title, fak_json_words(first->result, "evidence"),
                          other_class->title, fak_json_words(other_class->result, "evidence"))
            : host->check("same_evidence", true, "all are %s",
                          fak_json_words(first->result, "evidence"));
    alike &= other_work
                 ? host->check("same_workload", false,
                               "%s and %s differ in %s, and different workloads are never ranked",
                               first->title, other_work->title,
                               setup_difference(other_work->setup, first->setup))
                 : host->check("same_workload", true, "all sent the same requests");
    if (with_gpus && without)
        alike &= host->check("gpus_stated", false,
                             "the arm of %s states its gpus, and that of %s does not",
                             with_gpus->title, without->title);
    field->per_gpu = with_gpus != NULL;
    return alike;
}

static const cJSON *metric_of(const cJSON *result, const char *unit, const char *name,
                              const char *label, const char *value)
{
    FAK_EACH (metric, fak_json_get(result, "metrics"))
        if (fak_equal(fak_json_text(metric, "name"), name) &&
            fak_equal(fak_json_text(metric, "measured_in"), unit) &&
            fak_equal(fak_json_text(fak_json_get(metric, "labels"), label), value))
            return metric;
    return NULL;
}

static struct fak_estimate estimate_of(const cJSON *metric)
{
    const cJSON *interval = fak_json_get(metric, "ci95");
    return (struct fak_estimate){fak_json_number(metric, "value", NAN),
                                 fak_json_number_at(interval, 0), fak_json_number_at(interval, 1),
                                 (size_t)fak_json_integer(metric, "n", 0)};
}

/* From the requests of all its repeats, so any SLO can be asked of a sweep that has run. */
static void hold_to_slo(struct candidate *candidate, const struct fak_verify *host, struct slo slo)
{
    const struct configuration *configuration = candidate->configuration;
    struct load_point plan = {0};
    double met = 0;
    snprintf(plan.name, sizeof plan.name, "%s", candidate->unit);
    FAK_EACH (run, fak_json_get(configuration->result, "runs")) {
        AUTO_SAMPLES struct point_samples samples;
        if (!samples_load(&samples, host, run->valuestring, configuration->setup, &plan))
            continue;
        FAK_AUTO double *good = good_requests(slo, slo_figures_for(samples.open_loop), &samples);
        struct fak_estimate share =
            good ? slo_attainment(&samples, good).estimate : FAK_EXACTLY(NAN);
        met += round(share.value * (double)share.n);
        candidate->requests += share.n;
        FAK_AUTO struct curve_point *point = samples.open_loop ? curve_point_of(&samples) : NULL;
        candidate->is_overloaded |= point && point->is_overloaded;
    }
    candidate->attainment = met / (double)candidate->requests;
}

static void add_candidates(struct field *field, const struct configuration *configuration)
{
    const cJSON *result = configuration->result;
    struct slo slo = slo_of(field->host->given, "");
    FAK_EACH (throughput, fak_json_get(result, "metrics")) {
        if (!fak_equal(fak_json_text(throughput, "name"),
                       field->per_gpu ? "output_throughput_per_gpu" : "output_throughput"))
            continue;
        const char *unit = fak_json_words(throughput, "measured_in");
        const cJSON *speed = metric_of(result, unit, "interactivity", "stat", "p50"),
                    *labels = fak_json_get(throughput, "labels");
        if (!speed) {
            field->host->note("%s has no interactivity in %s, so that point is left out",
                              configuration->title, unit);
            continue;
        }
        struct candidate *candidate = FAK_PUSH(field->candidates, field->count);
        *candidate = (struct candidate){
            configuration,
            fak_json_pick(labels, FAK_LIST("concurrency", "rate", "acceptance")),
            unit,
            estimate_of(throughput),
            estimate_of(speed),
            metric_of(result, unit, "cost_per_million_tokens", "tokens", "output"),
            NAN,
            .is_quotable = !cJSON_IsFalse(fak_json_get(throughput, "quotable")) &&
                           !cJSON_IsFalse(fak_json_get(speed, "quotable")) &&
                           !fak_equal(fak_json_text(labels, "acceptance"), "filler"),
            .is_lower_bound = fak_json_true(throughput, "lower_bound")};
        const cJSON *rate = fak_json_get(fak_json_get(configuration->setup, "workload"), "rate");
        FAK_AUTO char *only_rate = cJSON_IsNumber(rate) ? fak_json_spell(rate) : NULL;
        if (only_rate)
            fak_json_set(candidate->load, "rate", fak_json("%s", only_rate));
        if (slo_is_set(slo))
            hold_to_slo(candidate, field->host, slo);
    }
}

static void add_configuration(struct field *field, const cJSON *result)
{
    const struct fak_verify *host = field->host;
    FAK_AUTO_JSON cJSON *labels = fak_json("{}");
    if (host->given->count("sweeps") > 1 || !fak_json_get(result, "matrix"))
        fak_json_set(labels, "sweep", fak_json("%s", fak_json_words(result, "of")));
    fak_json_merge(labels, fak_json_get(result, "matrix"));
    FAK_AUTO char *title = labels_text(labels);
    const char *run = cJSON_GetStringValue(fak_json_first(fak_json_get(result, "runs"))),
               *status = fak_json_words(result, "status");
    if (!fak_equal(status, "PASS") && ++field->left_out <= MOST_LEFT_OUT_NAMED)
        host->note("%s is %s, so %s left out: %s", title, status,
                   run ? "what failed in it is" : "it is", fak_json_words(result, "reason"));
    if (run && fak_equal(fak_json_text(result, "evidence"), "simulated"))
        host->classify(FAK_SIMULATED);
    if (run)
        *FAK_PUSH(field->configurations, field->configuration_count) = (struct configuration){
            result, setup_load(host, run), FAK_TAKE(labels), FAK_TAKE(title)};
}

bool field_read(struct field *field, const cJSON *gathered)
{
    const struct fak_verify *host = field->host;
    size_t waiting = 0;
    FAK_EACH (result, gathered) {
        add_configuration(field, result);
        waiting +=
            fak_is_one_of(fak_json_text(result, "status"), FAK_LIST("PENDING", "BLOCKED", "STALE"));
    }
    if (field->left_out > MOST_LEFT_OUT_NAMED)
        host->note("%zu more did not pass", field->left_out - MOST_LEFT_OUT_NAMED);
    if (field->configuration_count && !check_alike(field))
        return false;
    for (size_t i = 0; i < field->configuration_count; i++)
        add_candidates(field, &field->configurations[i]);
    if (waiting && waiting == fak_json_size(gathered))
        host->pending("no sweep has been measured");
    return host->check("has_points", field->count > 0, "%zu points, from %zu of %zu configurations",
                       field->count, field->configuration_count, fak_json_size(gathered));
}

void field_free(struct field *field)
{
    for (size_t i = 0; i < field->configuration_count; i++) {
        cJSON_Delete(field->configurations[i].setup);
        cJSON_Delete(field->configurations[i].labels);
        free(field->configurations[i].title);
    }
    for (size_t i = 0; i < field->count; i++)
        cJSON_Delete(field->candidates[i].load);
    free(field->configurations);
    free(field->candidates);
}
