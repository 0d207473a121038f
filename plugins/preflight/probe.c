/* Looks at the machine: its GPUs, its memory and its engines. */
#include <math.h>

#include "fakrun/clock.h"
#include "fakrun/file.h"
#include "plugins/preflight/preflight.h"

/* nvidia-smi writes "[N/A]" for what it does not know. */
static double number_in(const char *field)
{
    double number;
    return field && fak_parse_number(field + strspn(field, " "), &number) ? number : NAN;
}

static cJSON *parse_listing(const char *listing)
{
    cJSON *gpus = fak_json("[]");
    FAK_AUTO char *copy = fak_copy(listing);
    for (char *rest = copy, *line; (line = strsep(&rest, "\r\n"));) {
        double index = number_in(strsep(&line, ","));
        const char *name = strsep(&line, ",");
        double total_mib = number_in(strsep(&line, ","));
        double free_mib = number_in(strsep(&line, ","));
        if (name && !isnan(index))
            fak_json_push(gpus, fak_json("{index: %g, name: %s, memory_total_mib: %g, "
                                         "memory_free_mib: %g, compute_cap: %g}",
                                         index, name + strspn(name, " "), total_mib, free_mib,
                                         number_in(line)));
    }
    return gpus;
}

static cJSON *found(const char *source, cJSON *gpus, const char *detail)
{
    return fak_json("{source: %s, status: %s, detail: %s, gpus: %p}", source,
                    gpus->child ? "OK" : "EMPTY", detail, gpus);
}

cJSON *probe_gpus(capture_function *capture)
{
    /* Older drivers refuse the whole query if it names compute_cap. */
    static const char *const queries[] = {
        "--query-gpu=index,name,memory.total,memory.free,compute_cap",
        "--query-gpu=index,name,memory.total,memory.free"};
    FAK_AUTO char *no_driver = NULL;
    cJSON *gpus = cuda_gpus(&no_driver);
    if (gpus)
        return found("cuda-driver", gpus, "");
    int exit_code = 0;
    for (size_t i = 0; i < FAK_COUNT(queries) && exit_code >= 0; i++) {
        const char *listing =
            capture(FAK_LIST("nvidia-smi", queries[i], "--format=csv,noheader,nounits"),
                    PROBE_TIMEOUT_S, &exit_code);
        if (exit_code == 0)
            return found("nvidia-smi", parse_listing(listing), no_driver);
    }
    bool absent = exit_code == FAK_NOT_STARTED;
    FAK_AUTO char *detail = fak_format("%s, and nvidia-smi %s", no_driver,
                                       absent          ? "is not installed"
                                       : exit_code < 0 ? "hung"
                                                       : "failed");
    return fak_json("{source: 'nvidia-smi', status: %s, detail: %s, gpus: []}",
                    absent ? "UNAVAILABLE" : "ERROR", detail);
}

static double meminfo_mib(const char *meminfo, const char *label)
{
    const char *line = strstr(meminfo, label);
    return line ? floor(strtod(line + strlen(label), NULL) / 1024) : NAN;
}

static cJSON *probe_host(void)
{
    FAK_AUTO_TEXT struct fak_text meminfo = {0};
    fak_file_read("/proc/meminfo", 1 << 16, &meminfo, NULL);
    return fak_json("{memory_total_mib: %g, memory_free_mib: %g}",
                    meminfo_mib(fak_text_string(&meminfo), "MemTotal:"),
                    meminfo_mib(fak_text_string(&meminfo), "MemAvailable:"));
}

bool uses_cuda(const struct fak_given *given, const cJSON *gpu_probe)
{
    return fak_json_first(fak_json_get(gpu_probe, "gpus")) && !wants_cpu(given);
}

int preflight_run(const struct fak_run *host)
{
    const struct fak_given *given = host->given;
    bool local =
        !is_planned(given); /* nothing about this machine may leak into a plan for another */
    cJSON *gpus = local ? probe_gpus(host->capture)
                        : fak_json("{source: 'options', status: 'UNAVAILABLE', "
                                   "detail: 'planning for another node', gpus: []}");
    bool on_gpu = uses_cuda(given, gpus);
    cJSON *engines = fak_json("[]");
    for (size_t i = 0; i < given->count("engine"); i++) {
        host->progress(i, given->count("engine"), "looking for %s", given->text_at("engine", i));
        fak_json_push(engines,
                      local && given->flag("probe_engines")
                          ? probe_engine(host, given->text_at("engine", i), on_gpu)
                          : fak_json("{present: null, version: null, detail: 'not probed'}"));
    }
    fak_record(host, PROBE_FILE,
               fak_json("{probed_at: %s, gpu_probe: %p, host: %p, engines: %p, toolkit?: %p, "
                        "weights?: %p}",
                        fak_date_now().text, gpus, local ? probe_host() : NULL, engines,
                        on_gpu ? toolkit_probe(host) : NULL,
                        local && given->text("checkpoint") ? weights_probe(given) : NULL));
    return 0;
}
