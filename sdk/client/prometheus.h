/* Prometheus's text format, and the pages that an arm names. */
#ifndef SDK_CLIENT_PROMETHEUS_H
#define SDK_CLIENT_PROMETHEUS_H

#include "fakrun/json.h"
#include "fakrun/transfer.h"

#define SCRAPE_TIMEOUT_S 10.0

/* One line. Its texts point into the page, and have no NUL. */
struct metric_line {
    struct fak_piece name, labels;
    double value;
};

/* Steps through a page, past the lines that have no usable value. False at its end. */
bool fak_line_next(const char **page, struct metric_line *line);
/* Routers and collectors write `_` for the colon in a name. */
bool fak_line_is(const struct metric_line *line, const char *name);
char *fak_line_label(const struct metric_line *line, const char *label); /* or NULL */

/* Reads a page, or gives NULL. It follows a redirect on the same host, and then replaces `*url`. */
char *fak_scrape(const struct fak_arm *arm, char **url);

/* gauges.c. [{rank?, waiting?, running?, …}]: the state of each rank that a page tells of. */
cJSON *fak_ranks_parse(const char *page);
/* {gpus, names, joules, each} or {gpus, names, watts}, summed over the GPUs of dcgm-exporter's
 * page; else NULL. */
cJSON *fak_meter_parse(const char *page);

#endif
