#include "sdk/rung/drawing.h"

#include <math.h>

#include "fakrun/display.h"

const char *fak_series_colour(size_t index)
{
    static const char *const colours[] = {"#1f5fa8", "#b35900", "#1b7f5c", "#a3358f",
                                          "#6b6b00", "#b3261e", "#00788c", "#555555"};
    return colours[index % FAK_COUNT(colours)];
}

const char *fak_series_dashes(size_t index)
{
    static const char *const dashes[] = {"none", "6 3", "2 2", "8 3 2 3", "12 4"};
    return dashes[index % FAK_COUNT(dashes)];
}

void fak_svg_tip(struct fak_text *svg, const char *tip)
{
    fak_text_put(svg, "<title>");
    fak_put_html(svg, tip);
    fak_text_put(svg, "</title>");
}

/* A circle, a square, a triangle and a diamond; then the same, hollow. The clear stroke around a
 * full one makes it easier to point at. */
void fak_svg_marker(struct fak_text *svg, size_t index, double x, double y, const char *tip)
{
    static const char *const shapes[] = {"m-3.5 0a3.5 3.5 0 107 0a3.5 3.5 0 10-7 0z",
                                         "m-3.2-3.2h6.4v6.4h-6.4z", "m0-4.5l4.3 7.8h-8.6z",
                                         "m0-4.6l4.6 4.6l-4.6 4.6l-4.6-4.6z"};
    bool is_hollow = index / FAK_COUNT(shapes) % 2;
    const char *colour = fak_series_colour(index);
    fak_text_printf(svg, "<path d=\"M%.1f %.1f%s\" fill=\"%s\" stroke=\"%s\" %s>", x, y,
                    shapes[index % FAK_COUNT(shapes)], is_hollow ? "#fff" : colour, colour,
                    is_hollow ? "stroke-width=\"1.5\"" : "stroke-width=\"8\" stroke-opacity=\"0\"");
    if (tip)
        fak_svg_tip(svg, tip);
    fak_text_put(svg, "</path>\n");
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
