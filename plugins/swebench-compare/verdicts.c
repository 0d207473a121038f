#include "compare.h"

#define CALLS "adjudications"
#define RESULTS "result_admissions"

struct verdicts verdicts_new(bool all_kinds)
{
    return (struct verdicts){fak_json("{}"), all_kinds ? fak_json("{}") : NULL, fak_json("[]")};
}

bool is_block(const char *name)
{
    FAK_AUTO char *kind = fak_copy_bytes(name, strcspn(name, " "));
    return fak_equal(kind, "DENY") || fak_equal(kind, "QUARANTINE");
}

/* DEFER means that no rule had an opinion. */
bool leaves_unchanged(const char *kind)
{
    return fak_equal(kind, "ALLOW") || fak_equal(kind, "DEFER");
}

/* NULL for an entry that is no verdict. */
static const char *kind_of(const cJSON *entry, const char *list)
{
    const cJSON *verdict = fak_json_get(entry, "verdict");
    if (verdict || fak_equal(list, CALLS) || fak_equal(list, RESULTS))
        return fak_or(fak_json_text(verdict, "kind"),
                      fak_or(fak_json_text(entry, "verdict"), "UNKNOWN"));
    return fak_equal(list, "redactions") ? "REDACT" : NULL;
}

static void count(struct verdicts *verdicts, const cJSON *entry, const char *kind)
{
    const char *reason = fak_json_text(fak_json_get(entry, "verdict"), "reason");
    FAK_AUTO char *short_kind = fak_format("%.40s", kind);
    FAK_AUTO char *name = fak_format("%s %.40s", short_kind, fak_or(reason, "-"));
    if (verdicts->kinds)
        fak_json_count(verdicts->kinds, short_kind);
    if (verdicts->kinds ? !leaves_unchanged(kind) : is_block(kind))
        fak_json_count(verdicts->notable, name);
}

/* A gateway judges the whole history again at each turn, so a result counts once for each kind of
 * verdict that it gets. Some servers give several calls the same id, so its repeats are numbered.
 */
static void count_new(struct verdicts *verdicts, const cJSON *list)
{
    FAK_AUTO_JSON cJSON *repeats = fak_json("{}");
    FAK_EACH (entry, list) {
        const char *kind = kind_of(entry, list->string);
        const char *id =
            fak_or(fak_json_text(entry, "tool_call_id"), fak_json_words(entry, "original"));
        fak_json_count(repeats, id);
        FAK_AUTO char *key = fak_format("%s %g %s %s", id, fak_json_number(repeats, id, 0),
                                        fak_or(kind, ""), list->string);
        if (!kind || fak_json_lists(verdicts->seen, key))
            continue;
        fak_json_push_unique(verdicts->seen, key);
        count(verdicts, entry, kind);
    }
}

/* Evidence of schema 1 holds digests that were counted this way: one verdict for each id. */
static void count_first_of_each_id(struct verdicts *verdicts, const cJSON *results)
{
    FAK_EACH (result, results) {
        const char *kind = kind_of(result, RESULTS), *id = fak_json_text(result, "tool_call_id");
        if (fak_equal(kind, "ALLOW") || fak_json_lists(verdicts->seen, id))
            continue;
        fak_json_push_unique(verdicts->seen, id);
        count(verdicts, result, kind);
    }
}

void verdicts_add(struct verdicts *verdicts, const cJSON *fak)
{
    FAK_EACH (call, fak_json_get(fak, CALLS))
        count(verdicts, call, kind_of(call, CALLS));
    if (!verdicts->kinds) {
        count_first_of_each_id(verdicts, fak_json_get(fak, RESULTS));
        return;
    }
    FAK_EACH (list, cJSON_IsObject(fak) ? fak : NULL)
        if (cJSON_IsArray(list) && !fak_equal(list->string, CALLS))
            count_new(verdicts, list);
}
