#include "fakrun/chart.h"

#include <math.h>

#include "fakrun/display.h"
#include "sdk/rung/drawing.h"

enum {
    WIDTH = 380,
    MARGIN = 12,
    LINE_HEIGHT = 17,
    LETTER_WIDTH = 7, /* generous, since the reader's font is not known */
    PLOT_LEFT = 64,
    PLOT_RIGHT = WIDTH - 24,
    PLOT_HEIGHT = 210,
    BAR_PITCH = 38,
    MOST_TICKS = 6,
    LETTER_HEIGHT = 15,
    LONGEST_NAME = 44,
    MOST_BOXES = 400, /* past that, the points are too many to label */
};

enum part {
    VALUE,
    LOW,
    HIGH,
};

struct axis {
    const char *key;        /* of a point: "x" or "y" */
    double low, high, step; /* in powers of ten when it is logarithmic */
    bool logarithmic;
    double from_px, to_px;
};

struct box {
    double left, right, top, bottom;
};

struct drawing {
    struct fak_text svg;
    const cJSON *chart, *points;
    cJSON *series;     /* {name: its number}, in order of appearance */
    double top;        /* of what is not yet drawn */
    struct box *taken; /* by texts and markers inside the plot */
    size_t taken_count;
};

static const char *series_of(const cJSON *point)
{
    return fak_json_words(point, "series");
}

static bool is_in_series(const cJSON *point, const char *name)
{
    return fak_equal(series_of(point), name) && !fak_json_true(point, "in_background");
}

static double part_of(const cJSON *point, const char *key, enum part part)
{
    double value = fak_json_number_at(fak_json_get(point, key), part);
    return isnan(value) && part != VALUE ? part_of(point, key, VALUE) : value;
}

static void round_out(struct axis *axis)
{
    axis->step = axis->logarithmic ? 1 : 1e-9;
    for (int i = 0; (axis->high - axis->low) / axis->step > MOST_TICKS; i++)
        axis->step *= i % 3 == 1 ? 2.5 : 2;
    axis->low = axis->step * floor(axis->low / axis->step);
    axis->high = fmax(axis->step * ceil(axis->high / axis->step), axis->low + axis->step);
}

/* A linear axis holds zero unless it is tight. A logarithmic one is linear if a value demands it.
 */
static struct axis axis_for(const struct drawing *drawing, const char *key, double from_px,
                            double to_px)
{
    const double largest = 1e100;
    double least = INFINITY, most = -INFINITY;
    FAK_EACH (point, drawing->points) {
        least = fmin(least, fmax(part_of(point, key, LOW), -largest));
        most = fmax(most, fmin(part_of(point, key, HIGH), largest));
    }
    FAK_AUTO char *wish = fak_format("log_%s", key);
    struct axis axis = {key, fmin(least, 0), fmax(most, 0), 0, false, from_px, to_px};
    if (fak_equal(key, "y") && fak_json_true(drawing->chart, "tight_y") && most > least)
        axis = (struct axis){key, least, most, 0, false, from_px, to_px};
    if (fak_json_true(drawing->chart, wish) && least > 0 && most >= least)
        axis = (struct axis){key, log10(least), log10(most), 0, true, from_px, to_px};
    if (!axis.logarithmic && axis.low == axis.high)
        axis.high = 1;
    round_out(&axis);
    return axis;
}

static double pixel_at(struct axis axis, double position)
{
    return axis.from_px +
           (axis.to_px - axis.from_px) * (position - axis.low) / (axis.high - axis.low);
}

static double pixel_of(struct axis axis, const cJSON *point, enum part part)
{
    double value = part_of(point, axis.key, part);
    return pixel_at(axis, axis.logarithmic ? log10(value) : value);
}

static void put_text(struct drawing *drawing, double x, double y, const char *attributes,
                     const char *text)
{
    fak_svg_text(&drawing->svg, x, y, attributes, text);
}

