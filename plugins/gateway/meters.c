/* /metrics. No label holds anything that a client or a model wrote. */
#include "plugins/gateway/gateway.h"

void meters_count(struct meters *meters, const char *operation, struct fak_verdict verdict)
{
    struct verdict_count *counter = meters->counters;
    while (counter && counter < meters->counters + meters->counter_count &&
           !(fak_equal(counter->operation, operation) && counter->verdict.kind == verdict.kind &&
             counter->verdict.reason == verdict.reason))
        counter++;
    if (!counter || counter == meters->counters + meters->counter_count)
        *(counter = FAK_PUSH(meters->counters, meters->counter_count)) =
            (struct verdict_count){operation, verdict};
    counter->count++;
}

static void put_family(struct fak_text *page, const char *name, const char *help)
{
    fak_text_printf(page, "# HELP fak_gateway_%s %s\n# TYPE fak_gateway_%s %s\n", name, help, name,
                    fak_ends_with(name, "_total") ? "counter" : "gauge");
}

static void put_single(struct fak_text *page, const char *name, const char *help, size_t value)
{
    put_family(page, name, help);
    fak_text_printf(page, "fak_gateway_%s %zu\n", name, value);
}

void meters_reply(const struct meters *meters, struct fak_exchange *exchange)
{
    FAK_AUTO_TEXT struct fak_text page = {0};
    put_family(&page, "operations_total", "Tool calls and tool results judged.");
    for (size_t i = 0; i < meters->counter_count; i++) {
        FAK_AUTO_JSON cJSON *verdict = fak_verdict_json(meters->counters[i].verdict);
        fak_text_printf(
            &page,
            "fak_gateway_operations_total{operation=\"%s\",verdict=\"%s\",reason=\"%s\"} %zu\n",
            meters->counters[i].operation, fak_json_words(verdict, "kind"),
            fak_json_words(verdict, "reason"), meters->counters[i].count);
    }
    put_single(&page, "http_requests_total", "Requests, apart from /healthz and /metrics.",
               meters->requests);
    put_single(&page, "refused_requests_total", "Requests refused for their key, size or syntax.",
               meters->refused);
    put_single(&page, "inflight_requests", "Requests at the upstream now.",
               meters->relay.in_flight);
    put_single(&page, "upstream_errors_total",
               "Replies that were absent, cut, stalled or unreadable.", meters->relay.failures);
    put_single(&page, "cache_resets_total", "Resets asked of the engine.", meters->resets);
    put_single(&page, "known_results_total", "Tool results that had passed the screen before.",
               meters->known_results);
    fak_exchange_add_header(exchange, "Content-Type", "text/plain; version=0.0.4");
    fak_exchange_reply(exchange, 200, page.bytes, page.size);
}
