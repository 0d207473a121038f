/* Grading, and the test of answers under load on models of a server. */
#include "plugins/sweep/answers/answers.h"

#include <stdio.h>

#include "fakrun/random.h"
#include "tests/unit/suites.h"

static const struct {
    const char *content, *expect;
    enum match match;
    bool is_right;
} grades[] = {
    {"It is Paris.", "Paris", CONTAINS, true},
    {"It is paris.", "Paris", CONTAINS, false},
    {"She has 180 eggs", "18", CONTAINS, false},
    {"It costs $1,250.00 in all, or 3 each", "1250", CONTAINS, true},
    {"1250", "1,250", CONTAINS, true},
    {"It is -4", "4", CONTAINS, false},
    {"10-4", "4", CONTAINS, true},
    {"code 7", "007", CONTAINS, false},
    {"<think>Paris?</think> Rome", "Paris", CONTAINS, false},
    {"\n Paris \n", "Paris", EXACT, true},
    {"Paris.", "Paris", EXACT, false},
    {"18 eggs, so 9 * 2 = 18.\n#### 18.", "18", LAST_NUMBER, true},
    {"18 eggs for 3 days", "18", LAST_NUMBER, false},
    {"a loss of -$10", "-10", LAST_NUMBER, true},
    {"1,2,3", "3", LAST_NUMBER, true},
    {"so it is .5", "0.5", LAST_NUMBER, true},
    {"See step 4.5", "0.5", LAST_NUMBER, false},
    {"It is \u22123", "-3", LAST_NUMBER, true},
    {"\\boxed{1{,}250}", "1250", LAST_NUMBER, true},
    {"1\\,000", "1000", LAST_NUMBER, true},
    {"Paris. <think>hm</think> Hello", "Paris", CONTAINS, true},
    {"no idea", "0", LAST_NUMBER, false},
};

START_TEST(a_reply_is_graded)
{
    FAK_AUTO_JSON cJSON *reply = fak_json("{content: %s}", grades[_i].content);
    ck_assert_int_eq(reply_matches(reply, grades[_i].expect, grades[_i].match),
                     grades[_i].is_right);
}

START_TEST(a_thought_that_was_cut_off_is_no_answer)
{
    FAK_AUTO_JSON cJSON *inline_one =
        fak_json("{content: '<think>Paris or', finish_reason: 'length'}");
    FAK_AUTO_JSON cJSON *apart = fak_json("{reasoning: 'Paris or', finish_reason: 'length'}");
    FAK_AUTO_JSON cJSON *ended = fak_json("{reasoning: 'Paris', finish_reason: 'stop'}");
    ck_assert(!reply_matches(inline_one, "Paris", CONTAINS));
    ck_assert(!reply_matches(apart, "Paris", CONTAINS));
    ck_assert(reply_matches(ended, "Paris", CONTAINS));
}

static const struct {
    const char *arguments;
    bool fits;
} calls[] = {
    {"{\"n\": 3, \"unit\": \"c\"}", true},  {"{\"n\": 3.5, \"unit\": \"c\"}", false},
    {"{\"n\": 3, \"unit\": \"k\"}", false}, {"{\"n\": 3}", false},
    {"{\"n\": 3, \"unit\": \"c\"", false},  {"{\"n\": 3, \"unit\": \"c\", \"x\": 1}", false}};

START_TEST(a_call_is_held_to_its_schema)
{
    FAK_AUTO_JSON cJSON *tool =
        fak_json("{name: 'f', parameters: {properties: {n: {type: 'integer'}, "
                 "unit: {type: 'string', enum: ['c']}}}}");
    FAK_AUTO_JSON cJSON *reply =
        fak_json("{tool_calls: [{function: {name: 'f', arguments: %s}}]}", calls[_i].arguments);
    ck_assert_int_eq(reply_fits_tool(reply, tool), calls[_i].fits);
}

/* With all the wrong ones under load, Fisher's chance is close to the load's share to their power.
 */
