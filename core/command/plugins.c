#include <math.h>

#include "core/command/commands.h"
#include "core/options/keys.h"

static const struct fak_usage usage = {
    .command = "fakrun plugins",
    .operand = "NAME",
    .operand_optional = true,
    .summary = "Lists the plugins, or one rung's options.",
    .example = "fakrun plugins --json",
    .flags =
        (const struct fak_flag[]){
            {"json", NULL, "print them as JSON"},
            {"check", "FILE.so", "try a rung for its author's mistakes; it runs on its defaults"},
            {"run", "DIR", "with --check: use this run's evidence instead"},
            PLUGIN_PATH_FLAG,
            {0}},
};

static void print_row(const char *name, const char *kind, const char *text)
{
    print_line("%-24s %-13s %s", name, kind, text);
}

static void print_option(const struct fak_option *option)
{
    FAK_AUTO char *name = fak_format("  %s", option->name);
    FAK_AUTO char *type =
        fak_format("%s%s", option_type_name(option), option_is_list(option) ? " list" : "");
    FAK_AUTO_TEXT struct fak_text rules = {0};
    if (option->choices)
        fak_text_item(&rules, "; ", "any of %s", option->choices);
    if (option->min != 0 && isfinite(option->min))
        fak_text_item(&rules, "; ", "at least %g", option->min);
    if (option->max != 0)
        fak_text_item(&rules, "; ", "at most %.15g", option->max);
    if (option->preset)
        fak_text_item(&rules, "; ", "default %s", option->preset);
    else
        fak_text_item(&rules, "; ", option->optional ? "optional" : "required");
    FAK_AUTO char *text = fak_format("%s (%s)", fak_or(option->help, ""), rules.bytes);
    print_row(name, type, text);
}

static cJSON *rung_json(const struct plugin *plugin)
{
    cJSON *json = fak_json("{name: %s, kind: 'rung', path: %s, problem?: %s}", plugin->name,
                           plugin->path, plugin->problem);
    fak_json_merge(json, plugin->description);
    const struct fak_option *option = plugin->options;
    for (cJSON *row = option ? fak_json_edit(json, "options")->child : NULL; row; row = row->next) {
        fak_json_set(row, "list", fak_json("%i", option_is_list(option)));
        fak_json_set(row, "type", fak_json("%s", option_type_name(option++)));
    }
    return json;
}

static cJSON *list_plugins(struct catalog *catalog, const char *only)
{
    FAK_AUTO_JSON cJSON *rungs = catalog_names(catalog, PLUGIN_RUNG);
    FAK_AUTO_JSON cJSON *programs = catalog_names(catalog, PLUGIN_PROGRAM);
    cJSON *list = fak_json("[]");
    FAK_EACH (name, rungs) {
        const struct plugin *plugin = !only || fak_equal(only, name->valuestring)
                                          ? catalog_load(catalog, name->valuestring)
                                          : NULL;
        if (plugin)
            fak_json_push(list, rung_json(plugin));
    }
    FAK_EACH (name, programs) {
        FAK_AUTO char *summary = catalog_program_summary(catalog, name->valuestring);
        if (!only || fak_equal(only, name->valuestring))
            fak_json_push(list, fak_json("{name: %s, kind: 'program', summary: %s}",
                                         name->valuestring, summary));
    }
    return list;
}

int refuse_unknown_plugin(const char *command, const struct catalog *catalog, const char *name)
{
    FAK_AUTO_JSON cJSON *names = catalog_names(catalog, PLUGIN_RUNG);
    FAK_AUTO char *advice = advice_among(name, names, "none is installed");
    return fak_complain(FAK_EXIT_USAGE, command, "there is no plugin \"%s\"; %s", name, advice);
}

int command_plugins(int argc, char **argv)
{
    int exit_code;
    FAK_AUTO_JSON cJSON *flags = fak_flags_read(&usage, argc, argv, &exit_code);
    if (!flags)
        return exit_code;
    const char *only = fak_json_text(flags, "operand");
    const char *checked = fak_json_text(flags, "check"), *run = fak_json_text(flags, "run");
    if (checked ? only || fak_json_true(flags, "json") : run != NULL)
        return fak_complain(FAK_EXIT_USAGE, usage.command,
                            "write --check FILE.so, and at most --run DIR beside it");
    if (checked)
        return plugin_check(checked, run);
    AUTO_CATALOG struct catalog catalog = catalog_open(fak_json_get(flags, "plugin-path"));
    FAK_AUTO_JSON cJSON *list = list_plugins(&catalog, only);
    if (only && !list->child)
        return refuse_unknown_plugin(usage.command, &catalog, only);
    if (fak_json_true(flags, "json"))
        print_json(list);
    FAK_EACH (item, fak_json_true(flags, "json") ? NULL : list) {
        print_row(fak_json_text(item, "name"), fak_json_text(item, "kind"),
                  fak_or(fak_json_text(item, "problem"), fak_json_words(item, "summary")));
        if (only && fak_json_get(item, "options"))
            for (const struct fak_option *row = catalog_load(&catalog, only)->options; row->name;
                 row++)
                print_option(row);
    }
    return only && fak_json_get(list->child, "problem") ? FAK_EXIT_FAILED : FAK_EXIT_OK;
}
