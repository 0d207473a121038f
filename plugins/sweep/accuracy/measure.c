/* Asks each arm every question, in a closed loop. */
#include "fakrun/clock.h"
#include "fakrun/load.h"
#include "plugins/sweep/accuracy/accuracy.h"

enum {
    SILENT_TO_GIVE_UP = 10
};

struct asking {
    const struct fak_run *host;
    const struct fak_arm *arm;
    const struct questions *questions;
    const cJSON *extra;
    size_t count, lanes, sent, open, silent_in_a_row;
    int64_t start_ns;
};

struct asked {
    struct fak_query query; /* first, so that the two pointers convert */
    size_t number;
};

static struct fak_query *next(void *context, int64_t now_ns, int64_t *wake_ns)
{
    struct asking *asking = context;
    const struct fak_given *given = asking->host->given;
    if (asking->sent == asking->count || asking->open == asking->lanes ||
        asking->silent_in_a_row >= SILENT_TO_GIVE_UP)
        return NULL;
    struct asked *asked = fak_alloc(1, sizeof *asked);
    asked->number = asking->sent++;
    asked->query = question_query(&asking->questions->items[asked->number], asking->extra,
                                  given->integer("max_tokens"));
    asked->query.timeout_s = given->number("request_timeout_s");
    asking->open++;
    return &asked->query;
}

static void done(void *context, struct fak_query *query, const struct fak_reply *reply)
{
    struct asking *asking = context;
    const struct fak_run *host = asking->host;
    FAK_AUTO struct asked *asked = (struct asked *)query;
    FAK_AUTO char *scores = fak_format(SCORES_FILE, asking->arm->id);
    FAK_AUTO char *answers = fak_format(ANSWERS_FILE, asking->arm->id);
    struct fak_timing timing = fak_timing_of(reply, asking->start_ns, 0);
    cJSON *line =
        fak_json("{question: %zu, expect: %s, reply: %p}", asked->number,
                 asking->questions->items[asked->number].expect, fak_reply_transcript(reply));
    bool is_right = is_an_answer(reply->outcome) && line_is_right(line, match_of(host->given));
    fak_met(host, asking->arm, reply);
    fak_record(host, answers, line);
    fak_record(
        host, scores,
        fak_timing_write(&timing, fak_json("{question: %zu, right: %i}", asked->number, is_right)));
    bool is_silent = reply->outcome == FAK_TIMEOUT || reply->outcome == FAK_UNREACHABLE;
    asking->silent_in_a_row = is_silent ? asking->silent_in_a_row + 1 : 0;
    asking->open--;
    host->progress(asking->sent - asking->open, asking->count, "asking %s", asking->arm->id);
    cJSON_Delete((cJSON *)query->recorded);
}

static bool ask_arm(const struct fak_run *host, const struct fak_arm *arm, char **error)
{
    const struct fak_given *given = host->given;
    AUTO_QUESTIONS struct questions questions;
    FAK_AUTO_JSON cJSON *extra = fak_json_from(given->text("extra_body"));
    size_t lanes = (size_t)given->integer("concurrency");
    if (!questions_read(&questions, given->text("questions"), fak_protocol_of(arm), error))
        return false;
    FAK_AUTO_LOAD struct fak_load *load = fak_load_new(arm, lanes, 0, error);
    if (!load)
        return false;
    struct asking asking = {host,
                            arm,
                            &questions,
                            extra,
                            asked_count(given, &questions),
                            lanes,
                            .start_ns = fak_now_ns()};
    FAK_AUTO_JSON cJSON *client = fak_load_send(load, &(struct fak_queries){&asking, next, done});
    FAK_AUTO char *file = fak_format(ARM_FILE, arm->id);
    fak_record(host, file,
               fak_json("{id: %s, model: %s, questions: %p, asked: %zu, are_worked: %i, "
                        "peak_concurrency: %g}",
                        arm->id, arm->model, questions_describe(&questions), asking.count,
                        questions.are_worked, fak_json_number(client, "peak_concurrency", 0)));
    host->commit(arm->id);
    return true;
}

int accuracy_run(const struct fak_run *host)
{
    const struct fak_arm *arms[2];
    size_t count = arm_count(host->given);
    FAK_AUTO char *error = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!(arms[i] = host->open_arm(arm_at(host->given, i), NULL)))
            return -1;
        fak_record(host, ARMS_FILE,
                   fak_json("{id: %s, endpoint: %s, model: %s}", arms[i]->id, arms[i]->endpoint,
                            arms[i]->model));
    }
    host->commit(NULL);
    for (size_t i = 0; i < count; i++)
        if (!host->committed(arms[i]->id) && !ask_arm(host, arms[i], &error))
            return host->given->fail("%s", error);
    return 0;
}
