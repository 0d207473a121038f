/* The objects that fakrun creates. Its pods meet the Pod Security level "restricted". */
#include <ctype.h>

#include "core/launch/kubernetes/kubernetes.h"
#include "fakrun/digest.h"

#define NAME_PREFIX "fakrun-"
#define RBAC_VERSION "rbac.authorization.k8s.io/v1"
#define READER_LIFE_S "7200" /* it ends by itself if fakrun is killed before it deletes the pod */

enum {
    LONGEST_NAME = 63, /* of a label's value, which a Job's name becomes */
    HASH_DIGITS = 8,
};

/* A Job's name stands for itself, so that --out may give it. */
char *job_name_for(const char *out)
{
    const char *base = strrchr(out, '/') + 1;
    FAK_AUTO char *name =
        fak_format("%s%s", fak_starts_with(base, NAME_PREFIX) ? "" : NAME_PREFIX, base);
    bool is_altered = fak_ends_with(name, "-") || strlen(name) > LONGEST_NAME;
    for (char *at = name; *at; at++) {
        is_altered |= !isalnum((unsigned char)*at) && *at != '-';
        *at = (char)(isalnum((unsigned char)*at) ? tolower((unsigned char)*at) : '-');
    }
    if (!is_altered)
        return FAK_TAKE(name);
    return fak_format("%.*s-%.*s", LONGEST_NAME - HASH_DIGITS - 1, name, HASH_DIGITS,
                      fak_digest(base, strlen(base)).hex);
}

/* NULL for an empty text, which a variable without a value leaves. */
static const char *stated(const cJSON *table, const char *key)
{
    return *fak_json_words(table, key) ? fak_json_text(table, key) : NULL;
}

static cJSON *labels_of(const cJSON *table, const char *name)
{
    cJSON *labels = fak_json("{}");
    fak_json_merge(labels, fak_json_get(table, "labels"));
    fak_json_set(labels, "app.kubernetes.io/managed-by", fak_json("'fakrun'"));
    fak_json_set(labels, "app.kubernetes.io/instance", fak_json("%s", name));
    return labels;
}

/* Takes `body` over. */
static cJSON *object(const char *version, const char *kind, const cJSON *table, const char *name,
                     cJSON *body)
{
    cJSON *whole =
        fak_json("{apiVersion: %s, kind: %s, metadata: {name: %s, namespace?: %s, labels: %p}}",
                 version, kind, name, stated(table, "namespace"), labels_of(table, name));
    fak_json_merge(whole, body);
    cJSON_Delete(body);
    return whole;
}

static void add_account(cJSON *objects, const cJSON *table, const char *name)
{
    fak_json_push(objects, object("v1", "ServiceAccount", table, name, NULL));
    fak_json_push(objects, object(RBAC_VERSION, "Role", table, name,
                                  fak_json("{rules: [{apiGroups: [''], resources: ['pods'], "
                                           "verbs: ['list']}]}")));
    fak_json_push(objects, object(RBAC_VERSION, "RoleBinding", table, name,
                                  fak_json("{subjects: [{kind: 'ServiceAccount', name: %s}], "
                                           "roleRef: {apiGroup: 'rbac.authorization.k8s.io', "
                                           "kind: 'Role', name: %s}}",
                                           name, name)));
}

/* The kubelet would replace $(NAME) with a variable, which may be a secret. It reads $$ as $. */
static void add_argument(cJSON *command, const char *format, ...) FAK_PRINTF(2);

static void add_argument(cJSON *command, const char *format, ...)
{
    FAK_FORMATTED(argument, format);
    FAK_AUTO_TEXT struct fak_text escaped = {0};
    for (const char *at = argument; *at; at++)
        fak_text_add(&escaped, *at == '$' ? "$$" : at, *at == '$' ? 2 : 1);
    fak_json_push(command, fak_json("%s", escaped.bytes));
}

/* It always resumes, since the first pod and one that replaces it have the same command. */
static cJSON *command_of(const struct submission *submission, const char *folder)
{
    cJSON *command = fak_json("['fakrun', 'run']");
    add_argument(command, "%s%s", submission->manifest_folder, strrchr(submission->manifest, '/'));
    add_argument(command, "--out=" RUNS_MOUNT "/%s", folder);
    add_argument(command, "--resume");
    FAK_EACH (flag, submission->flags) {
        const char *name = flag->child->valuestring, *value = flag->child->next->valuestring;
        if (!fak_is_among(name, "out,resume,plugin-path"))
            add_argument(command, "--%s%s%s", name, value ? "=" : "", fak_or(value, ""));
    }
    return command;
}

