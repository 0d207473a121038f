/* The decision table. */
#include <math.h>

#include "plugins/preflight/preflight.h"

/* The first obstacle gives the verdict. All are explained, so that one run shows all there is to
 * do. */
void add_finding(struct decision *d, const char *id, const char *block, const char *detail,
                 const char *remedy)
{
    d->host->check(id, !block, "%s", detail);
    if (block)
        fak_text_item(&d->explanation, ". Also, ", "%s. What would work: %s", detail, remedy);
    d->block = d->block ? d->block : block;
}

static void choose_node(struct decision *d)
{
    const struct fak_given *given = d->given;
    d->node = gpu_node(given, d->probe);
    d->fit = fit_of(given, build_asked(given, d->probe), &d->node);
    if (given->number("min_capability") != 0 || d->node.planned || given->text("require_gpu_name"))
        return;
    struct node host = host_node(d->probe);
    struct fit on_host = fit_of(given, d->fit.build, &host);
    if (!d->node.count || wants_cpu(given) ||
        (!given->text("device") && !given->integer("gpus_used") && !fits(&d->fit) &&
         fits(&on_host))) {
        d->node = host;
        d->fit = on_host;
    }
}

static char *arch_of(const struct node *node)
{
    if (node->uses_host)
        return fak_copy("cpu");
    return isnan(node->capability) ? fak_copy("unknown")
                                   : fak_format("sm_%.0f", node->capability * 10);
}

static void judge_hardware(struct decision *d)
{
    const struct node *node = &d->node;
    const char *required = d->given->text("require_gpu_name");
    const char *wrong_card = required ? card_unlike(node, required) : NULL;
    double floor = fmax(d->given->number("min_capability"), d->fit.build.floor);
    if (floor > 0)
        d->host->check("architecture", d->fit.arch_ok && d->fit.quant_arch_ok,
                       "%s, against a floor of sm_%.0f", d->arch, floor * 10);
    d->host->check("memory", d->fit.memory_ok, "%g GB needed of the %s %.1f GB", d->fit.need_gb,
                   node->uses_host ? "host's" : "GPUs'",
                   isnan(node->total_gb) ? 0 : node->total_gb);
    if (!isnan(node->free_gb))
        d->host->check("free_memory", d->fit.free_ok, "%.1f GB free", node->free_gb);
    if (required)
        d->host->check("gpu_name", !wrong_card, "%s, where %s is required",
                       fak_or(wrong_card, fak_or(node->name, "")), required);
    if (!fits(&d->fit)) {
        d->block = !d->fit.arch_ok         ? "BLOCKED_ARCH"
                   : !d->fit.quant_arch_ok ? "BLOCKED_QUANT_ARCH"
                                           : "BLOCKED_MEMORY";
        explain(&d->explanation, d->given, &d->fit, node);
    } else if (wrong_card) {
        d->block = "BLOCKED";
        fak_text_printf(&d->explanation,
                        "the results would be filed under %s, but this is %s. "
                        "What would work: that hardware, or another require_gpu_name",
                        required, wrong_card);
    }
}

static void judge_installation(struct decision *d)
{
    if (d->node.uses_host && fak_equal(d->given->text("device"), "cuda"))
        add_finding(d, "device", "BLOCKED_ARCH", "the device is cuda, and no GPU was found",
                    "a machine with a GPU, or cpu as the device");
    int64_t used = d->given->integer("gpus_used");
    FAK_AUTO char *too_few = fak_format("the engine is to use %lld GPUs, and this machine has %lld",
                                        (long long)used, (long long)d->node.count);
    if (d->node.count && used > d->node.count)
        add_finding(d, "gpu_count", "BLOCKED", too_few, "fewer GPUs for it, or a larger node");
    for (size_t i = 0; i < d->given->count("engine") && !d->engine; i++) {
        const cJSON *found = fak_json_at(fak_json_get(d->probe, "engines"), i);
        d->engine =
            fak_json_true(found, "present") ? basename(d->given->text_at("engine", i)) : NULL;
        d->engine_cuda = fak_json_text(found, "cuda");
    }
    if (!d->node.uses_host)
        toolkit_judge(d);
    weights_judge(d);
    if (d->fit.build.weights_gb == 0)
        d->host->note("the size of the weights is not known, so they may not fit the "
                      "memory or the disk; weights_gb states it");
}

static cJSON *engine_row(const struct decision *d, const char *name, const cJSON *probe)
{
    bool present = fak_json_true(probe, "present");
    cJSON *notes = fak_json("[]");
    fak_json_push_unique(notes, d->explanation.bytes);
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
        tenth(d->node.smallest_gb), (long long)d->node.count, d->recommended, notes);
}

static cJSON *summary_of(const struct decision *d, const cJSON *engines)
{
    cJSON *ready = fak_json("[]"), *blocked = fak_json("[]");
    FAK_EACH (engine, engines)
        fak_json_push_unique(d->block ? blocked : ready, fak_json_text(engine, "engine"));
    return fak_json("{node_verdict: %s, any_engine_ready: %i, ready_engines: %p, "
                    "blocked_engines: %p, recommended_quant: %s, arch: %s, compute_cap: %g, "
                    "total_vram_gb: %g, explanation?: %s}",
                    fak_or(d->block, d->engine ? "READY" : "READY_PENDING_INSTALL"), !d->block,
                    ready, blocked, d->recommended, d->arch, d->node.capability,
                    tenth(d->node.total_gb), d->explanation.bytes);
}

static cJSON *node_json(const struct node *node, const char *arch)
{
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
        const char *name = basename(given->text_at("engine", i));
        fak_json_set(probes, name, fak_json_clone(probe));
        fak_json_push(engines, engine_row(d, name, probe));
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
        node_json(&d->node, d->arch), probes, engines, summary_of(d, engines),
        fak_json_clone(fak_json_get(d->probe, "toolkit")),
        fak_json_clone(fak_json_get(d->probe, "weights")));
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
    struct decision d = {host, host->given, probe};
    choose_node(&d);
    d.arch = arch_of(&d.node);
    d.recommended = recommended_quant(d.given, d.fit.build, &d.node);
    host->classify(d.node.planned ? FAK_SIMULATED : FAK_LIVE);
    judge_hardware(&d);
    judge_installation(&d);
    if (d.block)
        host->pending("%s: %s", d.block, d.explanation.bytes);
    else if (!d.node.planned && !d.engine)
        host->note("READY_PENDING_INSTALL: the hardware will do, but no engine was found on it");
    if (d.node.planned)
        host->note("the hardware was typed in, not found: this is a plan for another node");
    fak_hand_over(host, report_of(&d));
    fak_text_free(&d.explanation);
    free(d.arch);
    return 0;
}
