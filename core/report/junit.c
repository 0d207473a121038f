/* JUnit XML: a suite for each rung and a case for each check. It shows a failure exactly when the
 * run failed, so what went wrong in an optional or pending rung is a skipped case. */
#include "core/report/report.h"

enum outcome {
    PASSED,
    FAILED,
    BROKE,
    SKIPPED,
    OUTCOME_COUNT,
};

struct suite {
    const char *name;
    struct fak_text cases;
    double counts[OUTCOME_COUNT];
};

static void add_case(struct suite *suite, const char *name, enum outcome outcome, const char *text)
{
    static const char *const elements[] = {
        [FAILED] = "failure", [BROKE] = "error", [SKIPPED] = "skipped"};
    suite->counts[outcome]++;
    put_markup(&suite->cases, "<testcase classname=\"%s\" name=\"%s\">", suite->name, name);
    if (outcome == PASSED)
        put_markup(&suite->cases, "<system-out>%s</system-out>", text);
    else
        put_markup(&suite->cases, "<%s message=\"%s\"/>", elements[outcome], text);
    put_markup(&suite->cases, "</testcase>\n");
}

static void put_suite(struct fak_text *out, struct suite *suite, const cJSON *properties)
{
    const double *counts = suite->counts;
    put_markup(out,
               "<testsuite name=\"%s\" tests=\"%g\" failures=\"%g\" errors=\"%g\" skipped=\"%g\">\n"
               "<properties>\n",
               suite->name, counts[PASSED] + counts[FAILED] + counts[BROKE] + counts[SKIPPED],
               counts[FAILED], counts[BROKE], counts[SKIPPED]);
    FAK_EACH (property, properties) {
        FAK_AUTO char *value = fak_json_spell(property);
        put_markup(out, "<property name=\"%s\" value=\"%s\"/>\n", property->string, value);
    }
    fak_text_printf(out, "</properties>\n%s</testsuite>\n", fak_text_string(&suite->cases));
    fak_text_free(&suite->cases);
}

static enum outcome outcome_of(const char *status, bool required)
{
    if (fak_is_one_of(status, FAK_LIST("PASS", "COMPLETE", "REHEARSAL")))
        return PASSED;
    if (!required || !fak_equal(tone_of(status), "bad"))
        return SKIPPED;
    return fak_equal(status, "ERROR") ? BROKE : FAILED;
}

static void add_verdict(struct suite *suite, const cJSON *about, enum outcome outcome)
{
    const char *reason = fak_json_text(about, "reason");
    FAK_AUTO char *text = fak_format("%s%s%s", fak_json_words(about, "status"), reason ? ": " : "",
                                     fak_or(reason, ""));
    add_case(suite, "status", outcome, text);
}

static void put_rung(struct fak_text *out, const cJSON *rung, const cJSON *result)
{
    struct suite suite = {.name = fak_json_text(rung, "rung")};
    enum outcome outcome =
        outcome_of(fak_json_text(rung, "status"), fak_json_true(rung, "required"));
    add_verdict(&suite, rung, outcome);
    FAK_EACH (check, fak_json_get(result, "checks"))
        add_case(&suite, fak_json_text(check, "id"),
                 fak_json_true(check, "ok") ? PASSED
                 : outcome == SKIPPED       ? SKIPPED
                                            : FAILED,
                 fak_json_text(check, "detail"));
    FAK_EACH (waiver, fak_json_get(result, "waivers")) {
        FAK_AUTO char *text = fak_format("waived: %s", fak_json_words(waiver, "detail"));
        add_case(&suite, fak_json_text(waiver, "id"), SKIPPED, text);
    }
    FAK_AUTO_JSON cJSON *properties =
        fak_json_pick(rung, FAK_LIST("plugin", "required", "evidence", "attempts"));
    put_suite(out, &suite, properties);
}

char *report_junit(const struct record *record, const cJSON *final_check)
{
    struct fak_text out = {0};
    put_markup(&out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"%s\">\n",
               fak_json_text(final_check, "name"));
    FAK_EACH (rung, fak_json_get(final_check, "rungs"))
        put_rung(&out, rung, fak_json_get(record->results, fak_json_text(rung, "rung")));
    struct suite suite = {.name = "final check"};
    FAK_AUTO_JSON cJSON *properties =
        fak_json_pick(final_check, FAK_LIST("run_id", "status", "attempts"));
    add_verdict(&suite, final_check, outcome_of(fak_json_text(final_check, "status"), true));
    put_suite(&out, &suite, properties);
    put_markup(&out, "</testsuites>\n");
    return fak_text_take(&out);
}
