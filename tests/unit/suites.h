#ifndef TESTS_UNIT_SUITES_H
#define TESTS_UNIT_SUITES_H

#include <check.h>

#include "fakrun/json.h"

/* Runs a test once for each row of a table, as _i. */
#define ADD_TABLE(tests, test, table) tcase_add_loop_test(tests, test, 0, (int)FAK_COUNT(table))

void add_adjudicator_tests(TCase *tests);
void add_answers_tests(TCase *tests);
void add_capacity_tests(TCase *tests);
void add_json_tests(TCase *tests);
void add_radix_tests(TCase *tests);
void add_reply_tests(TCase *tests);
void add_series_tests(TCase *tests);
void add_session_tests(TCase *tests);
void add_stats_tests(TCase *tests);
void add_text_tests(TCase *tests);
void add_tokens_tests(TCase *tests);

#endif
