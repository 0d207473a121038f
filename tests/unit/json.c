#include <math.h>

#include "fakrun/random.h"
#include "fakrun/span.h"
#include "tests/unit/suites.h"

static const struct {
    const char *text, *error;
} refused[] = {
    {"{\"a\":1,\"a\":2}", "1:8: this key is repeated"},
    {"{\"a\":1,\n\"\\u0061\":2}", "2:1: this key is repeated"},
    {"\"a\\u0000b\"", "1:3: a string may not hold"},
    {"\"\\ud800\"", "1:2: a string may not hold"},
    {"\"a\\uZZZZb\"", "1:3: this is no JSON escape"},
    {"\"\xC3\x28\"", "1:2: this is not UTF-8"},
    {"\"\xED\xA0\x80\"", "1:2: this is not UTF-8"},
    {"\"a\nb\"", "1:3: a control character"},
    {"01", "1:2: text follows"},
    {"{} x", "1:4: text follows"},
    {"[1,]", "1:4: expected a JSON value"},
    {"{'a':1}", "1:2: expected a key"},
    {"[1.]", "1:4: expected a JSON value"},
    {"NaN", "1:1: expected a JSON value"},
    {"{\"a\":", "1:6: the JSON ends too soon"},
    {"", "1:1: the JSON ends too soon"},
};

START_TEST(what_cjson_would_let_through_is_refused)
{
    FAK_AUTO char *error = NULL;
    ck_assert_ptr_null(fak_json_parse(refused[_i].text, strlen(refused[_i].text), &error));
    ck_assert_msg(fak_starts_with(error, refused[_i].error), "%s", error);
}

START_TEST(deep_nesting_is_refused)
{
    size_t size = 1 << 20;
    FAK_AUTO char *text = memset(fak_alloc(size, 1), '[', size);
    FAK_AUTO char *error = NULL;
    ck_assert_ptr_null(fak_json_parse(text, size, &error));
    ck_assert_ptr_nonnull(strstr(error, "nested too deeply"));
}

static const char *const canonical[] = {
    "5000000000000001",
    "0.1",
    "-1.5e-07",
    "0.30000000000000004",
    "1e+300",
    "\"\\u0001\\n\\\"\\\\\xF0\x9F\x98\x80\"",
    "{\"a\":{\"a\":[null,true]},\"A\":[]}",
};

START_TEST(text_survives_a_round_trip)
{
    FAK_AUTO_JSON cJSON *json = fak_json_from(canonical[_i]);
    FAK_AUTO char *written = fak_json_compact(json);
    ck_assert_str_eq(written, canonical[_i]);
}

START_TEST(a_template_builds_every_type)
{
    FAK_AUTO_JSON cJSON *json = fak_json(
        "{s: %s, gone?: %s, none: %s, b: %i, n: [%d, %zu, %lld, %g, %g], t: %p, l: 'x y', z: 0}",
        "\xFF", (char *)NULL, (char *)NULL, 7, -1, (size_t)2, 1LL << 40, 0.5, NAN, fak_json("{}"));
    FAK_AUTO char *written = fak_json_compact(json);
    ck_assert_str_eq(written,
                     "{\"s\":\"\xEF\xBF\xBD\",\"none\":null,\"b\":true,"
                     "\"n\":[-1,2,1099511627776,0.5,null],\"t\":{},\"l\":\"x y\",\"z\":0}");
    ck_assert_ptr_null(fak_json_get(json, "S"));
}

START_TEST(equality_is_exact_and_ignores_member_order)
{
    FAK_AUTO_JSON cJSON *a = fak_json_from("{\"x\":0.3,\"y\":[1,2]}");
    FAK_AUTO_JSON cJSON *reordered = fak_json_from("{\"y\":[1,2],\"x\":0.3}");
    FAK_AUTO_JSON cJSON *last_bit = fak_json_from("{\"x\":0.30000000000000004,\"y\":[1,2]}");
    FAK_AUTO_JSON cJSON *swapped = fak_json_from("{\"x\":0.3,\"y\":[2,1]}");
    ck_assert(fak_json_equal(a, reordered));
    ck_assert(!fak_json_equal(a, last_bit));
    ck_assert(!fak_json_equal(a, swapped));
}

START_TEST(a_span_edit_leaves_other_values_as_they_were)
{
    const char *text =
        " {\"big\": 18446744073709551615, \"\\u006b\":\"a\\\\\", \"f\":[1.50, \"}\"]} ";
    struct fak_span object = fak_span_check(text, strlen(text), NULL);
    ck_assert(fak_span_equals(fak_span_get(object, "k"), "a\\"));
    FAK_AUTO_TEXT struct fak_text out = {0};
    fak_span_write_with(&out, object, "k", NULL);
    fak_span_set(&out, "new", "1");
    ck_assert_str_eq(out.bytes, "{\"big\": 18446744073709551615,\"f\":[1.50, \"}\"],\"new\":1}");
}

