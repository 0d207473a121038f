/* The launcher, and its [slurm] table. */
#include "core/launch/slurm/slurm.h"

#include <ctype.h>
#include <math.h>
#include <unistd.h>

#define MOST_NOTICE_S 120

static const struct fak_option slurm_keys[] = {
    {.name = "account", .type = FAK_TEXT, .optional = true},
    {.name = "partition", .type = FAK_TEXT, .optional = true},
    {.name = "nodes", .type = FAK_INT, .preset = "1", .min = 1, .max = MOST_NODES},
    {.name = "gpus_per_node", .type = FAK_INT, .preset = "0", .max = 1024},
    {.name = "time", .type = FAK_TEXT, .optional = true},
    {.name = "exclusive", .type = FAK_BOOL, .preset = "true"},
    {.name = "container", .type = FAK_TEXT, .optional = true},
    {.name = "mounts", .type = FAK_TEXT, .optional = true, .list = true},
    {.name = "sbatch_args", .type = FAK_TEXT, .optional = true, .list = true},
    {0},
};

double slurm_time_s(const char *text)
{
    static const double units[2][3][3] = {{{60}, {60, 1}, {3600, 60, 1}},
                                          {{3600}, {3600, 60}, {3600, 60, 1}}};
    double days = 0, parts[3] = {0};
    bool has_days = false;
    for (size_t count = 0; count < 3 && isdigit((unsigned char)*text);) {
        char *end;
        double number = (double)strtoul(text, &end, 10);
        text = end + 1;
        if (*end == '-' && !count && !has_days) {
            days = number;
            has_days = true;
            continue;
        }
        parts[count++] = number;
        const double *unit = units[has_days][count - 1];
        double seconds =
            86400 * days + parts[0] * unit[0] + parts[1] * unit[1] + parts[2] * unit[2];
        if (*end != ':')
            return !*end && seconds > 0 && seconds < 1e9 ? seconds : NAN;
    }
    return NAN;
}

double slurm_notice_s(double limit_s)
{
    return fmin(limit_s / 20, MOST_NOTICE_S);
}

FAK_PRINTF(3)
static void refuse(const struct launch_settings *settings, const char *key, const char *format, ...)
{
    FAK_FORMATTED(text, format);
    const struct node *table = settings->source, *value = node_get(table, key);
    mistake(settings->mistakes,
            value   ? value->at
            : table ? table->at
                    : (struct place){0},
            "%s", text);
}

static void check(const struct launch_settings *settings)
{
    const char *time = fak_json_text(settings->values, "time");
    if (time && !strstr(time, "${") && isnan(slurm_time_s(time)))
        refuse(settings, "time",
               "[slurm]: write \"time\" as Slurm does, such as \"08:00:00\" or \"1-12:00:00\"");
}

static const char *misfit(const struct launch_settings *settings, const cJSON *service)
{
    int64_t nodes = fak_json_integer(service, "nodes", 0);
    return nodes > fak_json_integer(settings->values, "nodes", nodes)
               ? "takes more nodes than [slurm] asks for; raise its \"nodes\""
               : NULL;
}

static void check_job(const struct submission *submission)
{
    const struct launch_settings *settings = submission->settings;
    for (const char *const *key = FAK_LIST("account", "partition", "time"); *key; key++)
        if (fak_is_empty(fak_json_text(settings->values, *key)))
            refuse(settings, *key, "a job needs \"%s\" under [slurm]; give it a value", *key);
    FAK_EACH (argument, fak_json_get(settings->values, "sbatch_args"))
        if (fak_starts_with(argument->valuestring, "--time=") ||
            fak_equal(argument->valuestring, "--time") ||
            fak_starts_with(argument->valuestring, "-t"))
            refuse(settings, "sbatch_args",
                   "[slurm]: give the limit as \"time\", which the plan is held against");
    const char *image = fak_json_words(settings->values, "container");
    FAK_AUTO char *file =
        *image == '.' ? fak_format("%s/%s", submission->manifest_folder, image) : fak_copy(image);
    if (*file == '/' && access(file, R_OK) != 0)
        refuse(settings, "container", "[slurm]: the image %s can't be read; import it first", file);
    double limit_s = slurm_time_s(fak_json_words(settings->values, "time"));
    if (submission->expected_s > limit_s - slurm_notice_s(limit_s) &&
        submission->deadline_s > limit_s)
        refuse(settings, "time",
               "this plan takes at least %.2f hours, and [slurm]'s time is %.2f; raise it, run a "
               "part with --only, or give a --deadline within it and --resume later",
               submission->expected_s / 3600, limit_s / 3600);
}

const struct launcher slurm_launcher = {
    .name = "slurm",
    .keys = slurm_keys,
    .service_key = "nodes",
    .inherited = FAK_LIST("container", "mounts"),
    .check = check,
    .misfit = misfit,
    .bind = slurm_bind_hosts,
    .start = ranks_start,
    .alive = service_is_alive,
    .stop = service_stop,
    .finish = ranks_finish,
    .news_s = 3,
    .check_job = check_job,
    .submit = slurm_submit,
    .agent_argument = RANK_ARGUMENT,
    .agent = rank_main,
};
