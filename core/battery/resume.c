/* All is decided first, then written into run.json, and only then moved: a kill at any moment
 * leaves a folder that the next attempt can read. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "core/base/console.h"
#include "core/base/interrupt.h"
#include "core/base/tree.h"
#include "core/battery/battery.h"
#include "core/report/report.h"
#include "fakrun/clock.h"
#include "fakrun/digest.h"
#include "fakrun/file.h"

#define ASIDE_FOLDER SUPERSEDED_FOLDER "/before-%lld"

struct resumption {
    struct battery *battery;
    char *aside;            /* the folder that takes what this attempt supersedes */
    cJSON *moves;           /* name: its new name */
    cJSON *unmeasured;      /* the ids of rungs whose folders hold no evidence */
    const cJSON *checksums; /* of a run that had finished, or NULL */
    cJSON *unconcluded;     /* those of kept rungs whose reports must be written again */
    cJSON *stored;          /* rung id: the result that the last attempt left */
};

static cJSON *read_if_there(const struct record *record, const char *rung, const char *file)
{
    FAK_AUTO char *path = record_path(record, "%s/%s", rung, file);
    return fak_file_read_json(path, DOCUMENT_MAX_BYTES, NULL);
}

static cJSON *checksums_if_there(const struct record *record)
{
    FAK_AUTO char *path = record_path(record, CHECKSUMS_FILE);
    FAK_AUTO_TEXT struct fak_text text = {0};
    return fak_file_read(path, DOCUMENT_MAX_BYTES, &text, NULL) ? checksums_read(&text, NULL)
                                                                : NULL;
}

static void move_privately(struct resumption *resumption, const char *name)
{
    FAK_AUTO char *target = fak_format("%s/private/%s", resumption->aside, name);
    fak_json_set(resumption->moves, name, fak_json("%s", target));
}

/* Takes `units` over. */
static void set_aside(struct resumption *resumption, const char *id, const char *why, cJSON *units)
{
    struct record *record = &resumption->battery->record;
    FAK_AUTO_JSON cJSON *stored = read_if_there(record, id, "result.json");
    FAK_AUTO char *target = fak_format("%s/%s", resumption->aside, id);
    fak_json_set(resumption->moves, id, fak_json("%s", target));
    fak_json_push(fak_json_edit(record->run, "superseded"),
                  fak_json("{rung: %s, status: %s, why: %s, folder: %s, units?: %p}", id,
                           fak_or(fak_json_text(stored, "status"), status_name(STATUS_PENDING)),
                           why, target, units));
    console_say("%s: set aside in %s/%s, because %s", id, record->folder, target, why);
}

static void move_files(struct resumption *resumption, const char *id, const cJSON *files)
{
    FAK_EACH (file, files) {
        FAK_AUTO char *name = fak_format("%s/%s", id, file->string);
        move_privately(resumption, name);
    }
}

/* Keeps a fresh rung if it passes. One that is not to run is kept too if it failed as it stands. */
static const char *try_to_keep(struct resumption *resumption, const struct plan_rung *rung,
                               const cJSON *seal, const cJSON *files)
{
    struct battery *battery = resumption->battery;
    struct record *record = &battery->record;
    const char *id = rung->id;
    FAK_AUTO_JSON cJSON *covered = seal_covered(files);
    FAK_AUTO_JSON cJSON *emitted = seal_uncovered(files);
    const cJSON *stored = fak_json_get(resumption->stored, id);
    arm_observations_record(fak_json_edit(record->run, "observed"), fak_json_get(seal, "arms"));
    if (!fak_json_get(seal, "files") ||
        (fak_json_get(seal, "stopped") && battery_selects(battery, rung)))
        return fak_json_true(seal, "measured") ? "it did not finish" : "it could not start";
    if (!fak_json_equal(covered, fak_json_get(seal, "files")) ||
        fak_json_integer(seal, "attempts", 0) != record_superseded(record, id) + 1)
        return "its evidence is damaged";
    if (is_too_old(seal, battery->max_age_s))
        return "it is older than --max-age";
    fak_date_not_before(fak_json_text(seal, "finished_at"));
    fak_json_set(record->seals, id, fak_json_clone(seal));
    struct record as_stored = *record;
    as_stored.results = rung->gathers ? record->results : resumption->stored;
    AUTO_ASSESSMENT struct assessment found =
        assess(&as_stored, rung, battery_plugin(battery, rung), NULL, NULL);
    bool had_passed = status_of(stored) == STATUS_PASS;
    if (status_of(found.result) != STATUS_PASS && (had_passed || battery_selects(battery, rung))) {
        fak_json_remove(record->seals, id);
        return had_passed ? "it does not pass under the manifest as it is now" : "it did not pass";
    }
    if (!fak_json_equal(stored, found.result) || !fak_json_equal(emitted, found.emitted)) {
        FAK_AUTO_JSON cJSON *result = fak_json_pick(files, FAK_LIST("result.json"));
        move_files(resumption, id, emitted);
        move_files(resumption, id, result);
        fak_json_push_unique(resumption->unconcluded, id);
    }
    fak_json_set(record->results, id, FAK_TAKE(found.result));
    return NULL;
}

