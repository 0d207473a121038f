#include <errno.h>
#include <sys/stat.h>

#include "core/command/commands.h"
#include "core/process/bundled.h"
#include "fakrun/embed.h"
#include "fakrun/file.h"

FAK_EMBED(scaffold_rung, "core/tools/scaffold/rung.c.txt");
FAK_EMBED(scaffold_makefile, "core/tools/scaffold/Makefile.txt");
FAK_EMBED(scaffold_test, "core/tools/scaffold/test.sh.txt");
FAK_EMBED(scaffold_manifest, "core/tools/scaffold/manifest.toml.txt");
FAK_EMBED(endpoint_rung, "core/tools/scaffold/endpoint/rung.c.txt");
FAK_EMBED(endpoint_makefile, "core/tools/scaffold/endpoint/Makefile.txt");
FAK_EMBED(endpoint_manifest, "core/tools/scaffold/endpoint/manifest.toml.txt");
FAK_EMBED(scaffold_header, "sdk/fakrun/rung.h");

static const struct fak_usage usage = {
    .command = "fakrun new",
    .operand = "NAME",
    .summary = "Writes the folder NAME, with a working rung, its Makefile, a test and a manifest.",
    .example = "fakrun new my-rung --endpoint && make -C my-rung test",
    .flags =
        (const struct fak_flag[]){
            {"endpoint", NULL,
             "start from a rung that sends requests to a server, and links the SDK"},
            {0}},
};

static bool write_file(const char *name, const char *file, const char *template, char **error)
{
    FAK_AUTO char *path = fak_format("%s/%s", name, file);
    FAK_AUTO_TEXT struct fak_text text = {0};
    fak_text_put(&text, template);
    fak_text_replace(&text, "@NAME@", name);
    FAK_AUTO char *sdk = bundled_sdk_settings();
    fak_text_replace(&text, "@SDK@", sdk);
    return fak_make_parents(path, error) && fak_file_write(path, text.bytes, text.size, error);
}

int command_new(int argc, char **argv)
{
    int exit_code;
    FAK_AUTO_JSON cJSON *flags = fak_flags_read(&usage, argc, argv, &exit_code);
    if (!flags)
        return exit_code;
    const char *name = fak_json_words(flags, "operand");
    if (!is_plain_name(name) || is_reserved_id(name))
        return fak_complain(FAK_EXIT_USAGE, usage.command,
                            "\"%s\" can't name a rung; choose up to 64 letters, digits, - and _ "
                            "that name no file of a run",
                            name);
    if (mkdir(name, 0777) != 0)
        return fak_complain(errno == EEXIST ? FAK_EXIT_USAGE : FAK_EXIT_FAILED, usage.command,
                            "can't make ./%s: %s; choose another name or folder", name,
                            strerror(errno));
    FAK_AUTO char *manifest = fak_format("%s.toml", name);
    FAK_AUTO char *error = NULL;
    bool sends = fak_json_true(flags, "endpoint");
    if (!write_file(name, "rung.c", sends ? endpoint_rung : scaffold_rung, &error) ||
        !write_file(name, "Makefile", sends ? endpoint_makefile : scaffold_makefile, &error) ||
        !write_file(name, "test.sh", scaffold_test, &error) ||
        !write_file(name, manifest, sends ? endpoint_manifest : scaffold_manifest, &error) ||
        (!sends && !write_file(name, "fakrun/rung.h", scaffold_header, &error)))
        return fak_complain(FAK_EXIT_FAILED, usage.command, "%s", error);
    print_line("Wrote ./%s. Next: cd %s && make && fakrun %s --plugin-path .", name, name,
               manifest);
    return FAK_EXIT_OK;
}