static void put_wrapped(struct drawing *drawing, const char *attributes, const char *text)
{
    const size_t room = (WIDTH - 2 * MARGIN) / LETTER_WIDTH;
    for (size_t size; *text; text += size + (text[size] == ' ')) {
        size = strnlen(text, room);
        const char *space = text[size] ? memrchr(text, ' ', size) : NULL;
        size = space && space > text ? (size_t)(space - text) : size;
        while ((text[size] & 0xC0) == 0x80)
            size++;
        FAK_AUTO char *line = fak_copy_bytes(text, size);
        put_text(drawing, MARGIN, drawing->top += LINE_HEIGHT, attributes, line);
    }
}

static size_t number_of(const struct drawing *drawing, const char *series)
{
    return (size_t)fak_json_integer(drawing->series, series, 0);
}

static char *shortened(const char *text, size_t size)
{
    if (strlen(text) <= size)
        return fak_copy(text);
    for (size -= strlen("..."); size && (text[size] & 0xC0) == 0x80;)
        size--;
    return fak_format("%.*s...", (int)size, text);
}

static void put_legend(struct drawing *drawing)
{
    double x = WIDTH;
    FAK_EACH (series, drawing->series) {
        FAK_AUTO char *name = shortened(series->string, LONGEST_NAME);
        double width = 40 + LETTER_WIDTH * (double)strlen(name);
        size_t number = number_of(drawing, series->string);
        if (!*name)
            continue;
        if (x + width > WIDTH) {
            x = MARGIN;
            drawing->top += LINE_HEIGHT;
        }
        fak_text_printf(&drawing->svg,
                        "<path d=\"M%.1f %.1fh26\" stroke=\"%s\" stroke-dasharray=\"%s\"/>", x,
                        drawing->top - 4, fak_series_colour(number), fak_series_dashes(number));
        fak_svg_marker(&drawing->svg, number, x + 13, drawing->top - 4, series->string);
        put_text(drawing, x + 30, drawing->top, "", name);
        x += width;
    }
}

/* Takes the room, if it is inside the picture and free. */
static bool take_room(struct drawing *drawing, struct box box)
{
    if (box.left < 0 || box.right > WIDTH || drawing->taken_count > MOST_BOXES)
        return false;
    for (const struct box *other = drawing->taken; other < drawing->taken + drawing->taken_count;
         other++)
        if (box.left < other->right && other->left < box.right && box.top < other->bottom &&
            other->top < box.bottom)
            return false;
    *FAK_PUSH(drawing->taken, drawing->taken_count) = box;
    return true;
}

static struct box box_of(double left, double baseline, const char *text)
{
    return (struct box){left, left + (LETTER_WIDTH + 1) * (double)strlen(text),
                        baseline + 3 - LETTER_HEIGHT, baseline + 3};
}

/* `start` and `end` are where the lines begin and end, across the axis. */
static void put_grid(struct drawing *drawing, struct axis axis, bool upright, double start,
                     double end)
{
    for (int tick = 0; tick <= (int)round((axis.high - axis.low) / axis.step); tick++) {
        double position = axis.step * round(axis.low / axis.step + tick) + 0.0;
        double at = pixel_at(axis, position),
               value = axis.logarithmic ? pow(10, position) : position;
        FAK_AUTO char *number = fak_tick_text(value);
        fak_text_printf(&drawing->svg, "<path d=\"M%.1f %.1f%c%.1f\" stroke=\"%s\"/>",
                        upright ? at : start, upright ? start : at, upright ? 'V' : 'H', end,
                        value == 0 ? "#999" : "#e6e6e6");
        double half = (LETTER_WIDTH + 1) * (double)strlen(number) / 2;
        if (upright && !take_room(drawing, box_of(at - half, end + 18, number)))
            continue;
        put_text(drawing, upright ? at : start - 6, upright ? end + 18 : at + 4,
                 upright ? " text-anchor=\"middle\"" : " text-anchor=\"end\"", number);
    }
}