static bool decide_rung(struct resumption *resumption, const struct plan_rung *rung, char **error)
{
    struct battery *battery = resumption->battery;
    const struct plugin *plugin = battery_plugin(battery, rung);
    FAK_AUTO char *folder = record_path(&battery->record, "%s", rung->id);
    FAK_AUTO_JSON cJSON *files = tree_hash(folder, error);
    FAK_AUTO_JSON cJSON *covered = seal_covered(files);
    FAK_AUTO_JSON cJSON *seal = read_if_there(&battery->record, rung->id, "seal.json");
    if (!files)
        return false;
    fak_json_set(resumption->stored, rung->id,
                 read_if_there(&battery->record, rung->id, "result.json"));
    bool measured = fak_json_true(seal, "measured");
    if (!covered->child && !seal_is_an_attempt(seal)) {
        FAK_AUTO_JSON cJSON *strays = seal_uncovered(files);
        move_files(resumption, rung->id, strays);
        fak_json_push_unique(resumption->unmeasured, rung->id);
        return true;
    }
    if (plugin->problem && measured)
        return fak_fail(error, "%s; mend it, and resume again", plugin->problem);
    /* Writing every hash anew must not bless a seal that was edited. */
    FAK_AUTO char *name = fak_format("%s/seal.json", rung->id);
    bool changed = resumption->checksums && !fak_equal(fak_json_text(resumption->checksums, name),
                                                       fak_json_text(files, "seal.json"));
    FAK_AUTO char *stale = !seal     ? fak_copy("it has no seal")
                           : changed ? fak_copy("its seal was changed")
                                     : why_stale(battery, rung, seal, files);
    const char *why = stale ? stale : try_to_keep(resumption, rung, seal, files);
    if (!why)
        return true;
    if (measured && !changed && !(stale && units_are_stale(battery, rung, seal, files)))
        set_aside(resumption, rung->id, why, units_that_passed(battery, rung, seal, files));
    else
        set_aside(resumption, rung->id, why, measured ? fak_json("[]") : NULL);
    return true;
}

static void decide_the_rest(struct resumption *resumption)
{
    const struct record *record = &resumption->battery->record;
    FAK_AUTO_JSON cJSON *names = tree_names(record->folder);
    FAK_AUTO char *path = record_path(record, MANIFEST_FILE);
    struct fak_digest manifest;
    if (fak_digest_file(path, &manifest, NULL) &&
        !fak_equal(manifest.hex, fak_json_text(fak_json_get(record->run, "manifest"), "sha256")))
        move_privately(resumption, MANIFEST_FILE);
    FAK_EACH (item, names) {
        const char *name = item->valuestring;
        FAK_AUTO_JSON cJSON *seal = read_if_there(record, name, "seal.json");
        if (plan_rung(&record->plan, name) || is_folder_own(name))
            continue;
        if (seal_is_an_attempt(seal)) {
            set_aside(resumption, name, "the manifest no longer has it", fak_json("[]"));
        } else {
            move_privately(resumption, name);
            console_say("%s is no part of the run, and goes to %s/private", name,
                        resumption->aside);
        }
    }
}

/* What was first met at an arm binds only as long as a rung that met it is kept. */
static void forget_sights(struct record *record)
{
    cJSON *observed = fak_json("{}");
    FAK_EACH (arm, fak_json_get(record->run, "observed"))
        FAK_EACH (seal, record->seals)
            if (fak_json_get(fak_json_get(seal, "arms"), arm->string))
                fak_json_set(observed, arm->string, fak_json_clone(arm));
    fak_json_set(record->run, "observed", observed);
}

/* A kill may have come between the last attempt's writing of an entry and its move. An entry whose
 * folder is gone for any other reason stays, so that the attempt is still counted. */
static cJSON *attempts_set_aside(const struct record *record, const cJSON *earlier)
{
    FAK_AUTO char *last =
        fak_format(ASIDE_FOLDER "/", (long long)fak_json_integer(earlier, "attempts", 0));
    cJSON *entries = fak_json("[]");
    FAK_EACH (entry, fak_json_get(earlier, "superseded")) {
        FAK_AUTO char *path = record_path(record, "%s", fak_json_words(entry, "folder"));
        if (fak_json_get(earlier, "finished_at") || access(path, F_OK) == 0 ||
            !fak_starts_with(fak_json_text(entry, "folder"), last))
            fak_json_push(entries, fak_json_clone(entry));
    }
    return entries;
}

