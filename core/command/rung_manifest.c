/* The manifest that the flags of `fakrun rung` stand for. */
#include "core/base/secrets.h"
#include "core/command/commands.h"
#include "core/options/keys.h"
#include "fakrun/digest.h"

#define COMMAND "fakrun rung"
#define CREDENTIAL "secret_"

static void put_literal(struct fak_text *deferred, const char *text)
{
    FAK_AUTO_TEXT struct fak_text escaped = {0};
    fak_text_put(&escaped, text);
    fak_text_replace(&escaped, "${", "$${");
    fak_text_put(deferred, fak_text_string(&escaped));
}

/* JSON's strings are TOML's too. */
static void put_text(struct fak_text *toml, const char *text)
{
    FAK_AUTO_TEXT struct fak_text escaped = {0};
    put_literal(&escaped, text);
    fak_json_write_string(toml, fak_text_string(&escaped), escaped.size);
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

/* The generated manifest is stored with the run, so what may be secret stays out of it. It becomes
 * a secret variable, whose value is added to `settings`. Any other value than a credential may also
 * be a date or a model's name, so it is not masked; and it may decide what is measured, so its
 * variable's name has two bytes of its hash. */
static void put_secret(struct fak_text *deferred, cJSON *settings, const char *value,
                       bool is_credential)
{
    size_t number = fak_json_size(settings) + 1;
    FAK_AUTO char *name =
        is_credential ? fak_format(CREDENTIAL "%zu", number)
                      : fak_format("header_%zu_%.4s", number, fak_digest(value, strlen(value)).hex);
    fak_text_printf(deferred, "${%s}", name);
    fak_json_push_format(settings, "%s=%s", name, value);
}

static void put_url(struct fak_text *toml, const char *url, cJSON *settings)
{
    FAK_AUTO_TEXT struct fak_text text = {0};
    FAK_AUTO char *copy = fak_copy(url);
    char *rest = copy;
    put_literal(&text, strsep(&rest, "?"));
    for (char *value, *mark = "?"; (value = strsep(&rest, "&")); mark = "&") {
        const char *name = strsep(&value, "=");
        fak_text_put(&text, mark);
        put_literal(&text, name);
        fak_text_put(&text, value ? "=" : "");
        if (value && is_credential_name(name))
            put_secret(&text, settings, value, true);
        else
            put_literal(&text, fak_or(value, ""));
    }
    fak_text_put(toml, "url = ");
    fak_json_write_string(toml, fak_text_string(&text), text.size);
    fak_text_put(toml, "\n");
}

static bool put_headers(struct fak_text *toml, const cJSON *flags, cJSON *settings)
{
    FAK_AUTO_JSON cJSON *headers = fak_json("{}");
    FAK_EACH (line, fak_json_get(flags, "header")) {
        const char *colon = strchr(line->valuestring, ':');
        if (!colon)
            return fak_complain(false, COMMAND, "write each --header as 'Name: value'");
        FAK_AUTO char *name =
            fak_copy_bytes(line->valuestring, (size_t)(colon - line->valuestring));
        const char *value = colon + 1 + strspn(colon + 1, " \t");
        FAK_AUTO_TEXT struct fak_text text = {0};
        if (is_credential_name(name) || strlen(value) >= SECRET_IN_DATA)
            put_secret(&text, settings, value, is_credential_name(name));
        else
            put_literal(&text, value);
        if (fak_json_get(headers, name))
            return fak_complain(false, COMMAND,
                                "one --header is given twice; join its values with a comma");
        fak_json_set(headers, name, fak_json("%s", fak_text_string(&text)));
    }
    fak_text_put(toml, headers->child ? "[arm.headers]\n" : "");
    FAK_EACH (header, headers) {
        fak_json_write_string(toml, header->string, strlen(header->string));
        fak_text_put(toml, " = ");
        fak_json_write(toml, header);
        fak_text_put(toml, "\n");
    }
    return true;
}

/* Every arm gets the key and the headers. NULL after a complaint. */
static cJSON *put_arms(struct fak_text *toml, const cJSON *flags, cJSON *settings)
{
    FAK_AUTO_JSON cJSON *ids = fak_json("[]");
    FAK_EACH (url, fak_json_get(flags, "url")) {
        size_t index = fak_json_size(ids);
        FAK_AUTO char *id =
            index > 1 ? fak_format("gateway-%zu", index) : fak_copy(index ? "gateway" : "raw");
        const cJSON *first_only = index ? NULL : flags;
        put_table(toml, "\n[[arm]]\n", fak_json("{id: %s}", id));
        put_url(toml, url->valuestring, settings);
        put_table(toml, "",
                  fak_json("{fronts?: %s, replies_as?: %s, api_key_env?: %s, ca_file?: %s, "
                           "gpus?: %p, gpu_hour_cost?: %p, "
                           "metrics_urls?: %p, protocol?: %s, api_key_header?: %s, "
                           "session_header?: %p, omit?: %p, max_tokens_field?: %s}",
                           index ? "raw" : NULL, fak_json_text(flags, "replies-as"),
                           fak_json_text(flags, "api-key-env"), fak_json_text(flags, "ca-file"),
                           fak_json_clone(fak_json_get(first_only, "gpus")),
                           fak_json_clone(fak_json_get(first_only, "gpu-hour-cost")),
                           fak_json_clone(fak_json_get(first_only, "metrics-url")),
                           fak_json_text(flags, "protocol"), fak_json_text(flags, "api-key-header"),
                           fak_json_clone(fak_json_get(flags, "session-header")),
                           fak_json_clone(fak_json_get(flags, "omit")),
                           fak_json_text(flags, "max-tokens-field")));
        if (!put_headers(toml, flags, settings))
            return NULL;
        fak_json_push(ids, fak_json("%s", id));
    }
    return FAK_TAKE(ids);
}

static bool takes_several_arms(const struct plugin *plugin)
{
    for (const struct fak_option *option = plugin->options; option->name; option++)
        if (option_names_arms(option) && option_is_list(option))
            return true;
    return false;
}

static bool put_arm_option(struct fak_text *toml, const struct plugin *plugin,
                           const struct fak_option *option, const cJSON *ids)
{
    if (fak_json_size(ids) > 1 && option->optional && !option_is_list(option) &&
        takes_several_arms(plugin))
        return true;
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

char *manifest_for(const struct plugin *plugin, const cJSON *flags, const cJSON *names,
                   cJSON *settings)
{
    FAK_AUTO_TEXT struct fak_text toml = {0};
    put_table(&toml, "", fak_json("{format: %d, name: %s}", MANIFEST_FORMAT, plugin->name));
    if (fak_json_text(flags, "model"))
        put_table(&toml, "\n[identity]\n", fak_json_pick(flags, FAK_LIST("model")));
    FAK_AUTO_JSON cJSON *ids = put_arms(&toml, flags, settings);
    if (!ids)
        return NULL;
    put_table(&toml, "\n[[rung]]\n",
              fak_json("{id: %s, timeout_s?: %p}", plugin->name,
                       fak_json_clone(fak_json_get(flags, "timeout-s"))));
    for (const struct fak_option *option = plugin->options; option && option->name; option++) {
        const cJSON *value = fak_json_get(flags, fak_json_words(names, option->name));
        if (option_names_arms(option) && !put_arm_option(&toml, plugin, option, ids))
            return NULL;
        if (value)
            put_option(&toml, option, value);
    }
    fak_text_put(&toml, settings->child ? "\n[vars]\n" : "");
    FAK_EACH (setting, settings)
        fak_text_printf(&toml, "%.*s = { secret = true%s }\n",
                        (int)strcspn(setting->valuestring, "="), setting->valuestring,
                        fak_starts_with(setting->valuestring, CREDENTIAL) ? ""
                                                                          : ", masked = false");
    return fak_text_take(&toml);
}
