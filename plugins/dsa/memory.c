#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "plugins/dsa/memory.h"

#define RESERVE_BYTES 1e8 /* for threads, scratch and the program itself */

enum {
    LINE_BYTES = 1024
};

/* Copies what follows `key` on the first line that starts with it. */
static bool find_line(const char *path, const char *key, char rest[LINE_BYTES])
{
    FILE *file = fopen(path, "re");
    bool found = false;
    while (file && !found && fgets(rest, LINE_BYTES, file))
        found = strncmp(rest, key, strlen(key)) == 0;
    if (file)
        fclose(file);
    if (found)
        memmove(rest, rest + strlen(key), strlen(rest) - strlen(key) + 1);
    return found;
}

static double limit_in(const char *path, const char *key)
{
    char text[LINE_BYTES];
    double value = find_line(path, key, text) ? strtod(text, NULL) : 0;
    return value > 0 ? value : INFINITY;
}

/* A container or a Slurm job is killed at the limit of its control group, or of one above it. */
static double group_limit(void)
{
    char group[LINE_BYTES], path[2 * LINE_BYTES];
    double limit = limit_in("/sys/fs/cgroup/memory/memory.limit_in_bytes", "");
    if (!find_line("/proc/self/cgroup", "0::", group))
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
