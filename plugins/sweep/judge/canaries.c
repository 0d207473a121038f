/* Whether the answers under load were as good as the idle server's. */
#include <math.h>

#include "fakrun/display.h"
#include "fakrun/evidence.h"
#include "plugins/sweep/judge/samples.h"

#define LEAST_USEFUL_ACCURACY 0.1
#define NOTABLE_ERROR_RATE 0.1
#define MOST_CANARIES 1e8
#define ANSWER_SHAPE                                                                               \
    "{canary?: count, request?: count, right?: bool, is_tool_call?: bool, reached_limit?: bool, "  \
    "foreign_key?: bool}"

struct answers {
    const struct fak_verify *host;
    const struct point_samples *samples;
    char *file;
    struct answer_counts *counts;
    size_t count;
    size_t sent, leaks;
    size_t refused, refused_tool_calls, cut_short; /* by the idle server, before the load */
    size_t failed_afterwards;
    struct fak_text grades;
    char *by_request;
};

static void answers_free(struct answers *answers)
{
    free(answers->file);
    free(answers->counts);
    free(answers->by_request);
    fak_text_free(&answers->grades);
}

#define AUTO_ANSWERS __attribute__((cleanup(answers_free)))

static void add_answer(void *context, const cJSON *line)
{
    struct answers *answers = context;
    double number = fak_json_number(line, "canary", NAN),
           request = fak_json_number(line, "request", NAN);
    bool is_answer = fak_json_get(line, "right"),
         is_wrong = is_answer && !fak_json_true(line, "right");
    if (fak_json_true(line, "foreign_key")) {
        answers->leaks++;
        return;
    }
    if (!(number < (double)answers->count) || request >= (double)answers->samples->sent)
        fak_evidence_fault(answers->host, answers->file,
                           "\"canary\" is missing, or it or \"request\" is out of range");
    struct answer_counts *counts = &answers->counts[(size_t)number];
    fak_text_put(&answers->grades, !is_answer ? "-" : is_wrong ? "w" : "r");
    if (isnan(request)) {
        counts->idle += is_answer;
        counts->idle_wrong += is_wrong;
        if (answers->sent) {
            counts->after += is_answer;
            counts->after_wrong += is_wrong;
            answers->failed_afterwards += !is_answer;
            return;
        }
        answers->cut_short += is_wrong && fak_json_true(line, "reached_limit");
        *(fak_json_true(line, "is_tool_call") ? &answers->refused_tool_calls : &answers->refused) +=
            !is_answer;
        return;
    }
    answers->sent++;
    counts->loaded += is_answer;
    counts->loaded_wrong += is_wrong;
    answers->by_request[(size_t)request] = (char)(!is_answer ? 0 : is_wrong ? 'w' : 'r');
}

static bool has_canaries(const struct fak_verify *host, const struct point_samples *samples)
{
    return canary_share_of(host->given) > 0 && !samples->plan.is_scout;
}

static struct answers answers_of(const struct fak_verify *host, const struct point_samples *samples)
{
    FAK_AUTO char *facts = fak_format(POINT_FILE, samples->plan.name);
    fak_evidence_require(host, facts, samples->facts, "{canaries: {}}");
    size_t count = (size_t)fmin(
        fak_json_number(fak_json_get(samples->facts, "canaries"), "count", 0), MOST_CANARIES);
    struct answers answers = {host,
                              samples,
                              fak_format(CANARIES_FILE, samples->plan.name),
                              fak_alloc(count, sizeof(struct answer_counts)),
                              count,
                              .by_request = fak_alloc(samples->sent + 1, 1)};
    fak_evidence_each(host, NULL, answers.file, ANSWER_SHAPE, add_answer, &answers);
    if (answers.sent != samples->canaries)
        fak_evidence_fault(host, answers.file, "it has %zu canaries under load, and %zu were sent",
                           answers.sent, samples->canaries);
    return answers;
}

char *canaries_grades_by_request(const struct fak_verify *host, const struct point_samples *samples)
{
    if (!has_canaries(host, samples))
        return fak_alloc(samples->sent + 1, 1);
    AUTO_ANSWERS struct answers answers = answers_of(host, samples);
    return FAK_TAKE(answers.by_request);
}

