#include "core/process/bundled.h"

#include <unistd.h>

#include "core/base/tree.h"
#include "core/process/process.h"

static char *beside_program(const char *in_build_tree, const char *installed)
{
    FAK_AUTO char *home = program_self();
    *strrchr(home, '/') = '\0';
    FAK_AUTO char *mark = fak_format("%s/config.status", home);
    const char *way = access(mark, F_OK) == 0 ? in_build_tree : installed;
    return *way == '/' ? fak_copy(way) : fak_format("%s/%s", home, way);
}

char *bundled_plugins(void)
{
    return beside_program("plugins", PLUGIN_DIR_FROM_BIN);
}

static char *manifest_folder(void)
{
    return beside_program(SOURCE_DIR "/manifests", MANIFEST_DIR_FROM_BIN);
}

char *bundled_manifest(const char *name)
{
    FAK_AUTO char *folder = manifest_folder();
    FAK_AUTO char *path =
        fak_format("%s/%s%s", folder, name, fak_ends_with(name, ".toml") ? "" : ".toml");
    return strchr(name, '/') ? NULL : realpath(path, NULL);
}

cJSON *bundled_manifests(void)
{
    FAK_AUTO char *folder = manifest_folder();
    FAK_AUTO_JSON cJSON *files = tree_names(folder);
    cJSON *names = fak_json("[]");
    FAK_EACH (file, files)
        if (fak_ends_with(file->valuestring, ".toml"))
            fak_json_push_format(names, "%.*s", (int)(strlen(file->valuestring) - strlen(".toml")),
                                 file->valuestring);
    return names;
}
