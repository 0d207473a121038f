/* Reads the files of the agent and the harness: from the folder while the rung runs, and through
 * the seal in verify. */
#include <fakrun/digest.h>
#include <fakrun/file.h>

#include "compare.h"

#define FILE_MAX_BYTES ((size_t)1 << 30)

static bool add_line(void *text, const char *line, size_t size)
{
    fak_text_add(text, line, size);
    fak_text_put(text, "\n");
    return true;
}

static bool read_live(const struct source *source, const char *file, struct fak_text *text)
{
    FAK_AUTO char *path = fak_format("%s/%s", source->folder, file);
    return fak_file_read(path, FILE_MAX_BYTES, text, NULL);
}

/* By lines, since the host would keep every file that it read whole. */
cJSON *source_json(struct source *source, const char *format, ...)
{
    FAK_FORMATTED(file, format);
    FAK_AUTO_TEXT struct fak_text text = {0};
    bool read = source->sealed ? source->sealed->lines(NULL, file, add_line, &text)
                               : read_live(source, file, &text);
    cJSON *json = read ? fak_json_parse_lossy(fak_text_string(&text), text.size, NULL) : NULL;
    source->wanted++;
    source->found += json != NULL;
    return json;
}

cJSON *hash_of(const char *bytes, size_t size)
{
    return fak_json("%s", bytes ? fak_digest(bytes, size).hex : NULL);
}

bool source_bytes(struct source *source, const char *folder, const char *name,
                  struct fak_text *text)
{
    FAK_AUTO char *file = fak_format("%s/%s", folder, name);
    size_t size = 0;
    const char *bytes = source->sealed ? source->sealed->read(NULL, file, &size) : NULL;
    if (bytes)
        fak_text_add(text, bytes, size);
    bool read = source->sealed ? bytes != NULL : read_live(source, file, text);
    source->wanted++;
    source->found += read;
    return read;
}