/* NULL if something was. */
static char *why_nothing_was_shown(const struct answers *answers, struct answer_counts total,
                                   double detectable)
{
    size_t right = total.idle - total.idle_wrong;
    if (!total.idle)
        return fak_format("the idle server answered no canary; see " REPLIES_FILE,
                          answers->samples->plan.name);
    if ((double)right <= LEAST_USEFUL_ACCURACY * (double)total.idle)
        return fak_format("the idle server got only %zu of %zu canaries right. %s", right,
                          total.idle,
                          2 * answers->cut_short > total.idle_wrong
                              ? "Its replies ran to their limit: if the model reasons first, raise "
                                "canary_max_tokens; if not, the server may be broken"
                              : "The model is too weak for them, or the server is broken");
    return isnan(detectable) ? fak_format("%zu canaries were answered under load, which is too "
                                          "few; raise canary_share, or make the point longer",
                                          total.loaded)
                             : NULL;
}

/* The first idle answers of the first point with prompts of this length. */
static struct answer_counts earliest_counts(const cJSON *grades, const struct load_point *plan)
{
    FAK_EACH (point, grades)
        if (fak_json_number(point, "input_tokens", 0) == (double)plan->input_tokens &&
            fak_json_number(point, "output_tokens", 0) == (double)plan->output_tokens)
            return (struct answer_counts){(size_t)fak_json_integer(point, "idle", 0),
                                          (size_t)fak_json_integer(point, "idle_wrong", 0)};
    return (struct answer_counts){0};
}

/* NULL if the counts show none. */
static char *fault_in(const struct answers *answers, const cJSON *grades)
{
    struct answer_counts total = counts_total(answers->counts, answers->count),
                         earliest = earliest_counts(grades, &answers->samples->plan);
    if (is_worse_under_load(answers->counts, answers->count))
        return fak_copy("that is beyond chance");
    if (is_worse_afterwards(answers->counts, answers->count))
        return fak_format("after the load, the idle server got only %zu of %zu right, so the load "
                          "damaged it",
                          total.after - total.after_wrong, total.after);
    if (is_worse_than_earlier(earliest, total))
        return fak_format(
            "before an earlier point, the idle server had %zu of %zu right, so a load "
            "has damaged it",
            earliest.idle - earliest.idle_wrong, earliest.idle);
    return answers->failed_afterwards >= MOST_FAILED_AFTERWARDS
               ? fak_copy("that left a doubt, and the idle server then failed the requests that "
                          "would have settled it")
               : NULL;
}

static void check_answers(const struct frame *frame, const struct answers *answers,
                          const char *fault, const char *nothing, double detectable)
{
    struct answer_counts total = counts_total(answers->counts, answers->count);
    const char *name = frame->plan->name;
    FAK_AUTO_TEXT struct fak_text detail = {0};
    if (answers->leaks)
        fak_text_printf(&detail, "%zu replies held another request's key; see " LEAKS_FILE ". ",
                        answers->leaks, name);
    fak_text_printf(&detail, "%zu of %zu canaries were right under load, and %zu of %zu when idle",
                    total.loaded - total.loaded_wrong, total.loaded, total.idle - total.idle_wrong,
                    total.idle);
    if (fault)
        fak_text_printf(&detail, "; %s; see " REPLIES_FILE, fault, name);
    else if (nothing)
        fak_text_put(&detail, "; that shows nothing");
    else
        fak_text_printf(&detail, "; an error rate of %.2g%% or more would have been detected",
                        100 * detectable);
    FAK_AUTO char *id = fak_format("%s.answers_held", name);
    frame->host->check(id, !fault && !answers->leaks, "%s", detail.bytes);
}

