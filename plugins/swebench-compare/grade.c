/* The harness reuses any report that it finds under a run id, whatever the patch. So each arm is
 * graded anew in every attempt, in an empty folder, under an id made from its patches. */
#include <ctype.h>
#include <unistd.h>

#include <fakrun/clock.h>
#include <fakrun/digest.h>
#include <fakrun/embed.h>

#include "compare.h"

#define GRACE_S 900 /* for each task, beyond its tests */

FAK_EMBED(fixture_grader, "grade_fixture.py");

static cJSON *predictions_of(const struct job *job, const char *arm)
{
    cJSON *predictions = fak_json("{}");
    FAK_EACH (id, job->selection) {
        FAK_AUTO char *patch = patch_submitted(&(struct source){job->folder}, id->valuestring, arm);
        cJSON_AddItemToObject(predictions, id->valuestring,
                              fak_json("{model_name_or_path: %s, instance_id: %s, model_patch: %s}",
                                       arm, id->valuestring, fak_or(patch, "")));
    }
    return predictions;
}

static bool write_dataset(const struct job *job, const char *path)
{
    FAK_AUTO_TEXT struct fak_text text = {0};
    FAK_EACH (id, job->selection) {
        struct fak_span row = fak_dataset_find(&job->dataset, id->valuestring)->source;
        fak_text_put(&text, text.size ? ",\n" : "[");
        fak_text_add(&text, row.at, row.size);
    }
    fak_text_put(&text, "]\n");
    return job_write(job, path, text.bytes);
}

static cJSON *command_of(const struct job *job, const char *dataset, const char *run_id)
{
    const struct fak_given *given = job->host->given;
    bool local = given->flag("fixture");
    FAK_AUTO char *workers = fak_format("%lld", (long long)given->integer("grading_workers"));
    FAK_AUTO char *timeout = fak_format("%lld", (long long)given->integer("grade_timeout_s"));
    cJSON *argv =
        fak_json("[%s, %s, %s, '--dataset_name', %s, '--split', 'test', '--predictions_path', "
                 "'predictions.json', '--run_id', %s, '--max_workers', %s, '--timeout', %s, "
                 "'--instance_ids']",
                 job->python, local ? "-c" : "-m", local ? fixture_grader : HARNESS_MODULE, dataset,
                 run_id, workers, timeout);
    FAK_EACH (id, job->selection)
        fak_json_push(argv, fak_json_clone(id));
    return argv;
}

/* The harness leaves these running when a signal ends it, or when no `docker` is installed. */
static cJSON *container_names(const struct job *job, const char *run_id)
{
    cJSON *names = fak_json("[]");
    FAK_EACH (id, job->host->given->flag("fixture") ? NULL : job->selection) {
        FAK_AUTO char *lower = fak_copy(id->valuestring);
        for (char *letter = lower; *letter; letter++)
            *letter = (char)tolower((unsigned char)*letter);
        fak_json_push_format(names, "sweb.eval.%s.%s", lower, run_id);
    }
    return names;
}

/* The harness exits 0 even if its containers failed, and lists that among the errors of patches. */
static const char *never_graded(const cJSON *digest)
{
    FAK_EACH (id, fak_json_get(digest, "error_ids"))
        if (!fak_json_get(fak_json_get(fak_json_get(digest, "tasks"), fak_or(id->valuestring, "")),
                          "fault"))
            return id->valuestring;
    return NULL;
}

/* A broken harness ends the run as an error and not as a result, so that --resume keeps the tasks.
 */
static bool record_grade(const struct job *job, const char *arm, const char *run_id, int exit_code,
                         int64_t wall_ns)
{
    FAK_AUTO_JSON cJSON *digest =
        grade_digest(&(struct source){job->folder}, job->selection, arm, run_id);
    fak_record(job->host, GRADES_FILE,
               fak_json("{arm: %s, run_id: %s, exit_code: %d, wall_ns: %lld, digest: %p}", arm,
                        run_id, exit_code, (long long)wall_ns, fak_json_clone(digest)));
    if (exit_code != 0 || !fak_json_get(digest, "submitted_ids"))
        return job_fail(job, "the harness %s on %s; see " GRADE_LOG ", and then use --resume",
                        exit_code == FAK_TIMED_OUT ? "hung"
                        : exit_code                ? "failed"
                                                   : "wrote no summary",
                        arm, arm);
    return !never_graded(digest) ||
           job_fail(job,
                    "the harness broke while grading %s; see " GRADE_LOG ", and then use --resume",
                    never_graded(digest), arm);
}

bool grade_arm(const struct job *job, const char *arm)
{
    const struct fak_run *host = job->host;
    FAK_AUTO char *dataset = fak_format("%s/selection.json", job->scratch);
    if (!write_dataset(job, dataset))
        return false;
    FAK_AUTO_JSON cJSON *predictions = predictions_of(job, arm);
    FAK_AUTO_JSON cJSON *unique = fak_json("[%s, %s, %s]", host->given->run_id, host->given->rung,
                                           fak_digest_json(predictions).hex);
    FAK_AUTO char *run_id = fak_format("%s-%.12s", arm, fak_digest_json(unique).hex);
    FAK_AUTO char *folder = fak_format("%s/" GRADE_FOLDER, job->folder, arm);
    FAK_AUTO char *file = fak_format(GRADE_FOLDER "/predictions.json", arm);
    FAK_AUTO char *log = fak_format(GRADE_LOG, arm);
    FAK_AUTO_JSON cJSON *argv = command_of(job, dataset, run_id);
    FAK_AUTO_JSON cJSON *containers = container_names(job, run_id);
    FAK_AUTO char *lines = fak_json_join(containers, "\n");
    FAK_AUTO char *for_cleaner = fak_format("%s/" GRADERS_FILE, job->scratch);
    if (!job_write(job, for_cleaner, lines))
        return false;
    fak_record(host, file, FAK_TAKE(predictions));
    host->progress(0, 0, "grading %s", arm);
    int64_t started_ns = fak_now_ns();
    int process = job_spawn(job, argv, NULL, folder, log);
    int exit_code = host->wait(process, (double)fak_json_size(job->selection) *
                                            (host->given->number("grade_timeout_s") + GRACE_S));
    host->stop(process);
    int64_t wall_ns = fak_now_ns() - started_ns;
    containers_remove(job, containers);
    unlink(for_cleaner);
    return record_grade(job, arm, run_id, exit_code, wall_ns);
}