static void put_coordinate(struct fak_text *tip, const struct drawing *drawing, const cJSON *point,
                           const char *key)
{
    FAK_AUTO char *title = fak_format("%s_title", key);
    fak_text_item(tip, "; ", "%s: %s", fak_or(fak_json_text(drawing->chart, title), key),
                  fak_figure(part_of(point, key, VALUE)).text);
    if (fak_json_size(fak_json_get(point, key)) > 1)
        fak_text_printf(tip, " (%s to %s)", fak_figure(part_of(point, key, LOW)).text,
                        fak_figure(part_of(point, key, HIGH)).text);
}

static char *tip_of(const struct drawing *drawing, const cJSON *point, bool has_x)
{
    struct fak_text tip = {0};
    fak_text_put(&tip, series_of(point));
    if (fak_json_text(point, "label"))
        fak_text_item(&tip, ", ", "%s", fak_json_text(point, "label"));
    if (has_x)
        put_coordinate(&tip, drawing, point, "x");
    put_coordinate(&tip, drawing, point, "y");
    return fak_text_take(&tip);
}

static void put_series(struct drawing *drawing, const char *name, struct axis x, struct axis y)
{
    size_t number = number_of(drawing, name);
    const char *colour = fak_series_colour(number);
    fak_text_printf(&drawing->svg,
                    "<polyline fill=\"none\" stroke=\"%s\" stroke-dasharray=\"%s\" points=\"",
                    colour, fak_series_dashes(number));
    FAK_EACH (point, drawing->points)
        if (is_in_series(point, name))
            fak_text_printf(&drawing->svg, "%.1f,%.1f ", pixel_of(x, point, VALUE),
                            pixel_of(y, point, VALUE));
    fak_text_put(&drawing->svg, "\"/>\n");
    FAK_EACH (point, drawing->points) {
        if (!is_in_series(point, name))
            continue;
        double at_x = pixel_of(x, point, VALUE), at_y = pixel_of(y, point, VALUE);
        FAK_AUTO char *tip = tip_of(drawing, point, true);
        fak_text_printf(&drawing->svg, "<path d=\"M%.1f %.1fH%.1fM%.1f %.1fV%.1f\" stroke=\"%s\"/>",
                        pixel_of(x, point, LOW), at_y, pixel_of(x, point, HIGH), at_x,
                        pixel_of(y, point, LOW), pixel_of(y, point, HIGH), colour);
        fak_svg_marker(&drawing->svg, number, at_x, at_y, tip);
        *FAK_PUSH(drawing->taken, drawing->taken_count) =
            (struct box){at_x - 3, at_x + 3, at_y - 3, at_y + 3};
    }
}

/* At the first corner of its point that is free. With none, the label is left to the tooltip. */
static void put_label(struct drawing *drawing, const cJSON *point, struct axis x, struct axis y)
{
    const char *label = fak_json_words(point, "label");
    double at_x = pixel_of(x, point, VALUE), at_y = pixel_of(y, point, VALUE);
    double width = box_of(0, 0, label).right;
    FAK_AUTO char *fill =
        fak_format(" fill=\"%s\"", fak_series_colour(number_of(drawing, series_of(point))));
    for (int corner = 0; corner < 4 && *label; corner++) {
        double left = corner & 1 ? at_x - 4 - width : at_x + 5,
               baseline = corner & 2 ? at_y + 16 : at_y - 7;
        if (left >= PLOT_LEFT && take_room(drawing, box_of(left, baseline, label))) {
            put_text(drawing, left, baseline, fill, label);
            return;
        }
    }
}

