#include "fakrun/footprint.h"

#include <dirent.h>
#include <time.h>
#include <unistd.h>

#include "fakrun/clock.h"
#include "fakrun/file.h"

enum { /* fields of /proc/PID/stat, counted from the one after the name */
    PARENT = 1,
    USER_TICKS = 11,
    SYSTEM_TICKS,
    REAPED_USER_TICKS,
    REAPED_SYSTEM_TICKS,
    FIELD_COUNT,
};

struct task {
    pid_t pid;
    double fields[FIELD_COUNT];
};

struct sums {
    double cpu_ns, resident_bytes, peak_bytes;
};

static char *read_proc(pid_t pid, const char *file)
{
    FAK_AUTO char *path = fak_format("/proc/%d/%s", (int)pid, file);
    struct fak_text text = {0};
    fak_file_read(path, 1 << 16, &text, NULL);
    return fak_text_take(&text);
}

static struct task read_task(pid_t pid)
{
    struct task task = {pid};
    FAK_AUTO char *stat = read_proc(pid, "stat");
    const char *at = strrchr(stat, ')');
    for (size_t i = 0; at && i < FIELD_COUNT && (at = strchr(at + 1, ' ')); i++)
        task.fields[i] = (double)strtoll(at, NULL, 10);
    return task;
}

static double bytes_in(const char *status, const char *key)
{
    const char *line = strstr(status, key);
    return line ? 1024.0 * (double)strtoll(line + strlen(key), NULL, 10) : 0;
}

static void add_task(struct sums *sums, const struct task *task)
{
    const double tick_ns = (double)FAK_NS_PER_S / (double)sysconf(_SC_CLK_TCK),
                 *fields = task->fields;
    FAK_AUTO char *status = read_proc(task->pid, "status");
    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid(task->pid, &clock) == 0 && clock_gettime(clock, &used) == 0)
        sums->cpu_ns += (double)(used.tv_sec * FAK_NS_PER_S + used.tv_nsec);
    else
        sums->cpu_ns += (fields[USER_TICKS] + fields[SYSTEM_TICKS]) * tick_ns;
    sums->cpu_ns += (fields[REAPED_USER_TICKS] + fields[REAPED_SYSTEM_TICKS]) * tick_ns;
    double resident = bytes_in(status, "VmRSS:"), peak = bytes_in(status, "VmHWM:");
    sums->resident_bytes += resident;
    sums->peak_bytes += peak > resident ? peak : resident;
}

static void add_descendants(struct sums *sums, const struct task *tasks, size_t count, pid_t parent)
{
    for (size_t i = 0; i < count; i++) {
        if ((pid_t)tasks[i].fields[PARENT] != parent)
            continue;
        add_task(sums, &tasks[i]);
        add_descendants(sums, tasks, count, tasks[i].pid);
    }
}

cJSON *fak_footprint(const struct fak_arm *arm)
{
    DIR *listing = FAK_HAS(arm, supervisor) && arm->supervisor ? opendir("/proc") : NULL;
    if (!listing)
        return NULL;
    FAK_AUTO struct task *tasks = NULL;
    size_t count = 0;
    for (struct dirent *entry; (entry = readdir(listing));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0)
            *FAK_PUSH(tasks, count) = read_task(pid);
    }
    closedir(listing);
    struct sums sums = {0};
    add_descendants(&sums, tasks, count, (pid_t)arm->supervisor);
    return fak_json("{cpu_ns: %g, resident_bytes: %g, peak_bytes: %g}", sums.cpu_ns,
                    sums.resident_bytes, sums.peak_bytes);
}
