/* The capacity search on a model of a server, in virtual time. */
#include "plugins/sweep/capacity/capacity.h"

#include <math.h>
#include <stdio.h>

#include "fakrun/random.h"
#include "tests/unit/suites.h"

static cJSON *options;

static size_t count(const char *option)
{
    return fak_json_get(options, option) != NULL;
}

static const char *text(const char *option)
{
    return fak_json_text(options, option);
}

static double number(const char *option)
{
    return fak_json_number(options, option, 0);
}

static int64_t integer(const char *option)
{
    return (int64_t)number(option);
}

static const struct fak_given given = {
    .count = count, .text = text, .number = number, .integer = integer};

/* Requests wait in one queue for one of its places. */
struct server {
    size_t places;
    double service_ms;
    double slowdown; /* with it, a reply takes longer by this share for each other that is open */
    bool is_random;  /* Poisson arrivals, and exponential service */
    size_t stalled_probe; /* the number of one in which it stops for two seconds, or 0 */
    double client_limit;  /* the load above which the client is busy, or 0 */
    struct fak_random random;
    size_t slower_from; /* the number of a probe from which it takes longer, or 0 */
    double slower_by;   /* the share by which it then does */
};

static double spread(struct server *server, double mean)
{
    return server->is_random
               ? -mean * log(((double)(fak_random_next(&server->random) >> 11) + 1) / 0x1p53)
               : mean;
}

static double *earliest(double *times, size_t size)
{
    double *first = times;
    for (size_t i = 1; i < size; i++)
        first = times[i] < *first ? &times[i] : first;
    return first;
}

static struct verdict try_load(struct server *server, const struct search *search,
                               const struct trial *trial)
{
    const struct load_point *plan = &trial->plan;
    AUTO_PROBE struct probe probe = probe_for(search, trial);
    FAK_AUTO double *free_at = fak_alloc(server->places, sizeof *free_at);
    FAK_AUTO double *lanes = fak_alloc(plan->concurrency, sizeof *lanes);
    bool stalls = plan->requests == SIZE_MAX && search->probe_count == server->stalled_probe;
    bool is_slower = server->slower_from && search->probe_count >= server->slower_from;
    double due_ms = 0, service_ms = server->service_ms * (1 + is_slower * server->slower_by);
    for (size_t i = 0; i < plan->requests; i++) {
        double *lane = earliest(lanes, plan->rate > 0 ? 1 : plan->concurrency),
               *place = earliest(free_at, server->places), open = 0;
        due_ms = plan->rate > 0 ? due_ms + spread(server, 1000 / plan->rate) : *lane;
        for (size_t at = 0; at < server->places && server->slowdown > 0; at++)
            open += free_at[at] > due_ms;
        double start_ms = fmax(fmax(due_ms, *place), stalls ? 2000 : 0);
        *place = *lane = start_ms + spread(server, service_ms) * (1 + server->slowdown * open);
        double wait_ns = (start_ms - due_ms) * 1e6, latency_ns = (*lane - due_ms) * 1e6;
        probe_add(&probe, i,
                  &(struct fak_timing){.outcome = FAK_OK,
                                       .due_ns = due_ms * 1e6,
                                       .sent_ns = due_ms * 1e6,
                                       .first_token_ns = wait_ns,
                                       .last_token_ns = latency_ns,
                                       .last_choice_ns = latency_ns,
                                       .end_ns = latency_ns,
                                       .completion_tokens = 2,
                                       .chunks = 2});
        if (plan->requests == SIZE_MAX &&
            (probe_is_decided(&probe) || due_ms > 1000 * plan->duration_s))
            break;
    }
    bool is_busy = server->client_limit > 0 && plan->requests == SIZE_MAX &&
                   trial->load > server->client_limit;
    FAK_AUTO_JSON cJSON *facts =
        fak_json("{client: {threads: [{wall_ns: 100, cpu_ns: %d, beats: 100}]}}", is_busy ? 99 : 1);
    return probe_verdict(&probe, facts);
}

/* Takes `own` over. */
static struct bracket find(struct search *search, struct server server, cJSON *own)
{
    cJSON_Delete(options);
    options = fak_json("{attainment: 0.99, max_probe_s: 600}");
    fak_json_merge(options, own);
    cJSON_Delete(own);
    *search = search_new(&given);
    for (struct trial *trial; (trial = search_next(search));)
        trial->verdict = try_load(&server, search, trial);
    struct bracket bracket = search_bracket(search, false);
    ck_assert(bracket.pass && bracket.failure);
    ck_assert_int_eq(search_failed_control(search) != NULL, server.slower_by >= 1);
    if (getenv("FAKRUN_PRINT_COVERAGE"))
        printf("%zu places, %g ms: %g to %g in %zu probes\n", server.places, server.service_ms,
               bracket.pass->load, bracket.failure->load, search->probe_count);
    return bracket;
}

