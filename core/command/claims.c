#include "core/tools/claims/claims.h"
#include "core/base/interrupt.h"
#include "core/command/commands.h"
#include "fakrun/file.h"

#define CLAIMING_MAX_BYTES ((size_t)16 << 20)

static const struct fak_usage usage = {
    .command = "fakrun claims",
    .operand = "AUTHORITY",
    .others = "DOC",
    .summary =
        "Checks that each number linked to the authority equals its entry, and that the entry's\n"
        "run still verifies. It also lists the measurements that have no link.",
    .example = "fakrun claims BENCHMARK-AUTHORITY.md README.md",
    .flags =
        (const struct fak_flag[]){
            {"run", "RUN",
             "a folder or archive that entries come from; by default beside the authority",
             .repeats = true},
            {"strict", NULL, "also fail on a measurement without a link"},
            {"json", NULL, "print the findings as JSON"},
            KEY_FLAG,
            SIZE_FLAG,
            PLUGIN_PATH_FLAG,
            {0}},
};

static void add_finding(cJSON *findings, const char *path, cJSON *facts)
{
    cJSON *finding = fak_json("{file: %s}", path);
    fak_json_merge(finding, facts);
    cJSON_Delete(facts);
    fak_json_push(findings, finding);
}

static bool check_document(struct authority *authority, const char *path, cJSON *findings,
                           char **error)
{
    FAK_AUTO_TEXT struct fak_text text = {0};
    if (!fak_file_read_text(path, CLAIMING_MAX_BYTES, &text, error))
        return false;
    FAK_AUTO char *own_path = realpath(authority->path, NULL);
    FAK_AUTO char *document = realpath(path, NULL);
    const char *slash = strrchr(authority->path, '/');
    FAK_AUTO_JSON cJSON *unlinked = NULL;
    FAK_AUTO_JSON cJSON *claims = document_claims(text.bytes, slash ? slash + 1 : authority->path,
                                                  fak_equal(own_path, document), &unlinked);
    FAK_EACH (claim, claims)
        add_finding(fak_json_edit(findings, "claims"), path, claim_check(authority, claim));
    FAK_EACH (number, unlinked)
        add_finding(fak_json_edit(findings, "unlinked"), path, fak_json_clone(number));
    return true;
}

static int conclude(const cJSON *findings, const cJSON *flags)
{
    const cJSON *claims = fak_json_get(findings, "claims"),
                *unlinked = fak_json_get(findings, "unlinked");
    size_t held = 0, failed = fak_json_true(flags, "strict") ? fak_json_size(unlinked) : 0;
    FAK_EACH (claim, claims) {
        held += fak_equal(fak_json_text(claim, "status"), "HOLDS");
        failed += fak_equal(fak_json_text(claim, "status"), "FAILS");
    }
    int exit_code = failed                         ? FAK_EXIT_FAILED
                    : held < fak_json_size(claims) ? FAK_EXIT_PENDING
                                                   : FAK_EXIT_OK;
    if (fak_json_true(flags, "json")) {
        print_json(findings);
        return exit_code;
    }
    FAK_EACH (claim, claims)
        print_line("%s:%g: %s: \"%s\" (#%s): %s", fak_json_text(claim, "file"),
                   fak_json_number(claim, "line", 0), fak_json_text(claim, "status"),
                   fak_json_text(claim, "text"), fak_json_text(claim, "anchor"),
                   fak_json_text(claim, "detail"));
    FAK_EACH (number, unlinked)
        print_line("%s:%g: UNLINKED: \"%s\"", fak_json_text(number, "file"),
                   fak_json_number(number, "line", 0), fak_json_text(number, "text"));
    summary_print_verdict(failed      ? "FAILED"
                          : exit_code ? "UNVERIFIED"
                                      : "VERIFIED",
                          "%zu of %zu links hold; measurements without a link: %zu", held,
                          fak_json_size(claims), fak_json_size(unlinked));
    return exit_code;
}

int command_claims(int argc, char **argv)
{
    int exit_code;
    FAK_AUTO_JSON cJSON *flags = fak_flags_read(&usage, argc, argv, &exit_code);
    if (!flags)
        return exit_code;
    FAK_EACH (run, fak_json_get(flags, "run"))
        if (!run_exists(usage.command, run->valuestring))
            return FAK_EXIT_USAGE;
    FAK_AUTO char *error = NULL;
    AUTO_KEY struct key *key =
        fak_json_text(flags, "key") ? key_read(fak_json_text(flags, "key"), false, &error) : NULL;
    AUTO_CATALOG struct catalog catalog = catalog_open(fak_json_get(flags, "plugin-path"));
    AUTO_AUTHORITY struct authority authority = {fak_json_text(flags, "operand"),
                                                 audit_request_of(flags, &catalog),
                                                 fak_json_get(flags, "run")};
    authority.request.key = key;
    FAK_AUTO_JSON cJSON *findings = fak_json("{claims: [], unlinked: []}");
    bool read = !error && authority_read(&authority, &error);
    FAK_EACH (path, fak_json_get(flags, "others"))
        read = read && check_document(&authority, path->valuestring, findings, &error);
    if (!read)
        return fak_complain(FAK_EXIT_USAGE, usage.command, "%s", error);
    return interrupted() ? FAK_EXIT_FAILED : conclude(findings, flags);
}
