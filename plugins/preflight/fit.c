/* Whether a build of the model fits a node. */
#include <math.h>
#include <stdio.h>

#include "plugins/preflight/preflight.h"

#define CARD_RESERVE_GB 7.0 /* contexts and buffers on each card of several */
/* 78 layers' rows of 656 bytes, and 21 indexer keys of 132. Every card holds all of it. */
#define GLM52_KV_BYTES_PER_TOKEN 53940.0

/* GLM-5.2's builds. All but the first are recommended, in this order. */
static const struct build builds[] = {
    {"bf16", 1506, 0}, {"fp8", 753, 0}, {"nvfp4", 459, 10.0}, {"w4afp8", 368, 0}, {"int4", 376, 0},
};

/* By the decimal digits, so that 865.9499… does not first become 8659.5 and then round up. */
double tenth(double value)
{
    char digits[64];
    snprintf(digits, sizeof digits, "%.1f", value);
    return value >= 1 && value < 1e15 ? strtod(digits, NULL) : value;
}

static bool sizes_by_files(const struct fak_given *given)
{
    return !given->count("weights_gb") && fak_equal(given->text("quant"), "auto");
}

bool is_glm52(const struct fak_given *given)
{
    return !given->count("weights_gb") && !sizes_by_files(given);
}

struct build build_asked(const struct fak_given *given, const cJSON *probe)
{
    const cJSON *found = fak_json_get(probe, "weights");
    struct build build = {given->text("quant"), NAN, 0};
    for (size_t i = 0; i < FAK_COUNT(builds); i++)
        if (strcasecmp(builds[i].quant, build.quant) == 0)
            build = builds[i];
    if (given->count("weights_gb"))
        build.weights_gb = given->number("weights_gb");
    if (sizes_by_files(given))
        build.weights_gb =
            weights_are_whole(found) ? fak_json_number(found, "bytes", 0) / 0x1p30 : 0;
    return build;
}

double context_tokens(const struct fak_given *given)
{
    FAK_AUTO_JSON cJSON *identity = fak_pinned(given, FAK_LIST("identity"));
    return given->count("context_length") ? given->number("context_length")
                                          : fak_json_number(identity, "context_length", 0);
}

static double cache_per_card_gb(const struct fak_given *given)
{
    double bytes_per_token = given->number("kv_bytes_per_token");
    if (!given->count("kv_bytes_per_token") && is_glm52(given))
        bytes_per_token = GLM52_KV_BYTES_PER_TOKEN;
    return context_tokens(given) * bytes_per_token / 0x1p30;
}

/* Unknown memory is never enough. */
static bool holds(const struct fit *fit, double total_gb, double smallest_gb, int64_t cards)
{
    return tenth(total_gb) >= fit->need_gb &&
           (cards < 2 || tenth(smallest_gb) >= fit->need_per_card_gb);
}

struct fit fit_of(const struct fak_given *given, struct build build, const struct node *node)
{
    double cards = node->count > 1 ? (double)node->count : 1;
    double floor = given->number("min_capability");
    double need_gb = fmax(build.weights_gb * (1 + given->number("kv_overhead")),
                          build.weights_gb + cache_per_card_gb(given) * cards);
    struct fit fit = {
        .build = build,
        .need_gb = tenth(need_gb),
        .need_per_card_gb = node->count > 1 ? tenth(need_gb / cards + CARD_RESERVE_GB) : NAN,
        .arch_ok = floor == 0 || node->capability >= floor,
        .quant_arch_ok = build.floor == 0 || node->capability >= build.floor,
    };
    fit.memory_ok = holds(&fit, node->total_gb, node->smallest_gb, node->count);
    fit.free_ok =
        isnan(node->free_gb) || holds(&fit, node->free_gb, node->least_free_gb, node->count);
    return fit;
}

bool fits(const struct fit *fit)
{
    return fit->arch_ok && fit->quant_arch_ok && fit->memory_ok && fit->free_ok;
}