/* There is no limit on the CPU, since a throttled client would time its own waits. */
static cJSON *container_of(const struct submission *submission, const char *folder)
{
    const cJSON *table = submission->settings->values;
    const char *memory = stated(table, "memory");
    FAK_AUTO char *cpu = fak_format("%.0fm", 1000 * fak_json_number(table, "cpu", 0));
    cJSON *secrets = fak_json("[]");
    FAK_EACH (name, fak_json_get(table, "secrets"))
        fak_json_push(secrets, fak_json("{secretRef: {name: %s}}", name->valuestring));
    return fak_json("{name: 'fakrun', image: %s, imagePullPolicy?: %s, command: %p, envFrom: %p, "
                    "resources: {requests: {cpu: %s, memory: %s}, limits?: %p}, "
                    "securityContext: {allowPrivilegeEscalation: false, "
                    "readOnlyRootFilesystem: true, capabilities: {drop: ['ALL']}}}",
                    stated(table, "image"), stated(table, "pull_policy"),
                    command_of(submission, folder), secrets, cpu, fak_or(memory, "2Gi"),
                    memory ? fak_json("{memory: %s}", memory) : NULL);
}

/* A pod has one volume for a claim, however often it mounts that. */
static void mount_claim(cJSON *volumes, cJSON *mounts, const char *claim, const char *path)
{
    FAK_AUTO char *fresh = fak_format("claim-%zu", fak_json_size(volumes));
    const char *name = volumes->child ? fresh : RUNS_VOLUME;
    bool is_known = false;
    FAK_EACH (volume, volumes) {
        const cJSON *source = fak_json_get(volume, "persistentVolumeClaim");
        if (fak_equal(fak_json_text(source, "claimName"), claim)) {
            name = fak_json_text(volume, "name");
            is_known = true;
        }
    }
    fak_json_push(mounts, fak_json("{name: %s, mountPath: %s}", name, path));
    if (!is_known)
        fak_json_push(volumes,
                      fak_json("{name: %s, persistentVolumeClaim: {claimName: %s}}", name, claim));
}

/* The claim of the run is the first volume, and the first mount. */
static void add_volumes(cJSON *pod, const cJSON *table, const struct cargo *cargo, const char *name)
{
    cJSON *volumes = fak_json("[]"), *mounts = fak_json("[]");
    mount_claim(volumes, mounts, fak_or(stated(table, "claim"), name), RUNS_MOUNT);
    fak_json_push(volumes, fak_json("{name: 'scratch', emptyDir: {}}"));
    fak_json_push(mounts, fak_json("{name: 'scratch', mountPath: '/tmp'}"));
    FAK_EACH (claim, cargo->claims)
        mount_claim(volumes, mounts, claim->valuestring, claim->string);
    fak_json_push(volumes, fak_json("{name: %s, configMap: {name: %s, items: %p}}", INPUTS_VOLUME,
                                    name, fak_json_clone(cargo->items)));
    FAK_EACH (mount, cargo->mounts)
        fak_json_push(mounts, fak_json_clone(mount));
    fak_json_set(pod, "volumes", volumes);
    fak_json_set(fak_json_edit(pod, "containers")->child, "volumeMounts", mounts);
}

static cJSON *security_of(const cJSON *table)
{
    long long user = fak_json_integer(table, "user", 0);
    cJSON *security = fak_json("{runAsNonRoot: true, seccompProfile: {type: 'RuntimeDefault'}, "
                               "fsGroupChangePolicy: 'OnRootMismatch'}");
    for (const char *const *key = FAK_LIST("runAsUser", "runAsGroup", "fsGroup"); *key; key++)
        if (!fak_json_true(table, "cluster_picks_user"))
            fak_json_set(security, *key, fak_json("%lld", user));
    return security;
}

static cJSON *pod_of(const struct submission *submission, const char *name, const char *folder)
{
    const cJSON *table = submission->settings->values;
    bool finds_pods = kubernetes_finds_pods(submission->plan);
    const char *account = stated(table, "service_account");
    cJSON *pull_secrets = fak_json("[]");
    FAK_EACH (secret, fak_json_get(table, "pull_secrets"))
        fak_json_push(pull_secrets, fak_json("{name: %s}", secret->valuestring));
    return fak_json("{restartPolicy: 'Never', serviceAccountName?: %s, "
                    "automountServiceAccountToken: %i, enableServiceLinks: false, "
                    "securityContext: %p, imagePullSecrets: %p, nodeSelector?: %p, "
                    "tolerations?: %p, priorityClassName?: %s, containers: [%p]}",
                    !account && finds_pods ? name : account, finds_pods, security_of(table),
                    pull_secrets, fak_json_clone(fak_json_get(table, "node_selector")),
                    fak_json_clone(fak_json_get(table, "tolerations")),
                    stated(table, "priority_class"), container_of(submission, folder));
}

/* A run that ends with one of fakrun's own exit codes is not tried again: retries would hide a
 * failure. Only a pod that was killed is replaced. Takes `pod` over. */