static bool has_work(const struct resumption *resumption, const cJSON *earlier)
{
    const struct record *record = &resumption->battery->record;
    bool work = resumption->moves->child || !fak_json_get(earlier, "finished_at") ||
                !fak_json_equal(fak_json_get(earlier, "pins"), record->plan.stored);
    PLAN_EACH (rung, record->plan.rungs)
        work |=
            battery_selects(resumption->battery, rung) && !fak_json_get(record->seals, rung->id);
    return work;
}

static bool rearrange(const struct resumption *resumption, char **error)
{
    const struct record *record = &resumption->battery->record;
    FAK_EACH (move, resumption->moves) {
        FAK_AUTO char *from = record_path(record, "%s", move->string);
        FAK_AUTO char *to = record_path(record, "%s", move->valuestring);
        if (!fak_make_parents(to, error))
            return false;
        if (rename(from, to) != 0)
            return fak_fail(error, "%s: can't set it aside: %s", from, strerror(errno));
    }
    FAK_EACH (id, resumption->unmeasured) {
        FAK_AUTO char *folder = record_path(record, "%s", id->valuestring);
        tree_remove(folder);
    }
    return folder_write_manifest(resumption->battery, error);
}

bool battery_conclude_again(struct battery *battery, const struct plan_rung *rung, char **error)
{
    FAK_AUTO_JSON cJSON *inputs = battery_inputs(battery, rung);
    AUTO_ASSESSMENT struct assessment found = assess(
        &battery->record, rung, battery_plugin(battery, rung), battery->record.folder, inputs);
    if (found.failure.pending)
        return fak_fail(error, "%s", found.failure.reason);
    return record_write_result(&battery->record, rung->id, found.result, error);
}

static bool resume(struct resumption *resumption, const cJSON *earlier, char **error)
{
    struct battery *battery = resumption->battery;
    struct record *record = &battery->record;
    PLAN_EACH (rung, record->plan.rungs)
        if (!decide_rung(resumption, rung, error))
            return false;
    if (interrupted()) /* a verify that was cut short would have cost a good rung */
        return fak_fail(error, "interrupted before anything was changed");
    decide_the_rest(resumption);
    forget_sights(record);
    if (!has_work(resumption, earlier))
        record_set_run(record, fak_json_clone(earlier), NULL);
    reports_remove(record);
    if (!record_write_json(record, RUN_FILE, record->run, error) || !rearrange(resumption, error))
        return false;
    FAK_EACH (id, resumption->unconcluded)
        if (!battery_conclude_again(battery, plan_rung(&record->plan, id->valuestring), error))
            return false;
    return true;
}

bool battery_resume(struct battery *battery, const char *folder, const cJSON *earlier, char **error)
{
    struct record *record = &battery->record;
    record->folder = realpath(folder, NULL);
    FAK_AUTO_JSON cJSON *checksums = checksums_if_there(record);
    FAK_AUTO char *path = record_path(record, RUN_FILE);
    struct fak_digest digest = {""};
    fak_digest_file(path, &digest, NULL);
    if (checksums && !fak_equal(digest.hex, fak_json_text(checksums, RUN_FILE)))
        return fak_fail(error, "%s was changed after the run had finished; restore it", path);
    for (const char *const *key = FAK_LIST("started_at", "resumed_at", "finished_at"); *key; key++)
        if (!fak_date_not_before(fak_json_text(earlier, *key)))
            return fak_fail(error,
                            "the run is dated %s, over a day ahead of this machine; set the clock",
                            fak_json_text(earlier, *key));
    record_set_run(record, folder_describe(battery, earlier), NULL);
    fak_json_set(record->run, "superseded", attempts_set_aside(record, earlier));
    FAK_AUTO char *aside =
        fak_format(ASIDE_FOLDER, (long long)fak_json_integer(record->run, "attempts", 0));
    FAK_AUTO_JSON cJSON *moves = fak_json("{}");
    FAK_AUTO_JSON cJSON *unmeasured = fak_json("[]");
    FAK_AUTO_JSON cJSON *unconcluded = fak_json("[]");
    FAK_AUTO_JSON cJSON *stored = fak_json("{}");
    struct resumption resumption = {battery,   aside,       moves, unmeasured,
                                    checksums, unconcluded, stored};
    return resume(&resumption, earlier, error);
}
