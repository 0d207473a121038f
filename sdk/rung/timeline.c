/* A timeline: panels above each other, on one axis of time. */
#include <math.h>

#include "fakrun/clock.h"
#include "fakrun/display.h"
#include "sdk/rung/drawing.h"

enum {
    WIDTH = 860,
    LEFT = 52,
    RIGHT = WIDTH - 32,
    TOP = 58,
    HEADING = 24,
    PANEL_HEIGHT = 58,
    LETTER_WIDTH = 7,
    MOST_TICKS = 9,
};

struct drawing {
    struct fak_text svg;
    const cJSON *items;
    double start_s, step_s, span_s;
    double bottom; /* of the last panel */
};

static double x_of(const struct drawing *drawing, double seconds)
{
    return LEFT + (RIGHT - LEFT) * fmin(fmax(seconds / drawing->span_s, 0), 1);
}

static double round_ceiling(double most)
{
    double ceiling = 1e-3;
    for (int i = 0; ceiling < fmin(most, 1e100); i++)
        ceiling *= i % 3 == 1 ? 2.5 : 2;
    return most > 0 ? ceiling : 1;
}

/* Each value is a level step, since it stands for a stretch of time. */
static void put_steps(struct drawing *drawing, const cJSON *values, double floor_y, double ceiling)
{
    double seconds = 0;
    bool is_joined = false;
    FAK_EACH (value, values) {
        double y = floor_y - PANEL_HEIGHT * fmin(fmax(value->valuedouble / ceiling, 0), 1);
        if (cJSON_IsNumber(value) && !is_joined)
            fak_text_printf(&drawing->svg, "M%.0f %.0f", x_of(drawing, seconds), y);
        else if (cJSON_IsNumber(value))
            fak_text_printf(&drawing->svg, "V%.0f", y);
        seconds += drawing->step_s;
        if ((is_joined = cJSON_IsNumber(value)))
            fak_text_printf(&drawing->svg, "H%.0f", x_of(drawing, seconds));
    }
}

static void put_scale(struct drawing *drawing, double floor_y, double ceiling)
{
    FAK_AUTO char *highest = fak_tick_text(ceiling);
    fak_text_printf(&drawing->svg,
                    "<path d=\"M%d %.0fH%d\" stroke=\"#999\"/>"
                    "<path d=\"M%d %.0fH%d\" stroke=\"#e6e6e6\"/>",
                    LEFT, floor_y, RIGHT, LEFT, floor_y - PANEL_HEIGHT, RIGHT);
    fak_svg_text(&drawing->svg, LEFT - 6, floor_y + 2, " text-anchor=\"end\"", "0");
    fak_svg_text(&drawing->svg, LEFT - 6, floor_y - PANEL_HEIGHT + 8, " text-anchor=\"end\"",
                 highest);
}

static char *tip_of(const cJSON *line)
{
    double least = NAN, most = NAN;
    FAK_EACH (value, fak_json_get(line, "values")) {
        least = fmin(least, cJSON_GetNumberValue(value));
        most = fmax(most, cJSON_GetNumberValue(value));
    }
    return fak_format("%s: %s to %s",
                      fak_or(fak_json_text(line, "series"), fak_json_words(line, "panel")),
                      fak_figure(least).text, fak_figure(most).text);
}

static void put_panel(struct drawing *drawing, const char *title, double top)
{
    double most = 0, floor_y = top + HEADING + PANEL_HEIGHT, text_y = top + HEADING - 6,
           x = LEFT + 24 + (LETTER_WIDTH + 0.5) * (double)strlen(title);
    FAK_EACH (line, drawing->items)
        FAK_EACH (value, fak_equal(fak_json_text(line, "panel"), title)
                             ? fak_json_get(line, "values")
                             : NULL)
            most = fmax(most, value->valuedouble);
    put_scale(drawing, floor_y, round_ceiling(most));
    fak_svg_text(&drawing->svg, LEFT, text_y, " font-weight=\"bold\"", title);
    size_t index = 0;
    FAK_EACH (line, drawing->items) {
        if (!fak_equal(fak_json_text(line, "panel"), title))
            continue;
        const char *series = fak_json_words(line, "series");
        fak_text_printf(&drawing->svg,
                        "<path fill=\"none\" stroke=\"%s\" stroke-width=\"1.6\" "
                        "stroke-dasharray=\"%s\" d=\"",
                        fak_series_colour(index), fak_series_dashes(index));
        index++;
        if (*series)
            fak_text_printf(&drawing->svg, "M%.0f %.0fh20", x, text_y - 4);
        put_steps(drawing, fak_json_get(line, "values"), floor_y, round_ceiling(most));
        FAK_AUTO char *tip = tip_of(line);
        fak_text_put(&drawing->svg, "\">");
        fak_svg_tip(&drawing->svg, tip);
        fak_text_put(&drawing->svg, "</path>\n");
        fak_svg_text(&drawing->svg, x + 24, text_y, "", series);
        x += 36 + LETTER_WIDTH * (double)strlen(series);
    }
}