START_TEST(the_chance_is_fishers_for_one_canary)
{
    ck_assert(!is_worse_under_load(&(struct answer_counts){1000, 0, 1000, 9}, 1));
    ck_assert(is_worse_under_load(&(struct answer_counts){1000, 0, 1000, 10}, 1));
    ck_assert(!is_worse_under_load(&(struct answer_counts){1000, 500, 1000, 0}, 1));
    ck_assert(!is_worse_under_load(&(struct answer_counts){0}, 1));
}

enum {
    CANARIES = 256
};

struct model {
    double mistakes; /* its chance of a wrong answer, at any load */
    size_t hopeless; /* one canary in so many is always wrong; or 0 */
    size_t loaded;   /* answers under load */
    double corrupt;  /* the chance that one of those is */
    struct fak_random random;
    struct answer_counts counts[CANARIES];
};

static bool happens(struct model *model, double chance)
{
    return (double)fak_random_below(&model->random, 1 << 30) < chance * (1 << 30);
}

static bool is_wrong(struct model *model, size_t canary)
{
    return (model->hopeless && canary % model->hopeless == 0) || happens(model, model->mistakes);
}

static bool ask(void *context, size_t canary)
{
    struct model *model = context;
    struct answer_counts *counts = &model->counts[canary];
    bool wrong = is_wrong(model, canary);
    counts->idle++;
    counts->idle_wrong += wrong;
    counts->after += counts->loaded > 0;
    counts->after_wrong += counts->loaded && wrong;
    return true;
}

/* Returns the share of the trials that failed. `*detectable` is the mean of the stated rate. */
static double share_failed(struct model model, size_t trials, double *detectable)
{
    double failed = 0, rate = 0;
    size_t count = model.loaded < CANARIES ? model.loaded : CANARIES,
           most = count + 5 * model.loaded;
    for (size_t seed = 0; seed < trials; seed++) {
        struct model trial = model;
        trial.random.state = seed;
        for (size_t i = 0; i < count; i++)
            ask(&trial, i);
        for (size_t i = 0; i < model.loaded; i++) {
            trial.counts[i % count].loaded++;
            trial.counts[i % count].loaded_wrong +=
                is_wrong(&trial, i % count) || happens(&trial, model.corrupt);
        }
        ask_until_clear(trial.counts, count, most, ask, &trial);
        failed +=
            is_worse_under_load(trial.counts, count) || is_worse_afterwards(trial.counts, count);
        rate += detectable_error_rate(trial.counts, count, most) / (double)trials;
    }
    if (getenv("FAKRUN_PRINT_COVERAGE"))
        printf("mistakes %g, %zu under load, corrupt %.3g: %g of %zu failed\n", model.mistakes,
               model.loaded, model.corrupt, failed, trials);
    *detectable = rate;
    return failed / (double)trials;
}

static const struct model models[] = {{0, 0, 2000},   {0, 3, 2000},  {0.002, 0, 2000},
                                      {0.02, 0, 400}, {0.1, 0, 100}, {0.1, 4, 1000},
                                      {0.5, 0, 400}};

START_TEST(a_sound_model_is_seldom_blamed_and_the_stated_rate_is_found)
{
    struct model model = models[_i];
    double detectable, unused;
    ck_assert_double_le(share_failed(model, 1000, &detectable), 0.01);
    model.corrupt = detectable;
    ck_assert_double_ge(share_failed(model, 200, &unused), 0.8);
}

START_TEST(one_in_200_is_found_with_2000_canaries)
{
    double unused;
    ck_assert_double_ge(share_failed((struct model){0, 0, 2000, 0.005}, 200, &unused), 0.95);
}

void add_answers_tests(TCase *tests)
{
    ADD_TABLE(tests, a_reply_is_graded, grades);
    tcase_add_test(tests, a_thought_that_was_cut_off_is_no_answer);
    ADD_TABLE(tests, a_call_is_held_to_its_schema, calls);
    tcase_add_test(tests, the_chance_is_fishers_for_one_canary);
    ADD_TABLE(tests, a_sound_model_is_seldom_blamed_and_the_stated_rate_is_found, models);
    tcase_add_test(tests, one_in_200_is_found_with_2000_canaries);
}
