/* The decision table. */
#include <math.h>

#include "plugins/preflight/preflight.h"

struct decision {
    const struct fak_given *given;
    const cJSON *probe;
    struct node node;
    struct fit fit;
    const char *wrong_card;
    const char *block; /* the verdict of every engine, or NULL if the hardware will do */
    char *explanation;
    cJSON *findings; /* on the driver, nvcc and the weights */
};

void add_finding(cJSON *findings, const char *id, const char *block, const char *detail,
                 const char *remedy)
{
    fak_json_push(findings, fak_json("{id: %s, block?: %s, detail: %s, remedy: %s}", id, block,
                                     detail, remedy));
}

void add_note(cJSON *findings, const char *format, ...)
{
    FAK_FORMATTED(text, format);
    fak_json_push(findings, fak_json("{note: %s}", text));
}

/* The first obstacle gives the verdict. All are explained, so that one run shows all there is to
 * do.
 */
static void judge_installation(struct decision *d)
{
    d->findings = fak_json("[]");
    if (d->node.uses_host && fak_equal(d->given->text("device"), "cuda"))
        add_finding(d->findings, "device", "BLOCKED_ARCH",
                    "the device is cuda, and no GPU was found",
                    "a machine with a GPU, or cpu as the device");
    int64_t used = d->given->integer("gpus_used");
    FAK_AUTO char *too_few = fak_format("the engine is to use %lld GPUs, and this machine has %lld",
                                        (long long)used, (long long)d->node.count);
    if (d->node.count && used > d->node.count)
        add_finding(d->findings, "gpu_count", "BLOCKED", too_few,
                    "fewer GPUs for it, or a larger node");
    if (!d->node.uses_host)
        toolkit_judge(d->findings, d->given, d->probe);
    weights_judge(d->findings, d->given, d->probe);
    if (d->fit.build.weights_gb == 0)
        add_note(d->findings, "the size of the weights is not known, so they may not fit the "
                              "memory or the disk; weights_gb states it");
    struct fak_text all = {0};
    fak_text_put(&all, d->explanation);
    FAK_EACH (finding, d->findings) {
        if (!fak_json_get(finding, "block"))
            continue;
        fak_text_item(&all, ". Also, ", "%s. What would work: %s",
                      fak_json_words(finding, "detail"), fak_json_words(finding, "remedy"));
        d->block = d->block ? d->block : fak_json_text(finding, "block");
    }
    free(d->explanation);
    d->explanation = fak_text_take(&all);
}

static struct decision decide(const struct fak_given *given, const cJSON *probe)
{
    struct decision d = {.given = given, .probe = probe, .node = gpu_node(given, probe)};
    const char *required = given->text("require_gpu_name");
    d.fit = fit_of(given, build_asked(given, probe), &d.node);
    d.wrong_card = required ? card_unlike(&d.node, required) : NULL;
    if (given->number("min_capability") == 0 && !d.node.planned && !required) {
        struct node host = host_node(probe);
        struct fit on_host = fit_of(given, d.fit.build, &host);
        if (!d.node.count || wants_cpu(given) ||
            (!given->text("device") && !given->integer("gpus_used") && !fits(&d.fit) &&
             fits(&on_host))) {
            d.node = host;
            d.fit = on_host;
        }
    }
    if (!d.fit.arch_ok)
        d.block = "BLOCKED_ARCH";
    else if (!d.fit.quant_arch_ok)
        d.block = "BLOCKED_QUANT_ARCH";
    else if (!fits(&d.fit))
        d.block = "BLOCKED_MEMORY";
    else if (d.wrong_card)
        d.block = "BLOCKED";
    d.explanation = fits(&d.fit) && d.wrong_card
                        ? fak_format("the results would be filed under %s, but this is %s. What "
                                     "would work: that hardware, or another require_gpu_name",
                                     required, d.wrong_card)
                        : explain(given, &d.fit, &d.node);
    judge_installation(&d);
    return d;
}

const char *engine_name(const struct fak_given *given, size_t index)
{
    const char *engine = given->text_at("engine", index);
    return strrchr(engine, '/') ? strrchr(engine, '/') + 1 : engine;
}