static cJSON *job_of(const cJSON *table, const char *name, const char *folder, cJSON *pod)
{
    cJSON *job = object(
        "batch/v1", "Job", table, name,
        fak_json("{spec: {backoffLimit: %lld, podFailurePolicy: {rules: [{action: 'FailJob', "
                 "onExitCodes: {containerName: 'fakrun', operator: 'In', values: [1, 2, 3]}}]}, "
                 "template: {metadata: {labels: %p, annotations?: %p}, spec: %p}}}",
                 (long long)fak_json_integer(table, "restarts", 0), labels_of(table, name),
                 fak_json_clone(fak_json_get(table, "annotations")), pod));
    cJSON *annotations = fak_json("{}");
    fak_json_set(annotations, FOLDER_ANNOTATION, fak_json("%s", folder));
    fak_json_set(fak_json_edit(job, "metadata"), "annotations", annotations);
    return job;
}

/* It outlives a Job that is deleted, so it also says how to reach the run. */
static cJSON *config_map_of(const cJSON *table, const char *name, const struct cargo *cargo,
                            const cJSON *job)
{
    cJSON *map = object("v1", "ConfigMap", table, name,
                        fak_json("{data: %p, binaryData: %p}", fak_json_clone(cargo->texts),
                                 fak_json_clone(cargo->binaries)));
    FAK_AUTO_JSON cJSON *reader = reader_pod(job, name);
    FAK_AUTO char *text = fak_json_compact(reader);
    cJSON *annotations = fak_json_clone(fak_json_get(fak_json_get(job, "metadata"), "annotations"));
    fak_json_set(annotations, READER_ANNOTATION, fak_json("%s", text));
    fak_json_set(fak_json_edit(map, "metadata"), "annotations", annotations);
    return map;
}

cJSON *job_objects(const struct submission *submission, const struct cargo *cargo, const char *name,
                   const char *folder)
{
    const cJSON *table = submission->settings->values;
    cJSON *objects = fak_json("[]");
    if (kubernetes_finds_pods(submission->plan) && !stated(table, "service_account"))
        add_account(objects, table, name);
    if (!stated(table, "claim"))
        fak_json_push(objects, object("v1", "PersistentVolumeClaim", table, name,
                                      fak_json("{spec: {accessModes: ['ReadWriteOnce'], "
                                               "storageClassName?: %s, "
                                               "resources: {requests: {storage: %s}}}}",
                                               stated(table, "storage_class"),
                                               fak_or(stated(table, "storage"), "10Gi"))));
    cJSON *pod = pod_of(submission, name, folder);
    add_volumes(pod, table, cargo, name);
    cJSON *job = job_of(table, name, folder, pod);
    fak_json_push(objects, config_map_of(table, name, cargo, job));
    fak_json_push(objects, job);
    return objects;
}

/* It has the Job's image, user and place, and none of its secrets or rights. The Job owns it. */
cJSON *reader_pod(const cJSON *job, const char *name)
{
    const cJSON *template = fak_json_get(fak_json_get(job, "spec"), "template");
    const cJSON *spec = fak_json_get(template, "spec"), *owner = fak_json_get(job, "metadata");
    cJSON *container =
        fak_json_pick(fak_json_first(fak_json_get(spec, "containers")),
                      FAK_LIST("name", "image", "imagePullPolicy", "securityContext"));
    FAK_AUTO_JSON cJSON *idle = fak_json(
        "{command: ['sleep', %s], volumeMounts: [{name: %s, mountPath: %s, readOnly: true}], "
        "resources: {requests: {cpu: '100m', memory: '64Mi'}, "
        "limits: {cpu: '1', memory: '256Mi'}}}",
        READER_LIFE_S, RUNS_VOLUME, RUNS_MOUNT);
    fak_json_merge(container, idle);
    cJSON *pod = fak_json("{restartPolicy: 'Never', automountServiceAccountToken: false, "
                          "terminationGracePeriodSeconds: 1, containers: [%p], volumes: [%p]}",
                          container, fak_json_clone(fak_json_first(fak_json_get(spec, "volumes"))));
    FAK_AUTO_JSON cJSON *place =
        fak_json_pick(spec, FAK_LIST("securityContext", "imagePullSecrets", "nodeSelector",
                                     "tolerations", "priorityClassName", "serviceAccountName"));
    fak_json_merge(pod, place);
    return fak_json("{apiVersion: 'v1', kind: 'Pod', metadata: {name: %s, labels?: %p, "
                    "annotations?: %p, ownerReferences: [{apiVersion: %s, kind: %s, "
                    "name: %s, uid: %s}]}, spec: %p}",
                    name, fak_json_clone(fak_json_get(owner, "labels")),
                    fak_json_clone(fak_json_get(fak_json_get(template, "metadata"), "annotations")),
                    fak_json_text(job, "apiVersion"), fak_json_text(job, "kind"),
                    fak_json_text(owner, "name"), fak_json_text(owner, "uid"), pod);
}
