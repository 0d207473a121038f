/* The keys of an arm that say how its requests are written, and whether the rungs and gateways that
 * use the arm can obey them. */
#include <ctype.h>

#include "core/base/secrets.h"
#include "core/manifest/manifest.h"
#include "core/process/process.h"
#include "fakrun/file.h"
#include "fakrun/query.h"
#include "fakrun/url.h"

#define ASKING_TIMEOUT_S 10

enum {
    MOST_HEADER_BYTES = 16 << 10,
    ANSWER_BYTES = 256,
};

static const char *const later_keys[] = {"headers", "api_key_header",   "session_header",
                                         "omit",    "max_tokens_field", NULL};

static bool is_header_name(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("!#$%&'*+-.^_`|~", *at))
            return false;
    return *name != '\0';
}

/* A name is not shown: one that is wrong may be a whole line, with its secret. */
static void check_header_name(struct manifest *manifest, const cJSON *arm, const char *key,
                              const char *name)
{
    if (name && !is_header_name(name))
        mistake_in(manifest, "arm", arm, key,
                   "\"%s\" has a header's name with a space, a colon or a line break; write the "
                   "name alone, such as X-Tenant-ID",
                   key);
    for (const char *const *own = FAK_LIST("Content-Length", "Transfer-Encoding"); *own; own++)
        if (name && strcasecmp(name, *own) == 0)
            mistake_in(manifest, "arm", arm, key, "the client writes %s itself; remove it", *own);
}

/* "Bearer X" is quoted by servers without its first word. */
static void keep_secret(const char *name, const char *value)
{
    if (!is_credential_name(name))
        return;
    secrets_add(value);
    secrets_add(strrchr(value, ' ') ? strrchr(value, ' ') + 1 : NULL);
}

static void check_header(struct manifest *manifest, const cJSON *arm, cJSON *header)
{
    check_header_name(manifest, arm, "headers", header->string);
    FAK_AUTO char *value = manifest_trial_text(manifest, header);
    const char *name = is_header_name(header->string) ? header->string : "a header";
    if (cJSON_IsArray(header) || cJSON_IsObject(header) || cJSON_IsNull(header))
        mistake_in(manifest, "arm", arm, "headers", "write the value of %s as text", name);
    if (!value)
        return;
    keep_secret(header->string, value);
    for (const char *at = value; *at; at++) {
        if (iscntrl((unsigned char)*at) && *at != '\t') {
            mistake_in(manifest, "arm", arm, "headers",
                       "the value of %s has a line break or another control character; remove it",
                       name);
            return;
        }
    }
    if (strlen(value) > MOST_HEADER_BYTES)
        mistake_in(manifest, "arm", arm, "headers", "the value of %s is over %d KiB; shorten it",
                   name, MOST_HEADER_BYTES >> 10);
}

static void check_headers(struct manifest *manifest, cJSON *arm)
{
    cJSON *headers = fak_json_edit(arm, "headers");
    for (cJSON *header = cJSON_IsObject(headers) ? headers->child : NULL; header;
         header = header->next)
        check_header(manifest, arm, header);
    FAK_EACH (entry, fak_json_get(arm, "session_header")) {
        FAK_AUTO char *name = manifest_trial_text(manifest, entry);
        check_header_name(manifest, arm, "session_header", name);
        if (name && cJSON_GetObjectItem(headers, name)) /* which ignores case */
            mistake_in(manifest, "arm", arm, "session_header",
                       "%s is in \"headers\" too, which would fix its value; remove one", name);
    }
    FAK_AUTO char *name = manifest_trial_text(manifest, fak_json_get(arm, "api_key_header"));
    check_header_name(manifest, arm, "api_key_header", name);
    if (name && !fak_json_get(arm, "api_key_env") && !fak_json_get(arm, "command"))
        mistake_in(manifest, "arm", arm, "api_key_header",
                   "\"api_key_header\" has no key to carry; name its variable in \"api_key_env\"");
}

static const char *protocol_name(const cJSON *arm)
{
    return fak_or(fak_json_text(arm, "protocol"), fak_protocol_of(NULL)->name);
}

