#include <math.h>

#include "core/command/commands.h"
#include "fakrun/display.h"

enum {
    MOST_NEEDS_NAMED = 6
};

/* A plan is a run of sections, each a run of labelled facts; the forms differ only in layout. */
struct page {
    struct fak_text out;
    bool is_markdown;
};

FAK_PRINTF(2) static void section(struct page *page, const char *format, ...)
{
    FAK_FORMATTED(title, format);
    struct fak_text *out = &page->out;
    if (page->is_markdown) {
        fak_markdown_heading(out, out->size ? 2 : 1, "%s", title);
    } else {
        fak_text_put(out, out->size ? "\n" : "");
        fak_put_plain(out, title);
    }
    fak_text_put(out, "\n");
}

/* Takes `text` over, and leaves out a fact that has none. */
static void fact(struct page *page, const char *label, char *text)
{
    if (!fak_is_empty(text)) {
        fak_text_printf(&page->out, page->is_markdown ? "- **%s:** " : "  %-10s ", label);
        if (page->is_markdown)
            fak_put_markdown(&page->out, text);
        else
            fak_put_plain(&page->out, text);
        fak_text_put(&page->out, "\n");
    }
    free(text);
}

static char *shell_words(const cJSON *argv)
{
    struct fak_text line = {0};
    FAK_EACH (word, argv) {
        fak_text_put(&line, line.size ? " " : "");
        fak_put_shell(&line, fak_or(word->valuestring, ""));
    }
    return fak_text_take(&line);
}

static char *assignments(const cJSON *table, bool with_values)
{
    struct fak_text line = {0};
    FAK_EACH (item, table) {
        FAK_AUTO char *value = fak_json_spell(item);
        fak_text_item(&line, " ", "%s%s%s", item->string, with_values ? "=" : "",
                      with_values ? value : "");
    }
    return fak_text_take(&line);
}

static char *duration(double seconds)
{
    if (isnan(seconds))
        return NULL;
    if (seconds < 90)
        return fak_format("about %.0f s", ceil(seconds));
    return seconds < 5400 ? fak_format("about %.0f min", seconds / 60)
                          : fak_format("about %.1f h", seconds / 3600);
}

static void put_server(struct page *page, const char *kind, const cJSON *server)
{
    section(page, "%s %s", kind, fak_json_text(server, "id"));
    fact(page, "url", fak_copy(fak_json_text(server, "url")));
    fact(page, "fronts", fak_copy(fak_json_text(server, "fronts")));
    fact(page, "model", fak_copy(fak_json_text(server, "model")));
    fact(page, "command", shell_words(fak_json_get(server, "command")));
    fact(page, "env", assignments(fak_json_get(server, "env"), true));
    fact(page, "files", assignments(fak_json_get(server, "files"), false));
    fact(page, "ready", fak_copy(fak_json_text(server, "ready")));
    fact(page, "needs", fak_json_join(fak_json_get(server, "needs"), ", "));
    fact(page, "may load", duration(fak_json_number(server, "timeout_s", NAN)));
}

static void put_rung(struct page *page, const cJSON *rung, size_t number)
{
    section(page, "Rung %zu: %s (plugin %s%s)", number, fak_json_text(rung, "id"),
            fak_json_text(rung, "plugin"), fak_json_true(rung, "required") ? "" : ", optional");
    fact(page, "can't run", fak_copy(fak_json_text(rung, "obstacle")));
    const cJSON *needs = fak_json_get(rung, "needs");
    fact(page, "needs",
         fak_json_get(rung, "gathers") && fak_json_size(needs) > MOST_NEEDS_NAMED
             ? fak_format("%s and %zu more", needs->child->valuestring, fak_json_size(needs) - 1)
             : fak_json_join(needs, ", "));
    fact(page, "services", fak_json_join(fak_json_get(rung, "services"), ", "));
    fact(page, "options", assignments(fak_json_get(rung, "options"), true));
    fact(page, "writes", fak_json_join(fak_json_get(rung, "files"), ", "));
    fact(page, "takes", duration(fak_json_number(rung, "expected_s", NAN)));
}

