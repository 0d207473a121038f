/* `fakrun rung` writes the manifest that its flags stand for, and runs that. */
#include "core/command/commands.h"
#include "core/options/keys.h"

#define COMMAND "fakrun rung"

static const struct fak_flag own_flags[] = {
    {"url", "URL", "an arm; each further one is a gateway in front of the first", .repeats = true},
    {"model", "NAME", "the model; by default the first that the first arm lists"},
    {"replies-as", "NAME", "the model's name in replies, if it is listed under an alias"},
    {"api-key-env", "NAME", "the environment variable that holds the bearer key"},
    {"ca-file", "FILE", "certificates to trust for HTTPS"},
    {"gpus", "N", "the GPUs behind the first arm", .numeric = true},
    {"metrics-url", "URL", "a Prometheus page of the first arm; by default its /metrics",
     .repeats = true},
    {"timeout-s", "S", "the rung's deadline; by default an hour", .numeric = true},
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

/* JSON's strings are TOML's too. */
static void put_text(struct fak_text *toml, const char *text)
{
    FAK_AUTO_TEXT struct fak_text escaped = {0};
    fak_text_put(&escaped, text);
    fak_text_replace(&escaped, "${", "$${");
    fak_json_write_string(toml, escaped.bytes, escaped.size);
}

static void put_value(struct fak_text *toml, const struct fak_option *option, const char *text)
{
    bool numeric = option->type == FAK_INT || option->type == FAK_NUMBER;
    struct node *number = numeric ? node_read_as(text, NODE_NUMBER) : NULL;
    if (number)
        fak_text_put(toml, number->text);
    else
        put_text(toml, text);
    node_free(number);
}

static void put_option(struct fak_text *toml, const struct fak_option *option, const cJSON *value)
{
    fak_text_printf(toml, "%s = ", option->name);
    if (cJSON_IsBool(value) || cJSON_IsNumber(value)) {
        fak_json_write(toml, value);
    } else if (cJSON_IsString(value)) {
        put_value(toml, option, value->valuestring);
    } else {
        FAK_AUTO char *joined = fak_json_join(value, ",");
        struct node *items = node_read_as(joined, NODE_LIST);
        fak_text_put(toml, "[");
        EACH_NODE (item, items) {
            fak_text_put(toml, item == items->first ? "" : ", ");
            put_value(toml, option, fak_or(item->text, ""));
        }
        fak_text_put(toml, "]");
        node_free(items);
    }
    fak_text_put(toml, "\n");
}

/* Takes `keys` over. */
static void put_table(struct fak_text *toml, const char *heading, cJSON *keys)
{
    fak_text_put(toml, heading);
    FAK_EACH (value, keys)
        put_option(toml, &(struct fak_option){.name = value->string, .type = FAK_TEXT}, value);
    cJSON_Delete(keys);
}

static cJSON *put_arms(struct fak_text *toml, const cJSON *flags)
{
    cJSON *ids = fak_json("[]");
    FAK_EACH (url, fak_json_get(flags, "url")) {
        size_t index = fak_json_size(ids);
        FAK_AUTO char *id =
            index > 1 ? fak_format("gateway-%zu", index) : fak_copy(index ? "gateway" : "raw");
        const cJSON *first_only = index ? NULL : flags;
        put_table(toml, "\n[[arm]]\n",
                  fak_json("{id: %s, url: %s, fronts?: %s, replies_as?: %s, api_key_env?: %s, "
                           "ca_file?: %s, gpus?: %p, metrics_urls?: %p}",
                           id, url->valuestring, index ? "raw" : NULL,
                           fak_json_text(flags, "replies-as"), fak_json_text(flags, "api-key-env"),
                           fak_json_text(flags, "ca-file"),
                           fak_json_clone(fak_json_get(first_only, "gpus")),
                           fak_json_clone(fak_json_get(first_only, "metrics-url"))));
        fak_json_push(ids, fak_json("%s", id));
    }
    return ids;
}

static bool put_arm_option(struct fak_text *toml, const struct fak_option *option, const cJSON *ids)
{
    size_t fewest = option->min_count ? option->min_count : !option->optional;
    if (fak_json_size(ids) < fewest)
        return fak_complain(false, COMMAND, "give --url %zu time%s: %s", fewest,
                            fewest == 1 ? "" : "s", fak_or(option->help, option->name));
    if (fak_json_size(ids) > 1 && !option_is_list(option))
        return fak_complain(false, COMMAND, "give --url once: this rung takes one arm");
    if (ids->child)
        put_option(toml, option, option_is_list(option) ? ids : ids->child);
    return true;
}

static char *manifest_for(const struct plugin *plugin, const cJSON *flags, const cJSON *names)
{
    FAK_AUTO_TEXT struct fak_text toml = {0};
    put_table(&toml, "", fak_json("{format: %d, name: %s}", MANIFEST_FORMAT, plugin->name));
    if (fak_json_text(flags, "model"))
        put_table(&toml, "\n[identity]\n", fak_json_pick(flags, FAK_LIST("model")));
    FAK_AUTO_JSON cJSON *ids = put_arms(&toml, flags);
    put_table(&toml, "\n[[rung]]\n",
              fak_json("{id: %s, timeout_s?: %p}", plugin->name,
                       fak_json_clone(fak_json_get(flags, "timeout-s"))));
    for (const struct fak_option *option = plugin->options; option && option->name; option++) {
        const cJSON *value = fak_json_get(flags, fak_json_words(names, option->name));
        if (option_names_arms(option) && !put_arm_option(&toml, option, ids))
            return NULL;
        if (value)
            put_option(&toml, option, value);
    }
    return fak_text_take(&toml);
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
    FAK_AUTO char *text = manifest_for(plugin, flags, names);
    return text ? run_battery((struct manifest_request){.path = COMMAND, .text = text}, &catalog,
                              flags)
                : FAK_EXIT_USAGE;
}
