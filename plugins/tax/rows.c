/* The rows of `fakrun export --requests`: each case's rounds, without its warm-up or its load. */
#include "plugins/tax/tax.h"

struct listing {
    const struct fak_rows *host;
    const char *case_name;
    double round;
    struct fak_span leg;
};

static const char *list_request(void *context, const struct fak_timing *timing)
{
    const struct listing *listing = context;
    FAK_AUTO char *leg = fak_span_text(listing->leg);
    if (listing->round >= 0)
        fak_list_row(listing->host,
                     fak_timing_row(timing, fak_json("{case: %s, round: %g, leg: %s}",
                                                     listing->case_name, listing->round, leg)));
    return NULL;
}

int tax_rows(const struct fak_rows *host)
{
    const struct fak_verify *verify = host->verify;
    for (size_t i = 0; i < verify->given->count("cases") && fak_equal(host->kind, "requests");
         i++) {
        struct listing listing = {host, verify->given->text_at("cases", i)};
        const struct fak_member own[] = {
            {"round", &listing.round}, {"leg", .value = &listing.leg}, {0}};
        FAK_AUTO char *file = fak_format(SAMPLES_FILE, listing.case_name);
        if (case_has(verify, listing.case_name, file))
            fak_timings_read(verify, NULL, file,
                             &(struct fak_timing_reader){own, false, list_request, &listing});
    }
    return 0;
}