static cJSON *engine_row(const struct decision *d, const char *name, const cJSON *probe)
{
    bool present = fak_json_true(probe, "present");
    cJSON *notes = fak_json("[]");
    fak_json_push_unique(notes, d->block ? d->explanation : NULL);
    fak_json_push_unique(notes, present ? NULL : fak_json_text(probe, "detail"));
    return fak_json(
        "{engine: %s, verdict: %s, ready: %i, arch_ok: %i, memory_ok: %i, engine_present: %p, "
        "engine_version: %s, quant: %s, required_vram_gb: %g, total_vram_gb: %g, "
        "required_per_gpu_vram_gb: %g, per_gpu_vram_gb: %g, gpu_count: %lld, "
        "recommended_quant: %s, notes: %p}",
        name, fak_or(d->block, present ? "READY" : "READY_PENDING_INSTALL"), !d->block,
        d->fit.arch_ok && d->fit.quant_arch_ok, d->fit.memory_ok && d->fit.free_ok,
        fak_json_clone(fak_json_get(probe, "present")), fak_json_text(probe, "version"),
        d->fit.build.quant, d->fit.need_gb, tenth(d->node.total_gb), d->fit.need_per_card_gb,
        tenth(d->node.smallest_gb), (long long)d->node.count,
        recommended_quant(d->given, d->fit.build, &d->node), notes);
}

static char *arch_of(const struct node *node)
{
    if (node->uses_host)
        return fak_copy("cpu");
    return isnan(node->capability) ? fak_copy("unknown")
                                   : fak_format("sm_%.0f", node->capability * 10);
}

static cJSON *summary_of(const struct decision *d, const cJSON *engines)
{
    const char *verdict = fak_or(d->block, "READY_PENDING_INSTALL");
    cJSON *ready = fak_json("[]"), *blocked = fak_json("[]");
    FAK_EACH (engine, engines) {
        fak_json_push_unique(d->block ? blocked : ready, fak_json_text(engine, "engine"));
        if (fak_equal(fak_json_text(engine, "verdict"), "READY"))
            verdict = "READY";
    }
    FAK_AUTO char *arch = arch_of(&d->node);
    return fak_json("{node_verdict: %s, any_engine_ready: %i, ready_engines: %p, "
                    "blocked_engines: %p, recommended_quant: %s, arch: %s, compute_cap: %g, "
                    "total_vram_gb: %g, explanation?: %s}",
                    verdict, !d->block, ready, blocked,
                    recommended_quant(d->given, d->fit.build, &d->node), arch, d->node.capability,
                    tenth(d->node.total_gb), d->block ? d->explanation : NULL);
}

static cJSON *node_json(const struct node *node)
{
    FAK_AUTO char *arch = arch_of(node);
    return fak_json("{gpu_name: %s, gpu_count: %lld, compute_cap: %g, compute_cap_source: %s, "
                    "arch: %s, total_vram_gb: %g, total_vram_source: %s, per_gpu_vram_gb: %g, "
                    "per_gpu_vram_source: %s, free_vram_gb: %g}",
                    node->name, (long long)node->count, node->capability, node->capability_source,
                    arch, tenth(node->total_gb), node->memory_source, tenth(node->smallest_gb),
                    node->memory_source, tenth(node->free_gb));
}

