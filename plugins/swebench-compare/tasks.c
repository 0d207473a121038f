/* Each task runs on both arms back to back, and the arm that goes first alternates. A drift of the
 * engine, or a prefix cache that the first run warmed, then favours neither. */
#include <fakrun/clock.h>

#include "compare.h"

#define PULL_TIMEOUT_S 7200
#define POLL_S 0.05
#define GRACE_S 300

struct slot {
    const char *id;         /* NULL while it is free */
    size_t index, finished; /* the task's place in the selection, and how many arms it has had */
    int process;
    int64_t started_ns;
    cJSON *records;
};

struct schedule {
    const struct job *job;
    const struct unsafe *unsafe;
    const cJSON *next;
    size_t next_index, done, total;
};

/* Beforehand, or the first arm would pay for it. */
static bool pull_image(const struct job *job, const char *id)
{
    const struct fak_run *host = job->host;
    const char *engine = host->given->text("container_engine");
    FAK_AUTO char *image = task_text(job, id, "image");
    int exit_code;
    host->capture(FAK_LIST(engine, "image", "inspect", "--", fak_or(image, "")), PULL_TIMEOUT_S,
                  &exit_code);
    if (exit_code == 0)
        return true;
    const char *output = host->capture(FAK_LIST(engine, "pull", "--quiet", "--", fak_or(image, "")),
                                       PULL_TIMEOUT_S, &exit_code);
    return exit_code == 0 ||
           job_fail(job, "can't pull the image of %s, %s: %.300s", id, fak_or(image, ""), output);
}

static const struct fak_arm *arm_in(const struct job *job, const struct slot *slot)
{
    return job->arms[(slot->index + slot->finished) % ARM_COUNT];
}

static bool start(const struct schedule *schedule, struct slot *slot)
{
    const struct fak_arm *arm = arm_in(schedule->job, slot);
    schedule->job->host->progress(schedule->done, schedule->total, "%s on %s", slot->id, arm->id);
    slot->started_ns = fak_now_ns();
    slot->process = agent_start(schedule->job, slot->id, arm);
    return slot->process != FAK_NOT_STARTED;
}

static bool fill(struct schedule *schedule, struct slot *slot)
{
    for (; !slot->id && schedule->next;
         schedule->next = schedule->next->next, schedule->next_index++) {
        if (schedule->job->host->committed(schedule->next->valuestring))
            continue;
        *slot = (struct slot){schedule->next->valuestring, schedule->next_index,
                              .records = fak_json("[]")};
        if (!start(schedule, slot))
            return false;
    }
    return true;
}

static void record_arm(const struct schedule *schedule, struct slot *slot, int exit_code)
{
    const struct job *job = schedule->job;
    const struct fak_arm *arm = arm_in(job, slot);
    int64_t wall_ns = fak_now_ns() - slot->started_ns;
    job->host->stop(slot->process);
    agent_clean_up(job, slot->id, arm);
    cJSON *digest = task_digest(&(struct source){job->folder}, schedule->unsafe, slot->id, arm->id);
    job->host->met(arm, NULL, fak_json_true(digest, "simulated"));
    fak_json_push(slot->records,
                  fak_json("{id: %s, arm: %s, exit_code: %d, wall_ns: %lld, digest: %p}", slot->id,
                           arm->id, exit_code, (long long)wall_ns, digest));
    slot->finished++;
}

static void commit_task(struct schedule *schedule, struct slot *slot)
{
    const struct fak_run *host = schedule->job->host;
    FAK_AUTO char *folder = fak_format(TASK_FOLDER, slot->id);
    FAK_EACH (record, slot->records)
        fak_record(host, TASKS_FILE, fak_json_clone(record));
    host->path(folder); /* which makes it part of this unit */
    host->commit(slot->id);
    host->progress(++schedule->done, schedule->total, "%s finished", slot->id);
    cJSON_Delete(slot->records);
    *slot = (struct slot){0};
}

/* The agent looks at its clock only between requests, and one request may take as long again. */
static bool poll_slot(struct schedule *schedule, struct slot *slot, double wait_s)
{
    const struct fak_run *host = schedule->job->host;
    double limit_s = 2 * host->given->number("task_timeout_s") + GRACE_S;
    int exit_code = host->wait(slot->process, wait_s);
    if (exit_code == FAK_TIMED_OUT && fak_seconds(fak_now_ns() - slot->started_ns) < limit_s)
        return true;
    record_arm(schedule, slot, exit_code);
    if (slot->finished < ARM_COUNT)
        return start(schedule, slot);
    commit_task(schedule, slot);
    return true;
}

bool tasks_run(const struct job *job)
{
    const struct fak_run *host = job->host;
    FAK_AUTO_JSON cJSON *patterns = pinned(host->given, "unsafe_patterns");
    AUTO_UNSAFE struct unsafe *unsafe = unsafe_new(patterns, NULL);
    struct schedule schedule = {job, unsafe, fak_json_first(job->selection),
                                .total = fak_json_size(job->selection)};
    size_t workers = (size_t)host->given->integer("agent_workers"), pulled = 0;
    FAK_EACH (id, job->selection) {
        schedule.done += host->committed(id->valuestring);
        if (host->given->flag("fixture"))
            continue;
        host->progress(pulled++, schedule.total, "the image of %s", id->valuestring);
        if (!pull_image(job, id->valuestring))
            return false;
    }
    FAK_AUTO struct slot *slots = fak_alloc(workers, sizeof *slots);
    bool going = true;
    while (going && schedule.done < schedule.total)
        for (struct slot *slot = slots; going && slot < slots + workers; slot++)
            going = fill(&schedule, slot) &&
                    (!slot->id || poll_slot(&schedule, slot, POLL_S / (double)workers));
    for (size_t i = 0; i < workers; i++)
        cJSON_Delete(slots[i].records);
    return going;
}