static void check_fields(struct manifest *manifest, const cJSON *arm)
{
    const char *name = protocol_name(arm);
    const struct fak_protocol *protocol = fak_protocol_named(name);
    if (!protocol && !strstr(name, "${")) {
        struct fak_guess guess = {.typed = name};
        for (const struct fak_protocol *const *known = fak_protocols; *known; known++)
            fak_guess_consider(&guess, (*known)->name);
        FAK_AUTO char *advice = fak_guess_advice(&guess, "");
        mistake_in(manifest, "arm", arm, "protocol", "\"protocol\" can't be \"%s\"; %s", name,
                   advice);
    }
    if (!protocol)
        return;
    const char *const *needed = FAK_LIST("messages", protocol->prompt_field, "stream");
    FAK_EACH (field, fak_json_get(arm, "omit"))
        if (fak_is_one_of(field->valuestring, needed))
            mistake_in(manifest, "arm", arm, "omit",
                       "a request needs \"%s\"; take it out of \"omit\"", field->valuestring);
    const char *limit = fak_json_text(arm, "max_tokens_field");
    if (fak_is_one_of(limit, needed) || fak_equal(limit, "model"))
        mistake_in(manifest, "arm", arm, "max_tokens_field",
                   "\"%s\" is another field; name one such as max_completion_tokens", limit);
}

/* Of a query, which this takes apart. */
static void keep_secret_values(char *query)
{
    for (char *value; (value = strsep(&query, "&"));) {
        const char *name = strsep(&value, "=");
        keep_secret(name, fak_or(value, ""));
    }
}

/* A launcher that shows the manifest to others must know of the credentials in these URLs. */
static void keep_secrets_of_pages(const struct manifest *manifest, const cJSON *arm)
{
    FAK_EACH (entry, fak_json_get(arm, "metrics_urls")) {
        FAK_AUTO char *url = manifest_trial_text(manifest, entry);
        char *rest = url ? strstr(url, "://") : NULL;
        if (!rest)
            continue;
        rest += strlen("://");
        char *authority = strsep(&rest, "/"), *credentials = strsep(&authority, "@");
        if (authority && strchr(credentials, ':'))
            secrets_add(strchr(credentials, ':') + 1);
        strsep(&rest, "?");
        keep_secret_values(rest);
    }
}

/* A full path says which protocol it is. */
static void check_url(struct manifest *manifest, cJSON *arm)
{
    FAK_AUTO char *url = manifest_trial_text(manifest, fak_json_get(arm, "url"));
    FAK_AUTO char *problem = NULL;
    FAK_AUTO_ADDRESS struct fak_address address = {0};
    if (url && !fak_url_split(url, &address, &problem))
        mistake_in(manifest, "arm", arm, "url", "this URL won't do: %s", problem);
    keep_secret_values(address.query);
    if (manifest->has_remote_secrets)
        keep_secrets_of_pages(manifest, arm);
    const char *stated = fak_json_text(arm, "protocol");
    if (address.protocol && stated && !fak_equal(stated, address.protocol))
        mistake_in(manifest, "arm", arm, "url",
                   "this is the route of the protocol \"%s\", but \"protocol\" is \"%s\"; end the "
                   "URL before %s",
                   address.protocol, stated, address.route);
    else if (address.protocol &&
             (fak_json_get(arm, "fronts") || !fak_equal(address.protocol, protocol_name(arm))))
        fak_json_set(arm, "protocol", fak_json("%s", address.protocol));
}

/* A gateway passes requests on, so they must suit the engine. Only one that this run starts gets
 * the engine's headers, which may be secret. */
static void inherit(struct manifest *manifest, cJSON *arm)
{
    cJSON *behind = fak_json_edit(manifest->arms, fak_json_words(arm, "fronts"));
    if (!behind)
        return;
    inherit(manifest, behind);
    FAK_AUTO_JSON cJSON *keys =
        fak_json_pick(behind, fak_json_get(arm, "command")
                                  ? FAK_LIST("protocol", "session_header", "omit", "headers")
                                  : FAK_LIST("protocol", "session_header", "omit"));
    FAK_EACH (key, keys)
        if (!fak_json_get(arm, key->string))
            fak_json_set(arm, key->string, fak_json_clone(key));
    if (!fak_json_get(arm, "max_tokens_field") && fak_json_get(behind, "max_tokens_field") &&
        fak_equal(protocol_name(arm), protocol_name(behind)))
        fak_json_set(arm, "max_tokens_field",
                     fak_json_clone(fak_json_get(behind, "max_tokens_field")));
    if (fak_json_get(arm, "command") && !fak_json_get(arm, "api_key_env") &&
        !fak_json_get(arm, "api_key_header") && fak_json_get(behind, "api_key_header"))
        fak_json_set(arm, "api_key_header", fak_json_clone(fak_json_get(behind, "api_key_header")));
    /* Released manifests may give chat's full path, and their plans have no such key. */
    if (!fak_json_get(behind, "protocol") && fak_equal(protocol_name(arm), protocol_name(behind)) &&
        !node_get(manifest_entry(manifest, "arm", arm->string), "protocol"))
        fak_json_remove(arm, "protocol");
}

