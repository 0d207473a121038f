#include "sdk/rung/drawing.h"

#include <math.h>

#include "fakrun/display.h"

const char *fak_series_colour(size_t index)
{
    static const char *const colours[] = {"#1f5fa8", "#b35900", "#1b7f5c", "#a3358f",
                                          "#6b6b00", "#b3261e", "#00788c", "#555555"};
    return colours[index % FAK_COUNT(colours)];
}

void fak_svg_text(struct fak_text *svg, double x, double y, const char *attributes,
                  const char *text)
{
    fak_text_printf(svg, "<text x=\"%.1f\" y=\"%.1f\"%s>", x, y, attributes);
    fak_put_html(svg, fak_or(text, ""));
    fak_text_put(svg, "</text>\n");
}

char *fak_tick_text(double value)
{
    return fabs(value) >= 1e6   ? fak_format("%.4gM", value / 1e6)
           : fabs(value) >= 1e4 ? fak_format("%.4gk", value / 1e3)
                                : fak_format("%.6g", value);
}

char *fak_svg_finish(struct fak_text *body, const char *title, int width, double height)
{
    struct fak_text svg = {0};
    fak_text_printf(
        &svg,
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %d %.0f\" role=\"img\" "
        "font-family=\"sans-serif\" font-size=\"12\" fill=\"#222\">\n<title>",
        width, height);
    fak_put_html(&svg, title);
    fak_text_printf(&svg,
                    "</title>\n<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n%s</svg>\n",
                    fak_text_string(body));
    fak_text_free(body);
    return fak_text_take(&svg);
}
