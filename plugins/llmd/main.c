#include <stdio.h>
#include <unistd.h>

#include "fakrun/display.h"
#include "fakrun/file.h"
#include "fakrun/flags.h"
#include "plugins/llmd/llmd.h"

/* clang-format off */
#define ENTRY_FLAG {"entry", "NAME", "the master file's entry, if it has several for llm-d"}
#define DEPLOYMENT_FLAGS                                                                           \
    {"master", "FILE", "a master config, for the topology, the model, the image and the arms"},    \
    ENTRY_FLAG,                                                                                    \
    {"item", "N", "that entry's Nth arm; by default the recipe's", .numeric = true},               \
    {"prefill-nodes", "N", "by default the master's, or 1", .numeric = true},                      \
    {"decode-nodes", "N", "by default the master's, or 1", .numeric = true},                       \
    {"gpus-per-node", "N", "by default the master's, or 8", .numeric = true},                      \
    {"load-balancing", "MODE", "per-rank or hybrid, for both roles; by default the recipe's"},     \
    {"model", "NAME", "the name that is served"},                                                  \
    {"image", "IMAGE", "the container's image"}
#define START_FLAGS                                                                                \
    {"weights", "DIR", "the model's folder; by default its name"},                                 \
    {"load-timeout", "S", "how long vLLM may take to load it; by default 5400", .numeric = true},  \
    {"runtime", "KIND", "bare, docker or pyxis; sim for a rehearsal; cpu for vLLM's CPU build "    \
                        "behind vllm-router, or cpu-replicas for that without the KV transfer",    \
     "bare"}
#define JSON_FLAG {"json", NULL, "print it as JSON"}
/* clang-format on */

FAK_PRINTF(1) static void print_plain(const char *format, ...)
{
    FAK_FORMATTED(text, format);
    FAK_AUTO_TEXT struct fak_text line = {0};
    fak_put_plain(&line, text);
    puts(fak_text_string(&line));
}

static int print_json(const cJSON *json)
{
    FAK_AUTO char *text = fak_json_pretty(json);
    return fputs(text, stdout) < 0;
}

static void print_process(const cJSON *process)
{
    FAK_AUTO_TEXT struct fak_text line = {0};
    FAK_EACH (variable, fak_json_get(process, "env")) {
        fak_put_shell(&line, variable->valuestring);
        print_plain("    %s=%s \\", variable->string, line.bytes);
        fak_text_cut(&line, 0);
    }
    FAK_EACH (word, fak_json_get(process, "argv")) {
        fak_text_put(&line, " ");
        fak_put_shell(&line, word->valuestring);
    }
    print_plain("   %s", line.bytes);
}

static int command_plan(const struct deployment *deployment, char **error)
{
    FAK_AUTO_JSON cJSON *plan = plan_on_paper(deployment, error);
    if (!plan || fak_json_true(deployment->settings, "json"))
        return plan ? print_json(plan) : FAK_EXIT_USAGE;
    printf("%d nodes, %g GPUs\n", deployment->nodes, fak_json_number(plan, "gpus", 0));
    FAK_EACH (arm, fak_json_get(plan, "arms")) {
        FAK_AUTO char *text = fak_json_compact(arm);
        printf("arm: %s\n", text);
    }
    FAK_EACH (node, fak_json_get(plan, "nodes")) {
        printf("\n%s: %s, %s\n", fak_json_words(node, "host"), fak_json_words(node, "role"),
               fak_json_words(node, "kv_role"));
        FAK_EACH (process, fak_json_get(node, "processes")) {
            printf("  %s, ready at %s\n", fak_json_words(process, "name"),
                   fak_or(fak_json_text(process, "ready"), "once"));
            print_process(process);
        }
    }
    FAK_EACH (file, fak_json_get(plan, "files")) {
        printf("\nFILES/%s\n", file->string);
        print_json(file);
    }
    return FAK_EXIT_OK;
}

static int command_lint(const struct deployment *deployment, char **error)
{
    const cJSON *references = fak_json_get(deployment->settings, "reference");
    FAK_AUTO_JSON cJSON *plan = references ? plan_on_paper(deployment, error) : NULL;
    FAK_AUTO_JSON cJSON *differences =
        references && !plan ? NULL : reference_differences(plan, references, error);
    if (!differences)
        return FAK_EXIT_USAGE;
    FAK_AUTO_JSON cJSON *findings = lint(deployment);
    int exit_code = lint_blocker(findings, fak_json_true(deployment->settings, "strict"))
                        ? FAK_EXIT_FAILED
                        : FAK_EXIT_OK;
    if (fak_json_true(deployment->settings, "json")) {
        FAK_AUTO_JSON cJSON *report =
            fak_json("{findings: %p, differences: %p}", FAK_TAKE(findings), FAK_TAKE(differences));
        print_json(report);
        return exit_code;
    }
    FAK_EACH (finding, findings) {
        FAK_AUTO char *text = finding_text(finding);
        print_plain("%s", text);
    }
    FAK_EACH (item, differences)
        print_plain("%s %s: %s here, %s in the reference", fak_json_words(item, "role"),
                    fak_json_words(item, "name"), fak_or(fak_json_text(item, "ours"), "unset"),
                    fak_or(fak_json_text(item, "theirs"), "unset"));
    printf("%zu finding%s\n", fak_json_size(findings), fak_json_size(findings) == 1 ? "" : "s");
    return exit_code;
}

