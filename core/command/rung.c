/* `fakrun rung` writes the manifest that its flags stand for, and runs that. */
#include "core/command/commands.h"
#include "core/options/keys.h"

#define COMMAND "fakrun rung"

static const struct fak_flag own_flags[] = {
    {"url", "URL", "the server to measure; each further URL is a gateway in front of it",
     .repeats = true},
    {"model", "NAME", "the model to ask for; by default the first that the server lists"},
    {"replies-as", "NAME", "the model's name in replies, if it is listed under an alias"},
    {"api-key-env", "NAME", "the environment variable that holds the bearer key"},
    {"protocol", "NAME", "chat, completions, messages or responses; by default the URL's, or chat"},
    {"header", "'K: V'", "a header for every request", .repeats = true},
    {"api-key-header", "NAME", "the header that carries the bare key, in place of Authorization"},
    {"session-header", "NAME", "a header that carries each session's id", .repeats = true},
    {"omit", "A,B", "request fields to leave out, such as ignore_eos", .repeats = true},
    {"max-tokens-field", "NAME", "the field for a reply's limit, such as max_completion_tokens"},
    {"ca-file", "FILE", "certificates to trust for HTTPS"},
    {"gpus", "N", "the number of GPUs behind the server, for figures per GPU", .numeric = true},
    {"gpu-hour-cost", "PRICE", "the price of one GPU for an hour, for the cost per token",
     .numeric = true},
    {"metrics-url", "URL", "a Prometheus page of the server; by default its /metrics",
     .repeats = true},
    {"timeout-s", "S", "stop the benchmark after this many seconds; by default 3600",
     .numeric = true},
    REPEATS_FLAG,
    RUN_FLAGS,
    PLUGIN_PATH_FLAG,
};

static const char *flag_name(cJSON *names, const char *option)
{
    FAK_AUTO_TEXT struct fak_text name = {0};
    fak_text_put(&name, option);
    fak_text_replace(&name, "_", "-");
    fak_json_set(names, option, fak_json("%s", name.bytes));
    return fak_json_text(names, option);
}

static const char *value_name(const struct fak_option *option)
{
    static const char *const names[][2] = {
        [FAK_TEXT] = {"TEXT", "A,B"},       [FAK_INT] = {"N", "N,N"},
        [FAK_NUMBER] = {"N", "N,N"},        [FAK_TABLE] = {"TABLE", "TABLE"},
        [FAK_FILE] = {"FILE", "FILE,FILE"}, [FAK_RUNG_ID] = {"RUNG", "RUNG,RUNG"}};
    return names[option->type][option_is_list(option)];
}

/* The flag has no preset of its own, since only the flags that were given go into the manifest. */
static const char *help_of(const struct fak_option *option, cJSON *kept)
{
    FAK_AUTO_TEXT struct fak_text rules = {0};
    if (option->choices)
        fak_text_item(&rules, "; ", "%s of %s", option_is_list(option) ? "any" : "one",
                      option->choices);
    fak_text_replace(&rules, ",", ", ");
    if (!fak_is_empty(option->preset))
        fak_text_item(&rules, "; ", "default %s", option->preset);
    else if (!option->optional && !option->preset)
        fak_text_item(&rules, "; ", "required");
    FAK_AUTO char *text = fak_format(rules.size ? "%s (%s)" : "%s%s", fak_or(option->help, ""),
                                     fak_text_string(&rules));
    cJSON *help = fak_json("%s", text);
    fak_json_push(kept, help);
    return help->valuestring;
}

/* A plugin's option comes first, and so wins over a flag of the same name. */
static struct fak_flag *flags_for(const struct fak_option *options, cJSON *names, cJSON *helps)
{
    struct fak_flag *flags = NULL;
    size_t count = 0;
    for (; options && options->name; options++)
        if (!option_names_arms(options))
            *FAK_PUSH(flags, count) = (struct fak_flag){
                .name = flag_name(names, options->name),
                .value = value_name(options),
                .help = help_of(options, helps),
                .repeats = options->type != FAK_BOOL && option_is_list(options),
            };
    for (size_t i = 0; i < FAK_COUNT(own_flags); i++)
        *FAK_PUSH(flags, count) = own_flags[i];
    FAK_PUSH(flags, count);
    return flags;
}

/* The plugin says which flags there are, so its path is needed before they can be read. */
static cJSON *plugin_path_in(int argc, char **argv)
{
    cJSON *folders = fak_json("[]");
    for (int at = 1; at < argc; at++) {
        if (fak_starts_with(argv[at], "--plugin-path="))
            fak_json_push_unique(folders, strchr(argv[at], '=') + 1);
        else if (fak_equal(argv[at], "--plugin-path"))
            fak_json_push_unique(folders, argv[at + 1]);
    }
    return folders;
}

int command_rung(int argc, char **argv)
{
    FAK_AUTO_JSON cJSON *folders = plugin_path_in(argc, argv);
    AUTO_CATALOG struct catalog catalog = catalog_open(folders);
    const char *name = argc > 1 && argv[1][0] != '-' ? argv[1] : NULL;
    const struct plugin *plugin = name ? catalog_load(&catalog, name) : NULL;
    if (name && !plugin)
        return refuse_unknown_plugin(COMMAND, &catalog, name);
    if (plugin && plugin->problem)
        return fak_complain(FAK_EXIT_FAILED, COMMAND, "%s", plugin->problem);

    FAK_AUTO_JSON cJSON *names = fak_json("{}");
    FAK_AUTO_JSON cJSON *helps = fak_json("[]");
    FAK_AUTO struct fak_flag *table = flags_for(plugin ? plugin->options : NULL, names, helps);
    const char *typical = plugin ? fak_json_text(plugin->description, "example")
                                 : "--url http://127.0.0.1:8000 --concurrency 1,16";
    FAK_AUTO char *example = fak_format(COMMAND " %s%s%s", fak_or(name, "sweep"),
                                        typical ? " " : "", fak_or(typical, ""));
    struct fak_usage usage = {
        .command = COMMAND,
        .operand = "PLUGIN",
        .summary = plugin ? fak_json_text(plugin->description, "summary")
                          : "Runs one benchmark without a manifest. `fakrun plugins` lists the "
                            "benchmarks, and\n"
                            "`fakrun rung PLUGIN --help` lists the options of one.",
        .example = example,
        .flags = table,
    };
    int exit_code;
    FAK_AUTO_JSON cJSON *flags = fak_flags_read(&usage, argc, argv, &exit_code);
    if (!flags)
        return exit_code;
    if (!plugin)
        return fak_complain(FAK_EXIT_USAGE, COMMAND, "name the plugin first: %s", usage.example);
    FAK_AUTO_JSON cJSON *settings = fak_json("[]");
    FAK_AUTO char *text = manifest_for(plugin, flags, names, settings);
    const cJSON *repeats = fak_json_get(names, "repeats") ? NULL : fak_json_get(flags, "repeats");
    return text ? run_battery(
                      (struct manifest_request){
                          .path = COMMAND, .text = text, .settings = settings, .repeats = repeats},
                      &catalog, flags)
                : FAK_EXIT_USAGE;
}