static void put_lines(struct drawing *drawing)
{
    double top = drawing->top + 24, bottom = top + PLOT_HEIGHT;
    struct axis x = axis_for(drawing, "x", PLOT_LEFT, PLOT_RIGHT);
    struct axis y = axis_for(drawing, "y", bottom, top);
    put_grid(drawing, x, true, top, bottom);
    put_grid(drawing, y, false, PLOT_LEFT, PLOT_RIGHT);
    put_text(drawing, (PLOT_LEFT + PLOT_RIGHT) / 2.0, drawing->top = bottom + 37,
             " text-anchor=\"middle\"", fak_json_text(drawing->chart, "x_title"));
    put_text(drawing, -(top + bottom) / 2, MARGIN + 6,
             " text-anchor=\"middle\" transform=\"rotate(-90)\"",
             fak_json_text(drawing->chart, "y_title"));
    FAK_EACH (point, drawing->points) {
        if (!fak_json_true(point, "in_background"))
            continue;
        FAK_AUTO char *tip = tip_of(drawing, point, true);
        fak_text_printf(&drawing->svg, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"2\" fill=\"#bbb\">",
                        pixel_of(x, point, VALUE), pixel_of(y, point, VALUE));
        fak_svg_tip(&drawing->svg, tip);
        fak_text_put(&drawing->svg, "</circle>\n");
    }
    FAK_EACH (series, drawing->series)
        put_series(drawing, series->string, x, y);
    FAK_EACH (point, drawing->points)
        if (!fak_json_true(point, "in_background"))
            put_label(drawing, point, x, y);
}

/* Bars lie flat, each under its label, so that long labels fit a narrow screen. */
static void put_bars(struct drawing *drawing)
{
    double top = drawing->top + 10;
    double bottom = top + BAR_PITCH * (double)fak_json_size(drawing->points);
    struct axis axis = axis_for(drawing, "y", 2 * MARGIN, PLOT_RIGHT);
    double origin = pixel_at(axis, axis.logarithmic ? axis.low : 0);
    put_grid(drawing, axis, true, top, bottom);
    FAK_EACH (point, drawing->points) {
        double end = pixel_of(axis, point, VALUE);
        size_t number = number_of(drawing, series_of(point));
        bool has_legend = fak_json_size(drawing->series) > 1;
        FAK_AUTO char *tip = tip_of(drawing, point, false);
        fak_text_printf(&drawing->svg,
                        "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"12\" fill=\"%s\" "
                        "opacity=\".75\">",
                        fmin(origin, end), top + 20, fmax(fabs(end - origin), 1),
                        fak_series_colour(number));
        fak_svg_tip(&drawing->svg, tip);
        fak_text_printf(&drawing->svg,
                        "</rect><path d=\"M%.1f %.1fH%.1f\" stroke=\"#111\" stroke-width=\"2\"/>\n",
                        pixel_of(axis, point, LOW), top + 26, pixel_of(axis, point, HIGH));
        if (has_legend)
            fak_svg_marker(&drawing->svg, number, MARGIN + 2, top + 11, tip);
        FAK_AUTO char *name = shortened(fak_or(fak_json_text(point, "label"), "all"), LONGEST_NAME);
        FAK_AUTO char *label =
            fak_format("%s: %s", name, fak_figure(part_of(point, "y", VALUE)).text);
        put_text(drawing, 2 * MARGIN + 4, top + 15, "", label);
        top += BAR_PITCH;
    }
    put_text(drawing, WIDTH / 2.0, drawing->top = bottom + 37, " text-anchor=\"middle\"",
             fak_json_text(drawing->chart, "y_title"));
}

char *fak_chart_svg(const cJSON *chart, const char *caption)
{
    if (fak_equal(fak_json_text(chart, "kind"), "timeline"))
        return fak_timeline_svg(chart, caption);
    FAK_AUTO_JSON cJSON *series = fak_json("{}");
    struct drawing drawing = {{0}, chart, fak_json_get(chart, "points"), series, 4};
    const char *title = fak_json_words(chart, "title");
    FAK_EACH (point, drawing.points)
        if (!fak_json_get(series, series_of(point)) && !fak_json_true(point, "in_background"))
            fak_json_set(series, series_of(point), fak_json("%zu", fak_json_size(series)));
    put_wrapped(&drawing, " font-weight=\"bold\"", title);
    put_wrapped(&drawing, " fill=\"#555\"", caption);
    put_legend(&drawing);
    if (fak_equal(fak_json_text(chart, "kind"), "bars"))
        put_bars(&drawing);
    else
        put_lines(&drawing);
    free(drawing.taken);
    return fak_svg_finish(&drawing.svg, title, WIDTH, drawing.top + MARGIN);
}
