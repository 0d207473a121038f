#include "fakrun/random.h"
#include "kernels/agent/agent.h"
#include "tests/unit/suites.h"

#define USER "get_user_details {\"user_id\": \"u\"}"
#define BOOK "book_flight {\"user_id\": \"u\", \"flight_id\": \"f\"}"
#define ALIASED "convert_currency {\"from\": \"EUR\", \"to\": \"NOK\", \"amount\": 7}"
#define REFUNDS "fetch_policy {\"topic\": \"Refunds\"}"
#define ROUTE(to) "search_direct_flight {\"origin\": \"a\", \"destination\": \"" to "\"}"

/* The classes that one session gives these calls. A call after "!" has no hints. */
static const char *const stories[][5] = {
    {"deny", "cancel_reservation {\"token\": \"x\"}"},
    {"deny deny", "delete_account {\"password\": \"x\"}", "get_user_details [\"u\"]"},
    {"deny deny", "get_user_details {\"user_id\": 7}", "convert_currency {\"from\": \"EUR\"}"},
    {"vdso_pure pass pass pass", "calculate {\"a\": 1, \"b\": 2}", "calculate {}",
     "calculate {\"a\": \"1\"}", "!calculate {\"a\": 1, \"b\": 2}"},
    {"vdso_static pass", "!list_all_airports {}", "fetch_policy {}"},
    {"pass vdso_dedup pass", USER, USER, "!" USER},
    {"pass pass pass vdso_dedup", USER, BOOK, USER, USER},
    {"pass pass vdso_dedup", USER, "book_flight {}", USER},
    {"pass pass", "search_direct_flight {}", "search_direct_flight {}"},
    {"grammar grammar vdso_dedup", ALIASED, ALIASED,
     "convert_currency {\"amount\": 7.0, \"to_currency\": \"NOK\", \"from_currency\": \"EUR\"}"},
    {"grammar deny", "convert_currency {\"_positional\": [\"EUR\", \"NOK\", 7]}",
     "convert_currency {\"_positional\": [\"EUR\", \"NOK\"]}"},
    {"quarantine vdso_dedup deny", REFUNDS, REFUNDS, "fetch_policy {}"},
    {"pass deny deny pass", ROUTE("https://a.example/x"), ROUTE("b@example.com"), ROUTE("5551234"),
     ROUTE("Oslo")},
};

static enum fak_class play(struct fak_session *session, const struct fak_agent *agent,
                           const char *line)
{
    bool hinted = *line != '!';
    FAK_AUTO char *tool = fak_copy_bytes(line + !hinted, strcspn(line + !hinted, " "));
    FAK_AUTO_JSON cJSON *arguments = fak_json_from(strchr(line, ' '));
    FAK_AUTO_TEXT struct fak_text result = {0};
    return fak_play(session, agent, &(struct fak_tool_call){tool, arguments, hinted, hinted},
                    &result);
}

START_TEST(a_session_remembers_what_it_let_through)
{
    FAK_AUTO_AGENT struct fak_agent agent;
    ck_assert(fak_agent_read(&agent, fak_airline(), NULL));
    struct fak_session session = {agent.tools, agent.policy, fak_screen_new(NULL),
                                  fak_cache_new(8)};
    FAK_AUTO_TEXT struct fak_text classes = {0};
    for (size_t i = 1; i < FAK_COUNT(stories[_i]) && stories[_i][i]; i++)
        fak_text_item(&classes, " ", "%s", fak_class_names[play(&session, &agent, stories[_i][i])]);
    ck_assert_str_eq(classes.bytes, stories[_i][0]);
    fak_session_end(&session);
    fak_cache_free(session.cache);
    fak_screen_free(session.screen);
}

static const struct {
    const char *a, *b;
    bool alike;
} pairs[] = {
    {"{\"a\": {\"x\": 1, \"y\": [2e0]}, \"b\": 0}", "{\"b\": -0.0, \"a\": {\"y\": [2], \"x\": 1}}",
     true},
    {"{\"a\": [1, 2]}", "{\"a\": [2, 1]}", false},
    {"{\"a\": 1, \"b\": 2}", "{\"a\": 2, \"b\": 1}", false},
    {"{\"a\": 1}", "{\"a\": \"1\"}", false},
    {"{\"a\": 1}", "{\"a\": 1.0000000000000002}", false},
    {"{\"a\": null}", "{}", false},
};

START_TEST(the_cache_knows_arguments_by_their_meaning)
{
    FAK_AUTO_JSON cJSON *a = fak_json_from(pairs[_i].a);
    FAK_AUTO_JSON cJSON *b = fak_json_from(pairs[_i].b);
    struct fak_cache *cache = fak_cache_new(4);
    fak_cache_put(cache, "tool", a, 0, "result", false);
    ck_assert_int_eq(fak_cache_get(cache, "tool", b, 0) != NULL, pairs[_i].alike);
    ck_assert_ptr_null(fak_cache_get(cache, "other", a, 0));
    ck_assert_ptr_null(fak_cache_get(cache, "tool", a, 1));
    fak_cache_free(cache);
}

START_TEST(the_cache_keeps_the_most_recently_used)
{
    size_t used_in[32] = {0}, entries = (size_t)_i;
    struct fak_random random = {entries};
    struct fak_cache *cache = fak_cache_new(entries);
    for (size_t round = 1; round < 2000; round++) {
        size_t key = fak_random_below(&random, FAK_COUNT(used_in)), newer = 0;
        for (size_t i = 0; i < FAK_COUNT(used_in); i++)
            newer += used_in[i] > used_in[key];
        FAK_AUTO_JSON cJSON *arguments = fak_json("{key: %zu}", key);
        bool hit = fak_cache_get(cache, "tool", arguments, 0) != NULL;
        ck_assert_int_eq(hit, used_in[key] && newer < entries);
        if (!hit)
            fak_cache_put(cache, "tool", arguments, 0, "result", false);
        used_in[key] = round;
    }
    fak_cache_free(cache);
}

void add_session_tests(TCase *tests)
{
    ADD_TABLE(tests, a_session_remembers_what_it_let_through, stories);
    ADD_TABLE(tests, the_cache_knows_arguments_by_their_meaning, pairs);
    tcase_add_loop_test(tests, the_cache_keeps_the_most_recently_used, 1, 12);
}
