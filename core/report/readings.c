#include <ctype.h>
#include <math.h>

#include "core/report/report.h"

bool metric_has_name(const cJSON *metric, const char *name)
{
    size_t size = strcspn(name, "{");
    const char *own = fak_json_words(metric, "name");
    if (strncmp(own, name, size) != 0 || own[size] ||
        !cJSON_IsNumber(fak_json_get(metric, "value")))
        return false;
    FAK_AUTO char *labels = fak_copy(name + size);
    for (char *rest = labels, *value; (value = strsep(&rest, "{,}"));) {
        const char *label = strsep(&value, "=");
        if (value && !fak_equal(fak_json_text(fak_json_get(metric, "labels"), label), value))
            return false;
    }
    return true;
}

const cJSON *metric_named(const cJSON *metrics, const char *name)
{
    FAK_EACH (metric, metrics)
        if (metric_has_name(metric, name))
            return metric;
    return NULL;
}

static char *with_separators(double value)
{
    FAK_AUTO char *digits = fak_format("%.0f", value + 0.0);
    struct fak_text text = {0};
    for (const char *at = digits; *at; at++) {
        if (at > digits && isdigit((unsigned char)at[-1]) && strlen(at) % 3 == 0)
            fak_text_put(&text, ",");
        fak_text_add(&text, at, 1);
    }
    return fak_text_take(&text);
}

/* A share is rounded down, so that one which misses 99% never reads as that. */
char *readable_number(double value, bool is_share)
{
    if (is_share && value >= 0.9)
        return fak_format("%g%%", floor(value * 1e4 + 1e-6) / 100);
    if (is_share)
        return fak_format("%.3g%%", value >= 0.01 ? floor(value * 1e3 + 1e-6) / 10 : value * 100);
    if (fabs(value) < 1e12 && (value == floor(value) || fabs(value) >= 99.95))
        return with_separators(value);
    return fak_format("%#.3g", value);
}

char *readable_metric(const cJSON *metric, bool is_share)
{
    static const char *const time_units[] = {"ns", "µs", "ms", "s"};
    const char *unit = fak_json_words(metric, "unit");
    double value = fak_json_number(metric, "value", NAN);
    for (size_t i = 0; i + 1 < FAK_COUNT(time_units); i++) {
        if (fak_equal(unit, time_units[i]) && fabs(value) >= 1000) {
            value /= 1000;
            unit = time_units[i + 1];
        }
    }
    FAK_AUTO char *number = readable_number(value, is_share);
    bool is_bound = fak_json_true(metric, "lower_bound");
    return fak_format("%s%s%s%s%s", is_bound ? "at least " : "", number, *unit ? " " : "",
                      fak_equal(unit, "x") ? "times" : unit,
                      cJSON_IsFalse(fak_json_get(metric, "quotable")) ? " (not quotable)" : "");
}