static void report_figures(struct frame *frame, struct answer_counts total, double detectable)
{
    frame->acceptance = NULL;
    figures_put(
        frame,
        (struct fak_metric){.name = "canary_accuracy", .better = FAK_HIGHER, .headline = true},
        NULL, (struct fak_statistic){fak_wilson(total.loaded - total.loaded_wrong, total.loaded)});
    figures_put(frame, (struct fak_metric){.name = "canary_idle_accuracy", .better = FAK_HIGHER},
                NULL,
                (struct fak_statistic){fak_wilson(total.idle - total.idle_wrong, total.idle)});
    figures_put(frame, (struct fak_metric){.name = "detectable_error_rate", .better = FAK_LOWER},
                NULL, (struct fak_statistic){{detectable, NAN, NAN, total.loaded}});
}

static void note_answers(const struct frame *frame, const struct answers *answers,
                         const char *nothing, double detectable)
{
    struct answer_counts total = counts_total(answers->counts, answers->count);
    if (nothing)
        note_on(frame, "nothing was shown about the answers under load, since %s", nothing);
    else
        note_on(frame,
                "the answers were no worse under load than when idle. The %zu canaries would have "
                "detected an error rate "
                "of %.2g%% or more",
                total.loaded, 100 * detectable);
    if (!nothing && (double)total.idle_wrong > NOTABLE_ERROR_RATE * (double)total.idle)
        note_on(frame,
                "even the idle server got only %zu of %zu canaries right, so the model is weak or "
                "the server is faulty; see " REPLIES_FILE,
                total.idle - total.idle_wrong, total.idle, frame->plan->name);
    if (answers->refused_tool_calls && total.idle)
        note_on(frame, "the idle server failed a canary's tool call, so none was sent under load");
    if (answers->refused && total.idle)
        note_on(frame, "%zu requests for canaries failed on the idle server; see " REPLIES_FILE,
                answers->refused, frame->plan->name);
}

bool canaries_judge(struct frame frame, const struct point_samples *samples, cJSON *grades,
                    bool reports_figures)
{
    if (!has_canaries(frame.host, samples))
        return true;
    AUTO_ANSWERS struct answers answers = answers_of(frame.host, samples);
    struct answer_counts total = counts_total(answers.counts, answers.count);
    size_t most_idle = (size_t)fmin(
        fak_json_number(fak_json_get(samples->facts, "canaries"), "most_idle", 0), MOST_CANARIES);
    double detectable = detectable_error_rate(answers.counts, answers.count, most_idle);
    FAK_AUTO char *fault = fault_in(&answers, grades);
    FAK_AUTO char *nothing = why_nothing_was_shown(&answers, total, detectable);
    check_answers(&frame, &answers, fault, nothing, detectable);
    fak_json_set(
        grades, samples->plan.name,
        fak_json("{grades: %s, leaks: %zu, input_tokens: %zu, output_tokens: %zu, idle: %zu, "
                 "idle_wrong: %zu}",
                 fak_text_string(&answers.grades), answers.leaks, samples->plan.input_tokens,
                 samples->plan.output_tokens, total.idle - total.after,
                 total.idle_wrong - total.after_wrong));
    bool held = !fault && !answers.leaks;
    if (reports_figures)
        report_figures(&frame, total, nothing ? NAN : detectable);
    if (reports_figures && held)
        note_answers(&frame, &answers, nothing, detectable);
    return held;
}

static void count_line(void *count, const cJSON *line)
{
    ++*(double *)count;
}

void canaries_regrade(const struct fak_verify *host, const cJSON *grades)
{
    FAK_EACH (point, grades) {
        FAK_AUTO char *replies = fak_format(REPLIES_FILE, point->string);
        FAK_AUTO char *leaked = fak_format(LEAKS_FILE, point->string);
        FAK_AUTO char *id = fak_format("%s.grades_match_replies", point->string);
        double leaks = 0;
        bool agrees =
            grades_match_replies(host, replies, fak_json_words(point, "grades"), CONTAINS);
        fak_evidence_each(host, NULL, leaked, "?{key: text}", count_line, &leaks);
        agrees &= leaks == fak_json_number(point, "leaks", 0);
        host->check(id, agrees, "the stored replies, graded again, give %s counts",
                    agrees ? "the same" : "other");
    }
}
