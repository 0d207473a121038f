#include "core/process/bundled.h"

#include <unistd.h>

#include "core/base/tree.h"
#include "core/process/process.h"
#include "fakrun/display.h"

static char *from_program(const char *way)
{
    FAK_AUTO char *home = program_self();
    *strrchr(home, '/') = '\0';
    return *way == '/' ? fak_copy(way) : fak_format("%s/%s", home, way);
}

static bool is_in_build_tree(void)
{
    FAK_AUTO char *mark = from_program("config.status");
    return access(mark, F_OK) == 0;
}

static char *beside_program(const char *in_build_tree, const char *installed)
{
    return from_program(is_in_build_tree() ? in_build_tree : installed);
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

static char *word_for_make(const char *way)
{
    FAK_AUTO char *path = from_program(way);
    FAK_AUTO char *plain = realpath(path, NULL);
    struct fak_text word = {0};
    fak_put_shell(&word, fak_or(plain, path));
    fak_text_replace(&word, "$", "$$");
    return fak_text_take(&word);
}

char *bundled_sdk_settings(void)
{
    if (!is_in_build_tree()) {
        FAK_AUTO char *folder = word_for_make(PLUGIN_DIR_FROM_BIN "/../pkgconfig");
        return fak_format("PKG_CONFIG = PKG_CONFIG_PATH=\"$$PKG_CONFIG_PATH\":%s pkg-config\n"
                          "SDK_FLAGS ?= $(shell $(PKG_CONFIG) --cflags fakrun)\n"
                          "SDK_LIBS ?= $(shell $(PKG_CONFIG) --libs fakrun)",
                          folder);
    }
    FAK_AUTO char *headers = word_for_make(SOURCE_DIR "/sdk");
    FAK_AUTO char *library = word_for_make("sdk/libfakrun.a");
    return fak_format("NEEDS = libcjson libcurl libevent libcrypto\n"
                      "SDK_FLAGS ?= -I%s -fPIC -fvisibility=hidden -ffp-contract=off "
                      "$(shell pkg-config --cflags $(NEEDS))\n"
                      "SDK_LIBS ?= %s $(shell pkg-config --libs $(NEEDS)) -lm -pthread",
                      headers, library);
}
