/* An entry of an arm's `metrics_urls`. It stands for one Prometheus page, or with a port range, as
 * in "decode=http://host:8200-8207/metrics", for one on each port. In place of the host,
 * "pods{role=decode}" stands for every pod that this label selector matches. */
#ifndef CORE_PLAN_PAGES_H
#define CORE_PLAN_PAGES_H

#include "fakrun/json.h"

#define MOST_PORTS 256 /* in one range */

struct pages {
    char *opening;  /* the role, if any, and the scheme */
    char *host;     /* with its port, unless that is a range */
    char *selector; /* of the pods, or NULL */
    char *path;
    long first_port, last_port; /* 0 without a range */
};

#define AUTO_PAGES __attribute__((cleanup(pages_free)))

/* The error does not quote the entry, which may hold a secret. */
bool pages_read(const char *entry, struct pages *pages, char **error);
bool pages_are_of_pods(const char *entry);
/* Appends an entry for each page on `host`, in the order of the ports. */
void pages_list(const struct pages *pages, const char *host, cJSON *entries);
void pages_free(struct pages *pages);

#endif
