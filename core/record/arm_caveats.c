/* What one rung finds out about an arm limits the figures of the later rungs that use that arm. */
#include "core/record/record.h"

static bool uses_arm(const struct record *record, const cJSON *rung, const char *wanted)
{
    const cJSON *arms = fak_json_get(record_pins(record), "arms");
    FAK_EACH (id, fak_json_get(rung, "arms")) {
        const char *arm = id->valuestring;
        /* Bounded, since the pins of a stored run could front each other in a circle. */
        for (size_t left = fak_json_size(arms); arm && left; left--) {
            if (fak_equal(arm, wanted))
                return true;
            arm = fak_json_text(fak_json_get(arms, arm), "fronts");
        }
    }
    return false;
}

/* Silence must not read as a clean finding. */
static void add_unchecked(cJSON *caveats, const struct record *record, const cJSON *checker,
                          const cJSON *rung)
{
    const char *status = fak_json_words(fak_json_get(record->results, checker->string), "status");
    if (fak_equal(status, "PASS") || fak_equal(status, "FAIL"))
        return;
    FAK_EACH (arm, fak_json_get(fak_json_get(checker, "pins"), "checks_arms")) {
        FAK_AUTO char *text =
            fak_format("the rung \"%s\" has no result, so what \"%s\" changes was not checked",
                       checker->string, fak_or(arm->valuestring, ""));
        if (uses_arm(record, rung, arm->valuestring))
            fak_json_push(caveats, fak_json("{arm: %s, rung: %s, text: %s}", arm->valuestring,
                                            checker->string, text));
    }
}

cJSON *arm_caveats_inherited(const struct record *record, const cJSON *rung)
{
    cJSON *inherited = fak_json("[]");
    FAK_EACH (earlier, record_rungs(record)) {
        if (fak_equal(earlier->string, rung->string))
            break;
        add_unchecked(inherited, record, earlier, rung);
        FAK_EACH (caveat, fak_json_get(fak_json_get(record->results, earlier->string), "caveats"))
            if (fak_equal(fak_json_text(caveat, "rung"), earlier->string) &&
                uses_arm(record, rung, fak_json_text(caveat, "arm")))
                fak_json_push(inherited, fak_json_clone(caveat));
    }
    return inherited;
}

bool arm_caveats_are_current(const struct record *record, const cJSON *rung)
{
    FAK_AUTO_JSON cJSON *due = arm_caveats_inherited(record, rung);
    FAK_AUTO_JSON cJSON *stated = fak_json("[]");
    FAK_EACH (caveat, fak_json_get(fak_json_get(record->results, rung->string), "caveats"))
        if (!fak_equal(fak_json_text(caveat, "rung"), rung->string))
            fak_json_push(stated, fak_json_clone(caveat));
    return fak_json_equal(due, stated);
}
