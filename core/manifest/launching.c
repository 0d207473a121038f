/* The launchers' tables, and what they mean for the services. */
#include <ctype.h>

#include "core/manifest/manifest.h"
#include "core/options/keys.h"
#include "core/plan/deferred.h"

static void check_hosts(struct manifest *manifest, const cJSON *service)
{
    int64_t nodes = fak_json_integer(service, "nodes", 0);
    FAK_AUTO char *everything = fak_json_compact(manifest->pins);
    FAK_AUTO char *opening = fak_format("${%s.host.", service->string);
    for (char *at = everything, *end; nodes && (at = strstr(at, opening)); at = end) {
        long rank = strtol(at + strlen(opening), &end, 10);
        if (!isdigit((unsigned char)at[strlen(opening)]) || *end != '}' || rank >= nodes)
            mistake(&manifest->mistakes,
                    manifest_place(manifest, "service", service->string, "nodes"),
                    "%.*s} is no host of service \"%s\"; they count from 0 to %lld",
                    (int)strcspn(at, "}"), at, service->string, (long long)nodes - 1);
    }
}

static void link_service(struct manifest *manifest, const struct launch_settings *settings,
                         const cJSON *written, cJSON *service)
{
    const struct launcher *launcher = settings->launcher;
    const char *misfit = launcher->misfit ? launcher->misfit(settings, service) : NULL;
    if (misfit)
        mistake(&manifest->mistakes,
                manifest_place(manifest, "service", service->string, launcher->service_key),
                "service \"%s\" %s", service->string, misfit);
    check_hosts(manifest, service);
    FAK_AUTO_JSON cJSON *inherited =
        launcher->inherited ? fak_json_pick(written, launcher->inherited) : NULL;
    fak_json_merge(service, inherited);
}

static void read_settings(struct manifest *manifest, const struct launcher *launcher)
{
    const char *name = launcher->name;
    const struct node *table = node_get(manifest->root, name);
    FAK_AUTO char *owner = fak_format("[%s]", name);
    FAK_AUTO_JSON cJSON *written = NULL;
    if (table && table->kind != NODE_TABLE)
        mistake(&manifest->mistakes, table->key_at, "\"%s\" must be a table: write %s", name,
                owner);
    else if (table)
        written = keys_read(table, launcher->keys, NULL, owner, &manifest->mistakes);
    struct launch_settings *settings = FAK_PUSH(manifest->launching, manifest->launching_count);
    *settings = (struct launch_settings){
        launcher, table, written ? deferred_resolve(written, manifest->variables.secrets) : NULL,
        &manifest->mistakes};
    if (launcher->check)
        launcher->check(settings);
    for (cJSON *service = manifest->services->child; service; service = service->next)
        if (launcher_of(service) == launcher)
            link_service(manifest, settings, written, service);
}

void launchers_read(struct manifest *manifest)
{
    for (const struct launcher *const *launcher = launchers; *launcher; launcher++)
        if ((*launcher)->keys)
            read_settings(manifest, *launcher);
}