/* What a program on the plugin path answers to --protocols, or NULL if it does not say. */
static char *protocols_of_program(const struct manifest *manifest, const cJSON *command)
{
    const cJSON *first = fak_json_first(command);
    const char *name = first && first->next && fak_equal(first->valuestring, "fakrun")
                           ? first->next->valuestring
                           : NULL;
    FAK_AUTO char *path = name ? catalog_find(manifest->catalog, PLUGIN_PROGRAM, name) : NULL;
    FAK_AUTO_FD int log = path ? log_open(NULL, NULL) : -1;
    FAK_AUTO_JSON cJSON *argv = fak_json("[%s, '--protocols']", path);
    struct process process = {0};
    if (log < 0 || !process_start(&process, &(struct launch){.argv = argv, .log_fd = log}, NULL))
        return NULL;
    bool answered = process_wait(&process, ASKING_TIMEOUT_S) && process_exit_code(&process) == 0;
    process_stop(&process);
    char *answer = answered ? log_read(log, ANSWER_BYTES) : NULL;
    if (answer)
        answer[strcspn(answer, "\n")] = '\0';
    return answer;
}

static void check_gateway(struct manifest *manifest, const cJSON *arm)
{
    if (!fak_protocol_named(fak_json_text(arm, "protocol")) || manifest->purpose >= COMPARING)
        return;
    FAK_AUTO char *spoken = protocols_of_program(manifest, fak_json_get(arm, "command"));
    if (spoken && !fak_is_among(protocol_name(arm), spoken))
        mistake_in(manifest, "arm", arm, "command",
                   "this gateway can't speak the protocol \"%s\"; it speaks %s", protocol_name(arm),
                   spoken);
}

/* A key of the arm that a plugin from before those keys would ignore, or NULL. */
static const char *later_key_of(const struct manifest *manifest, const cJSON *arm)
{
    for (const char *const *key = later_keys; *key; key++)
        if (fak_json_first(fak_json_get(arm, *key)) || fak_json_text(arm, *key))
            return *key;
    for (; arm; arm = fak_json_get(arm, "command")
                          ? fak_json_get(manifest->arms, fak_json_text(arm, "fronts"))
                          : NULL)
        if (strchr(fak_json_words(arm, "url"), '?'))
            return "query in its URL";
    return NULL;
}

static void check_rung(struct manifest *manifest, const cJSON *rung, const cJSON *arm)
{
    const struct plugin *plugin = manifest_plugin(manifest, rung);
    if (!plugin || plugin->problem || !fak_protocol_named(protocol_name(arm)))
        return;
    const char *spoken = fak_json_text(plugin->description, "protocols");
    const char *listed = fak_or(spoken, fak_protocol_of(NULL)->name);
    if (!fak_equal(listed, "*") && !fak_is_among(protocol_name(arm), listed))
        mistake_in(manifest, "rung", rung, NULL,
                   "arm \"%s\" has the protocol \"%s\", and the plugin \"%s\" speaks only %s; give "
                   "it an arm with that protocol",
                   arm->string, protocol_name(arm), plugin->name, listed);
    else if (!spoken && later_key_of(manifest, arm))
        mistake_in(manifest, "rung", rung, NULL,
                   "the plugin \"%s\" would ignore the %s of arm \"%s\"; rebuild it with this SDK, "
                   "and declare its .protocols",
                   plugin->name, later_key_of(manifest, arm), arm->string);
}

void requests_check(struct manifest *manifest)
{
    for (cJSON *arm = manifest->arms->child; arm; arm = arm->next) {
        check_url(manifest, arm);
        check_headers(manifest, arm);
        check_fields(manifest, arm);
    }
    for (cJSON *arm = manifest->arms->child; arm; arm = arm->next) {
        inherit(manifest, arm);
        check_gateway(manifest, arm);
    }
    FAK_EACH (rung, manifest->purpose < COMPARING ? manifest->rungs : NULL)
        FAK_EACH (id, fak_json_get(rung, "arms"))
            check_rung(manifest, rung, fak_json_get(manifest->arms, id->valuestring));
}
