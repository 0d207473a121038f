#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "plugins/dsa/memory.h"

#define RESERVE_BYTES 1e8 /* for threads, scratch and the program itself */

enum {
    LINE_BYTES = 1024
};

/* What follows `key` on the first line that starts with it, inside `line`; or NULL. */
static char *find_line(const char *path, const char *key, char line[LINE_BYTES])
{
    FILE *file = fopen(path, "re");
    char *rest = NULL;
    while (file && !rest && fgets(line, LINE_BYTES, file))
        rest = strncmp(line, key, strlen(key)) == 0 ? line + strlen(key) : NULL;
    if (file)
        fclose(file);
    return rest;
}

static double limit_in(const char *path, const char *key)
{
    char line[LINE_BYTES], *text = find_line(path, key, line);
    double value = text ? strtod(text, NULL) : 0;
    return value > 0 ? value : INFINITY;
}

/* A container or a Slurm job is killed at the limit of its control group, or of one above it. */
static double group_limit(void)
{
    char line[LINE_BYTES], path[2 * LINE_BYTES];
    double limit = limit_in("/sys/fs/cgroup/memory/memory.limit_in_bytes", "");
    char *group = find_line("/proc/self/cgroup", "0::", line);
    if (!group)
        return limit;
    for (char *end = group + strcspn(group, "\n"); end; end = strrchr(group, '/')) {
        *end = '\0';
        snprintf(path, sizeof path, "/sys/fs/cgroup%s/memory.max", group);
        limit = fmin(limit, limit_in(path, ""));
    }
    return limit;
}

double host_bytes(void)
{
    struct rlimit space = {RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &space);
    double mapped = 1024 * limit_in("/proc/self/status", "VmSize:");
    double unmapped = (double)space.rlim_cur - (isfinite(mapped) ? mapped : 0);
    return fmax(
        0, fmin(fmin(1024 * limit_in("/proc/meminfo", "MemAvailable:"), group_limit()), unmapped) -
               RESERVE_BYTES);
}
