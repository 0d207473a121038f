/* Units: which bytes of which files each one holds, so that a resumed run can carry it over. */
#include "core/base/tree.h"
#include "core/worker/worker.h"
#include "fakrun/clock.h"
#include "fakrun/digest.h"

static cJSON *names;   /* of the units so far, the kept ones too */
static cJSON *touched; /* the files and folders written since the last commit */
static cJSON *settled; /* file: its size at the last commit */

void units_open(void)
{
    FAK_AUTO char *folder = fak_format("%s/%s", job_text("run_folder"), job_text("rung"));
    names = fak_json_clone(fak_json_get(worker.job, "kept_units"));
    touched = fak_json("[]");
    settled = tree_sizes(folder, NULL);
}

void units_touch(const char *file)
{
    fak_json_push_unique(touched, file);
}

bool unit_committed(const char *unit)
{
    return fak_json_lists(names, unit);
}

static void add_part(cJSON *parts, const char *file, int64_t size)
{
    FAK_AUTO char *path = rung_file_path(job_text("rung"), file);
    FAK_AUTO char *error = NULL;
    int64_t from = fak_json_integer(settled, file, 0);
    struct fak_digest digest;
    if (fak_json_get(settled, file) && from == size)
        return;
    if (!fak_digest_part(path, from, size, &digest, &error))
        worker_abandon("%s", error);
    fak_json_push(parts, fak_json("{file: %s, from: %lld, to: %lld, sha256: %s}", file,
                                  (long long)from, (long long)size, digest.hex));
    fak_json_set(settled, file, fak_json("%lld", (long long)size));
}

void unit_commit(const char *unit)
{
    if (unit && (!*unit || unit_committed(unit)))
        worker_abandon("the plugin committed the unit \"%s\" again; give each a name of its own, "
                       "and ask `committed` before measuring it",
                       unit);
    FAK_AUTO_JSON cJSON *parts = fak_json("[]");
    FAK_EACH (name, touched) {
        FAK_AUTO char *path = rung_file_path(job_text("rung"), name->valuestring);
        FAK_AUTO_JSON cJSON *sizes = tree_sizes(path, NULL);
        FAK_EACH (size, sizes) {
            FAK_AUTO char *file =
                fak_format("%s%s%s", name->valuestring, *size->string ? "/" : "", size->string);
            if (cJSON_IsNumber(size))
                add_part(parts, file, (int64_t)size->valuedouble);
        }
    }
    cJSON_Delete(touched);
    touched = fak_json("[]");
    fak_json_push_unique(names, unit);
    if (unit)
        worker_send("unit", fak_json("{name: %s, finished_at: %s, parts: %p}", unit,
                                     fak_date_now().text, FAK_TAKE(parts)));
}
