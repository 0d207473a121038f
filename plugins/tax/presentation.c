/* How the tax is shown in the report and the terminal. */
#include "plugins/tax/tax.h"

#define CASE_LABELS FAK_LIST("case", "Case", "arm", "Gateway")

static void present_tables(const struct fak_verify *host)
{
    host->metric_table(FAK_METRIC_TABLE(
        "What the gateway adds", CASE_LABELS,
        FAK_COLUMNS({"Added p50", "added_latency"}, {"Added p99", "added_latency_p99"},
                    {"Latency ratio", "latency_tax"}, {"Added TTFT", "added_ttft"},
                    {"Decode slowdown", "decode_tps_tax"}, {"Noise", "control_latency"})));
    host->metric_table(FAK_METRIC_TABLE(
        "What the gateway uses and passes", CASE_LABELS,
        FAK_COLUMNS({"CPU per request", "cpu_per_request"}, {"Peak memory", "peak_memory"},
                    {"Throughput", "throughput"}, {"Without it", "raw_throughput"})));
}

/* Repeats share the sentence with the doubt, so it is shown if any of them has one. */
static void put_finding(const struct fak_verify *host, const char *sentence, const cJSON *names,
                        const char *subject, bool is_lost)
{
    FAK_AUTO const char **metrics = fak_json_argv(names);
    FAK_AUTO char *doubtful =
        fak_format("%s Some of that is within the measurement's noise.", sentence);
    if (!is_lost)
        host->finding(FAK_FINDING(sentence, metrics, subject, FAK_ANSWER));
    host->finding(FAK_FINDING(doubtful, metrics, subject, FAK_ANSWER));
}

/* With several gateways, each one's first case; with one, its first case and its last. */
static void present_finding(const struct fak_verify *host, const cJSON *cases)
{
    const struct fak_given *given = host->given;
    const char *first = given->text_at("cases", 0),
               *last = given->text_at("cases", given->count("cases") - 1);
    FAK_AUTO_JSON cJSON *names = fak_json("[]");
    FAK_AUTO_TEXT struct fak_text costs = {0};
    FAK_AUTO_TEXT struct fak_text sentence = {0};
    bool has_rivals = given->count("arms") > 2;
    for (size_t i = 1; i < given->count("arms") && has_rivals; i++) {
        fak_text_item(&costs, ", ", "\"%s\" adds {}", given->text_at("arms", i));
        fak_json_push_format(names, "added_latency{case=%s,arm=%s}", first,
                             given->text_at("arms", i));
    }
    if (has_rivals) {
        fak_text_printf(&sentence, "To the median request of the case \"%s\", %s.", first,
                        costs.bytes);
    } else {
        fak_text_printf(&sentence, "The gateway adds {} to the median request in the case \"%s\"",
                        first);
        fak_text_printf(&sentence, fak_equal(first, last) ? ".%.0s" : ", and {} in \"%s\".", last);
        fak_json_push_format(names, "added_latency{case=%s}", first);
        if (!fak_equal(first, last))
            fak_json_push_format(names, "added_latency{case=%s}", last);
    }
    FAK_AUTO char *subject =
        fak_format(has_rivals ? "The latency that \"%s\" adds in the case \"%s\""
                              : "%.0sThe added latency in the case \"%s\"",
                   given->text_at("arms", 1), first);
    bool is_lost = false;
    FAK_EACH (found, cases)
        is_lost |= fak_json_true(found, "lost_in_noise") &&
                   (has_rivals ? strncmp(found->string, first, strcspn(found->string, "@")) == 0
                               : fak_equal(found->string, first) || fak_equal(found->string, last));
    for (size_t i = 0; i < given->count("cases") && !has_rivals; i++) {
        const char *name = given->text_at("cases", i);
        if (!is_streamed(name))
            continue;
        FAK_AUTO char *longer =
            fak_format("%s It adds {} to the TTFT in \"%s\".", sentence.bytes, name);
        FAK_AUTO_JSON cJSON *more = fak_json_clone(names);
        fak_json_push_format(more, "added_ttft{case=%s}", name);
        put_finding(host, longer, more, subject, is_lost);
    }
    put_finding(host, sentence.bytes, names, subject, is_lost);
}

void tax_present(const struct fak_verify *host, const cJSON *setup, const cJSON *cases)
{
    const struct fak_given *given = host->given;
    FAK_AUTO_TEXT struct fak_text inputs = {0};
    FAK_AUTO_TEXT struct fak_text outputs = {0};
    for (size_t i = 0; i < given->count("cases"); i++) {
        const char *name = given->text_at("cases", i);
        fak_text_item(&inputs, "; ", "%s: %s", name,
                      has_history(name) ? "128 KiB of history" : "one short message");
        fak_text_item(&outputs, "; ", "%s: %s%lld tokens", name,
                      calls_a_tool(name) ? "at most " : "", (long long)tokens_for(given, name));
    }
    present_tables(host);
    present_finding(host, cases);
    host->setting("Engine version", "%s",
                  fak_or(fak_json_text(setup, "engine_version"), "not reported by the server"));
    host->setting("Input length", "%s", fak_text_string(&inputs));
    host->setting("Output length", "%s", fak_text_string(&outputs));
    host->setting("Arrivals",
                  "one at a time: %lld rounds for each case, with the arms in random order",
                  (long long)given->integer("count"));
    host->setting("Text", "random words");
}
