/* The points of a sweep: every combination of its lists. */
#include <math.h>
#include <stdio.h>

#include "plugins/sweep/sweep.h"

#define RATE_POINT_S 20

enum {
    CAP_FOR_RATES = 1024,
    FEWEST_REQUESTS = 16,
};

struct extent extent_of(const struct fak_given *given)
{
    return (struct extent){is_agentx(given), given->count("rate") > 0, false,
                           (size_t)given->integer("requests"), given->number("duration_s")};
}

/* Several rates are the points, and the usual concurrencies would only cap them. */
static bool has_one_cap(const struct fak_given *given)
{
    FAK_AUTO_JSON cJSON *list =
        given->count("rate") > 1 ? fak_option_list(given, "concurrency") : NULL;
    FAK_AUTO char *text = fak_json_join(list, ",");
    return fak_equal(text, USUAL_CONCURRENCIES);
}

static size_t count_of(const struct fak_given *given, const char *option)
{
    size_t count = given->count(option);
    return !count || (fak_equal(option, "concurrency") && has_one_cap(given)) ? 1 : count;
}

/* The last changes fastest. */
static const char *const lists[] = {"input_tokens", "output_tokens", "rate", "concurrency"};

double point_count(const struct fak_given *given)
{
    double count = 1;
    for (size_t i = 0; i < FAK_COUNT(lists); i++)
        count *= (double)count_of(given, lists[i]);
    return count;
}

/* A check's id is NAME.something, so a name has no dot. */
static void name_point(struct load_point *point)
{
    FAK_AUTO_TEXT struct fak_text name = {0};
    FAK_AUTO_TEXT struct fak_text title = {0};
    const struct {
        const char *label;
        double value;
        bool is_shown;
    } parts[] = {{"concurrency", (double)point->concurrency, true},
                 {"rate", point->rate, point->labels_rate},
                 {"input_tokens", (double)point->input_tokens, point->labels_input},
                 {"output_tokens", (double)point->output_tokens, point->labels_output}};
    for (size_t i = 0; i < FAK_COUNT(parts); i++) {
        if (!parts[i].is_shown)
            continue;
        fak_text_item(&name, "-", "%c%.15g", *parts[i].label, parts[i].value);
        fak_text_item(&title, ", ", "%s %.15g", parts[i].label, parts[i].value);
    }
    fak_text_replace(&name, ".", "p");
    fak_text_replace(&name, "+", "");
    snprintf(point->name, sizeof point->name, "%s", name.bytes);
    snprintf(point->title, sizeof point->title, "%s", title.bytes);
}

struct load_point point_at(const struct fak_given *given, size_t index)
{
    size_t places[FAK_COUNT(lists)];
    for (size_t i = FAK_COUNT(lists); i--; index /= count_of(given, lists[i]))
        places[i] = index % count_of(given, lists[i]);
    struct load_point point = {
        .input_tokens = (size_t)given->number_at("input_tokens", places[0]),
        .output_tokens = (size_t)given->number_at("output_tokens", places[1]),
        .rate = given->number_at("rate", places[2]),
        .concurrency =
            has_one_cap(given) ? CAP_FOR_RATES : (size_t)given->number_at("concurrency", places[3]),
        .labels_input = given->count("input_tokens") > 1,
        .labels_output = given->count("output_tokens") > 1,
        .labels_rate = given->count("rate") > 1,
        .max_error_rate = max_error_rate_of(given),
    };
    name_point(&point);
    return point;
}

struct load_point point_of_concurrency(const struct fak_given *given, size_t concurrency)
{
    struct load_point point = point_at(given, 0);
    point.concurrency = concurrency;
    name_point(&point);
    return point;
}

void point_set_size(struct load_point *point, const struct fak_given *given,
                    const struct workload *workload)
{
    double usual =
        point->labels_rate ? ceil(RATE_POINT_S * point->rate) : 10 * (double)point->concurrency;
    point->duration_s = workload->duration_s;
    point->requests = workload->extent.requests ? workload->extent.requests
                      : workload->once || workload->duration_s > 0
                          ? SIZE_MAX
                          : (size_t)fmin(fmax(usual, FEWEST_REQUESTS), 1e15);
    point->warmup = given->count("warmup")
                        ? (size_t)given->integer("warmup")
                        : workload_warmup(workload, point->concurrency, point->rate);
}
