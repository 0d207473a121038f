#include "fakrun/steps.h"

#include <math.h>

#include "fakrun/display.h"
#include "fakrun/query.h"

static char *consume(cJSON *json)
{
    char *text = fak_json_compact(json);
    cJSON_Delete(json);
    return text;
}

cJSON *fak_option_list(const struct fak_given *given, const char *option)
{
    cJSON *list = fak_json("[]");
    for (size_t i = 0; i < given->count(option); i++)
        fak_json_push(list, fak_json("%s", given->text_at(option, i)));
    return list;
}

cJSON *fak_option_numbers(const struct fak_given *given, const char *option)
{
    cJSON *list = fak_json("[]");
    for (size_t i = 0; i < given->count(option); i++)
        fak_json_push(list, fak_json("%g", given->number_at(option, i)));
    return list;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void fak_refuse_repeats(const struct fak_prepare *host, const char *option)
{
    FAK_AUTO_JSON cJSON *values = fak_option_list(host->given, option);
    FAK_AUTO const char **sorted = fak_json_argv(values);
    size_t count = fak_json_size(values);
    qsort(sorted, count, sizeof *sorted, compare_texts);
    for (size_t i = 1; i < count; i++)
        if (fak_equal(sorted[i - 1], sorted[i]))
            host->refuse(option, "\"%s\" is listed twice; remove one", sorted[i]);
}

void fak_option_overlay(const struct fak_given *given, const char *option, cJSON *object)
{
    FAK_AUTO_JSON cJSON *table = fak_json_from(given->text(option));
    fak_json_merge(object, table);
}

bool fak_refuse_reversed(const struct fak_prepare *host, const char *gateway)
{
    const char *raw = host->given->text_at("arms", 0);
    FAK_AUTO_JSON cJSON *arm = fak_pinned(host->given, FAK_LIST("arms", raw));
    return fak_equal(fak_json_text(arm, "fronts"), gateway) &&
           host->refuse("arms", "\"%s\" fronts \"%s\"; name the raw arm first", raw, gateway);
}

cJSON *fak_pinned(const struct fak_given *given, const char *const *path)
{
    FAK_AUTO_JSON cJSON *pins = fak_json_from(given->pins);
    const cJSON *found = pins;
    for (; *path; path++)
        found = fak_json_get(found, *path);
    return found ? fak_json_clone(found) : NULL;
}

void fak_pin(const struct fak_prepare *host, const char *name, cJSON *value)
{
    FAK_AUTO char *text = consume(value);
    host->pin(name, text);
}

void fak_record(const struct fak_run *host, const char *file, cJSON *record)
{
    FAK_AUTO_TEXT struct fak_text line = {0};
    fak_json_write(&line, record);
    fak_text_put(&line, "\n");
    cJSON_Delete(record);
    host->append(file, line.bytes, line.size);
}

cJSON *fak_sealed_json(const struct fak_sealed *sealed, const char *file)
{
    size_t size;
    const char *text = sealed->read(NULL, file, &size);
    return text ? fak_json_parse(text, size, NULL) : NULL;
}

static bool add_record(void *records, const char *line, size_t size)
{
    cJSON *record = fak_json_parse(line, size, NULL);
    if (record)
        fak_json_push(records, record);
    return record != NULL;
}

cJSON *fak_sealed_records(const struct fak_sealed *sealed, const char *file)
{
    FAK_AUTO_JSON cJSON *records = fak_json("[]");
    return sealed->lines(NULL, file, add_record, records) ? FAK_TAKE(records) : NULL;
}

struct fak_estimate fak_median_of(const cJSON *numbers)
{
    FAK_AUTO double *samples = NULL;
    size_t count = 0;
    FAK_EACH (number, numbers)
        if (cJSON_IsNumber(number))
            *FAK_PUSH(samples, count) = number->valuedouble;
    return fak_series_median(samples, count);
}

void fak_report(const struct fak_verify *host, const struct fak_metric *metric,
                struct fak_estimate estimate)
{
    struct fak_metric filled = *metric;
    filled.value = estimate.value;
    filled.has_ci95 = isfinite(estimate.low) && isfinite(estimate.high);
    filled.ci95_low = estimate.low;
    filled.ci95_high = estimate.high;
    filled.n = (int64_t)estimate.n;
    host->metric(&filled);
}

void fak_report_statistic(const struct fak_verify *host, const struct fak_metric *metric,
                          struct fak_statistic statistic)
{
    struct fak_metric limited = *metric;
    limited.unquotable |= statistic.too_few;
    limited.needs_longer = statistic.needs_longer;
    limited.is_lower_bound = statistic.is_lower_bound;
    fak_report(host, &limited, statistic.estimate);
}

void fak_plot(const struct fak_verify *host, const char *series, const char *label,
              struct fak_estimate x, struct fak_estimate y)
{
    host->plot(FAK_POINT(.series = series, .label = label, .x = x.value, .x_low = x.low,
                         .x_high = x.high, .y = y.value, .y_low = y.low, .y_high = y.high));
}

bool fak_check_arms_differ(const struct fak_verify *host, const cJSON *a, const cJSON *b)
{
    const char *a_id = fak_json_words(a, "id"), *b_id = fak_json_words(b, "id");
    bool same = fak_equal(a_id, b_id) ||
                fak_json_equal(fak_json_get(a, "endpoint"), fak_json_get(b, "endpoint"));
    return host->check("arms_differ", !same, "\"%s\" and \"%s\" are %s", a_id, b_id,
                       same ? "the same endpoint; point the second at the gateway"
                            : "two endpoints");
}

void fak_note_protocol(const struct fak_verify *host, const char *arm, bool forces)
{
    const struct fak_protocol *protocol = fak_protocol_pinned(host->given, arm);
    FAK_AUTO_JSON cJSON *omitted = fak_pinned(host->given, FAK_LIST("arms", arm, "omit"));
    FAK_AUTO char *fields = fak_json_join(omitted, ", ");
    if (protocol->is_raw)
        host->note("arm \"%s\" speaks %s, which has no chat template: a prompt is the text of its "
                   "messages, without their roles",
                   arm, protocol->name);
    if (forces && protocol->cannot_force)
        host->note("arm \"%s\" speaks %s, which can't force a reply's length", arm, protocol->name);
    if (*fields)
        host->note("requests to arm \"%s\" were sent without %s%s", arm, fields,
                   fak_json_lists(omitted, "system")
                       ? "; a system message opened the first user message"
                       : "");
}

void fak_hand_over(const struct fak_verify *host, cJSON *findings)
{
    FAK_AUTO char *text = consume(findings);
    host->hand_over(text);
}

void fak_emit_json(const struct fak_emit *host, const char *file, const cJSON *document)
{
    FAK_AUTO char *text = fak_json_pretty(document);
    host->write(file, text, strlen(text));
}

void fak_emit_report(const struct fak_emit *host, const char *file, cJSON *body)
{
    FAK_AUTO_JSON cJSON *result = fak_json_from(host->result);
    FAK_AUTO_JSON cJSON *report = fak_json_pick(
        result, FAK_LIST("rung", "run_id", "status", "reason", "evidence", "attempts", "identity"));
    FAK_AUTO_JSON cJSON *findings =
        fak_json_pick(result, FAK_LIST("waivers", "notes", "checks", "metrics"));
    fak_json_merge(report, body);
    fak_json_merge(report, findings);
    cJSON_Delete(body);
    fak_emit_json(host, file, report);
}

void fak_emit_markdown(const struct fak_emit *host, const char *file, struct fak_text *opening)
{
    FAK_AUTO_JSON cJSON *result = fak_json_from(host->result);
    fak_markdown_result(opening, result, 2);
    host->write(file, opening->bytes, opening->size);
}

void fak_list_row(const struct fak_rows *host, cJSON *row)
{
    FAK_AUTO char *text = fak_json_compact(row);
    host->row(text);
    cJSON_Delete(row);
}
