/* Draws the charts that verify describes, for report.html and for a rung's own files. */
#ifndef FAKRUN_CHART_H
#define FAKRUN_CHART_H /* Layer: sdk/rung */

#include "fakrun/json.h"

/* One of a result's `charts` as SVG. `caption` goes under its title: say there what class of
 * evidence it shows, since a picture travels alone. */
char *fak_chart_svg(const cJSON *chart, const char *caption);

#endif
