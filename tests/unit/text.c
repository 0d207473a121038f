#include "fakrun/display.h"
#include "fakrun/url.h"
#include "tests/unit/suites.h"

static const char *const bases[][2] = {
    {"http://h:1", "http://h:1/v1"},
    {"http://h:1/", "http://h:1/v1"},
    {"http://h:1/v1", "http://h:1/v1"},
    {"http://h:1/v1/", "http://h:1/v1"},
    {"http://h:1/v1/v1", "http://h:1/v1"},
    {"https://h/v1/chat/completions", "https://h/v1"},
    {"http://h/gw/v1", "http://h/gw/v1"},
    {"http://h/gw", "http://h/gw/v1"},
    {"http://v1", "http://v1/v1"},
    {"http://h/api/paas/v4/", "http://h/api/paas/v4"},
    {"http://[::1]:8000", "http://[::1]:8000/v1"},
    {"h:8000", NULL},
    {"file:///etc/passwd", NULL},
    {"http://user:password@h/v1", NULL},
    {"http://h:99999", NULL},
    {"http://h/v1?key=1", NULL},
    {"http://h/v1/completions", NULL},
};

START_TEST(a_base_url_has_one_version)
{
    FAK_AUTO char *base = fak_url_base(bases[_i][0], NULL);
    ck_assert_pstr_eq(base, bases[_i][1]);
}

START_TEST(text_stays_text)
{
    FAK_AUTO_TEXT struct fak_text plain = {0};
    FAK_AUTO_TEXT struct fak_text markdown = {0};
    FAK_AUTO_TEXT struct fak_text shell = {0};
    fak_put_plain(&plain, "\033[2J\xC2\x9B\xC3\xA9\r\n");
    fak_put_markdown(&markdown, "<b>|[x](y) *a* _b_ a_b\n# h");
    fak_put_shell(&shell, "it's $(x)");
    ck_assert_str_eq(plain.bytes, "\xEF\xBF\xBD[2J\xEF\xBF\xBD\xC3\xA9  ");
    ck_assert_str_eq(markdown.bytes, "&lt;b>\\|[x\\](y) \\*a\\* \\_b\\_ a_b \\# h");
    ck_assert_str_eq(shell.bytes, "'it'\\''s $(x)'");
}

START_TEST(a_near_miss_gets_a_guess)
{
    struct fak_guess near = {.typed = "cuont"}, far = {.typed = "zebra"};
    for (const char *const *name = FAK_LIST("cases", "count"); *name; name++) {
        fak_guess_consider(&near, *name);
        fak_guess_consider(&far, *name);
    }
    FAK_AUTO char *guessed = fak_guess_advice(&near, "");
    FAK_AUTO char *listed = fak_guess_advice(&far, "");
    ck_assert_str_eq(guessed, "did you mean \"count\"?");
    ck_assert_str_eq(listed, "choose from cases, count");
}

void add_text_tests(TCase *tests)
{
    ADD_TABLE(tests, a_base_url_has_one_version, bases);
    tcase_add_test(tests, text_stays_text);
    tcase_add_test(tests, a_near_miss_gets_a_guess);
}
