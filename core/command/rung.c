/* `fakrun rung` writes the manifest that its flags stand for, and runs that. */
#include "core/command/commands.h"
#include "core/options/keys.h"

#define COMMAND "fakrun rung"

static const struct fak_flag own_flags[] = {
    {"url", "URL", "an arm; each further one is a gateway in front of the first", .repeats = true},
    {"model", "NAME", "the model; by default the first that the first arm lists"},
    {"replies-as", "NAME", "the model's name in replies, if it is listed under an alias"},
    {"api-key-env", "NAME", "the environment variable that holds the bearer key"},
    {"protocol", "NAME", "chat, completions, messages or responses; by default the URL's, or chat"},
    {"header", "'K: V'", "a header for every request", .repeats = true},
    {"api-key-header", "NAME", "the header that carries the bare key, in place of Authorization"},
    {"session-header", "NAME", "a header that carries each session's id", .repeats = true},
    {"omit", "A,B", "request fields to leave out, such as ignore_eos", .repeats = true},
    {"max-tokens-field", "NAME", "the field for a reply's limit, such as max_completion_tokens"},
    {"ca-file", "FILE", "certificates to trust for HTTPS"},
    {"gpus", "N", "the GPUs behind the first arm", .numeric = true},
    {"gpu-hour-cost", "PRICE", "the price of one of them for an hour", .numeric = true},
    {"metrics-url", "URL", "a Prometheus page of the first arm; by default its /metrics",
     .repeats = true},
    {"timeout-s", "S", "the rung's deadline; by default an hour", .numeric = true},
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

/* A plugin's option comes first, and so wins over a flag of the same name. */
static struct fak_flag *flags_for(const struct fak_option *options, cJSON *names)
{
    struct fak_flag *flags = NULL;
    size_t count = 0;
    for (; options && options->name; options++)
        if (!option_names_arms(options))
            *FAK_PUSH(flags, count) = (struct fak_flag){
                .name = flag_name(names, options->name),
                .value = options->type == FAK_BOOL ? NULL
                         : option_is_list(options) ? "A,B"
                                                   : "VALUE",
                .help = options->help,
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
    FAK_AUTO struct fak_flag *table = flags_for(plugin ? plugin->options : NULL, names);
    struct fak_usage usage = {
        .command = COMMAND,
        .operand = "PLUGIN",
        .summary = plugin ? fak_json_text(plugin->description, "summary")
                          : "Runs one rung without a manifest. Its options become flags.",
        .example = "fakrun rung PLUGIN --url http://127.0.0.1:8000 --OPTION VALUE",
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
