#include "plugins/sweep/diagnosis/diagnosis.h"

#include <math.h>
#include <stdio.h>

#include "fakrun/clock.h"
#include "fakrun/display.h"

struct diagnosis diagnosis_of(const struct fak_verify *host, const struct point_samples *samples)
{
    struct diagnosis diagnosis = {samples, fak_json_number(samples->facts, "started_s", 0),
                                  progress_of(host, samples)};
    diagnosis.servers = servers_of(host, samples, &diagnosis.progress);
    diagnosis.energy = energy_of(host, samples, &diagnosis.progress);
    return diagnosis;
}

void diagnosis_free(struct diagnosis *diagnosis)
{
    progress_free(&diagnosis->progress);
    servers_free(&diagnosis->servers);
    free(diagnosis->energy.in_second);
    free(diagnosis->energy.withheld);
}

char *diagnosis_time(const struct diagnosis *diagnosis, double seconds)
{
    double tenths = round((diagnosis->start_s + seconds) * 10);
    struct fak_date date = fak_date_of(floor(tenths / 10));
    return diagnosis->start_s > 0 && *date.text
               ? fak_format("%.8s.%.0f", date.text + strlen("2026-01-01T"), fmod(tenths, 10))
               : fak_format("%.1f s", seconds);
}

struct fak_figure cell_of(double value)
{
    return isnan(value) ? (struct fak_figure){""} : fak_figure(value);
}

struct fak_figure percent_cell_of(double share)
{
    struct fak_figure cell = {""};
    if (isfinite(share))
        snprintf(cell.text, sizeof cell.text, "%.1f", fmin(100 * share, 1e30));
    return cell;
}

static cJSON *row_of(const char *const *cells)
{
    cJSON *row = fak_json("[]");
    for (; *cells; cells++)
        fak_json_push(row, fak_json("%s", *cells));
    return row;
}

void tables_add(cJSON *tables, const char *title, const char *const *headings,
                const char *const *cells)
{
    if (!fak_json_get(tables, title))
        fak_json_set(tables, title, fak_json("[%p]", row_of(headings)));
    fak_json_push(fak_json_edit(tables, title), row_of(cells));
}

void tables_report(const struct fak_verify *host, const cJSON *tables)
{
    FAK_EACH (table, tables) {
        FAK_EACH (row, table) {
            FAK_AUTO const char **cells = fak_json_argv(row);
            if (row == table->child)
                host->details(table->string, cells);
            else
                host->row(cells);
        }
    }
}

static void report_stalls(struct frame *frame, const struct diagnosis *diagnosis)
{
    const struct progress *progress = &diagnosis->progress;
    struct stall longest = {0};
    double total_s = 0;
    for (size_t i = 0; i < progress->stall_count; i++) {
        struct stall stall = progress->stalls[i];
        total_s += stall.to_s - stall.from_s;
        longest = stall.to_s - stall.from_s > longest.to_s - longest.from_s ? stall : longest;
    }
    figures_put(frame,
                (struct fak_metric){.name = "stalled_time", .unit = "s", .better = FAK_LOWER}, NULL,
                (struct fak_statistic){{total_s, NAN, NAN}});
    FAK_AUTO char *when = diagnosis_time(diagnosis, longest.from_s);
    FAK_AUTO char *which = progress->stall_count > 1
                               ? fak_format("%zu stalls. In the longest,", progress->stall_count)
                               : fak_copy("a stall:");
    if (progress->stall_count)
        note_on(frame, "there %s %s no reply got a token for %.1f s, from %s%s",
                progress->stall_count > 1 ? "were" : "was", which, longest.to_s - longest.from_s,
                when, diagnosis->start_s > 0 ? " UTC" : "");
}

void diagnosis_report(struct frame frame, const struct point_samples *samples,
                      const struct curve_point *point, cJSON *tables)
{
    if (!samples->ok)
        return;
    AUTO_DIAGNOSIS struct diagnosis diagnosis = diagnosis_of(frame.host, samples);
    energy_report(&frame, &diagnosis.energy, point);
    frame.acceptance = NULL;
    report_stalls(&frame, &diagnosis);
    timeline_draw(&frame, &diagnosis);
    slowest_list(&diagnosis, tables);
    ledger_report(&frame, &diagnosis, tables);
    ranks_report(&frame, &diagnosis.servers, tables);
}
