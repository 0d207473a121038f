#include <ctype.h>

#include "fakrun/digest.h"
#include "fakrun/file.h"
#include "fakrun/span.h"
#include "plugins/turntax/turntax.h"

#define TRACE_MAX_BYTES ((size_t)32 << 20)
#define AGENT_MAX_BYTES ((size_t)1 << 20)

enum {
    MOST_MEMBERS = 256 /* of a call's arguments, and of its hints */
};

enum fak_class class_named(const char *name)
{
    enum fak_class class = 0;
    while (class < FAK_CLASS_COUNT && !fak_equal(fak_class_names[class], name) &&
           !(class <= FAK_CLASS_DEDUP && fak_equal(fak_class_names[class] + strlen("vdso_"), name)))
        class ++;
    return class;
}

static const char *fault_of(const cJSON *call)
{
    const cJSON *meta = fak_json_get(call, "meta");
    if (fak_is_empty(fak_json_text(call, "tool")))
        return "a call is an object that names its \"tool\"";
    const cJSON *arguments = fak_json_get(call, "args");
    FAK_AUTO_JSON cJSON *encoded = fak_json_from(cJSON_GetStringValue(arguments));
    if (cJSON_IsObject(encoded) ||
        (!arguments && (fak_json_get(call, "arguments") || fak_json_get(call, "input"))))
        return "write its arguments as an object named \"args\"";
    if (fak_json_size(arguments) > MOST_MEMBERS || fak_json_size(meta) > MOST_MEMBERS)
        return "\"args\" and \"meta\" may each have 256 members at most";
    if (meta && !cJSON_IsObject(meta))
        return "\"meta\" must be an object";
    FAK_EACH (hint, meta)
        if (!cJSON_IsString(hint))
            return "the values of \"meta\" are text, as in \"readOnlyHint\": \"true\"";
    if (fak_json_get(call, "class") && class_named(fak_json_text(call, "class")) == FAK_CLASS_COUNT)
        return "\"class\" must be pass, grammar, pure, static, dedup, quarantine or deny";
    return NULL;
}

/* The arguments count as they stand in the file, and the hints in the order of their names. */
static void add_to_hash(struct fak_text *hashed, const cJSON *call, struct fak_span source)
{
    struct fak_span arguments = fak_span_get(source, "args");
    const char *tool = fak_json_words(call, "tool");
    fak_text_add(hashed, tool, strlen(tool) + 1);
    fak_text_add(hashed, arguments.at ? arguments.at : "{}", arguments.at ? arguments.size : 2);
    fak_text_add(hashed, "", 1);
    for (const cJSON *last = NULL, *next = NULL;; last = next, next = NULL) {
        FAK_EACH (hint, fak_json_get(call, "meta"))
            if ((!last || strcmp(hint->string, last->string) > 0) &&
                (!next || strcmp(hint->string, next->string) < 0))
                next = hint;
        if (!next)
            return;
        fak_text_printf(hashed, "%s=%s;", next->string, next->valuestring);
    }
}

static char *file_for(const char *slice_id)
{
    size_t size = 0;
    while (isalnum((unsigned char)slice_id[size]) || slice_id[size] == '_' ||
           (size && slice_id[size] == '-'))
        size++;
    bool taken = fak_equal(slice_id, "result") || fak_equal(slice_id, "seal") ||
                 fak_equal(slice_id, "agent");
    return fak_format("%s.json",
                      size && size <= 64 && !slice_id[size] && !taken ? slice_id : "turntax");
}

/* An error starts with "LINE:". */
static cJSON *trace_parse(const char *text, size_t size, char **error)
{
    FAK_AUTO_JSON cJSON *trace = fak_json_parse_lossy(text, size, error);
    const cJSON *call = fak_json_first(fak_json_get(trace, "calls"));
    if (!trace)
        return NULL;
    if (!call || !cJSON_IsArray(fak_json_get(trace, "calls")))
        return FAK_FAIL_NULL(
            error,
            "1: this is no trace; write {\"slice_id\": \"NAME\", \"calls\": [{\"tool\": ...}]}");
    FAK_AUTO_TEXT struct fak_text hashed = {0};
    fak_text_put(&hashed, fak_json_words(trace, "slice_id"));
    struct fak_span calls = fak_span_get(fak_span_check(text, size, NULL), "calls");
    struct fak_cursor cursor = {0};
    for (size_t number = 1; call && fak_span_next(calls, &cursor); call = call->next, number++) {
        if (fault_of(call))
            return FAK_FAIL_NULL(error, "%zu: call %zu: %s", fak_span_line(text, cursor.value),
                                 number, fault_of(call));
        add_to_hash(&hashed, call, cursor.value);
    }
    FAK_AUTO char *hash = fak_format("%.16s", fak_digest(hashed.bytes, hashed.size).hex);
    FAK_AUTO char *file = file_for(fak_json_words(trace, "slice_id"));
    return fak_json("{slice_id: %s, workload_hash: %s, file: %s, calls: %p}",
                    fak_json_words(trace, "slice_id"), hash, file,
                    cJSON_DetachItemFromObjectCaseSensitive(trace, "calls"));
}

cJSON *trace_load(const struct fak_given *given, const char **option, char **error)
{
    const char *path = given->text(*option = "trace");
    FAK_AUTO_TEXT struct fak_text text = {0};
    FAK_AUTO char *problem = NULL;
    if (path && given->count("suite"))
        return FAK_FAIL_NULL(error, "give a suite or a trace, not both");
    if (path && !fak_file_read_text(path, TRACE_MAX_BYTES, &text, error))
        return NULL;
    if (!path) {
        FAK_AUTO_JSON cJSON *suite =
            fak_airline_suite(fak_or(given->text("suite"), "turntax-airline"));
        fak_json_write(&text, suite);
    }
    cJSON *trace = trace_parse(text.bytes, text.size, &problem);
    return trace ? trace : FAK_FAIL_NULL(error, "%s:%s", fak_or(path, ""), problem);
}

bool agent_load(const struct fak_given *given, struct fak_agent *agent, const char **option,
                char **error)
{
    const char *path = given->text(*option = "agent");
    FAK_AUTO char *problem = NULL;
    FAK_AUTO_JSON cJSON *description =
        path ? fak_file_read_json(path, AGENT_MAX_BYTES, error) : fak_airline();
    if (!description)
        return false;
    if (given->count("policy") && cJSON_IsObject(description)) {
        cJSON *policy = fak_file_read_json(given->text("policy"), AGENT_MAX_BYTES, error);
        if (!policy) {
            *option = "policy";
            return false;
        }
        fak_json_set(description, "policy", policy);
    }
    if (fak_agent_read(agent, FAK_TAKE(description), &problem))
        return true;
    if (given->count("policy") && fak_starts_with(problem, "policy: "))
        path = given->text(*option = "policy");
    return fak_fail(error, "%s: %s", fak_or(path, ""), problem);
}