static struct server seeded_server(int seed)
{
    struct fak_random random = {(uint64_t)seed};
    return (struct server){1 + fak_random_below(&random, 200),
                           20 + (double)fak_random_below(&random, 900), .random = random};
}

START_TEST(the_rate_is_found_whether_the_slo_is_tight_or_loose)
{
    struct server server = seeded_server(_i);
    struct search search;
    double truth = 1000 * (double)server.places / server.service_ms;
    struct bracket found = find(&search, server, fak_json("{ttft_ms: %d}", _i % 2 ? 50 : 1000000));
    ck_assert_double_eq_tol(found.pass->load, truth, 0.05 * truth);
    ck_assert_double_le(found.failure->load, 1.05 * found.pass->load);
    ck_assert_uint_le(search.probe_count, 10);
}

START_TEST(the_concurrency_is_found)
{
    struct server server = seeded_server(_i);
    struct search search;
    struct bracket found = find(&search, server, fak_json("{search: 'concurrency', ttft_ms: 10}"));
    ck_assert_double_le(found.pass->load, 1.01 * (double)server.places);
    ck_assert_double_ge(found.pass->load, 0.95 * (double)server.places);
    ck_assert_uint_le(search.probe_count, 10);
}

/* With n others open a reply takes 100 (1 + n / 50) ms, and n is the rate times that. */
START_TEST(a_limit_far_below_saturation_is_found)
{
    double limit_ms = 120 + 40 * _i, truth = 50 * (limit_ms / 100 - 1) / limit_ms * 1000;
    struct search search;
    struct bracket found =
        find(&search, (struct server){512, 100, 0.02}, fak_json("{e2el_ms: %g}", limit_ms + 1));
    ck_assert_double_eq_tol(found.pass->load, truth, 0.05 * truth + 10);
    ck_assert_uint_le(search.probe_count, 13);
}

/* In an M/M/1 queue that serves 100 a second, a latency exceeds t with the chance exp(-(100 - rate)
 * t). */
START_TEST(a_random_queue_lies_near_its_formula)
{
    double truth = 100 - log(100) / 0.1;
    struct search search;
    struct bracket found =
        find(&search, (struct server){1, 10, .is_random = true, .random = {(uint64_t)_i}},
             fak_json("{e2el_ms: 100, arrivals: 'poisson'}"));
    ck_assert_double_eq_tol(found.pass->load, truth, 0.2 * truth);
}

START_TEST(one_stall_does_not_decide_the_answer)
{
    struct search search;
    struct server server = {100, 100, .stalled_probe = 1};
    ck_assert_double_eq_tol(
        find(&search, server, fak_json("{search: 'concurrency', ttft_ms: 10}")).pass->load, 100, 5);
    ck_assert_double_eq_tol(find(&search, server, fak_json("{ttft_ms: 10}")).pass->load, 1000, 40);
}

START_TEST(a_server_that_slows_down_for_good_fails_its_control)
{
    struct search search;
    find(&search, (struct server){100, 100, .slower_from = 3, .slower_by = 1},
         fak_json("{search: 'concurrency', e2el_ms: 150}"));
    ck_assert_double_lt(search_failed_control(&search)->load,
                        search_bracket(&search, false).pass->load);
}

START_TEST(a_server_that_slows_down_a_little_passes_the_second_control)
{
    struct search search;
    find(&search, (struct server){512, 100, 0.02, .slower_from = 4, .slower_by = 0.12},
         fak_json("{search: 'concurrency', e2el_ms: 200}"));
    ck_assert_int_eq(search_second_control(&search)->verdict.cause, NO_CAUSE);
}

START_TEST(a_busy_client_is_told_from_a_full_server)
{
    struct search search;
    struct bracket found =
        find(&search, (struct server){100, 100, .client_limit = 300}, fak_json("{ttft_ms: 10}"));
    ck_assert_int_eq(found.failure->verdict.cause, CLIENT_LIMIT);
    ck_assert_double_eq_tol(found.pass->load, 293, 7.5);
}

START_TEST(a_clear_pass_takes_as_many_requests_as_in_mlperf)
{
    ck_assert_uint_eq(fewest_to_pass(0.99), 459);
    ck_assert_uint_eq(fewest_to_pass(0.9), 44);
}

void add_capacity_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_rate_is_found_whether_the_slo_is_tight_or_loose, 0, 20);
    tcase_add_loop_test(tests, the_concurrency_is_found, 0, 10);
    tcase_add_loop_test(tests, a_limit_far_below_saturation_is_found, 0, 6);
    tcase_add_loop_test(tests, a_random_queue_lies_near_its_formula, 0, 20);
    tcase_add_test(tests, one_stall_does_not_decide_the_answer);
    tcase_add_test(tests, a_server_that_slows_down_a_little_passes_the_second_control);
    tcase_add_test(tests, a_server_that_slows_down_for_good_fails_its_control);
    tcase_add_test(tests, a_busy_client_is_told_from_a_full_server);
    tcase_add_test(tests, a_clear_pass_takes_as_many_requests_as_in_mlperf);
}
