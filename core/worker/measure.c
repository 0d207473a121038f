/* The run step's table: evidence files, units and progress. */
#include <ctype.h>
#include <errno.h>
#include <unistd.h>

#include "core/base/secrets.h"
#include "core/process/process.h"
#include "core/record/record.h"
#include "core/worker/worker.h"
#include "fakrun/clock.h"
#include "fakrun/file.h"

#define PROGRESS_EVERY_NS (200 * FAK_NS_PER_MS)

enum {
    OPEN_FILES = 16,
    MOST_SAID = 8,
};

/* A ring, since a rung may write more files than may be open at once. */
static struct open_file {
    char *name;
    int fd;
} files[OPEN_FILES];
static size_t files_opened;

static char *evidence_path(const char *file)
{
    FAK_AUTO char *error = NULL;
    if (!is_sealed_name(file))
        worker_abandon("the plugin named the file \"%s\"; start it with evidence/ or private/",
                       fak_or(file, ""));
    char *path = rung_file_path(job_text("rung"), file);
    if (!fak_make_parents(path, &error))
        worker_abandon("%s", error);
    units_touch(file);
    return path;
}

static const char *path(const char *file)
{
    return worker_keep(evidence_path(file));
}

static void close_durably(struct open_file *file)
{
    if (!file->name)
        return;
    if (fsync(file->fd) != 0)
        worker_abandon("can't write %s: %s", file->name, strerror(errno));
    fak_close_variable(&file->fd);
    free(FAK_TAKE(file->name));
}

static void close_all_durably(void)
{
    for (size_t i = 0; i < OPEN_FILES; i++)
        close_durably(&files[i]);
}

static int descriptor_of(const char *name)
{
    for (size_t i = 0; i < OPEN_FILES; i++)
        if (fak_equal(files[i].name, name))
            return files[i].fd;
    struct open_file *file = &files[files_opened++ % OPEN_FILES];
    close_durably(file);
    FAK_AUTO char *full = evidence_path(name);
    FAK_AUTO char *error = NULL;
    *file = (struct open_file){fak_copy(name), log_open(full, &error)};
    if (file->fd < 0)
        worker_abandon("%s", error);
    return file->fd;
}

static void append(const char *file, const void *bytes, size_t size)
{
    FAK_AUTO_TEXT struct fak_text masked = {0};
    fak_text_add(&masked, bytes, size);
    secrets_mask_data(&masked);
    if (!fak_write_all(descriptor_of(file), masked.bytes, masked.size))
        worker_abandon("can't write %s: %s", file, strerror(errno));
}

static void commit(const char *unit)
{
    close_all_durably();
    unit_commit(unit);
}

/* Rationed, because waking the parent for each request would disturb what is being timed. */
static void progress(size_t done, size_t total, const char *format, ...)
{
    static int64_t sent_ns;
    if (fak_now_ns() - sent_ns < PROGRESS_EVERY_NS && done != 0 && done != total)
        return;
    sent_ns = fak_now_ns();
    FAK_FORMATTED(detail, format);
    worker_send("progress", fak_json("{done: %zu, total: %zu, detail: %s}", done, total, detail));
}

/* Messages that differ only in their numbers are one. */
static void say(const char *format, ...)
{
    static const char *said[MOST_SAID];
    FAK_FORMATTED(message, format);
    FAK_AUTO_TEXT struct fak_text words = {0};
    for (const char *at = message; *at; at++)
        fak_text_add(&words, at, !isdigit((unsigned char)*at));
    size_t slot = 0;
    while (slot < MOST_SAID && said[slot] && !fak_equal(said[slot], fak_text_string(&words)))
        slot++;
    if (slot == MOST_SAID || said[slot])
        return;
    said[slot] = worker_keep(fak_text_take(&words));
    worker_send("say", fak_json("%s", message));
}

int step_measure(void)
{
    units_open();
    int outcome = worker.rung.run(&(struct fak_run){
        .size = sizeof(struct fak_run),
        .given = given_table(),
        .append = append,
        .path = path,
        .commit = commit,
        .committed = unit_committed,
        .progress = progress,
        .pending = worker_pending,
        .open_arm = arm_open,
        .close_arm = arm_close,
        .met = arm_met,
        .spawn = child_spawn,
        .wait = child_wait,
        .stop = child_stop,
        .capture = child_capture,
        .attempt = fak_json_integer(worker.job, "attempt", 1),
        .without_services = fak_json_true(worker.job, "without_services"),
        .say = say,
        .find_pods = arm_find_pods,
    });
    close_all_durably();
    return outcome;
}
