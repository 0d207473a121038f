#include "tests/unit/suites.h"

int main(void)
{
    static const struct {
        const char *name;
        void (*add)(TCase *tests);
    } cases[] = {
        {"adjudicator", add_adjudicator_tests},
        {"answers", add_answers_tests},
        {"capacity", add_capacity_tests},
        {"json", add_json_tests},
        {"radix", add_radix_tests},
        {"reply", add_reply_tests},
        {"series", add_series_tests},
        {"session", add_session_tests},
        {"stats", add_stats_tests},
        {"text", add_text_tests},
        {"tokens", add_tokens_tests},
    };
    Suite *suite = suite_create("fakrun");
    for (size_t i = 0; i < FAK_COUNT(cases); i++) {
        TCase *tests = tcase_create(cases[i].name);
        tcase_set_timeout(tests, 120);
        cases[i].add(tests);
        suite_add_tcase(suite, tests);
    }
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed != 0;
}
