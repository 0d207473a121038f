/* Throughput against interactivity, as SVG. */
#include <math.h>

#include "fakrun/display.h"
#include "plugins/sweep/tally.h"

enum {
    WIDTH = 720,
    HEIGHT = 460,
    LEFT = 80,
    RIGHT = WIDTH - 30,
    TOP = 70,
    BOTTOM = HEIGHT - 60,
};

struct axis {
    double step, top;
};

static double part_of(const cJSON *point, const char *key, size_t index)
{
    double value = cJSON_GetNumberValue(fak_json_at(fak_json_get(point, key), index));
    return isnan(value) && index ? part_of(point, key, 0) : value;
}

/* From zero, in steps of 1, 2 or 5 times a power of ten. */
static struct axis axis_for(const cJSON *series, const char *key)
{
    double most = 1e-3, step = 1e-4;
    FAK_EACH (line, series)
        FAK_EACH (point, fak_json_get(line, "points"))
            most = fmax(most, part_of(point, key, 2));
    for (int i = 0; most / step > 7; i++)
        step *= i % 3 == 1 ? 2.5 : 2;
    return (struct axis){step, step * ceil(most * 1.03 / step)};
}

static double across(struct axis axis, double value)
{
    return LEFT + (RIGHT - LEFT) * value / axis.top;
}

static double up(struct axis axis, double value)
{
    return BOTTOM - (BOTTOM - TOP) * value / axis.top;
}

static void put_label(struct fak_text *svg, double x, double y, const char *attributes,
                      const char *text)
{
    FAK_AUTO_TEXT struct fak_text safe = {0};
    fak_put_plain(&safe, text);
    fak_text_replace(&safe, "&", "&amp;");
    fak_text_replace(&safe, "<", "&lt;");
    fak_text_replace(&safe, ">", "&gt;");
    fak_text_printf(svg, "<text x=\"%.1f\" y=\"%.1f\" %s>%s</text>\n", x, y, attributes,
                    fak_text_string(&safe));
}

static void put_grid(struct fak_text *svg, struct axis x, struct axis y)
{
    for (int tick = 0; tick * x.step <= x.top * 1.001; tick++) {
        FAK_AUTO char *number = fak_format("%.6g", tick * x.step);
        fak_text_printf(svg, "<path d=\"M%.1f %dV%d\" stroke=\"#e3e3e3\"/>\n",
                        across(x, tick * x.step), TOP, BOTTOM);
        put_label(svg, across(x, tick * x.step), BOTTOM + 18, "text-anchor=\"middle\"", number);
    }
    for (int tick = 0; tick * y.step <= y.top * 1.001; tick++) {
        FAK_AUTO char *number = fak_format("%.6g", tick * y.step);
        fak_text_printf(svg, "<path d=\"M%d %.1fH%d\" stroke=\"#e3e3e3\"/>\n", LEFT,
                        up(y, tick * y.step), RIGHT);
        put_label(svg, LEFT - 8, up(y, tick * y.step) + 4, "text-anchor=\"end\"", number);
    }
}

static void put_line(struct fak_text *svg, const cJSON *line, size_t index, struct axis x,
                     struct axis y)
{
    const char *colour = index ? "#b35900" : "#1f5fa8";
    fak_text_printf(
        svg, "<g fill=\"%s\">\n<polyline fill=\"none\" stroke=\"%s\" stroke-width=\"2\" points=\"",
        colour, colour);
    FAK_EACH (point, fak_json_get(line, "points"))
        fak_text_printf(svg, "%.1f,%.1f ", across(x, part_of(point, "x", 0)),
                        up(y, part_of(point, "y", 0)));
    fak_text_put(svg, "\"/>\n");
    FAK_EACH (point, fak_json_get(line, "points")) {
        double at_x = across(x, part_of(point, "x", 0)), at_y = up(y, part_of(point, "y", 0));
        fak_text_printf(svg,
                        "<path d=\"M%.1f %.1fH%.1fM%.1f %.1fV%.1f\" stroke=\"%s\"/><circle "
                        "cx=\"%.1f\" cy=\"%.1f\" r=\"4\"/>\n",
                        across(x, part_of(point, "x", 1)), at_y, across(x, part_of(point, "x", 2)),
                        at_x, up(y, part_of(point, "y", 1)), up(y, part_of(point, "y", 2)), colour,
                        at_x, at_y);
        put_label(svg, at_x + 7, at_y - 7, "",
                  fak_figure(fak_json_number(point, "concurrency", 0)).text);
    }
    put_label(svg, RIGHT, 32 + 18 * (double)index, "text-anchor=\"end\" font-weight=\"bold\"",
              fak_json_text(line, "name"));
    fak_text_put(svg, "</g>\n");
}

char *curve_svg(const cJSON *series, const char *title, const char *y_title)
{
    struct axis x = axis_for(series, "x"), y = axis_for(series, "y");
    struct fak_text svg = {0};
    fak_text_printf(
        &svg,
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %d %d\" "
        "font-family=\"sans-serif\" "
        "font-size=\"13\" fill=\"#222\">\n<rect width=\"%d\" height=\"%d\" fill=\"#fff\"/>\n",
        WIDTH, HEIGHT, WIDTH, HEIGHT);
    put_label(&svg, LEFT, 32, "font-size=\"16\" font-weight=\"bold\"", title);
    put_label(&svg, LEFT, 50, "fill=\"#666\"",
              "Each point is a concurrency; bars are 95% intervals");
    put_grid(&svg, x, y);
    put_label(&svg, (LEFT + RIGHT) / 2.0, HEIGHT - 16, "text-anchor=\"middle\"",
              "Interactivity: tokens/s for each user, at the median");
    put_label(&svg, -(TOP + BOTTOM) / 2.0, 20, "text-anchor=\"middle\" transform=\"rotate(-90)\"",
              y_title);
    size_t index = 0;
    FAK_EACH (line, series)
        put_line(&svg, line, index++, x, y);
    fak_text_put(&svg, "</svg>\n");
    return fak_text_take(&svg);
}
