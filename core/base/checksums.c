/* sha256sum marks a line whose name has a backslash or a line break with a leading backslash. */
#include "core/base/tree.h"

enum {
    HASH_SIZE = 64
};

char *checksums_write(const cJSON *listing)
{
    struct fak_text text = {0};
    FAK_EACH (file, listing) {
        FAK_AUTO_TEXT struct fak_text name = {0};
        fak_text_put(&name, file->string);
        fak_text_replace(&name, "\\", "\\\\");
        fak_text_replace(&name, "\n", "\\n");
        fak_text_replace(&name, "\r", "\\r");
        fak_text_printf(&text, "%s%s  %s\n", strchr(name.bytes, '\\') ? "\\" : "",
                        file->valuestring, name.bytes);
    }
    return fak_text_take(&text);
}

static void unescape(char *name)
{
    char *out = name;
    for (; *name; name++) {
        bool escaped = *name == '\\' && name[1];
        name += escaped;
        *out++ = (char)(escaped && *name == 'n' ? '\n' : escaped && *name == 'r' ? '\r' : *name);
    }
    *out = '\0';
}

cJSON *checksums_read(const struct fak_text *text, char **error)
{
    FAK_AUTO_JSON cJSON *listing = fak_json("{}");
    FAK_AUTO char *copy = fak_copy(fak_text_string(text) + fak_bom_size(text->bytes, text->size));
    size_t number = 0;
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        number++;
        line[strcspn(line, "\r")] = '\0';
        if (!*line)
            continue;
        char *hash = line + (*line == '\\');
        if (strspn(hash, "0123456789abcdef") != HASH_SIZE || hash[HASH_SIZE] != ' ' ||
            (hash[HASH_SIZE + 1] != ' ' && hash[HASH_SIZE + 1] != '*'))
            return FAK_FAIL_NULL(error, "%zu: this is no line of sha256sum's", number);
        char *name = hash + HASH_SIZE + 2;
        hash[HASH_SIZE] = '\0';
        if (hash != line)
            unescape(name);
        cJSON_AddStringToObject(listing, name + (fak_starts_with(name, "./") ? 2 : 0), hash);
    }
    return FAK_TAKE(listing);
}
