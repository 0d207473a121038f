/* What a rung measured, from the plan and from what its arms said of themselves. */
#include <fnmatch.h>

#include "core/plan/deferred.h"
#include "core/report/report.h"
#include "fakrun/display.h"

/* A report travels without its run, so it leaves out whatever may be a credential. */
static char *bare_url(const char *url)
{
    const char *host = strstr(url, "://") ? strstr(url, "://") + strlen("://") : url;
    const char *user_end = memrchr(host, '@', strcspn(host, "/?")),
               *rest = user_end ? user_end + 1 : host;
    return fak_format("%.*s%.*s", (int)(host - url), url, (int)strcspn(rest, "?"), rest);
}

static bool matches(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

/* A word with spaces may be a script or a header, in which a credential can stand anywhere. */
static char *without_credentials(const char *word)
{
    if (strpbrk(word, " \t\n\"'") &&
        matches("*@(key|token[!s]|secret|password|bearer|authorization|cookie|://*@)*", word))
        return fak_copy("***");
    return strstr(word, "://") ? bare_url(word) : fak_copy(word);
}

static char *command_line(const cJSON *command)
{
    FAK_AUTO_JSON cJSON *words = deferred_resolve(command, NULL);
    struct fak_text line = {0};
    bool follows_secret = false, is_first_value = false;
    FAK_EACH (item, words) {
        FAK_AUTO char *word = fak_json_spell(item);
        FAK_AUTO char *name = fak_copy_bytes(word, strcspn(word, "="));
        FAK_AUTO char *shown = without_credentials(word);
        bool has_value = !fak_equal(name, word), is_flag = *word == '-' && !is_first_value;
        bool is_secret = (is_flag || has_value) && !strchr(name, ' ') &&
                         matches("*@(key|token|secret|password|authorization)", name);
        follows_secret &= !is_flag;
        fak_text_put(&line, line.size ? " " : "");
        if (follows_secret || (is_secret && has_value))
            fak_text_printf(&line, follows_secret ? "%.0s***" : "%s=***", name);
        else if (strpbrk(shown, " \"'") || !*shown)
            fak_put_shell(&line, shown);
        else
            fak_text_put(&line, shown);
        is_first_value = is_secret && !has_value;
        follows_secret |= is_first_value;
    }
    return fak_text_take(&line);
}

static void add_row(cJSON *rows, const char *name, const char *whose, const char *value)
{
    FAK_AUTO char *title = whose ? fak_format("%s (%s)", name, whose) : fak_copy(name);
    if (!fak_is_empty(value))
        fak_json_push(rows, fak_json("[%s, %s]", title, value));
}

static void add_arm(cJSON *rows, const struct record *record, const struct plan_rung *rung,
                    const struct plan_arm *arm)
{
    const cJSON *seen = fak_json_get(fak_json_get(record->run, "observed"), arm->id);
    const char *whose = rung->arms[1] ? arm->name : NULL;
    FAK_AUTO_JSON cJSON *stored = deferred_resolve(arm->stored, NULL);
    FAK_AUTO char *url = bare_url(fak_json_words(stored, "url"));
    FAK_AUTO char *command = command_line(fak_json_get(arm->stored, "command"));
    if (!arm->behind) {
        add_row(rows, "Model", whose,
                fak_or(fak_json_text(seen, "model"), fak_json_words(stored, "model")));
        add_row(rows, "Engine", whose,
                fak_or(fak_json_text(fak_json_get(seen, "described"), "engine"),
                       fak_json_words(rung->identity, "engine")));
    }
    add_row(rows, "Gateway command", whose, command);
    add_row(rows, arm->behind ? "Gateway URL" : "Server URL", whose, *command ? NULL : url);
    if (!arm->behind)
        add_row(rows, "GPUs", whose,
                fak_json_get(stored, "gpus") ? fak_figure_of(stored, "gpus").text : "not stated");
}

/* A plugin's row replaces the host's of that name, since it knows more. */
cJSON *what_was_measured(const struct record *record, const struct plan_rung *rung,
                         const cJSON *result)
{
    cJSON *rows = fak_json("[]");
    FAK_AUTO char *values = rung->combination ? matrix_text(rung->matrix) : NULL;
    add_row(rows, "Combination shown here", NULL, values);
    PLAN_EACH (arm, rung->arms)
        add_arm(rows, record, rung, arm);
    PLAN_EACH (service, rung->services) {
        FAK_AUTO char *command = command_line(fak_json_get(service->stored, "command"));
        add_row(rows, "Server command", rung->services[1] ? service->name : NULL, command);
    }
    if (*rung->arms && !*rung->services)
        add_row(rows, "Server command", NULL, "not known: the server was already running");
    FAK_EACH (setting, fak_json_get(fak_json_get(result, "presentation"), "settings")) {
        cJSON *twin = rows->child;
        while (twin && !fak_json_equal(twin->child, fak_json_first(setting)))
            twin = twin->next;
        if (twin)
            cJSON_ReplaceItemViaPointer(rows, twin, fak_json_clone(setting));
        else
            fak_json_push(rows, fak_json_clone(setting));
    }
    return rows;
}
