/* What one rung finds out about an arm limits the figures of the later rungs that use that arm. */
#include "core/record/record.h"

/* Silence must not read as a clean finding. */
static void add_unchecked(cJSON *caveats, const struct record *record,
                          const struct plan_rung *checker, const struct plan_rung *rung)
{
    enum status status = status_of(fak_json_get(record->results, checker->id));
    if (status == STATUS_PASS || status == STATUS_FAIL)
        return;
    FAK_EACH (arm, checker->checks_arms) {
        FAK_AUTO char *text =
            fak_format("the rung \"%s\" has no result, so what \"%s\" changes was not checked",
                       checker->id, fak_or(arm->valuestring, ""));
        if (arms_reach(rung->arms, arm->valuestring))
            fak_json_push(caveats, fak_json("{arm: %s, rung: %s, text: %s}", arm->valuestring,
                                            checker->id, text));
    }
}

cJSON *arm_caveats_inherited(const struct record *record, const struct plan_rung *rung)
{
    cJSON *inherited = fak_json("[]");
    PLAN_EACH (earlier, record->plan.rungs) {
        if (fak_equal(earlier->id, rung->id))
            break;
        if (!rungs_go_together(earlier, rung))
            continue;
        add_unchecked(inherited, record, earlier, rung);
        FAK_EACH (caveat, fak_json_get(fak_json_get(record->results, earlier->id), "caveats"))
            if (fak_equal(fak_json_text(caveat, "rung"), earlier->id) &&
                arms_reach(rung->arms, fak_json_text(caveat, "arm")))
                fak_json_push(inherited, fak_json_clone(caveat));
    }
    return inherited;
}

bool arm_caveats_are_current(const struct record *record, const struct plan_rung *rung)
{
    FAK_AUTO_JSON cJSON *due = arm_caveats_inherited(record, rung);
    FAK_AUTO_JSON cJSON *stated = fak_json("[]");
    FAK_EACH (caveat, fak_json_get(fak_json_get(record->results, rung->id), "caveats"))
        if (!fak_equal(fak_json_text(caveat, "rung"), rung->id))
            fak_json_push(stated, fak_json_clone(caveat));
    return fak_json_equal(due, stated);
}
