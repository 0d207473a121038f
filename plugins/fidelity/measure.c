#include <unistd.h>

#include "fakrun/chat.h"
#include "fakrun/clock.h"
#include "fakrun/tap.h"
#include "plugins/fidelity/fidelity.h"

enum {
    MOST_REPLY_BYTES = 1 << 20,
    POLL_US = 5000,
};

/* The reply as it came: verify reads it. */
struct answer {
    struct fak_text bytes;
    int status;
    bool leaves_early, ended, whole, timed_out;
};

static void on_status(void *context, int status)
{
    ((struct answer *)context)->status = status;
}

static bool on_body(void *context, const char *bytes, size_t size, int64_t now_ns)
{
    struct answer *answer = context;
    fak_text_add(&answer->bytes, bytes, size);
    return !answer->leaves_early && answer->bytes.size < MOST_REPLY_BYTES;
}

static void on_end(void *context, const struct fak_http_end *end)
{
    struct answer *answer = context;
    answer->ended = true;
    answer->timed_out = end->outcome == FAK_TIMEOUT;
    answer->whole = end->outcome == FAK_OK;
}

/* On a connection of its own, so that the client never sends it twice. */
static void ask(const struct fak_arm *arm, const cJSON *body, double timeout_s,
                struct answer *answer)
{
    FAK_AUTO_HTTP struct fak_http *http = fak_http_new(NULL);
    FAK_AUTO char *text = fak_json_compact(body);
    FAK_AUTO char *url = fak_arm_url(arm, FAK_CHAT_ROUTE);
    fak_http_start(http, &(struct fak_http_request){
                             .method = "POST",
                             .url = url,
                             .headers = FAK_LIST("Content-Type: application/json"),
                             .body = &(struct fak_piece){text, strlen(text)},
                             .body_pieces = 1,
                             .access = fak_arm_access(arm),
                             .timeout_s = timeout_s,
                             .context = answer,
                             .on_status = on_status,
                             .on_body = on_body,
                             .on_end = on_end,
                         });
    while (!answer->ended)
        event_base_loop(fak_http_loop(http), EVLOOP_ONCE);
}

static bool sees_departure(struct fak_tap *tap, size_t before, double within_s)
{
    for (int64_t end_ns = fak_deadline_ns(within_s); fak_tap_departures(tap) == before;
         usleep(POLL_US))
        if (fak_now_ns() > end_ns)
            return false;
    return true;
}

static cJSON *chats_at(struct fak_tap *tap)
{
    FAK_AUTO_JSON cJSON *requests = fak_tap_take(tap);
    cJSON *bodies = fak_json("[]");
    FAK_EACH (request, requests)
        if (strstr(fak_json_words(request, "target"), FAK_CHAT_ROUTE))
            fak_json_push(bodies, fak_json_clone(fak_json_get(request, "body")));
    return bodies;
}

static void send_probe(const struct fak_run *host, struct fak_tap *tap, const struct fak_arm *arm,
                       const struct probe *probe)
{
    FAK_AUTO char *prompt = fak_format("This is the probe %s.", probe->name);
    cJSON *body = fak_json("{model: %s, messages: %p}", arm->model, fak_chat_prompt(prompt));
    fak_json_merge(body, probe->fields);
    fak_tap_script(tap, fak_json_clone(probe->script));
    struct answer answer = {.leaves_early = probe->judge == compare_departure};
    size_t departures = fak_tap_departures(tap);
    double notice_s = host->given->number("disconnect_s");
    ask(arm, body, answer.leaves_early ? notice_s : host->given->number("request_timeout_s"),
        &answer);
    bool seen = answer.leaves_early && sees_departure(tap, departures, notice_s);
    fak_record(host, PROBES_FILE,
               fak_json("{arm: %s, probe: %s, sent: %p, script: %p, received: %p, status: %d, "
                        "whole: %i, timed_out: %i, reply: %s, engine_saw_departure: %i}",
                        arm->id, probe->name, body, fak_json_clone(probe->script), chats_at(tap),
                        answer.status, answer.whole, answer.timed_out,
                        fak_text_string(&answer.bytes), seen));
    fak_text_free(&answer.bytes);
}

static int probe_arm(const struct fak_run *host, const struct fak_arm *raw, size_t index)
{
    FAK_AUTO char *error = NULL;
    FAK_AUTO_TAP struct fak_tap *tap = fak_tap_new(raw, &error);
    if (!tap)
        return host->given->fail("%s", error);
    const struct fak_arm *arm =
        host->open_arm(host->given->text_at("arms", index), fak_tap_url(tap));
    if (!arm)
        return -1;
    cJSON_Delete(fak_tap_take(tap)); /* what it asked as it started */
    AUTO_PROBES struct probe *probes = probes_new(raw->model);
    for (const struct probe *probe = probes; probe->name; probe++) {
        host->progress(index - 1, host->given->count("arms") - 1, "%s: %s", arm->id, probe->name);
        send_probe(host, tap, arm, probe);
    }
    host->close_arm(arm);
    return 0;
}

int fidelity_run(const struct fak_run *host)
{
    const struct fak_arm *raw = host->open_arm(host->given->text_at("arms", 0), NULL);
    for (size_t i = 1; i < host->given->count("arms"); i++)
        if (!raw || probe_arm(host, raw, i) != 0)
            return -1;
    return 0;
}
