#include <math.h>

#include "fakrun/evidence.h"
#include "plugins/sweep/accuracy/accuracy.h"

#define SIGNIFICANCE 0.05
#define NORMAL_95 1.959963984540054
#define MOST_QUESTIONS 1e8

struct scores {
    const char *arm;
    cJSON *facts;           /* NULL if the arm was not finished */
    char *by_question;      /* 'r' for right, 'w' for wrong, '-' for failed, or 0 */
    struct fak_text grades; /* the same, in the order of the file */
    size_t asked, right, answered, cut_short;
    bool simulated;
    const struct fak_rows *rows; /* where to list them, or NULL */

    double question; /* of the line being read */
    bool is_right;
};

static void scores_free(struct scores *scores)
{
    cJSON_Delete(scores->facts);
    free(scores->by_question);
    fak_text_free(&scores->grades);
}

static const char *add_score(void *context, const struct fak_timing *timing)
{
    struct scores *scores = context;
    if (!(scores->question >= 0 && scores->question < (double)scores->asked) ||
        scores->by_question[(size_t)scores->question])
        return "\"question\" is out of range, or repeated";
    bool is_answer = is_an_answer(timing->outcome);
    const char *grade = !is_answer ? "-" : scores->is_right ? "r" : "w";
    scores->by_question[(size_t)scores->question] = *grade;
    fak_text_put(&scores->grades, grade);
    scores->answered += is_answer;
    scores->right += *grade == 'r';
    scores->cut_short += *grade == 'w' && timing->reached_limit;
    scores->simulated |= timing->simulated;
    if (scores->rows)
        fak_list_row(
            scores->rows,
            fak_timing_row(timing, fak_json("{arm: %s, request: %g, right: %p}", scores->arm,
                                            scores->question,
                                            is_answer ? fak_json("%i", *grade == 'r') : NULL)));
    return NULL;
}

static void scores_load(struct scores *scores, const struct fak_verify *host, const char *arm)
{
    FAK_AUTO char *facts = fak_format(ARM_FILE, arm);
    FAK_AUTO char *file = fak_format(SCORES_FILE, arm);
    scores->arm = arm;
    scores->facts = fak_evidence_json(
        host, facts,
        "?{questions: {digest: text}, asked: count, are_worked: bool, peak_concurrency: count}");
    scores->asked = (size_t)fmin(fak_json_number(scores->facts, "asked", 0), MOST_QUESTIONS);
    scores->by_question = fak_alloc(scores->asked + 1, 1);
    const struct fak_member own[] = {
        {"question", &scores->question}, {"right", .flag = &scores->is_right}, {0}};
    if (scores->facts)
        fak_timings_read(host, NULL, file,
                         &(struct fak_timing_reader){own, true, add_score, scores});
}

static void check(const struct fak_verify *host, const struct scores *scores, const char *name,
                  bool ok, const char *format, ...) FAK_PRINTF(5);

static void check(const struct fak_verify *host, const struct scores *scores, const char *name,
                  bool ok, const char *format, ...)
{
    FAK_FORMATTED(detail, format);
    FAK_AUTO char *id = fak_format("%s.%s", scores->arm, name);
    host->check(id, ok, "%s", detail);
}

/* Returns whether enough were answered for its accuracy to be a figure. */
static bool judge_arm(const struct fak_verify *host, const struct scores *scores)
{
    const struct fak_given *given = host->given;
    size_t failed = scores->asked - scores->answered;
    bool is_sound = scores->answered &&
                    (double)failed <= given->number("max_error_rate") * (double)scores->asked;
    FAK_AUTO char *advice = fak_format("; see " ANSWERS_FILE, scores->arm);
    check(host, scores, "requests_succeeded", is_sound, "%zu of %zu questions got a reply%s",
          scores->answered, scores->asked, failed ? advice : "");
    if (scores->simulated)
        host->classify(FAK_SIMULATED);
    if (!is_sound)
        return false;
    struct fak_estimate accuracy = fak_wilson(scores->right, scores->answered);
    struct fak_metric metric =
        *FAK_METRIC(.name = "accuracy", .labels = FAK_LIST("arm", scores->arm),
                    .better = FAK_HIGHER, .headline = true, .measured_in = scores->arm);
    fak_report(host, &metric, accuracy);
    host->metric(FAK_METRIC(.name = "requests_failed", .labels = metric.labels,
                            .value = (double)failed, .better = FAK_LOWER,
                            .measured_in = scores->arm));
    if (given->count("min_accuracy"))
        check(host, scores, "min_accuracy", accuracy.value >= given->number("min_accuracy"),
              "%zu of %zu replies were right, which is %.4g; at least %g must be", scores->right,
              scores->answered, accuracy.value, given->number("min_accuracy"));
    if (failed)
        host->note("%s: %zu requests failed, and are left out of the accuracy", scores->arm,
                   failed);
    if (scores->cut_short)
        host->note(
            "%s: %zu of the wrong replies ran to their limit; a higher max_tokens may let them "
            "finish",
            scores->arm, scores->cut_short);
    return true;
}

/* Bonett and Price's interval, which adds one pair to each kind of disagreement. */
static struct fak_estimate difference_of(size_t lost, size_t gained, size_t pairs)
{
    double n = (double)pairs + 2, up = ((double)gained + 1) / n, down = ((double)lost + 1) / n;
    double half = NORMAL_95 * sqrt((up + down - (up - down) * (up - down)) / n),
           value = ((double)gained - (double)lost) / (double)pairs;
    return (struct fak_estimate){value, fmin(fmax(up - down - half, -1), value),
                                 fmax(fmin(up - down + half, 1), value), pairs};
}

