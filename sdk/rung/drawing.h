/* What the drawings of charts share. */
#ifndef SDK_RUNG_DRAWING_H
#define SDK_RUNG_DRAWING_H

#include "fakrun/json.h"

const char *fak_series_colour(size_t index);
/* A series also has its own dashes and marker, for readers and printers without colour. */
const char *fak_series_dashes(size_t index);
/* `tip` is shown on hover, and may be NULL. */
void fak_svg_marker(struct fak_text *svg, size_t index, double x, double y, const char *tip);
void fak_svg_tip(struct fak_text *svg, const char *tip); /* inside the element that it is for */
void fak_svg_text(struct fak_text *svg, double x, double y, const char *attributes,
                  const char *text);
char *fak_tick_text(double value); /* "20k" */
/* The whole picture around `body`, which it frees. */
char *fak_svg_finish(struct fak_text *body, const char *title, int width, double height);

char *fak_timeline_svg(const cJSON *chart, const char *caption);

#endif
