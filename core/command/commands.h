/* Each command takes its own name as argv[0], and returns the exit code. */
#ifndef CORE_COMMAND_COMMANDS_H
#define CORE_COMMAND_COMMANDS_H

#include "core/audit/audit.h"
#include "fakrun/flags.h"

/* clang-format off */
#define PLUGIN_PATH_FLAG                                                                           \
    {"plugin-path", "DIR", "look here for plugins first; also $FAKRUN_PLUGIN_PATH", .repeats = true}
#define REPEATS_FLAG                                                                               \
    {"repeats", "N", "measure everything N times, for intervals between runs", .numeric = true}
#define MANIFEST_FLAGS                                                                             \
    {"set", "NAME=VALUE", "set one of the manifest's variables", .repeats = true},                 \
    {"profile", "NAME", "apply one of the manifest's profiles", .repeats = true},            \
    {"matrix", "NAME=A,B", "run once for each of these values of a variable", .repeats = true},    \
    REPEATS_FLAG,                                                                                  \
    PLUGIN_PATH_FLAG
#define RUN_FLAGS                                                                                  \
    {"out", "DIR", "a new or empty folder for the run; by default one under runs/"},               \
    {"resume", NULL, "continue the run in --out, or else the latest; what passed is kept"},          \
    {"max-age", "TIME", "with --resume, measure again what is older, such as 7d", .duration = true},        \
    {"deadline", "TIME", "stop measuring after this long, such as 8h", .duration = true},          \
    {"allow-pending", NULL, "exit 0, not 3, when measurements are pending"}
#define ONLY_FLAG                                                                                  \
    {"only", "IDS", "run these rungs and what they need; the rest stay pending", .repeats = true}
#define KEY_FLAG {"key", "PUBLIC.pem", "fail unless the run is signed with this key"}
#define SIZE_FLAG {"max-gib", "N", "the most that an archive may unpack to", "8", .numeric = true}
/* clang-format on */

int command_run(int argc, char **argv);
int command_demo(int argc, char **argv);
int command_submit(int argc, char **argv);
int command_fetch(int argc, char **argv);
int command_plan(int argc, char **argv);
int command_rung(int argc, char **argv);
int command_verify(int argc, char **argv);
int command_pack(int argc, char **argv);
int command_diff(int argc, char **argv);
int command_export(int argc, char **argv);
int command_claims(int argc, char **argv);
int command_plugins(int argc, char **argv);
int command_new(int argc, char **argv);

/* Tries the rung in `file`, on the evidence in the folder `run` unless that is NULL. */
int plugin_check(const char *file, const char *run);

/* The forms in which `fakrun plan` shows what a run would do. */
char *plan_as_page(const cJSON *plan, bool is_markdown);
/* A shell script that runs the battery, with the plan as its comment. */
char *plan_as_script(const cJSON *plan);

/* The forms in which `fakrun diff` shows a comparison. */
void diff_print_text(const cJSON *comparison);
void diff_print_markdown(const cJSON *comparison);

/* If the operand names a bundled manifest, it becomes that one's path. */
struct manifest_request run_request_of(cJSON *flags);
/* The folder that --out names, or else the one under runs/ that --resume continues, or NULL. */
char *run_folder_of(struct manifest_request request, struct catalog *catalog, const cJSON *flags);
/* Runs a battery under RUN_FLAGS. */
int run_battery(struct manifest_request request, struct catalog *catalog, const cJSON *flags);

/* For the commands that read a run, under SIZE_FLAG. The path is the operand. */
struct audit_request audit_request_of(const cJSON *flags, struct catalog *catalog);
bool run_exists(const char *command, const char *path); /* complains if not */
/* For a command that uses a run's figures. If it may not, this complains and gives the exit code.
 */
int audit_refusal(const char *command, const struct audit *audit);
void print_findings(const struct audit *audit);
const char *verdict_of(const struct audit *audit);
char *unchecked_remark(const struct audit *audit); /* empty, or a sentence to append to another */

int refuse_unknown_plugin(const char *command, const struct catalog *catalog, const char *name);

/* summary.c. `folder` is the run's as the user knows it, or "" for an archive. */
void summary_print(const struct record *record, const cJSON *final_check, const char *folder);
void summary_print_verdict(const char *verdict, const char *format, ...) FAK_PRINTF(2);

/* print.c */
void print_line(const char *format, ...) FAK_PRINTF(1);
void print_padded(const char *text, int width, bool to_the_right);
/* One of a result's tables, or of metric_tables_of. It may lack its title and headings. */
void print_table(const cJSON *table);
void print_json(const cJSON *json);

/* rung_manifest.c. `names` has the flag of each of the plugin's options. What may be secret goes
 * into `settings`, as for --set. NULL after a complaint. */
char *manifest_for(const struct plugin *plugin, const cJSON *flags, const cJSON *names,
                   cJSON *settings);

#endif