static int command_import(const struct deployment *deployment, char **error)
{
    FAK_AUTO char *text = manifest_of(deployment, error);
    const char *path = fak_json_text(deployment->settings, "out");
    if (text && path && access(path, F_OK) == 0) {
        fak_fail(error, "%s exists; remove it, or choose another name", path);
        return FAK_EXIT_USAGE;
    }
    if (text && !path)
        fputs(text, stdout);
    return text && (!path || fak_file_write(path, text, strlen(text), error)) ? FAK_EXIT_OK
                                                                              : FAK_EXIT_USAGE;
}

static int command_serve(const struct deployment *deployment, char **error)
{
    *error = *deployment->model ? runtime_objection(deployment->settings, deployment->image)
                                : fak_copy("give --model, or a --master that has it");
    return *error ? FAK_EXIT_USAGE : serve(deployment);
}

static const struct command {
    int (*main)(const struct deployment *deployment, char **error);
    struct fak_usage usage;
} commands[] = {
    {command_plan,
     {.command = "fakrun llmd plan",
      .operand = "RECIPE",
      .summary = "Prints each node's commands, environment and files.",
      .example = "fakrun llmd plan recipe.yaml --prefill-nodes 2 --decode-nodes 2 --model "
                 "zai-org/GLM-5.2-FP8",
      .flags = (const struct fak_flag[]){DEPLOYMENT_FLAGS, START_FLAGS, JSON_FLAG, {0}}}},
    {command_lint,
     {.command = "fakrun llmd lint",
      .operand = "RECIPE",
      .summary = "Finds a recipe's mistakes before they cost GPUs.",
      .example = "fakrun llmd lint recipe.yaml --master nvidia-master.yaml --strict",
      .flags =
          (const struct fak_flag[]){
              DEPLOYMENT_FLAGS,
              {"strict", NULL, "exit 1 for warnings too"},
              {"waive", "RULE=REASON", "accept that rule's findings", .repeats = true},
              {"reference", "FILE", "also list differences from llm-d's Kubernetes manifests",
               .repeats = true},
              JSON_FLAG,
              {0}}}},
    {command_import,
     {.command = "fakrun llmd import",
      .operand = "MASTER",
      .summary = "Turns an entry of a master config into a manifest.",
      .example = "fakrun llmd import nvidia-master.yaml --recipes recipes -o battery.toml",
      .flags =
          (const struct fak_flag[]){
              ENTRY_FLAG,
              {"recipes", "DIR", "where its recipes are; by default beside it"},
              {"out", "FILE", "in place of standard output", .letter = 'o'},
              {0}}}},
    {command_serve,
     {.command = "fakrun llmd serve",
      .operand = "RECIPE",
      .summary = "Starts one node's processes in readiness order, and watches them.",
      .example =
          "fakrun llmd serve recipe.yaml --rank 0 --hosts node1,node2 --model zai-org/GLM-5.2-FP8",
      .flags =
          (const struct fak_flag[]){
              {"rank", "N", "this node's place in --hosts, from 0", .required = true,
               .numeric = true},
              {"hosts", "LIST", "every node, prefill's first, with commas between",
               .required = true},
              DEPLOYMENT_FLAGS,
              START_FLAGS,
              {"vllm", "PROGRAM", "by default vllm"},
              {"files-dir", "DIR",
               "for the router's files; by default in the run's folder, or else in TMPDIR"},
              {"router-dir", "DIR", "holds epp, pd-sidecar and envoy"},
              {"mount", "FROM:TO", "one more for the containers", .repeats = true},
              {"base-port", "N", "use ports from here on, so that nodes can share a machine",
               .numeric = true},
              {0}}}},
};

static int run(const struct command *command, int argc, char **argv)
{
    int exit_code = FAK_EXIT_USAGE;
    FAK_AUTO_JSON cJSON *flags = fak_flags_read(&command->usage, argc, argv, &exit_code);
    if (!flags)
        return exit_code;
    const char *file = fak_json_text(flags, "operand");
    FAK_AUTO char *error = NULL;
    AUTO_DEPLOYMENT struct deployment deployment = {flags};
    bool loaded = command->main == command_import
                      ? master_load(&deployment, file, fak_json_text(flags, "entry"), &error)
                      : deployment_load(&deployment, file, flags, &error);
    exit_code = loaded ? command->main(&deployment, &error) : FAK_EXIT_USAGE;
    return error ? fak_complain(exit_code, command->usage.command, "%s", error) : exit_code;
}

FAK_PROGRAM_SUMMARY("plan, lint, import or serve an llm-d recipe");

int main(int argc, char **argv)
{
    const char *word = argc > 1 ? argv[1] : "";
    for (size_t i = 0; i < FAK_COUNT(commands); i++)
        if (fak_equal(word, strrchr(commands[i].usage.command, ' ') + 1))
            return fak_end_output(commands[i].usage.command, run(&commands[i], argc - 1, argv + 1));
    bool asked = fak_equal(word, "--help") || fak_equal(word, "-h");
    FILE *stream = asked ? stdout : stderr;
    fputs("Usage: fakrun llmd COMMAND [OPTION]...\n\n"
          "Plans, checks and starts a prefill/decode deployment of vLLM behind llm-d.\n\n",
          stream);
    for (size_t i = 0; i < FAK_COUNT(commands); i++)
        fprintf(stream, "  %-18s %-6s  %s\n", commands[i].usage.command, commands[i].usage.operand,
                commands[i].usage.summary);
    fprintf(stream, "\nEach takes --help.\n\nExample: %s\n", commands[0].usage.example);
    return asked ? FAK_EXIT_OK : FAK_EXIT_USAGE;
}
