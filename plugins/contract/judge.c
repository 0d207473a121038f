#include "plugins/contract/contract.h"

static void check_order(const struct fak_verify *host, const cJSON *terms)
{
    FAK_AUTO_TEXT struct fak_text early = {0};
    FAK_EACH (rung, fak_json_get(terms, "rungs")) {
        if (fak_equal(rung->string, host->given->rung))
            break;
        if (fak_json_first(fak_json_get(rung, "arms")))
            fak_text_item(&early, ", ", "%s", rung->string);
    }
    if (early.size)
        host->check("stated_before_measuring", false, "%s measured first; put the contract first",
                    early.bytes);
    else
        host->check("stated_before_measuring", true, "no rung used an arm before it");
}

/* A gateway may have its own name for the model. An engine must serve the identity's. */
static void check_models(const struct fak_verify *host, const cJSON *terms)
{
    const char *identity = fak_json_text(fak_json_get(terms, "identity"), "model");
    FAK_AUTO_TEXT struct fak_text problems = {0};
    FAK_EACH (arm, fak_json_get(terms, "arms")) {
        const char *id = fak_json_text(arm, "id"), *model = fak_json_text(arm, "model");
        if (!model)
            fak_text_item(&problems, "; ", "arm \"%s\" has no model: set one in [identity]", id);
        else if (identity && !fak_json_get(arm, "fronts") && !fak_equal(model, identity))
            fak_text_item(&problems, "; ", "arm \"%s\" serves \"%s\", but the identity is \"%s\"",
                          id, model, identity);
    }
    host->check("models_pinned", !problems.size, "%s",
                fak_or(problems.bytes, "every arm's model is fixed, and agrees with the identity"));
}

static void check_selection(const struct fak_verify *host, const cJSON *terms)
{
    const cJSON *selection = fak_json_get(terms, "selection");
    const char *differing = NULL;
    FAK_EACH (rung, fak_json_get(terms, "rungs")) {
        const cJSON *pinned = fak_json_get(fak_json_get(rung, "pins"), "selection");
        if (pinned && !fak_json_equal(pinned, selection))
            differing = rung->string;
    }
    if (differing)
        host->check("one_selection", false, "\"%s\" pins other tasks than the contract", differing);
    else
        host->check("one_selection", true, "%zu tasks", fak_json_size(selection));
}

int contract_verify(const struct fak_verify *host)
{
    FAK_AUTO_JSON cJSON *statement = fak_evidence_json(host, STATEMENT_FILE, STATEMENT_SHAPE);
    FAK_AUTO_JSON cJSON *pinned = contract_terms(host->given);
    const cJSON *terms = fak_json_get(statement, "terms");
    bool faithful = fak_json_equal(terms, pinned);
    host->classify(FAK_PLAN);
    host->check("states_the_pins", faithful, "the statement %s the run's pins",
                faithful ? "equals" : "differs from");
    const cJSON *frame = fak_json_get(terms, "claim_frame");
    host->note("the claim allowed: %s", fak_json_words(frame, "allowed"));
    FAK_EACH (claim, fak_json_get(frame, "forbidden"))
        host->note("not to be claimed: %s", claim->valuestring);
    check_order(host, terms);
    if (fak_json_first(fak_json_get(terms, "arms")))
        check_models(host, terms);
    if (fak_json_first(fak_json_get(terms, "selection")))
        check_selection(host, terms);
    return 0;
}
