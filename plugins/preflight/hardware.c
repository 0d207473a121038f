/* The node to be judged, from what was found or from what was typed in. */
#include <ctype.h>
#include <math.h>

#include "plugins/preflight/preflight.h"

static const struct {
    const char *model;
    double capability;
} models[] = {
    {"GB300", 10.0}, {"GB200", 10.0}, {"B300", 10.0}, {"B200", 10.0}, {"B100", 10.0},
    {"GH200", 9.0},  {"H200", 9.0},   {"H100", 9.0},  {"H800", 9.0},  {"H20", 9.0},
    {"A100", 8.0},   {"A800", 8.0},   {"A40", 8.6},   {"A30", 8.0},   {"A10", 8.6},
    {"4090", 8.9},   {"4080", 8.9},   {"L40", 8.9},   {"L4", 8.9},    {"Ada", 8.9},
    {"3090", 8.6},   {"3080", 8.6},   {"V100", 7.0},  {"T4", 7.5},
};

/* A whole model number: "H20" is not in "H200", nor "H200" in "GH200", but "L40" is in "L40S". */
static bool names_model(const char *name, const char *model)
{
    size_t size = strlen(model);
    for (const char *at = name; (at = strcasestr(at, model)); at++) {
        unsigned char before = at > name ? (unsigned char)at[-1] : ' ';
        bool starts = isdigit((unsigned char)*model) ? !isdigit(before) : !isalnum(before);
        if (starts && !isdigit((unsigned char)at[size]))
            return true;
    }
    return false;
}

static double capability_by_name(const char *name)
{
    for (size_t i = 0; name && i < FAK_COUNT(models); i++)
        if (names_model(name, models[i].model))
            return models[i].capability;
    return NAN;
}

cJSON *models_from(double capability)
{
    cJSON *names = fak_json("[]");
    for (size_t i = 0; i < FAK_COUNT(models); i++)
        fak_json_push_unique(names, models[i].capability >= capability ? models[i].model : NULL);
    return names;
}

bool is_planned(const struct fak_given *given)
{
    return given->count("gpu_name") || given->count("gpu_count") ||
           given->count("gpu_memory_total_gb");
}

bool wants_cpu(const struct fak_given *given)
{
    return fak_equal(given->text("device"), "cpu");
}

static struct node planned_node(const struct fak_given *given)
{
    int64_t count = given->count("gpu_count") ? given->integer("gpu_count") : 1;
    double total_gb =
        given->count("gpu_memory_total_gb") ? given->number("gpu_memory_total_gb") : NAN;
    return (struct node){
        .planned = true,
        .name = given->text("gpu_name"),
        .count = count,
        .capability = capability_by_name(given->text("gpu_name")),
        .total_gb = total_gb,
        .smallest_gb = total_gb / (double)count,
        .free_gb = NAN,
        .least_free_gb = NAN,
        .capability_source = "options",
        .memory_source = "options",
    };
}

/* Unlike fmin, unknown if either is. */
static double least(double a, double b)
{
    return isnan(a) || a < b ? a : b;
}

/* The weakest card decides, since the model is split over all of them. */
struct node gpu_node(const struct fak_given *given, const cJSON *probe)
{
    if (is_planned(given))
        return planned_node(given);
    const cJSON *found = fak_json_get(probe, "gpu_probe"), *cards = fak_json_get(found, "gpus");
    int64_t found_count = (int64_t)fak_json_size(cards), used = given->integer("gpus_used"),
            seen = 0;
    double none = fak_json_first(cards) ? INFINITY : NAN;
    struct node node = {
        .name = fak_json_text(fak_json_first(cards), "name"),
        .cards = cards,
        .count = used && used < found_count ? used : found_count,
        .capability = none,
        .smallest_gb = none,
        .least_free_gb = none,
        .capability_source = fak_json_text(found, "source"),
        .memory_source = fak_json_text(found, "source"),
    };
    FAK_EACH (card, cards) {
        if (seen++ == node.count)
            break;
        double total_gb = fak_json_number(card, "memory_total_mib", NAN) / 1024;
        double free_gb = fak_json_number(card, "memory_free_mib", NAN) / 1024;
        double by_name = capability_by_name(fak_json_text(card, "name"));
        if (!fak_json_get(card, "compute_cap"))
            node.capability_source = "name";
        node.capability = least(node.capability, fak_json_number(card, "compute_cap", by_name));
        node.total_gb += total_gb;
        node.free_gb += free_gb;
        node.smallest_gb = least(node.smallest_gb, total_gb);
        node.least_free_gb = least(node.least_free_gb, free_gb);
    }
    return node;
}

struct node host_node(const cJSON *probe)
{
    const cJSON *host = fak_json_get(probe, "host");
    return (struct node){
        .uses_host = true,
        .capability = NAN,
        .total_gb = fak_json_number(host, "memory_total_mib", NAN) / 1024,
        .free_gb = fak_json_number(host, "memory_free_mib", NAN) / 1024,
        .smallest_gb = NAN,
        .least_free_gb = NAN,
        .memory_source = "host",
    };
}

/* By whole words, unlike a capability: an L40S has that of an L40, but not its speed. */
const char *card_unlike(const struct node *node, const char *required)
{
    FAK_EACH (card, node->cards)
        if (!fak_has_word(fak_json_text(card, "name"), required))
            return fak_or(fak_json_text(card, "name"), "a GPU without a name");
    return fak_has_word(node->name, required) ? NULL : fak_or(node->name, "no GPU");
}