static void put_matrix(struct page *page, const cJSON *plan)
{
    const cJSON *combinations = fak_json_get(plan, "combinations");
    size_t count = fak_json_size(combinations);
    double repeats = fak_json_number(plan, "repeats", 1);
    FAK_EACH (variable, fak_json_first(combinations)) {
        FAK_AUTO_JSON cJSON *values = fak_json("[]");
        FAK_EACH (combination, combinations)
            fak_json_push_unique(values, fak_json_text(combination, variable->string));
        FAK_AUTO char *list = fak_json_join(values, ", ");
        fact(page, "matrix", fak_format("%s = %s", variable->string, list));
    }
    if (count || repeats > 1)
        fact(page, "runs",
             fak_format("%zu combination%s, %g repeat%s, %zu rungs in all. Only the first of each "
                        "is shown; --json has all",
                        count ? count : 1, count > 1 ? "s" : "", repeats, repeats > 1 ? "s" : "",
                        fak_json_size(fak_json_get(plan, "rungs"))));
}

/* Of an entry's instances, the first; and any other that can't run for another reason. */
static bool is_shown(const cJSON *list, const cJSON *entry)
{
    for (const cJSON *other = list->child; other != entry && fak_json_get(entry, "of");
         other = other->next)
        if (fak_equal(fak_json_text(other, "of"), fak_json_text(entry, "of")) &&
            fak_equal(fak_json_words(other, "obstacle"), fak_json_words(entry, "obstacle")))
            return false;
    return true;
}

static void put_obstacles(struct page *page, const cJSON *rungs)
{
    FAK_AUTO_JSON cJSON *ids = fak_json("[]");
    FAK_EACH (rung, rungs)
        if (fak_json_text(rung, "obstacle") && is_shown(rungs, rung))
            fak_json_push_unique(ids, fak_json_text(rung, "id"));
    if (ids->child)
        section(page, "Not ready, for the reasons above");
    fact(page, "rungs", fak_json_join(ids, ", "));
}

char *plan_as_page(const cJSON *plan, bool is_markdown)
{
    struct page page = {.is_markdown = is_markdown};
    section(&page, "Battery %s", fak_json_text(plan, "name"));
    fact(&page, "identity", assignments(fak_json_get(plan, "identity"), true));
    put_matrix(&page, plan);
    FAK_AUTO char *total = duration(fak_json_number(plan, "expected_s", 0));
    fact(&page, "takes", fak_format("%s by the rungs' estimates and each startup_s", total));
    FAK_EACH (variable, fak_json_get(plan, "unset_variables")) {
        const char *env = fak_json_text(variable, "env"), *help = fak_json_text(variable, "help");
        fact(&page, "unset",
             fak_format("%s%s%s%s%s", fak_json_text(variable, "name"), env ? ", or $" : "",
                        fak_or(env, ""), help ? ": " : "", fak_or(help, "")));
    }
    FAK_EACH (arm, fak_json_get(plan, "left_out_arms"))
        fact(&page, "left out", fak_format("arm %s: %s", arm->string, arm->valuestring));
    FAK_EACH (service, fak_json_get(plan, "services"))
        if (is_shown(fak_json_get(plan, "services"), service))
            put_server(&page, "Service", service);
    FAK_EACH (arm, fak_json_get(plan, "arms"))
        if (is_shown(fak_json_get(plan, "arms"), arm))
            put_server(&page, "Arm", arm);
    size_t number = 0;
    FAK_EACH (rung, fak_json_get(plan, "rungs"))
        if (is_shown(fak_json_get(plan, "rungs"), rung))
            put_rung(&page, rung, ++number);
    put_obstacles(&page, fak_json_get(plan, "rungs"));
    return fak_text_take(&page.out);
}

char *plan_as_script(const cJSON *plan)
{
    struct fak_text script = {0};
    FAK_AUTO char *text = plan_as_page(plan, false);
    FAK_AUTO char *command = shell_words(fak_json_get(plan, "command"));
    fak_text_put(&script, "#!/bin/sh\n");
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        fak_text_printf(&script, "#%s%s\n", *line ? " " : "", line);
    fak_text_printf(&script, "exec \"${FAKRUN:-fakrun}\"%s \"$@\"\n", command + strlen("fakrun"));
    return fak_text_take(&script);
}
