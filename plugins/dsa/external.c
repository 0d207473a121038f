/* A backend whose kernels are in a Python process. Requests and replies are lines of JSON on two
 * pipes, and the buffers lie in a file in memory. python/runner.py is the other end. */
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fakrun/embed.h"
#include "fakrun/file.h"
#include "plugins/dsa/dsa.h"

#define FOLDER "private/kernels/"
#define LOG "private/kernels.log"

enum {
    PATIENCE_MS = 200, /* between looks at whether the process has ended */
    ALIGNMENT = 4096,
    HOST_COPIES = 3, /* ours, the shared one, and what the kernels make of it */
};

FAK_EMBED(runner_script, "plugins/dsa/python/runner.py");
FAK_EMBED(pytorch_script, "plugins/dsa/python/pytorch_kernels.py");
FAK_EMBED(vllm_script, "plugins/dsa/python/vllm_kernels.py");

struct external {
    struct fak_dsa_backend backend;
    const struct fak_run *host;
    struct fak_dsa_backend *cpu; /* for its name and ceilings */
    int process, requests[2], replies[2], memory;
    const struct fak_dsa_problem *problem;
    struct fak_dsa_buffers *buffers;
};

static char *path_of(int fd)
{
    return fak_format("/proc/%d/fd/%d", getpid(), fd);
}

/* Takes over the request. Returns the reply, or NULL with the backend's error set. */
static cJSON *ask(struct external *external, cJSON *request)
{
    FAK_AUTO_TEXT struct fak_text line = {0}, answer = {0};
    fak_json_write(&line, request);
    fak_text_put(&line, "\n");
    cJSON_Delete(request);
    if (*external->backend.error || !fak_write_all(external->requests[1], line.bytes, line.size))
        return NULL;
    while (!answer.size || answer.bytes[answer.size - 1] != '\n') {
        char bytes[512];
        bool ready = poll(&(struct pollfd){external->replies[0], POLLIN}, 1, PATIENCE_MS) > 0;
        ssize_t size = ready ? read(external->replies[0], bytes, sizeof bytes) : 0;
        if (size > 0) {
            fak_text_add(&answer, bytes, (size_t)size);
        } else if (external->host->wait(external->process, 0) != FAK_TIMED_OUT) {
            fak_dsa_fail(&external->backend, "the kernels' process ended; see " LOG);
            return NULL;
        }
    }
    FAK_AUTO_JSON cJSON *reply = fak_json_from(answer.bytes);
    if (reply && !fak_json_text(reply, "error"))
        return FAK_TAKE(reply);
    fak_dsa_fail(&external->backend, "%.200s; see " LOG, fak_json_words(reply, "error"));
    return NULL;
}

static bool tell(struct external *external, cJSON *request)
{
    FAK_AUTO_JSON cJSON *reply = ask(external, request);
    return reply != NULL;
}

static size_t place_of(const struct fak_dsa_problem *problem, int number)
{
    size_t place = 0;
    for (int i = 0; i < number; i++)
        place += (fak_dsa_buffer_bytes(problem, i) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    return place;
}

/* Copies every buffer to the shared file, or the outputs from it. */
static bool share(struct external *external, bool outward)
{
    const struct fak_dsa_problem *problem = external->problem;
    size_t size = place_of(problem, DSA_BUFFERS);
    char *shared = ftruncate(external->memory, (off_t)size) != 0
                       ? MAP_FAILED
                       : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, external->memory, 0);
    if (shared == MAP_FAILED)
        return fak_dsa_fail(&external->backend, "can't share the buffers: %s", strerror(errno));
    for (int number = outward ? 0 : DSA_INPUTS; number < DSA_BUFFERS; number++) {
        void *own = fak_dsa_buffer(external->buffers, number);
        void *theirs = shared + place_of(problem, number);
        memcpy(outward ? theirs : own, outward ? own : theirs,
               fak_dsa_buffer_bytes(problem, number));
    }
    munmap(shared, size);
    return true;
}

static bool load(struct fak_dsa_backend *self, const struct fak_dsa_problem *problem,
                 struct fak_dsa_buffers *buffers)
{
    struct external *external = (struct external *)self;
    external->problem = problem;
    external->buffers = buffers;
    if (!share(external, true))
        return false;
    FAK_AUTO char *memory = path_of(external->memory);
    cJSON *places = fak_json("[]");
    for (int number = 0; number < DSA_BUFFERS; number++)
        fak_json_push(places, fak_json("[%zu, %zu]", place_of(problem, number),
                                       fak_dsa_buffer_bytes(problem, number)));
    return tell(external,
                fak_json("{load: {memory: %s, places: %p, problem: {prefill: %i, batch: %d, "
                         "context: %d, queries: %d, topk: %d, scale: %g}}}",
                         memory, places, problem->prefill, problem->batch, problem->context,
                         problem->queries, problem->topk, problem->scale));
}

static bool run(struct fak_dsa_backend *self, enum fak_dsa_stage stage, double *ms)
{
    FAK_AUTO_JSON cJSON *reply =
        ask((struct external *)self, fak_json("{run: {stage: %s}}", fak_dsa_stage_names[stage]));
    *ms = fak_json_number(reply, "ms", NAN);
    return reply != NULL;
}

