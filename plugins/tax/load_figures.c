/* Throughput, from the slices that throughput.c has measured. */
#include <math.h>

#include "fakrun/evidence.h"
#include "fakrun/strain.h"
#include "plugins/tax/tax.h"

/* Earlier releases stored these, in place of each request. */
#define TOTALS_SHAPE "{succeeded: count, failed: count, unshown?: count, elapsed_ns: count}"
#define SLICE_SHAPE "{sent: count, client: {threads: [" FAK_STRAIN_SHAPE "]}}"

struct slice_totals {
    double succeeded, failed, unshown, elapsed_ns, latency_ms;
};

struct leg_load {
    double slice; /* of the line that is being read */
    struct slice_totals slices[SLICES];
    size_t count, client_bound;
};

static const char *add_request(void *context, const struct fak_timing *timing)
{
    struct leg_load *load = context;
    if (load->slice < 0 || load->slice >= SLICES)
        return "\"slice\" is out of range";
    struct slice_totals *totals = &load->slices[(size_t)load->slice];
    totals->succeeded += timing->outcome == FAK_OK && isnan(timing->unshown_tokens);
    totals->unshown += timing->unshown_tokens > 0;
    totals->failed += timing->outcome != FAK_OK && isnan(timing->unshown_tokens);
    totals->elapsed_ns = fmax(totals->elapsed_ns, timing->sent_ns + timing->end_ns);
    totals->latency_ms += fak_latency_ms(timing);
    return NULL;
}

/* A leg that was given up has no slices. */
static void read_leg(struct leg_load *load, const struct trial *trial, size_t leg)
{
    const struct fak_verify *host = trial->host;
    FAK_AUTO char *file = fak_format(SLICES_FILE, trial->case_name);
    FAK_AUTO char *requests = fak_format(LOAD_FILE, trial->case_name, leg_name(leg).text);
    FAK_AUTO_JSON cJSON *slices = fak_evidence_records(host, file, "?{leg: text}");
    const struct fak_member own[] = {{"slice", &load->slice}, {0}};
    FAK_EACH (slice, slices) {
        if (!fak_equal(fak_json_text(slice, "leg"), leg_name(leg).text))
            continue;
        bool has_totals = fak_json_get(slice, "succeeded") || fak_json_get(slice, "failed");
        fak_evidence_require(host, file, slice, has_totals ? TOTALS_SHAPE : SLICE_SHAPE);
        if (!has_totals && !load->count)
            fak_timings_read(host, NULL, requests,
                             &(struct fak_timing_reader){own, true, add_request, load});
        if (load->count == SLICES)
            fak_evidence_fault(host, file, "a \"leg\" has over %d slices", SLICES);
        struct slice_totals *totals = &load->slices[load->count++];
        if (has_totals)
            *totals = (struct slice_totals){
                fak_json_number(slice, "succeeded", 0), fak_json_number(slice, "failed", 0),
                fak_json_number(slice, "unshown", 0), fak_json_number(slice, "elapsed_ns", 0)};
        double sent = totals->succeeded + totals->failed + totals->unshown;
        if (sent != fak_json_number(slice, "sent", sent))
            fak_evidence_fault(host, file, "\"sent\" is not the number of lines in %s", requests);
        const cJSON *threads = fak_json_get(fak_json_get(slice, "client"), "threads");
        load->client_bound += fak_client_health_of(threads, totals->latency_ms / sent).bound;
    }
}

/* Returns whether enough of the leg's requests were served. */
static bool report_throughput(struct trial *trial, size_t leg, const char *name)
{
    struct leg_load load = {0};
    read_leg(&load, trial, leg);
    double rates[SLICES], succeeded = 0, failed = 0;
    for (size_t i = 0; i < load.count; i++) {
        const struct slice_totals *totals = &load.slices[i];
        double accepted = leg == RAW || trial->samples.accepts_unshown ? totals->unshown : 0;
        succeeded += totals->succeeded + accepted;
        failed += totals->failed + totals->unshown - accepted;
        rates[i] = 1e9 * (totals->succeeded + accepted) / totals->elapsed_ns;
    }
    bool client_bound = 2 * load.client_bound > load.count; /* fewer do not move the median */
    if (client_bound)
        trial->host->note(
            "%s: client-bound in %zu of %zu slices, so the arm can serve more than its %s shows",
            trial->name, load.client_bound, load.count, name);
    trial_report(trial,
                 FAK_METRIC(.name = name, .unit = "requests/s", .better = FAK_HIGHER,
                            .unquotable = client_bound),
                 fak_series_quantile(rates, load.count, 0.5));
    return succeeded > 0 &&
           failed <= trial->host->given->number("max_error_rate") * (succeeded + failed);
}

bool judge_load(struct trial *trial)
{
    FAK_AUTO char *id = fak_format("%s/served_under_load", trial->name);
    bool served = report_throughput(trial, trial->leg, "throughput");
    served &= report_throughput(trial, RAW, "raw_throughput");
    return trial->host->check(id, served, "%s than max_error_rate of the requests failed",
                              served ? "no more" : "more");
}
