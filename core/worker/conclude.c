/* The tables of the steps that read sealed evidence: verify, emit and rows. */
#include <math.h>
#include <stdio.h>

#include "core/record/record.h"
#include "core/worker/worker.h"
#include "fakrun/digest.h"
#include "fakrun/file.h"

static const char *class_name(enum fak_evidence evidence)
{
    static const char *const names[] = {[FAK_LIVE] = "live",
                                        [FAK_PLAN] = "plan",
                                        [FAK_SIMULATED] = "simulated",
                                        [FAK_FLOOR] = "floor",
                                        [FAK_KERNEL] = "kernel"};
    if ((size_t)evidence >= FAK_COUNT(names))
        worker_abandon("the plugin named an evidence class that this fakrun does not know");
    return names[evidence];
}

static bool check(const char *id, bool ok, const char *format, ...)
{
    FAK_FORMATTED(detail, format);
    worker_send("check", fak_json("{id: %s, ok: %i, detail: %s}", fak_or(id, "?"), ok, detail));
    return ok;
}

static double to_digits(double value, int count)
{
    char digits[32];
    snprintf(digits, sizeof digits, "%.*g", count, value);
    return value == floor(value) ? value : strtod(digits, NULL);
}

/* Twelve digits are more than any measurement has, and fewer than two maths libraries differ in. */
static double rounded(double value)
{
    return to_digits(value, 12);
}

static void metric(const struct fak_metric *theirs)
{
    struct fak_metric m;
    copy_sized(&m, sizeof m, theirs, theirs->size);
    if (fak_is_empty(m.name))
        worker_abandon("the plugin reported a metric without a name");
    cJSON *labels = fak_json("{}");
    for (const char *const *label = m.labels; label && label[0] && label[1]; label += 2)
        fak_json_set(labels, label[0], fak_json("%s", label[1]));
    const char *better = m.better == FAK_LOWER ? "lower" : m.better == FAK_HIGHER ? "higher" : NULL;
    worker_send(
        "metric",
        fak_json(
            "{name: %s, labels: %p, value: %g, unit: %s, ci95?: %p, n?: %g, "
            "better?: %s, headline?: %p, evidence?: %s, quotable?: %p, "
            "lower_bound?: %p, needs_longer?: %g, measured_in?: %s}",
            m.name, labels, rounded(m.value), fak_or(m.unit, ""),
            m.has_ci95 ? fak_json("[%g, %g]", rounded(m.ci95_low), rounded(m.ci95_high)) : NULL,
            m.n ? (double)m.n : NAN, better, m.headline ? fak_json("true") : NULL,
            class_name(m.evidence), m.unquotable || m.is_lower_bound ? fak_json("false") : NULL,
            m.is_lower_bound ? fak_json("true") : NULL, m.needs_longer > 0 ? m.needs_longer : NAN,
            m.measured_in));
}

static void chart(const struct fak_chart *theirs)
{
    struct fak_chart c;
    copy_sized(&c, sizeof c, theirs, theirs->size);
    if (c.kind == FAK_TIMELINE) {
        worker_send("drawing", fak_json("{title: %s, kind: 'timeline', start_s: %g, step_s: %g, "
                                        "evidence?: %s, points: []}",
                                        fak_or(c.title, ""), c.start_s, c.step_s > 0 ? c.step_s : 1,
                                        class_name(c.evidence)));
        return;
    }
    worker_send("drawing", fak_json("{title: %s, kind: %s, x_title?: %s, y_title?: %s, log_x?: %p, "
                                    "log_y?: %p, tight_y?: %p, evidence?: %s, points: []}",
                                    fak_or(c.title, ""), c.kind == FAK_BARS ? "bars" : "lines",
                                    c.x_title, c.y_title, c.log_x ? fak_json("true") : NULL,
                                    c.log_y ? fak_json("true") : NULL,
                                    c.tight_y && c.kind != FAK_BARS ? fak_json("true") : NULL,
                                    class_name(c.evidence)));
}

static cJSON *coordinate(double value, double low, double high)
{
    return low < high && isfinite(high - low)
               ? fak_json("[%g, %g, %g]", rounded(value), rounded(low), rounded(high))
               : fak_json("[%g]", rounded(value));
}

static void plot(const struct fak_point *theirs)
{
    struct fak_point p;
    copy_sized(&p, sizeof p, theirs, theirs->size);
    if (isfinite(p.x + p.y))
        worker_send("drawing",
                    fak_json("{series?: %s, label?: %s, x: %p, y: %p, in_background?: %p}",
                             p.series, p.label, coordinate(p.x, p.x_low, p.x_high),
                             coordinate(p.y, p.y_low, p.y_high),
                             p.in_background ? fak_json("true") : NULL));
}

static void line(const char *panel, const char *series, const double *values, size_t count)
{
    cJSON *list = fak_json("[]");
    for (size_t i = 0; i < count; i++)
        fak_json_push(list, fak_json("%g", isfinite(values[i]) ? to_digits(values[i], 4) : NAN));
    worker_send("drawing",
                fak_json("{panel: %s, series?: %s, values: %p}", fak_or(panel, ""), series, list));
}

