#include "core/bundled.h"

#include <sys/stat.h>
#include <unistd.h>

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

char *bundled_manifest(const char *name)
{
    struct stat file;
    if (strchr(name, '/') || (stat(name, &file) == 0 && !S_ISDIR(file.st_mode)))
        return NULL;
    FAK_AUTO char *folder = beside_program(SOURCE_DIR "/manifests", MANIFEST_DIR_FROM_BIN);
    FAK_AUTO char *path =
        fak_format("%s/%s%s", folder, name, fak_ends_with(name, ".toml") ? "" : ".toml");
    return realpath(path, NULL);
}
