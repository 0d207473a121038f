#include <math.h>

#include "fakrun/display.h"
#include "fakrun/load.h"
#include "plugins/sweep/accuracy/accuracy.h"

#define USUAL_REPLY_S 5.0

static const struct fak_option options[] = {
    {.name = "arm", .type = FAK_ARM, .optional = true, .help = "the endpoint to score"},
    {.name = "arms",
     .type = FAK_ARMS,
     .optional = true,
     .max_count = 2,
     .help = "in place of arm: a reference, and a second arm to compare with it"},
    {.name = "questions",
     .type = FAK_FILE,
     .shapes_workload = true,
     .help = "JSON Lines or CSV with prompt (or messages) and expect, or a file of GSM8K"},
    {.name = "match",
     .type = FAK_TEXT,
     .preset = "contains",
     .choices = "contains,exact,last-number",
     .shapes_workload = true,
     .help =
         "how a reply must match expect: contain it, equal it, or end with it as its last number"},
    {.name = "concurrency",
     .type = FAK_INT,
     .preset = "16",
     .min = 1,
     .max = 100000,
     .shapes_workload = true,
     .help = "questions in flight"},
    {.name = "min_accuracy",
     .type = FAK_NUMBER,
     .optional = true,
     .max = 1,
     .help = "an arm fails if a smaller share of its replies is right"},
    {.name = "limit",
     .type = FAK_INT,
     .optional = true,
     .min = 1,
     .shapes_workload = true,
     .help = "ask only this many of the questions, from the first"},
    {.name = "max_tokens",
     .type = FAK_INT,
     .preset = "1024",
     .min = 1,
     .max = MAX_PROMPT_TOKENS,
     .shapes_workload = true,
     .help = "the longest reply to a question that sets no limit"},
    {.name = "extra_body",
     .type = FAK_TABLE,
     .optional = true,
     .shapes_workload = true,
     .help = "more fields for every request, such as sampling and thinking settings"},
    {.name = "max_error_rate",
     .type = FAK_NUMBER,
     .preset = "0.01",
     .max = 1,
     .help = "the share of an arm's requests that may fail"},
    {.name = "request_timeout_s",
     .type = FAK_NUMBER,
     .preset = "1800",
     .min = 0.001,
     .max = 86400,
     .help = "how long one request may take"},
    {0},
};

size_t arm_count(const struct fak_given *given)
{
    return given->count(given->count("arms") ? "arms" : "arm");
}

const char *arm_at(const struct fak_given *given, size_t index)
{
    return given->count("arms") ? given->text_at("arms", index) : given->text("arm");
}

enum match match_of(const struct fak_given *given)
{
    return fak_equal(given->text("match"), "exact")         ? EXACT
           : fak_equal(given->text("match"), "last-number") ? LAST_NUMBER
                                                            : CONTAINS;
}

size_t asked_count(const struct fak_given *given, const struct questions *questions)
{
    size_t limit = (size_t)given->integer("limit");
    return limit && limit < questions->count ? limit : questions->count;
}

static bool check_questions(const struct fak_prepare *host, const char *arm)
{
    const struct fak_given *given = host->given;
    AUTO_QUESTIONS struct questions questions;
    FAK_AUTO char *error = NULL;
    if (!questions_read(&questions, given->text("questions"), fak_protocol_pinned(given, arm),
                        &error))
        return !host->refuse("questions", "%s", error);
    size_t count = asked_count(given, &questions);
    for (size_t i = 0; i < count && match_of(given) == LAST_NUMBER; i++)
        if (!is_a_number(questions.items[i].expect))
            return !host->refuse(
                "match", "question %zu expects \"%.40s\", which is no number; use \"contains\"",
                i + 1, questions.items[i].expect);
    host->will_take(USUAL_REPLY_S * (double)arm_count(given) *
                    ceil((double)count / given->number("concurrency")));
    return true;
}

static int prepare(const struct fak_prepare *host)
{
    const struct fak_given *given = host->given;
    FAK_AUTO char *error = NULL;
    if (!arm_count(given))
        return host->refuse("arm", "name the arm to score, or two as arms; on the command line, "
                                   "give --url");
    if (given->count("arm") &&
        (arm_count(given) > 1 || !fak_equal(given->text("arm"), arm_at(given, 0))))
        return host->refuse("arms", "give arm for one endpoint, or arms for two, but not both");
    fak_refuse_repeats(host, "arms");
    if (!fak_reserve_descriptors((size_t)given->integer("concurrency"), &error))
        host->refuse("concurrency", "%s", error);
    refuse_fixed_fields(host);
    for (size_t i = 0; i < arm_count(given); i++) {
        if (is_forced_behind(given, given->rung, arm_at(given, i)))
            return host->refuse(given->count("arms") ? "arms" : "arm",
                                FORCED_ANSWERS "; score an engine without it");
        if (!check_questions(host, arm_at(given, i)))
            return -1;
    }
    host->will_emit("accuracy.json");
    host->will_emit("accuracy.md");
    return 0;
}

static int emit(const struct fak_emit *host)
{
    FAK_AUTO_TEXT struct fak_text page = {0};
    fak_markdown_heading(&page, 1, "Accuracy of \"%s\"",
                         arm_at(host->given, arm_count(host->given) - 1));
    fak_emit_markdown(host, "accuracy.md", &page);
    fak_emit_report(host, "accuracy.json", fak_json_from(host->findings));
    return 0;
}

FAK_RUNG(.name = "accuracy",
         .summary = "Measures the share of questions that a server answers rightly under load",
         .example = "--url http://127.0.0.1:8000 --questions questions.jsonl", .schema = 1,
         .options = options, .prepare = prepare, .run = accuracy_run, .verify = accuracy_verify,
         .emit = emit, .rows = accuracy_rows, .version = "1", .versions = "1", .protocols = "*");