static void mark(const char *label, double from_s, double to_s)
{
    if (isfinite(from_s + to_s))
        worker_send("drawing", fak_json("{label: %s, from_s: %g, to_s: %g}", fak_or(label, ""),
                                        rounded(from_s), rounded(to_s)));
}

static void table(const char *title, const char *const *headings)
{
    worker_send("table", fak_json("{title: %s, headings: %p, rows: []}", fak_or(title, ""),
                                  texts_of(headings)));
}

static void details(const char *title, const char *const *headings)
{
    worker_send("table", fak_json("{title: %s, is_detail: true, headings: %p, rows: []}",
                                  fak_or(title, ""), texts_of(headings)));
}

static void row(const char *const *cells)
{
    worker_send("table", texts_of(cells));
}

static void waived(const char *id, const char *format, ...)
{
    FAK_FORMATTED(detail, format);
    worker_send("waiver", fak_json("{id: %s, detail: %s}", fak_or(id, "?"), detail));
}

static void note(const char *format, ...)
{
    FAK_FORMATTED(text, format);
    worker_send("note", fak_json("%s", text));
}

static void caveat(const char *arm, const char *format, ...)
{
    FAK_FORMATTED(text, format);
    worker_send("caveat", fak_json("{arm: %s, rung: %s, text: %s}", fak_or(arm, "?"),
                                   job_text("rung"), text));
}

static void classify(enum fak_evidence evidence)
{
    worker_send("class", fak_json("%s", class_name(evidence)));
}

static void pending(const char *format, ...)
{
    FAK_FORMATTED(reason, format);
    worker_send("pending", fak_json("%s", reason));
}

static void hand_over(const char *findings)
{
    worker_send("findings", fak_json("%s", findings));
}

static struct fak_verify verify_table(void)
{
    struct fak_verify host = {
        .size = sizeof(struct fak_verify),
        .given = given_table(),
        .sealed = sealed_table(),
        .check = check,
        .metric = metric,
        .note = note,
        .classify = classify,
        .pending = pending,
        .hand_over = hand_over,
        .chart = chart,
        .plot = plot,
        .waived = waived,
        .caveat = caveat,
        .table = table,
        .row = row,
        .details = details,
        .line = line,
        .mark = mark,
    };
    add_presenting(&host);
    return host;
}

int step_verify(void)
{
    struct fak_verify host = verify_table();
    return worker.rung.verify(&host);
}

static FILE *rows_file;

static void write_row(const char *json)
{
    fprintf(rows_file, "%s\n", json);
}

/* They go through a file, since there may be millions. */
int step_rows(void)
{
    struct fak_verify reader = verify_table();
    if (!(rows_file = fopen(job_text("rows_file"), "we")))
        return worker_fail("can't write %s", job_text("rows_file"));
    int outcome = worker.rung.rows(
        &(struct fak_rows){sizeof(struct fak_rows), &reader, job_text("kind"), write_row});
    bool failed = ferror(rows_file);
    return fclose(rows_file) != 0 || failed ? worker_fail("can't write %s", job_text("rows_file"))
                                            : outcome;
}

static bool save(const char *path, const void *bytes, size_t size, char **error)
{
    return fak_make_parents(path, error) && fak_file_write(path, bytes, size, error);
}

static void write_report(const char *file, const void *bytes, size_t size)
{
    const char *folder = job_text("reports_folder"); /* empty when only the hashes are wanted */
    FAK_AUTO char *path = path_under(folder, job_text("rung"), file);
    FAK_AUTO char *as_folder = fak_format("%s/", file);
    if (is_sealed_name(as_folder) || fak_equal(file, "seal.json") || fak_equal(file, "result.json"))
        worker_abandon("the plugin's emit may not write %s; choose another name", file);
    worker_send("file", fak_json("{name: %s, sha256: %s}", file, fak_digest(bytes, size).hex));
    FAK_AUTO char *error = NULL;
    if (*folder && !save(path, bytes, size, &error))
        worker_abandon("%s", error);
}

static void update_input(const char *option, const void *bytes, size_t size)
{
    const char *path = fak_json_text(fak_json_get(worker.job, "inputs"), option);
    enum status status = status_of(fak_json_get(worker.job, "result"));
    FAK_AUTO char *error = NULL;
    if (path && status == STATUS_PASS && !save(path, bytes, size, &error))
        worker_send("say", fak_json("%s", error)); /* the result stands without it */
}

int step_emit(void)
{
    return worker.rung.emit(&(struct fak_emit){
        .size = sizeof(struct fak_emit),
        .given = given_table(),
        .sealed = sealed_table(),
        .result = worker_keep(fak_json_compact(fak_json_get(worker.job, "result"))),
        .findings = fak_json_text(worker.job, "findings"),
        .write = write_report,
        .update_input = update_input,
    });
}
