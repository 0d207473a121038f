/* Runs the rules, and applies waivers: --waive RULE=REASON, or a comment "fakrun-waive RULE:
 * REASON". */
#include <math.h>

#include "plugins/llmd/rules.h"

#define WAIVER_MARK "fakrun-waive "

static const struct rule *const all_rules[] = {engine_rules, recipe_rules, master_rules, NULL};
static const struct rule waiver_rule = {
    "waiver", true, "write --waive RULE=REASON, or # " WAIVER_MARK "RULE: REASON"};

void add_finding(struct linting *linting, const struct source *source, int line, const char *reason)
{
    const struct rule *rule = linting->rule;
    fak_json_push(linting->findings,
                  fak_json("{rule: %s, severity: %s, file: %s, line: %d, reason: %s, remedy: %s}",
                           rule->name,
                           rule->is_error  ? "error"
                           : rule->is_note ? "note"
                                           : "warning",
                           source->path, line, reason, rule->remedy));
}

void in_recipe(struct linting *linting, int line, const char *format, ...)
{
    FAK_FORMATTED(reason, format);
    add_finding(linting, &linting->deployment->recipe, line, reason);
}

void in_master(struct linting *linting, const cJSON *node, const char *format, ...)
{
    FAK_FORMATTED(reason, format);
    add_finding(linting, &linting->deployment->master, line_of(node), reason);
}

cJSON *comments_of(const struct source *source)
{
    cJSON *comments = fak_json("[]");
    FAK_AUTO char *text = fak_copy(source->text.bytes);
    int number = 1;
    for (char *rest = text, *line; (line = strsep(&rest, "\n")); number++) {
        char *mark = *line == '#' ? line : strstr(line, " #");
        line[strcspn(line, "\r")] = '\0';
        if (!mark)
            continue;
        cJSON *comment = fak_json("%s", mark + strspn(mark, " #"));
        comment->valueint = number;
        fak_json_push(comments, comment);
    }
    return comments;
}

double most_concurrency(const struct deployment *deployment)
{
    double most = 0;
    FAK_EACH (point, fak_json_get(deployment->arm, "concurrency"))
        most = fmax(most, point->valuedouble);
    return most;
}

static void waive(struct linting *linting, int line, const char *text)
{
    FAK_AUTO char *name = fak_copy_bytes(text, strcspn(text, ":= "));
    const char *reason = text + strlen(name) + strspn(text + strlen(name), ":= ");
    struct fak_guess guess = {.typed = name};
    bool known = false;
    for (size_t i = 0; all_rules[i]; i++) {
        for (const struct rule *rule = all_rules[i]; rule->name; rule++) {
            fak_guess_consider(&guess, rule->name);
            known |= fak_equal(rule->name, name);
        }
    }
    FAK_AUTO char *advice = fak_guess_advice(&guess, "");
    if (!known)
        in_recipe(linting, line, "there is no rule \"%s\" to waive; %s", name, advice);
    else if (!*reason)
        in_recipe(linting, line, "the waiver of %s gives no reason", name);
    for (cJSON *finding = linting->findings->child; known && *reason && finding;
         finding = finding->next)
        if (fak_equal(fak_json_text(finding, "rule"), name))
            fak_json_set(finding, "waived", fak_json("%s", reason));
}

cJSON *lint(const struct deployment *deployment)
{
    struct linting linting = {deployment, NULL, fak_json("[]")};
    for (size_t i = 0; all_rules[i]; i++) {
        for (linting.rule = all_rules[i]; linting.rule->name; linting.rule++) {
            for (size_t role = 0; linting.rule->check_role && role < ROLES; role++)
                linting.rule->check_role(&linting, &deployment->roles[role]);
            if (linting.rule->check)
                linting.rule->check(&linting, deployment);
        }
    }
    linting.rule = &waiver_rule;
    FAK_AUTO_JSON cJSON *comments = comments_of(&deployment->recipe);
    FAK_EACH (comment, comments)
        if (fak_starts_with(comment->valuestring, WAIVER_MARK))
            waive(&linting, line_of(comment), comment->valuestring + strlen(WAIVER_MARK));
    FAK_EACH (waiver, fak_json_get(deployment->settings, "waive"))
        waive(&linting, 1, waiver->valuestring);
    return linting.findings;
}

const cJSON *lint_blocker(const cJSON *findings, bool strict)
{
    FAK_EACH (finding, findings)
        if (!fak_json_get(finding, "waived") &&
            fak_is_among(fak_json_text(finding, "severity"), strict ? "error,warning" : "error"))
            return finding;
    return NULL;
}

char *finding_text(const cJSON *finding)
{
    const char *waiver = fak_json_text(finding, "waived");
    return fak_format("%s:%g: %s [%s] %s; %s", fak_json_words(finding, "file"),
                      fak_json_number(finding, "line", 1),
                      waiver ? "waived" : fak_json_words(finding, "severity"),
                      fak_json_words(finding, "rule"), fak_json_words(finding, "reason"),
                      fak_or(waiver, fak_json_words(finding, "remedy")));
}