static cJSON *report_of(const struct decision *d)
{
    const struct fak_given *given = d->given;
    FAK_AUTO_JSON cJSON *pins = fak_json_from(given->pins);
    cJSON *probes = fak_json("{}"), *engines = fak_json("[]");
    for (size_t i = 0; i < given->count("engine"); i++) {
        const cJSON *probe = fak_json_at(fak_json_get(d->probe, "engines"), i);
        fak_json_set(probes, engine_name(given, i), fak_json_clone(probe));
        fak_json_push(engines, engine_row(d, engine_name(given, i), probe));
    }
    bool glm52 = is_glm52(given);
    const char *model = fak_json_text(fak_json_get(pins, "identity"), "model");
    return fak_json(
        "{schema: 'fak.glm52-serve-preflight.v1', generated_at: %s, model: %s, "
        "model_total_params_b: %g, quant: %s, weights_gb: %g, kv_overhead: %g, context_length: %g, "
        "dsa_stock_floor_cc: %g, supported_gpus: %p, required_gpu_name: %s, nvidia_smi: %p, "
        "node: %p, engine_probes: %p, engines: %p, summary: %p, toolkit?: %p, weights?: %p}",
        fak_json_text(d->probe, "probed_at"), model || !glm52 ? model : "GLM-5.2",
        glm52 ? 753 : NAN, d->fit.build.quant, d->fit.build.weights_gb,
        given->number("kv_overhead"), context_tokens(given) > 0 ? context_tokens(given) : NAN,
        given->number("min_capability"),
        models_from(fmax(given->number("min_capability"), d->fit.build.floor)),
        given->text("require_gpu_name"), fak_json_clone(fak_json_get(d->probe, "gpu_probe")),
        node_json(&d->node), probes, engines, summary_of(d, engines),
        fak_json_clone(fak_json_get(d->probe, "toolkit")),
        fak_json_clone(fak_json_get(d->probe, "weights")));
}

static void check_hardware(const struct fak_verify *host, const struct decision *d)
{
    const struct node *node = &d->node;
    double floor = fmax(d->given->number("min_capability"), d->fit.build.floor);
    FAK_AUTO char *arch = arch_of(node);
    if (floor > 0)
        host->check("architecture", d->fit.arch_ok && d->fit.quant_arch_ok,
                    "%s, against a floor of sm_%.0f", arch, floor * 10);
    host->check("memory", d->fit.memory_ok, "%g GB needed of the %s %.1f GB", d->fit.need_gb,
                node->uses_host ? "host's" : "GPUs'", isnan(node->total_gb) ? 0 : node->total_gb);
    if (!isnan(node->free_gb))
        host->check("free_memory", d->fit.free_ok, "%.1f GB free", node->free_gb);
    if (d->given->text("require_gpu_name"))
        host->check("gpu_name", !d->wrong_card, "%s, where %s is required",
                    fak_or(d->wrong_card, fak_or(node->name, "")),
                    d->given->text("require_gpu_name"));
}

static cJSON *read_probe(const struct fak_verify *host)
{
    const struct fak_given *given = host->given;
    cJSON *probe = fak_evidence_json(host, PROBE_FILE, PROBE_SHAPE);
    if (uses_cuda(given, fak_json_get(probe, "gpu_probe")))
        fak_evidence_require(host, PROBE_FILE, probe, TOOLKIT_SHAPE);
    if (!is_planned(given) && given->text("checkpoint"))
        fak_evidence_require(host, PROBE_FILE, probe, WEIGHTS_SHAPE);
    if (fak_json_size(fak_json_get(probe, "engines")) != given->count("engine"))
        fak_evidence_fault(host, PROBE_FILE, "\"engines\" must have an item for each engine");
    return probe;
}

int preflight_verify(const struct fak_verify *host)
{
    FAK_AUTO_JSON cJSON *probe = read_probe(host);
    struct decision d = decide(host->given, probe);
    FAK_AUTO char *explanation = d.explanation;
    FAK_AUTO_JSON cJSON *findings = d.findings;
    cJSON *report = report_of(&d);
    host->classify(d.node.planned ? FAK_SIMULATED : FAK_LIVE);
    check_hardware(host, &d);
    FAK_EACH (finding, findings) {
        if (fak_json_get(finding, "note"))
            host->note("%s", fak_json_words(finding, "note"));
        else
            host->check(fak_json_words(finding, "id"), !fak_json_get(finding, "block"), "%s",
                        fak_json_words(finding, "detail"));
    }
    if (d.block)
        host->pending("%s: %s", d.block, explanation);
    else if (!d.node.planned &&
             !fak_equal(fak_json_text(fak_json_get(report, "summary"), "node_verdict"), "READY"))
        host->note("READY_PENDING_INSTALL: the hardware will do, but no engine was found on it");
    if (d.node.planned)
        host->note("the hardware was typed in, not found: this is a plan for another node");
    fak_hand_over(host, report);
    return 0;
}