/* Ticks fall on round times of the wall clock. */
static void put_times(struct drawing *drawing)
{
    static const double round_s[] = {1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600};
    double gap_s = 1;
    for (size_t i = 0; drawing->span_s / gap_s > MOST_TICKS; i++)
        gap_s = i < FAK_COUNT(round_s) ? round_s[i] : 2 * gap_s;
    double first_s = ceil(drawing->start_s / gap_s) * gap_s - drawing->start_s;
    for (int tick = 0; tick <= MOST_TICKS && first_s + tick * gap_s <= drawing->span_s; tick++) {
        double seconds = first_s + tick * gap_s, x = x_of(drawing, seconds);
        struct fak_date date = fak_date_of(round(drawing->start_s + seconds));
        FAK_AUTO char *text = drawing->start_s > 0 && *date.text
                                  ? fak_format("%.8s", date.text + strlen("2026-01-01T"))
                                  : fak_format("%g s", seconds);
        fak_text_printf(&drawing->svg, "<path d=\"M%.0f %dV%.0f\" stroke=\"#f0f0f0\"/>", x,
                        TOP + HEADING, drawing->bottom + 4);
        fak_svg_text(&drawing->svg, x, drawing->bottom + 17, " text-anchor=\"middle\"", text);
    }
}

/* A label that would overlap the one before is left to the tooltip. */
static void put_marks(struct drawing *drawing)
{
    double free_x = 0;
    FAK_EACH (mark, drawing->items) {
        if (!fak_json_get(mark, "from_s"))
            continue;
        const char *label = fak_json_words(mark, "label");
        double from = x_of(drawing, fak_json_number(mark, "from_s", 0)),
               width = fmax(x_of(drawing, fak_json_number(mark, "to_s", 0)) - from, 3),
               room = (LETTER_WIDTH + 1) * (double)strlen(label),
               x = fmin(fmax(from + (width - room) / 2, 0), WIDTH - room);
        fak_text_printf(&drawing->svg,
                        "<rect class=\"mark\" x=\"%.0f\" y=\"%d\" width=\"%.0f\" height=\"%.0f\" "
                        "fill=\"#e5392b\" opacity=\"%s\">",
                        from, TOP, width, drawing->bottom - TOP, width > 8 ? ".25" : ".6");
        fak_svg_tip(&drawing->svg, label);
        fak_text_put(&drawing->svg, "</rect>\n");
        if (x < free_x)
            continue;
        fak_svg_text(&drawing->svg, x, TOP - 5, " font-weight=\"bold\" fill=\"#b3261e\"", label);
        free_x = x + room + LETTER_WIDTH;
    }
}

char *fak_timeline_svg(const cJSON *chart, const char *caption)
{
    FAK_AUTO_JSON cJSON *panels = fak_json("[]");
    struct drawing drawing = {.items = fak_json_get(chart, "points"),
                              .start_s = fak_json_number(chart, "start_s", 0),
                              .step_s = fmin(fmax(fak_json_number(chart, "step_s", 1), 1e-6), 1e9)};
    drawing.span_s = drawing.step_s;
    FAK_EACH (line, drawing.items) {
        fak_json_push_unique(panels, fak_json_text(line, "panel"));
        drawing.span_s = fmax(drawing.span_s,
                              drawing.step_s * (double)fak_json_size(fak_json_get(line, "values")));
    }
    drawing.bottom = TOP + (HEADING + PANEL_HEIGHT) * (double)fak_json_size(panels);
    const char *title = fak_json_words(chart, "title");
    FAK_AUTO char *when = drawing.start_s > 0 ? fak_format("%s; %.10s, UTC", caption,
                                                           fak_date_of(drawing.start_s).text)
                                              : fak_copy(caption);
    fak_svg_text(&drawing.svg, 12, 18, " font-weight=\"bold\" font-size=\"14\"", title);
    fak_svg_text(&drawing.svg, 12, 35, " fill=\"#555\"", when);
    put_times(&drawing);
    put_marks(&drawing);
    double top = TOP;
    FAK_EACH (panel, panels) {
        put_panel(&drawing, panel->valuestring, top);
        top += HEADING + PANEL_HEIGHT;
    }
    return fak_svg_finish(&drawing.svg, title, WIDTH, drawing.bottom + 28);
}
