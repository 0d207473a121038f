/* What verify and emit may read: the files that a seal lists, and nothing else. */
#include <stdio.h>

#include "core/record/record.h"
#include "core/worker/worker.h"
#include "fakrun/file.h"

static const cJSON *seal_of(const char *rung)
{
    return fak_json_get(fak_json_get(worker.job, "seals"), fak_or(rung, job_text("rung")));
}

static char *sealed_path(const char *rung, const char *file)
{
    const cJSON *seal = seal_of(rung);
    if (!fak_json_get(fak_json_get(seal, "files"), file))
        return NULL;
    const char *folder =
        fak_or(fak_json_text(fak_json_get(worker.job, "folders"), seal->string), seal->string);
    if (fak_json_true(worker.job, "public") && fak_starts_with(file, "private/")) {
        FAK_AUTO char *name = fak_format("%s/%s", folder, file);
        worker_send("withheld", fak_json("%s", name));
        worker_leave();
    }
    return rung_file_path(folder, file);
}

static const char *read_whole(const char *rung, const char *file, size_t *size)
{
    FAK_AUTO char *path = sealed_path(rung, file);
    FAK_AUTO char *error = NULL;
    struct fak_text text = {0};
    if (!path)
        return NULL;
    if (!fak_file_read(path, SIZE_MAX, &text, &error))
        worker_abandon("%s", error);
    if (size)
        *size = text.size;
    return worker_keep(fak_text_take(&text));
}

static bool read_lines(const char *rung, const char *file,
                       bool (*each)(void *context, const char *line, size_t size), void *context)
{
    FAK_AUTO char *path = sealed_path(rung, file);
    if (!path)
        return false;
    FILE *stream = fopen(path, "re");
    FAK_AUTO char *line = NULL;
    size_t capacity = 0;
    bool go_on = true;
    for (ssize_t size; stream && go_on && (size = getline(&line, &capacity, stream)) > 0;) {
        if (line[size - 1] == '\n')
            line[--size] = '\0';
        go_on = each(context, line, (size_t)size);
    }
    if (!stream || ferror(stream))
        worker_abandon("can't read %s", file);
    fclose(stream);
    return go_on;
}

static const char *unit(const char *rung, size_t index)
{
    return cJSON_GetStringValue(fak_json_at(fak_json_get(seal_of(rung), "units"), index));
}

static bool was_simulated(const char *rung)
{
    return arm_observations_simulated(fak_json_get(seal_of(rung), "arms"));
}

const struct fak_sealed *sealed_table(void)
{
    static struct fak_sealed sealed;
    sealed = (struct fak_sealed){
        .size = sizeof sealed,
        .schema = (uint32_t)fak_json_integer(fak_json_get(seal_of(NULL), "plugin"), "schema", 0),
        .simulated = fak_json_true(worker.job, "simulated"),
        .read = read_whole,
        .lines = read_lines,
        .unit = unit,
        .was_simulated = was_simulated,
        .gathered = fak_or(fak_json_text(worker.job, "gathered"), "[]"),
    };
    return &sealed;
}