START_TEST(a_span_ends_at_its_quote_after_any_run_of_backslashes)
{
    for (int before = 0; before < 140; before++) {
        for (int pairs = 0; pairs < 4; pairs++) {
            const char *run = "\\\\\\\\\\\\";
            FAK_AUTO char *string =
                fak_format("\"%*s%.*s\\\"%.*s\"", before, "", 2 * pairs, run, 2 * pairs, run);
            FAK_AUTO char *text = fak_format("{\"a\":%s,\"b\":\"%200s\"}", string, "");
            struct fak_span object = fak_span_check(text, strlen(text), NULL);
            ck_assert_uint_eq(fak_span_get(object, "a").size, strlen(string));
        }
    }
}

START_TEST(a_span_decodes_nuls_and_surrogates)
{
    const char *text = "\"a\\u0000\\ud83d\\ude00\\ud83d\"";
    FAK_AUTO_TEXT struct fak_text out = {0};
    fak_span_decode(fak_span_check(text, strlen(text), NULL), &out);
    ck_assert_uint_eq(out.size, 9);
    ck_assert_mem_eq(out.bytes, "a\0\xF0\x9F\x98\x80\xEF\xBF\xBD", 9);
}

START_TEST(a_span_reads_numbers_as_the_parser_does)
{
    const char *text = "[0, 42, -7, 1.5e3, 12345678901234567890, \"8\", null]";
    FAK_AUTO_JSON cJSON *parsed = fak_json_from(text);
    struct fak_cursor cursor = {0};
    FAK_EACH (item, parsed) {
        fak_span_next(fak_span_check(text, strlen(text), NULL), &cursor);
        ck_assert_double_eq(fak_span_number(cursor.value, -1),
                            cJSON_IsNumber(item) ? item->valuedouble : -1);
    }
}

START_TEST(a_repeated_key_is_found_among_many)
{
    FAK_AUTO_TEXT struct fak_text text = {0};
    for (int i = 0; i < 50; i++)
        fak_text_printf(&text, "%c\"%d\":0", i ? ',' : '{', i % 49);
    fak_text_put(&text, "}");
    ck_assert_ptr_null(fak_span_check(text.bytes, text.size, NULL).at);
}

START_TEST(a_short_number_is_written_as_printf_writes_it)
{
    struct fak_random random = {1};
    for (int round = 0; round < 20000; round++) {
        double digits = (double)fak_random_below(&random, (uint64_t)pow(10, 1 + round % 15));
        double number =
            (round % 2 ? -digits : digits) / pow(10, (double)fak_random_below(&random, 9));
        FAK_AUTO_JSON cJSON *json = fak_json("%g", number);
        FAK_AUTO char *ours = fak_json_compact(json);
        FAK_AUTO char *theirs = fak_format("%.15g", number + 0.0);
        if (!fak_equal(ours, theirs))
            ck_abort_msg("%s is not %s", ours, theirs);
    }
}

/* Strings are read in blocks, so every escape must be met at every place in one. */
START_TEST(strings_read_the_same_wherever_their_escapes_fall)
{
    static const char *const pieces[] = {"a",
                                         "bcdefgh",
                                         "n",
                                         "\\\\",
                                         "\\\"",
                                         "\\n",
                                         "\\t",
                                         "\\u00e9",
                                         "\xC3\xA9",
                                         "]",
                                         "a run of text that is over half a block"};
    struct fak_random random = {7};
    for (int round = 0; round < 20000; round++) {
        FAK_AUTO_TEXT struct fak_text string = {0};
        for (size_t left = fak_random_below(&random, round % 8 ? 40 : 400); left; left--)
            fak_text_put(&string, pieces[fak_random_below(&random, FAK_COUNT(pieces))]);
        FAK_AUTO char *text =
            fak_format("[[\"%s\" ],\"%*s\"]", fak_text_string(&string), round % 20, "");
        FAK_AUTO_JSON cJSON *expected = cJSON_Parse(text);
        struct fak_span all = fak_span_check(text, strlen(text), NULL);
        struct fak_cursor outer = {0}, inner = {0};
        FAK_AUTO_TEXT struct fak_text decoded = {0};
        fak_span_enter(all, &outer);
        while (fak_span_next(outer.value, &inner))
            fak_span_decode(inner.value, &decoded);
        fak_span_leave(&outer, &inner);
        if (!fak_equal(decoded.bytes, expected->child->child->valuestring) ||
            !fak_span_next(all, &outer) || outer.value.size != (size_t)(round % 20) + 2)
            ck_abort_msg("%s", text);
    }
}

void add_json_tests(TCase *tests)
{
    tcase_add_test(tests, a_short_number_is_written_as_printf_writes_it);
    tcase_add_test(tests, a_span_reads_numbers_as_the_parser_does);
    tcase_add_test(tests, a_repeated_key_is_found_among_many);
    ADD_TABLE(tests, what_cjson_would_let_through_is_refused, refused);
    tcase_add_test(tests, strings_read_the_same_wherever_their_escapes_fall);
    tcase_add_test(tests, deep_nesting_is_refused);
    ADD_TABLE(tests, text_survives_a_round_trip, canonical);
    tcase_add_test(tests, a_template_builds_every_type);
    tcase_add_test(tests, equality_is_exact_and_ignores_member_order);
    tcase_add_test(tests, a_span_edit_leaves_other_values_as_they_were);
    tcase_add_test(tests, a_span_ends_at_its_quote_after_any_run_of_backslashes);
    tcase_add_test(tests, a_span_decodes_nuls_and_surrogates);
}