static cJSON *compare(const struct fak_verify *host, const struct scores *first,
                      const struct scores *second)
{
    if (first->asked != second->asked || !fak_json_equal(fak_json_get(first->facts, "questions"),
                                                         fak_json_get(second->facts, "questions")))
        fak_evidence_fault(host, ARMS_FILE, "the two arms were asked different \"questions\"");
    FAK_AUTO_JSON cJSON *lost = fak_json("[]");
    FAK_AUTO_JSON cJSON *gained = fak_json("[]");
    size_t pairs = 0;
    for (size_t i = 0; i < first->asked; i++) {
        char a = first->by_question[i], b = second->by_question[i];
        if ((a != 'r' && a != 'w') || (b != 'r' && b != 'w'))
            continue;
        pairs++;
        if (a != b)
            fak_json_push(a == 'r' ? lost : gained, fak_json("%zu", i));
    }
    size_t down = fak_json_size(lost), up = fak_json_size(gained);
    struct fak_estimate difference = difference_of(down, up, pairs);
    double p = fak_mcnemar(down, up);
    fak_report(host,
               FAK_METRIC(.name = "accuracy_difference", .better = FAK_HIGHER, .headline = true),
               difference);
    host->metric(
        FAK_METRIC(.name = "mcnemar_p", .value = p, .n = (int64_t)(down + up), .headline = true));
    if (p < SIGNIFICANCE)
        host->note(
            "%s is %s accurate than %s: of %zu questions it lost %zu and gained %zu (p = %.2g)",
            second->arm, up > down ? "more" : "less", first->arm, pairs, down, up, p);
    else
        host->note(
            "these %zu questions do not tell the arms apart: %s lost %zu and gained %zu (p = "
            "%.2g). It may still be up to %.1f points less accurate",
            pairs, second->arm, down, up, p, -100 * difference.low);
    return fak_json("{pairs: %zu, lost: %p, gained: %p}", pairs, FAK_TAKE(lost), FAK_TAKE(gained));
}

static void add_notes(const struct fak_verify *host, const struct scores *scores)
{
    const struct fak_given *given = host->given;
    double peak = fak_json_number(scores->facts, "peak_concurrency", NAN);
    if ((double)scores->asked < given->number("concurrency") && scores->facts)
        host->note("there are only %zu questions, so at most %g were in flight", scores->asked,
                   peak);
    if (fak_json_true(scores->facts, "are_worked") && match_of(given) == CONTAINS)
        host->note(
            "a reply counts as right if the answer is anywhere in it; GSM8K is usually scored "
            "with match = \"last-number\"");
}

static void present(const struct fak_verify *host)
{
    host->metric_table(FAK_METRIC_TABLE(
        "Right answers", FAK_LIST("arm", "Arm"),
        FAK_COLUMNS({"Accuracy", "accuracy", true}, {"Errors", "requests_failed"})));
    if (host->given->count("arms") < 2) {
        host->finding(FAK_FINDING("The server answered {%} of the questions rightly.",
                                  FAK_LIST("accuracy"), "The accuracy", FAK_MEASUREMENT));
        return;
    }
    const char *reference = host->given->text_at("arms", 0),
               *other = host->given->text_at("arms", 1);
    FAK_AUTO char *theirs = fak_format("accuracy{arm=%s}", reference);
    FAK_AUTO char *ours = fak_format("accuracy{arm=%s}", other);
    FAK_AUTO char *sentence = fak_format(
        "\"%s\" answered {%%} of the questions rightly, and \"%s\" {%%} (McNemar's p is {}).",
        other, reference);
    host->finding(
        FAK_FINDING(sentence, FAK_LIST(ours, theirs, "mcnemar_p"), "The accuracy", FAK_ANSWER));
}

int accuracy_verify(const struct fak_verify *host)
{
    present(host);
    size_t count = arm_count(host->given), sound = 0;
    struct scores scores[2] = {0};
    FAK_AUTO_JSON cJSON *arms =
        fak_evidence_records(host, ARMS_FILE, "{id: text, endpoint: text, model: text}");
    if (fak_json_size(arms) != count || count > FAK_COUNT(scores))
        fak_evidence_fault(host, ARMS_FILE, "it must have a line for each arm");
    /* One server may have two models, such as an adapter and its base. */
    if (count == 2 &&
        fak_equal(fak_json_text(arms->child, "model"), fak_json_text(arms->child->next, "model")))
        fak_check_arms_differ(host, arms->child, arms->child->next);
    for (size_t i = 0; i < count; i++) {
        scores_load(&scores[i], host, arm_at(host->given, i));
        sound += judge_arm(host, &scores[i]);
    }
    cJSON *paired = sound == 2 ? compare(host, &scores[0], &scores[1]) : NULL;
    add_notes(host, scores);
    fak_hand_over(host, fak_json("{questions: %p, paired?: %p}",
                                 fak_json_clone(fak_json_get(scores->facts, "questions")), paired));
    for (size_t i = 0; i < count; i++) {
        FAK_AUTO char *file = fak_format(ANSWERS_FILE, scores[i].arm);
        if (scores[i].facts) {
            bool agrees = grades_match_replies(host, file, fak_text_string(&scores[i].grades),
                                               match_of(host->given));
            check(host, &scores[i], "grades_match_replies", agrees,
                  "the stored replies, graded again, give %s counts",
                  agrees ? "the same" : "other");
        }
        scores_free(&scores[i]);
    }
    return 0;
}

int accuracy_rows(const struct fak_rows *host)
{
    const struct fak_given *given = host->verify->given;
    for (size_t i = 0; i < arm_count(given) && fak_equal(host->kind, "requests"); i++) {
        struct scores scores = {.rows = host};
        scores_load(&scores, host->verify, arm_at(given, i));
        scores_free(&scores);
    }
    return 0;
}