static bool fetch(struct fak_dsa_backend *self)
{
    struct external *external = (struct external *)self;
    return tell(external, fak_json("{fetch: {}}")) && share(external, false);
}

static void unload(struct fak_dsa_backend *self)
{
    tell((struct external *)self, fak_json("{unload: {}}"));
}

/* They are the hardware's, so our own kernels measure them. */
static bool measure_ceilings(struct fak_dsa_backend *self, struct fak_dsa_ceilings *ceilings)
{
    struct external *external = (struct external *)self;
    struct fak_dsa_backend *own =
        self->on_gpu ? fak_dsa_cuda((int)external->host->given->integer("device"), false)
                     : external->cpu;
    if (!own)
        abort(); /* as the SDK does without memory */
    bool ok = (!*own->error && own->measure_ceilings(own, ceilings)) ||
              fak_dsa_fail(self, "the ceilings can't be measured: %s", own->error);
    ceilings->own_flops_per_s = 0;
    if (self->on_gpu)
        own->close(own);
    return ok;
}

static void close_external(struct fak_dsa_backend *self)
{
    struct external *external = (struct external *)self;
    if (external->process != FAK_NOT_STARTED)
        external->host->stop(external->process);
    for (int i = 0; i < 2; i++) {
        close(external->requests[i]);
        close(external->replies[i]);
    }
    close(external->memory);
    external->cpu->close(external->cpu);
    free(external);
}

static void start(struct external *external)
{
    const struct fak_run *host = external->host;
    const struct fak_given *given = host->given;
    host->append(FOLDER "runner.py", runner_script, strlen(runner_script));
    host->append(FOLDER "pytorch_kernels.py", pytorch_script, strlen(pytorch_script));
    host->append(FOLDER "vllm_kernels.py", vllm_script, strlen(vllm_script));
    FAK_AUTO char *bundled = fak_format(FOLDER "%s_kernels.py", given->text("backend"));
    FAK_AUTO char *kernels = fak_copy(given->count("implementation") ? given->text("implementation")
                                                                     : host->path(bundled));
    FAK_AUTO char *requests = path_of(external->requests[0]);
    FAK_AUTO char *replies = path_of(external->replies[1]);
    external->process = host->spawn(
        &(struct fak_command){sizeof(struct fak_command),
                              FAK_LIST(given->text("python"), "-B", host->path(FOLDER "runner.py"),
                                       kernels, requests, replies),
                              .log = LOG});
}

static void describe(struct external *external, const cJSON *opened)
{
    struct fak_dsa_backend *backend = &external->backend;
    const char *gpu = fak_json_text(opened, "gpu");
    double free_bytes = fak_json_number(opened, "free", INFINITY);
    backend->on_gpu = gpu != NULL;
    backend->free_bytes = fmin(free_bytes / 2, host_bytes() / HOST_COPIES);
    backend->busy_share = gpu ? 1 - free_bytes / fak_json_number(opened, "total", NAN) : 0;
    snprintf(backend->device, sizeof backend->device, "%.60s, with %.60s",
             fak_or(gpu, external->cpu->device), fak_json_words(opened, "versions"));
}

struct fak_dsa_backend *external_open(const struct fak_run *host, bool *is_absent)
{
    const struct fak_given *given = host->given;
    struct external *external = fak_alloc(1, sizeof *external);
    struct fak_dsa_backend *backend = &external->backend;
    int threads = fak_dsa_threads((int)given->integer("threads"));
    *external = (struct external){{.variant = given->text("backend"),
                                   .selects_in_any_order = true,
                                   .load = load,
                                   .run = run,
                                   .fetch = fetch,
                                   .unload = unload,
                                   .measure_ceilings = measure_ceilings,
                                   .close = close_external},
                                  host,
                                  fak_dsa_cpu(threads, "auto"),
                                  FAK_NOT_STARTED,
                                  {-1, -1},
                                  {-1, -1},
                                  memfd_create("buffers", MFD_CLOEXEC)};
    if (!external->cpu)
        abort();
    *is_absent = false;
    if (external->memory < 0 || pipe2(external->requests, O_CLOEXEC) != 0 ||
        pipe2(external->replies, O_CLOEXEC) != 0) {
        fak_dsa_fail(backend, "can't connect to the kernels' process: %s", strerror(errno));
        return backend;
    }
    start(external);
    *is_absent = external->process == FAK_NOT_STARTED;
    if (*is_absent)
        fak_dsa_fail(backend, "%s can't be started; name an interpreter in the option python",
                     given->text("python"));
    FAK_AUTO_JSON cJSON *opened = ask(external, fak_json("{open: {device: %d, threads: %d}}",
                                                         (int)given->integer("device"), threads));
    if (fak_json_text(opened, "absent"))
        *is_absent = !fak_dsa_fail(backend, "%s", fak_json_text(opened, "absent"));
    describe(external, opened);
    return backend;
}
