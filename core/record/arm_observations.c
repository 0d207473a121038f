#include "core/record/record.h"

static cJSON *meeting_for(cJSON *meetings, const cJSON *event)
{
    const char *id = fak_json_words(event, "id");
    if (!fak_json_get(meetings, id))
        fak_json_set(meetings, id, fak_json("{servers: [], replied_as: [], simulated: false}"));
    cJSON *meeting = fak_json_edit(meetings, id);
    if (fak_json_true(event, "simulated"))
        fak_json_set(meeting, "simulated", fak_json("true"));
    return meeting;
}

static void keep_first(cJSON *object, const cJSON *event, const char *key)
{
    if (!fak_json_get(object, key) && fak_json_get(event, key))
        fak_json_set(object, key, fak_json_clone(fak_json_get(event, key)));
}

void meetings_collect(cJSON *meetings, const cJSON *opened, const cJSON *replies)
{
    FAK_EACH (event, opened) {
        cJSON *meeting = meeting_for(meetings, event);
        keep_first(meeting, event, "model");
        keep_first(meeting, event, "described");
        keep_first(meeting, event, "offered_instead");
        if (fak_json_true(event, "redirects"))
            keep_first(meeting, event, "redirects");
        fak_json_push_unique(fak_json_edit(meeting, "servers"), fak_json_text(event, "server"));
    }
    FAK_EACH (event, replies)
        fak_json_push_unique(fak_json_edit(meeting_for(meetings, event), "replied_as"),
                             fak_json_text(event, "model"));
}

void meetings_observe(cJSON *observed, const cJSON *meetings)
{
    FAK_EACH (meeting, cJSON_IsObject(meetings) ? meetings : NULL) {
        FAK_AUTO_JSON cJSON *sight = fak_json_pick(meeting, FAK_LIST("model", "described"));
        fak_json_set(sight, "server",
                     fak_json_clone(fak_json_first(fak_json_get(meeting, "servers"))));
        if (!fak_json_get(observed, meeting->string))
            fak_json_set(observed, meeting->string, fak_json("{}"));
        FAK_EACH (fact, sight)
            keep_first(fak_json_edit(observed, meeting->string), sight, fact->string);
    }
}

bool meetings_simulated(const cJSON *meetings)
{
    FAK_EACH (meeting, meetings)
        if (fak_json_true(meeting, "simulated"))
            return true;
    return false;
}

static const cJSON *observed_at(const struct record *record, const char *arm)
{
    return fak_json_get(fak_json_get(record->run, "observed"), arm);
}

/* The arm and those behind it. The count is bounded, since an edited run.json may hold a cycle. */
static cJSON *chain_of(const struct record *record, const char *id)
{
    const cJSON *arms = fak_json_get(record_pins(record), "arms");
    cJSON *chain = fak_json("[]");
    for (; id && !fak_json_lists(chain, id); id = fak_json_text(fak_json_get(arms, id), "fronts"))
        fak_json_push(chain, fak_json("%s", id));
    return chain;
}

/* A gateway may answer under its own name for the model, or under the engine's. */
static void find_other_models(const struct record *record, const cJSON *meeting,
                              struct fak_text *problems)
{
    FAK_AUTO_JSON cJSON *chain = chain_of(record, meeting->string);
    FAK_AUTO_JSON cJSON *names = fak_json("[]");
    FAK_EACH (id, chain) {
        const cJSON *arm = fak_json_get(fak_json_get(record_pins(record), "arms"), id->valuestring);
        fak_json_push_unique(names, fak_json_text(observed_at(record, id->valuestring), "model"));
        fak_json_push_unique(names, fak_json_text(arm, "replies_as"));
    }
    const char *pinned = fak_json_words(meeting, "model");
    FAK_AUTO char *offered = fak_json_join(fak_json_get(meeting, "offered_instead"), ", ");
    if (fak_json_get(meeting, "offered_instead"))
        fak_text_item(problems, "; ", "arm \"%s\" is pinned to \"%s\" but lists %s",
                      meeting->string, pinned, fak_or(offered, "no model"));
    FAK_EACH (model, fak_json_get(meeting, "replied_as"))
        if (!fak_json_lists(names, model->valuestring))
            fak_text_item(problems, "; ",
                          "arm \"%s\" is pinned to \"%s\" but replied as \"%s\" "
                          "(if that is the same model, give the arm replies_as)",
                          meeting->string, pinned, fak_or(model->valuestring, ""));
}

/* A rung may pin "arms", the only ones that the run is then allowed to open. */
static const char *rung_that_excludes(const struct record *record, const char *arm)
{
    FAK_EACH (rung, record_rungs(record)) {
        const cJSON *allowed = fak_json_get(fak_json_get(rung, "pins"), "arms");
        bool covered = !allowed;
        FAK_EACH (id, allowed) {
            FAK_AUTO_JSON cJSON *chain = chain_of(record, id->valuestring);
            covered |= fak_json_lists(chain, arm);
        }
        if (!covered)
            return rung->string;
    }
    return NULL;
}

static void find_other_endpoints(const struct record *record, const cJSON *meeting,
                                 struct fak_text *problems)
{
    const char *id = meeting->string, *excluder = rung_that_excludes(record, id);
    if (excluder)
        fak_text_item(problems, "; ", "arm \"%s\" is not among those that \"%s\" pinned", id,
                      excluder);
    if (fak_json_true(meeting, "redirects"))
        fak_text_item(problems, "; ", "arm \"%s\" redirects elsewhere; pin the final URL", id);
    FAK_EACH (server, fak_json_get(meeting, "servers"))
        if (!fak_equal(server->valuestring, fak_json_text(observed_at(record, id), "server")))
            fak_text_item(problems, "; ",
                          "another server answers at arm \"%s\" than the run first "
                          "met there: it describes the model differently",
                          id);
}

void meetings_check(const struct record *record, const cJSON *meetings, cJSON *checks)
{
    if (!fak_json_first(meetings))
        return;
    FAK_AUTO_TEXT struct fak_text models = {0};
    FAK_AUTO_TEXT struct fak_text endpoints = {0};
    FAK_EACH (meeting, cJSON_IsObject(meetings) ? meetings : NULL) {
        find_other_models(record, meeting, &models);
        find_other_endpoints(record, meeting, &endpoints);
    }
    fak_json_push(checks,
                  fak_json("{id: 'pinned_model', ok: %i, detail: %s}", !models.size,
                           fak_or(models.bytes, "no arm listed or replied as another model")));
    fak_json_push(checks,
                  fak_json("{id: 'pinned_endpoint', ok: %i, detail: %s}", !endpoints.size,
                           fak_or(endpoints.bytes, "no arm led to another server than at first")));
}
