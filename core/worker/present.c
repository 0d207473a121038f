/* The calls of verify that say how a rung is presented. Their events become the "presentation" of
 * its result: {tables, findings, settings, slo}. */
#include <math.h>

#include "core/worker/worker.h"

cJSON *texts_of(const char *const *list)
{
    cJSON *texts = fak_json("[]");
    for (; list && *list; list++)
        fak_json_push(texts, fak_json("%s", *list));
    return texts;
}

static void metric_table(const struct fak_metric_table *theirs)
{
    struct fak_metric_table table;
    copy_sized(&table, sizeof table, theirs, theirs->size);
    cJSON *labels = fak_json("{}"), *columns = fak_json("[]");
    for (const char *const *label = table.labels; label && label[0] && label[1]; label += 2)
        fak_json_set(labels, label[0], fak_json("%s", label[1]));
    for (const char *at = (const char *)table.columns; at; at += table.column_size) {
        struct fak_column column;
        copy_sized(&column, sizeof column, at, table.column_size);
        if (!column.heading || !column.metric)
            break;
        fak_json_push(columns, fak_json("{heading: %s, metric: %s, is_share?: %p, met_from?: %g}",
                                        column.heading, column.metric,
                                        column.is_share ? fak_json("true") : NULL,
                                        column.met_from > 0 ? column.met_from : NAN));
    }
    worker_send("metric_table", fak_json("{title: %s, labels: %p, columns: %p}",
                                         fak_or(table.title, ""), labels, columns));
}

static void finding(const struct fak_finding *theirs)
{
    struct fak_finding found;
    copy_sized(&found, sizeof found, theirs, theirs->size);
    worker_send("finding", fak_json("{sentence: %s, metrics: %p, subject?: %s, weight: %d}",
                                    fak_or(found.sentence, ""), texts_of(found.metrics),
                                    found.subject, (int)found.weight));
}

static void setting(const char *name, const char *format, ...)
{
    FAK_FORMATTED(value, format);
    worker_send("setting", fak_json("[%s, %s]", fak_or(name, ""), value));
}

static void slo(enum fak_slo outcome, const char *limits, const char *format, ...)
{
    FAK_FORMATTED(detail, format);
    const char *name = outcome == FAK_SLO_MET           ? "met"
                       : outcome == FAK_SLO_MET_IN_PART ? "met in part"
                       : outcome == FAK_SLO_MISSED      ? "missed"
                                                        : "not judged";
    worker_send(
        "slo", fak_json("{outcome: %s, limits: %s, detail: %s}", name, fak_or(limits, ""), detail));
}

void add_presenting(struct fak_verify *host)
{
    host->metric_table = metric_table;
    host->finding = finding;
    host->setting = setting;
    host->slo = slo;
}
