#include "core/process/catalog.h"

#include <ctype.h>
#include <dirent.h>
#include <math.h>
#include <unistd.h>

#include "core/process/bundled.h"
#include "core/process/step.h"
#include "fakrun/display.h"
#include "fakrun/file.h"
#include "fakrun/flags.h"

#define PATH_VARIABLE "FAKRUN_PLUGIN_PATH"
#define LOAD_TIMEOUT_S 10

static const struct {
    const char *prefix, *suffix;
    int access;
} kinds[] = {
    [PLUGIN_RUNG] = {"", ".so", F_OK},
    [PLUGIN_PROGRAM] = {"fakrun-", "", X_OK},
};

bool is_plain_name(const char *name)
{
    size_t size = 0;
    while (isalnum((unsigned char)name[size]) || name[size] == '_' || (size && name[size] == '-'))
        size++;
    return size > 0 && size <= 64 && !name[size];
}

bool is_reserved_id(const char *name)
{
    return fak_equal(name, "private") || fak_equal(name, "superseded") ||
           fak_equal(name, "SHA256SUMS");
}

static void add_folders(cJSON *folders, const char *path)
{
    FAK_AUTO char *copy = fak_copy(path);
    for (char *rest = copy, *folder; (folder = strsep(&rest, ":"));) {
        FAK_AUTO char *absolute = *folder ? realpath(folder, NULL) : NULL;
        fak_json_push_unique(folders, absolute);
    }
}

struct catalog catalog_open(const cJSON *extra_folders)
{
    struct catalog catalog = {.folders = fak_json("[]")};
    FAK_EACH (folder, extra_folders)
        add_folders(catalog.folders, folder->valuestring);
    add_folders(catalog.folders, getenv(PATH_VARIABLE));
    FAK_AUTO char *inherited = fak_json_join(catalog.folders, ":");
    if (*inherited)
        setenv(PATH_VARIABLE, inherited, true);
    FAK_AUTO char *bundled = bundled_plugins();
    FAK_AUTO char *absolute = realpath(bundled, NULL);
    fak_json_push_unique(catalog.folders, absolute);
    return catalog;
}

void catalog_free(struct catalog *catalog)
{
    for (struct plugin *plugin = catalog->loaded, *next; plugin; plugin = next) {
        next = plugin->next;
        free(plugin->name);
        free(plugin->path);
        free(plugin->problem);
        free(plugin->options);
        cJSON_Delete(plugin->description);
        free(plugin);
    }
    cJSON_Delete(catalog->folders);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

cJSON *catalog_names(const struct catalog *catalog, enum plugin_kind kind)
{
    FAK_AUTO char **found = NULL;
    size_t count = 0, prefix_size = strlen(kinds[kind].prefix);
    FAK_EACH (folder, catalog->folders) {
        DIR *listing = opendir(folder->valuestring);
        for (struct dirent *file; listing && (file = readdir(listing));)
            if (fak_starts_with(file->d_name, kinds[kind].prefix) &&
                fak_ends_with(file->d_name, kinds[kind].suffix))
                *FAK_PUSH(found, count) =
                    fak_copy_bytes(file->d_name + prefix_size,
                                   strlen(file->d_name) - prefix_size - strlen(kinds[kind].suffix));
        if (listing)
            closedir(listing);
    }
    if (found)
        qsort(found, count, sizeof *found, compare_names);
    cJSON *names = fak_json("[]");
    for (size_t i = 0; found && i < count; i++) {
        fak_json_push_unique(names, is_plain_name(found[i]) ? found[i] : NULL);
        free(found[i]);
    }
    return names;
}

char *catalog_find(const struct catalog *catalog, enum plugin_kind kind, const char *name)
{
    FAK_EACH (folder, is_plain_name(name) ? catalog->folders : NULL) {
        FAK_AUTO char *path = fak_format("%s/%s%s%s", folder->valuestring, kinds[kind].prefix, name,
                                         kinds[kind].suffix);
        if (access(path, kinds[kind].access) == 0)
            return FAK_TAKE(path);
    }
    return NULL;
}

static struct fak_option *option_table(const cJSON *rows)
{
    struct fak_option *table = fak_alloc(fak_json_size(rows) + 1, sizeof *table), *option = table;
    FAK_EACH (row, rows)
        *option++ = (struct fak_option){
            .name = fak_json_text(row, "name"),
            .type = (enum fak_type)fak_json_integer(row, "type", FAK_TEXT),
            .preset = fak_json_text(row, "preset"),
            .min = fak_json_number(row, "min", -INFINITY),
            .max = fak_json_number(row, "max", 0),
            .help = fak_json_text(row, "help"),
            .choices = fak_json_text(row, "choices"),
            .optional = fak_json_true(row, "optional"),
            .list = fak_json_true(row, "list"),
            .name_only = fak_json_true(row, "name_only"),
            .min_count = (uint32_t)fak_json_integer(row, "min_count", 0),
            .max_count = (uint32_t)fak_json_integer(row, "max_count", 0),
            .spares_units = fak_json_true(row, "spares_units"),
            .shapes_workload = fak_json_true(row, "shapes_workload"),
            .builtins = fak_json_text(row, "builtins"),
            .bare_if_single = fak_json_true(row, "bare_if_single"),
            .gathers = fak_json_true(row, "gathers"),
        };
    return table;
}

const struct plugin *catalog_load(struct catalog *catalog, const char *name)
{
    for (const struct plugin *plugin = catalog->loaded; plugin; plugin = plugin->next)
        if (fak_equal(plugin->name, name))
            return plugin;
    char *path = catalog_find(catalog, PLUGIN_RUNG, name);
    if (!path)
        return NULL;
    struct plugin *plugin = fak_alloc(1, sizeof *plugin);
    *plugin = (struct plugin){.name = fak_copy(name), .path = path, .next = catalog->loaded};
    catalog->loaded = plugin;

    AUTO_STEP struct step step = step_run(&(struct step_request){
        .name = "load", .plugin = plugin, .job = fak_json("{}"), .timeout_s = LOAD_TIMEOUT_S});
    if (step.failure.reason) {
        plugin->problem = fak_format("%s.so is unusable: %s", name, step.failure.reason);
    } else {
        plugin->description = fak_json_clone(step_last(&step, "description"));
        plugin->options = option_table(fak_json_get(plugin->description, "options"));
    }
    return plugin;
}

bool plugin_has_had(const struct plugin *plugin, const char *version)
{
    const char *versions = fak_json_text(plugin->description, "versions");
    return !versions || fak_is_among(version, versions);
}

char *catalog_program_summary(const struct catalog *catalog, const char *name)
{
    const size_t largest_bytes = (size_t)64 << 20;
    const int longest = 100;
    FAK_AUTO char *path = catalog_find(catalog, PLUGIN_PROGRAM, name);
    FAK_AUTO_TEXT struct fak_text file = {0};
    const char *mark =
        path && fak_file_read(path, largest_bytes, &file, NULL) && file.size
            ? memmem(file.bytes, file.size, FAK_SUMMARY_MARK, strlen(FAK_SUMMARY_MARK))
            : NULL;
    if (!mark)
        return fak_format("see `fakrun %s --help`", name);
    FAK_AUTO char *line = fak_format("%.*s", longest, mark + strlen(FAK_SUMMARY_MARK));
    struct fak_text summary = {0};
    line[strcspn(line, "\r\n")] = '\0';
    fak_put_plain(&summary, line);
    return fak_text_take(&summary);
}
