#include <ctype.h>
#include <math.h>

#include "fakrun/evidence.h"
#include "plugins/sweep/answers/answers.h"

#define BLANKS " \t\r\n"
#define MINUS_SIGN "\u2212"
#define THOUGHT "<think>"
#define END_OF_THOUGHT "</think>"

bool is_an_answer(enum fak_outcome outcome)
{
    return outcome == FAK_OK || outcome == FAK_EMPTY;
}

static bool is_digit(char letter)
{
    return isdigit((unsigned char)letter);
}

/* The size of a separator of thousands at `at`, also as LaTeX writes it; or 0. */
static size_t separator_size(const char *at)
{
    for (const char *const *mark = FAK_LIST(",", "{,}", "\\,", ",\\!"); *mark; mark++)
        if (fak_starts_with(at, *mark) && strspn(at + strlen(*mark), "0123456789") == 3)
            return strlen(*mark);
    return 0;
}

/* A minus after a word or a number is a dash. */
static bool is_negative(const char *text, const char *start)
{
    start -= start > text && start[-1] == '$';
    for (const char *const *minus = FAK_LIST("-", MINUS_SIGN); *minus; minus++) {
        size_t size = strlen(*minus), before = (size_t)(start - text);
        if (before >= size && fak_starts_with(start - size, *minus))
            return before == size || !isalnum((unsigned char)*(start - size - 1));
    }
    return false;
}

/* Steps to the next number, such as "-1,250.5" or ".5". */
static bool next_number(const char *text, const char **at, double *number)
{
    const char *end = *at + strcspn(*at, "0123456789");
    FAK_AUTO_TEXT struct fak_text digits = {0};
    if (!*end)
        return false;
    if (end > *at && end[-1] == '.' && (end - 1 == text || strchr(" \n$(={-", end[-2])))
        end--;
    fak_text_put(&digits, is_negative(text, end) ? "-" : "");
    for (bool is_whole = true;; end++) {
        end += is_whole ? separator_size(end) : 0;
        bool is_point = is_whole && *end == '.' && is_digit(end[1]);
        if (!is_digit(*end) && !is_point)
            break;
        is_whole &= !is_point;
        fak_text_add(&digits, end, 1);
    }
    *at = end;
    *number = strtod(digits.bytes, NULL);
    return true;
}

/* A longer one is a code, whose every digit counts. */
bool is_a_number(const char *text)
{
    const size_t most_exact_digits = 15;
    const char *at = text, *digits = text + (*text == '-');
    double number;
    return is_digit(*digits) && !(*digits == '0' && is_digit(digits[1])) &&
           strlen(digits) <= most_exact_digits && next_number(text, &at, &number) && !*at;
}

static bool holds_number(const char *text, const char *expect, bool only_last)
{
    const char *at = expect;
    double wanted = NAN, number = NAN;
    next_number(expect, &at, &wanted);
    for (at = text; next_number(text, &at, &number);)
        if (number == wanted && !only_last)
            return true;
    return number == wanted;
}

/* A template may have opened the thought, and a forced reply may think again after its answer. */
static const char *past_thinking(const char *content, bool was_cut_off)
{
    content += strspn(content, BLANKS);
    const char *start = strstr(content, THOUGHT), *end = strstr(content, END_OF_THOUGHT);
    if (!end)
        return start == content && was_cut_off ? "" : content;
    return start && start > content && start < end ? content : end + strlen(END_OF_THOUGHT);
}

/* What follows any thinking, and the tool calls. If a reply ended without either, it is the
 * reasoning. */
static char *answer_in(const cJSON *reply)
{
    struct fak_text text = {0};
    bool was_cut_off = fak_equal(fak_json_text(reply, "finish_reason"), "length");
    const char *content = past_thinking(fak_json_words(reply, "content"), was_cut_off);
    fak_text_put(&text, content + strspn(content, BLANKS));
    FAK_EACH (call, fak_json_get(reply, "tool_calls"))
        fak_text_item(&text, "\n", "%s %s", fak_json_words(fak_json_get(call, "function"), "name"),
                      fak_json_words(fak_json_get(call, "function"), "arguments"));
    if (!text.size && !was_cut_off)
        fak_text_put(&text, fak_json_words(reply, "reasoning"));
    while (text.size && strchr(BLANKS, text.bytes[text.size - 1]))
        fak_text_cut(&text, text.size - 1);
    return fak_text_take(&text);
}

bool reply_matches(const cJSON *reply, const char *expect, enum match match)
{
    FAK_AUTO char *answer = answer_in(reply);
    if (match == EXACT)
        return fak_equal(answer, expect);
    return match == LAST_NUMBER || is_a_number(expect)
               ? holds_number(answer, expect, match == LAST_NUMBER)
               : strstr(answer, expect) != NULL;
}

/* It knows the parts of JSON Schema that the canaries' tool has. */
static bool fits(const cJSON *value, const cJSON *schema)
{
    const char *type = fak_json_words(schema, "type");
    const cJSON *properties = fak_json_get(schema, "properties");
    if (fak_equal(type, "integer"))
        return cJSON_IsNumber(value) && value->valuedouble == floor(value->valuedouble);
    if (fak_equal(type, "string"))
        return cJSON_IsString(value) &&
               (!fak_json_get(schema, "enum") ||
                fak_json_lists(fak_json_get(schema, "enum"), value->valuestring));
    bool ok = cJSON_IsObject(value) && fak_json_size(value) == fak_json_size(properties);
    FAK_EACH (property, properties)
        ok = ok && fits(fak_json_get(value, property->string), property);
    return ok;
}

bool reply_fits_tool(const cJSON *reply, const cJSON *tool)
{
    const cJSON *calls = fak_json_get(reply, "tool_calls");
    bool ok = fak_json_first(calls);
    FAK_EACH (call, calls) {
        const cJSON *function = fak_json_get(call, "function");
        FAK_AUTO_JSON cJSON *arguments = fak_json_from(fak_json_text(function, "arguments"));
        ok = ok && fak_equal(fak_json_text(function, "name"), fak_json_text(tool, "name")) &&
             fits(arguments, fak_json_get(tool, "parameters"));
    }
    return ok;
}

bool line_is_right(const cJSON *line, enum match match)
{
    const cJSON *reply = fak_json_get(line, "reply"), *tool = fak_json_get(line, "tool");
    return tool ? reply_fits_tool(reply, tool)
                : reply_matches(reply, fak_json_words(line, "expect"), match);
}

struct regrading {
    const char *grades;
    enum match match;
    bool agrees;
};

static void regrade(void *context, const cJSON *line)
{
    struct regrading *regrading = context;
    const char *outcome = fak_json_words(fak_json_get(line, "reply"), "outcome");
    bool is_answer =
        fak_is_one_of(outcome, FAK_LIST(fak_outcome_name(FAK_OK), fak_outcome_name(FAK_EMPTY)));
    int grade = !is_answer ? '-' : line_is_right(line, regrading->match) ? 'r' : 'w';
    regrading->agrees &= *regrading->grades == grade;
    regrading->grades += *regrading->grades != '\0';
}

bool grades_match_replies(const struct fak_verify *host, const char *file, const char *grades,
                          enum match match)
{
    struct regrading regrading = {grades, match, true};
    fak_evidence_each(host, NULL, file, "{expect?: text, tool?: {}, reply: {outcome: text}}",
                      regrade, &regrading);
    return regrading.agrees && !*regrading.grades;
}