/* Only what would itself pass. Of another model, only the one build is known. */
const char *recommended_quant(const struct fak_given *given, struct build asked,
                              const struct node *node)
{
    for (size_t i = 1; i < FAK_COUNT(builds); i++) {
        struct fit fit = fit_of(given, is_glm52(given) ? builds[i] : asked, node);
        if (fits(&fit))
            return fit.build.quant;
    }
    return NULL;
}

static const char *name_of(struct build build)
{
    return fak_equal(build.quant, "auto") ? "the model" : build.quant;
}

static void explain_arch(struct fak_text *out, double floor, const char *what,
                         const struct node *node)
{
    if (!isnan(node->capability))
        fak_text_printf(out, "%s has compute capability %.1f", fak_or(node->name, "the GPU"),
                        node->capability);
    else if (node->name)
        fak_text_printf(out, "the compute capability of \"%s\" is not known", node->name);
    else
        fak_text_put(out, node->planned ? "no gpu_name was given" : "no GPU was found");
    fak_text_printf(out, ", and %s needs compute capability %.1f (sm_%.0f) or more", what, floor,
                    floor * 10);
}

static void explain_memory(struct fak_text *out, const struct fit *fit, const struct node *node)
{
    double total_gb = fit->memory_ok ? node->free_gb : node->total_gb;
    double card_gb = fit->memory_ok ? node->least_free_gb : node->smallest_gb;
    fak_text_printf(out, "%s needs %g GB", name_of(fit->build), fit->need_gb);
    if (node->count > 1)
        fak_text_printf(out, ", %g GB on each card", fit->need_per_card_gb);
    if (isnan(total_gb)) {
        fak_text_put(out, ", and the node's memory is not known (gpu_memory_total_gb states it)");
        return;
    }
    fak_text_printf(out, ", and the %s has %g GB%s", node->uses_host ? "host" : "node",
                    tenth(total_gb), fit->memory_ok ? " free" : "");
    if (node->count > 1)
        fak_text_printf(out, ", %g GB on the %s card", tenth(card_gb),
                        fit->memory_ok ? "fullest" : "smallest");
}

/* The smallest of some common nodes that the build fits. */
static void suggest_node(struct fak_text *out, const struct fak_given *given, struct build build)
{
    static const struct {
        const char *name;
        double capability, memory_gb;
    } cards[] = {{"H100", 9.0, 79.6}, {"H200", 9.0, 140.4}, {"B200", 10.0, 179.1}};
    const char *required = given->text("require_gpu_name");
    for (int64_t count = 1; count <= 64; count *= 2) {
        for (size_t i = 0; i < FAK_COUNT(cards); i++) {
            struct node node = {.name = cards[i].name,
                                .count = count,
                                .capability = cards[i].capability,
                                .total_gb = cards[i].memory_gb * (double)count,
                                .smallest_gb = cards[i].memory_gb,
                                .free_gb = NAN};
            struct fit fit = fit_of(given, build, &node);
            if (fits(&fit) && !(required && card_unlike(&node, required))) {
                fak_text_item(out, ", or ", "%s on %lld x %s", name_of(build), (long long)count,
                              node.name);
                return;
            }
        }
    }
}

void explain(struct fak_text *out, const struct fak_given *given, const struct fit *fit,
             const struct node *node)
{
    if (!fit->arch_ok)
        explain_arch(out, given->number("min_capability"), "the model", node);
    else if (!fit->quant_arch_ok)
        explain_arch(out, fit->build.floor, fit->build.quant, node);
    else
        explain_memory(out, fit, node);
    FAK_AUTO_TEXT struct fak_text remedies = {0};
    const char *quant = recommended_quant(given, fit->build, node);
    if (node->count < (int64_t)fak_json_size(node->cards))
        fak_text_printf(out, ", counting the %lld of its %zu GPUs that the engine is to use",
                        (long long)node->count, fak_json_size(node->cards));
    if (fit->arch_ok && fit->quant_arch_ok && fit->memory_ok)
        fak_text_put(&remedies, "stopping what holds that memory");
    if (quant)
        fak_text_item(&remedies, ", or ", "quant = \"%s\" on this node", quant);
    suggest_node(&remedies, given, fit->build);
    fak_text_printf(out, ". What would work: %s",
                    fak_or(remedies.bytes, "a smaller model or context, or a larger node"));
}
