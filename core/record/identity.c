/* Which fields of the identity a server bore out, and which the manifest only declares. */
#include <ctype.h>

#include "core/record/record.h"

/* Without case or punctuation, in which engines spell their own names freely. */
static char *squeezed(const char *text)
{
    struct fak_text out = {0};
    for (; *text; text++)
        if (isalnum((unsigned char)*text))
            fak_text_printf(&out, "%c", tolower((unsigned char)*text));
    return fak_text_take(&out);
}

static bool bears_out(const char *field, const char *declared, const char *said)
{
    FAK_AUTO char *ours = squeezed(declared);
    FAK_AUTO char *theirs = squeezed(said);
    return fak_equal(field, "engine") ? fak_equal(ours, theirs) : fak_equal(declared, said);
}

/* A gateway describes a model as it likes, so only the engines count. */
static cJSON *descriptions(const struct record *record, const char *field)
{
    cJSON *said = fak_json("[]");
    FAK_EACH (arm, fak_json_get(record->run, "observed")) {
        const cJSON *value = fak_json_get(fak_json_get(arm, "described"), field);
        const struct plan_arm *planned = plan_arm(&record->plan, arm->string);
        FAK_AUTO char *spelled = value ? fak_json_spell(value) : NULL;
        fak_json_push_unique(said, planned && planned->behind ? NULL : spelled);
    }
    return said;
}

cJSON *identity_basis(const struct record *record)
{
    cJSON *fields = fak_json("{}");
    for (const char *const *name =
             FAK_LIST("model", "checkpoint", "engine", "quant", "context_length");
         *name; name++) {
        FAK_AUTO_JSON cJSON *said = descriptions(record, *name);
        FAK_AUTO char *reported = fak_json_join(said, ", ");
        const cJSON *declared = fak_json_get(record->plan.identity, *name);
        FAK_AUTO char *value = declared ? fak_json_spell(declared) : fak_copy(reported);
        bool observed = *reported && bears_out(*name, value, reported);
        if (*value)
            fak_json_set(fields, *name,
                         fak_json("{value: %s, basis: %s, server_says?: %s}", value,
                                  observed ? "observed" : "declared",
                                  observed || !*reported ? NULL : reported));
    }
    return fields;
}
