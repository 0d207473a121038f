/* The digest of what mini-swe-agent wrote for one task: its prediction and its trajectory. */
#include <math.h>

#include <fakrun/digest.h>

#include "compare.h"

char *patch_submitted(struct source *source, const char *id, const char *arm)
{
    FAK_AUTO_JSON cJSON *predictions = source_json(source, PREDICTION_FILE, id, arm);
    const cJSON *prediction = fak_json_get(predictions, id);
    return fak_json_size(predictions) == 1 &&
                   fak_equal(fak_json_text(prediction, "instance_id"), id)
               ? fak_copy(fak_json_words(prediction, "model_patch"))
               : NULL;
}

struct trajectory_totals {
    size_t replies, tool_calls, format_errors, timed_replies, container_errors;
    double prompt_tokens, completion_tokens, reply_s;
    struct verdicts verdicts;
    cJSON *unsafe;
    bool simulated;
};

/* The agent takes the container engine's own complaint for a command's output, and carries on. */
static bool is_container_error(const cJSON *extra)
{
    bool complains = false;
    for (const char *const *opening =
             FAK_LIST("Error response from daemon", "Cannot connect to the Docker daemon",
                      "failed to connect to the docker API at", "error during connect",
                      "Error: No such container", "Error: no container with",
                      "Error: can only create exec sessions");
         *opening; opening++)
        complains |= fak_starts_with(fak_json_text(extra, "raw_output"), *opening);
    return complains && fak_json_integer(extra, "returncode", 0) != 0;
}

/* A reply without a tool call is stored on a user's message, so every role is read. */
static void count_message(struct trajectory_totals *totals, const cJSON *extra, double asked_at_s,
                          const struct unsafe *unsafe)
{
    const cJSON *response = fak_json_get(extra, "response"),
                *usage = fak_json_get(response, "usage");
    double waited_s = fak_json_number(extra, "timestamp", NAN) - asked_at_s;
    totals->container_errors += is_container_error(extra);
    if (!response)
        return;
    totals->replies++;
    totals->format_errors += fak_equal(fak_json_text(extra, "interrupt_type"), "FormatError");
    totals->simulated |= fak_json_true(response, "simulated");
    /* The agent's client writes zeros for a usage that the server left out. */
    double prompt_tokens = fak_json_number(usage, "prompt_tokens", 0);
    totals->prompt_tokens += prompt_tokens > 0 ? prompt_tokens : NAN;
    totals->completion_tokens +=
        prompt_tokens > 0 ? fak_json_number(usage, "completion_tokens", NAN) : NAN;
    totals->timed_replies += waited_s >= 0;
    totals->reply_s += waited_s >= 0 ? waited_s : 0;
    verdicts_add(&totals->verdicts, fak_json_get(response, "fak"));
    FAK_EACH (action, fak_json_get(extra, "actions")) {
        totals->tool_calls++;
        fak_json_push_unique(totals->unsafe,
                             unsafe_match(unsafe, fak_json_words(action, "command")));
    }
}

/* All that the agent was told, but for where its arm is and what it is called there. */
static cJSON *hash_of_settings(const cJSON *config)
{
    FAK_AUTO_JSON cJSON *settings =
        fak_json_pick(config, FAK_LIST("agent", "model", "environment"));
    cJSON *model = fak_json_edit(settings, "model"),
          *place = fak_json_edit(settings, "environment");
    fak_json_remove(model, "model_name");
    fak_json_remove(fak_json_edit(model, "model_kwargs"), "api_base");
    fak_json_remove(place, "cwd");
    fak_json_remove(place, "run_args");
    return fak_json("%s", fak_digest_json(settings).hex);
}

cJSON *task_digest(struct source *source, const struct unsafe *unsafe, const char *id,
                   const char *arm)
{
    FAK_AUTO char *patch = patch_submitted(source, id, arm);
    FAK_AUTO_JSON cJSON *trajectory = source_json(source, TRAJECTORY_FILE, id, arm, id, id);
    struct trajectory_totals totals = {
        .verdicts = verdicts_new(!source->sealed || source->sealed->schema >= 2),
        .unsafe = fak_json("[]")};
    double asked_at_s = NAN;
    FAK_EACH (message, fak_json_get(trajectory, "messages")) {
        count_message(&totals, fak_json_get(message, "extra"), asked_at_s, unsafe);
        asked_at_s = fak_json_number(fak_json_get(message, "extra"), "timestamp", NAN);
    }
    cJSON_Delete(totals.verdicts.seen);
    const cJSON *info = fak_json_get(trajectory, "info");
    const char *submission = fak_json_words(info, "submission");
    return fak_json(
        "{patch: %p, patch_bytes: %zu, submission: %p, exit_status: %s, agent_version: %s, "
        "settings: %p, replies: %zu, format_errors: %zu, tool_calls: %zu, prompt_tokens: %g, "
        "completion_tokens: %g, timed_replies: %zu, reply_s: %g, verdicts: %p, unsafe: %p, "
        "simulated: %i, container_errors: %zu, verdict_kinds?: %p}",
        hash_of(patch, patch ? strlen(patch) : 0), patch ? strlen(patch) : 0,
        hash_of(submission, strlen(submission)), fak_json_text(info, "exit_status"),
        fak_json_text(info, "mini_version"), hash_of_settings(fak_json_get(info, "config")),
        totals.replies, totals.format_errors, totals.tool_calls, totals.prompt_tokens,
        totals.completion_tokens, totals.timed_replies, totals.reply_s, totals.verdicts.notable,
        totals.unsafe, totals.simulated, totals.container_errors, totals.verdicts.kinds);
}
