/* The rungs from top to bottom, in the order of running, with an arc to each that they need. */
#include <math.h>

#include "core/report/report.h"

enum {
    WIDTH = 400,
    PITCH = 40,
    NODE_X = 70,
    LONGEST_ID = 36,
};

/* How far down a rung's node is. */
static double middle_of(const cJSON *rungs, const char *id)
{
    double y = PITCH * 0.5;
    FAK_EACH (rung, rungs) {
        if (fak_equal(fak_json_text(rung, "rung"), id))
            break;
        y += PITCH;
    }
    return y;
}

static void put_arcs(struct fak_text *out, const cJSON *rungs, const cJSON *rung)
{
    double to = middle_of(rungs, fak_json_text(rung, "rung"));
    FAK_EACH (need, fak_json_get(rung, "needs")) {
        double from = middle_of(rungs, need->valuestring);
        double bend = NODE_X - fmin(16 * (fabs(to - from) / PITCH - 1), 1.2 * NODE_X);
        fak_text_printf(out, "<path d=\"M%d %.0fC%.0f %.0f %.0f %.0f %d %.0f\"/>\n", NODE_X, from,
                        bend, from, bend, to, NODE_X, to);
    }
}

static void put_node(struct fak_text *out, const cJSON *rungs, const cJSON *rung)
{
    const char *id = fak_json_words(rung, "rung"), *status = fak_json_words(rung, "status");
    double attempts = fak_json_number(rung, "attempts", 0), y = middle_of(rungs, id);
    FAK_AUTO char *name = fak_format("%.*s", LONGEST_ID, id);
    FAK_AUTO_TEXT struct fak_text detail = {0};
    fak_text_printf(&detail, "%s, %s%s%s", status, fak_json_words(rung, "evidence"),
                    fak_json_true(rung, "required") ? "" : ", optional",
                    fak_json_get(rung, "waivers") ? ", with waivers" : "");
    if (attempts > 1)
        fak_text_printf(&detail, ", %g attempts", attempts);
    put_markup(out, "<a href=\"#rung-%s\"><circle class=\"%s\" r=\"8\" cx=\"%g\" cy=\"%g\"/>", id,
               tone_of(status), (double)NODE_X, y);
    put_markup(out, "<text x=\"%g\" y=\"%g\" font-weight=\"600\">%s</text>", NODE_X + 18.0, y - 2,
               name);
    put_markup(out, "<text x=\"%g\" y=\"%g\" class=\"aside\">%s</text></a>\n", NODE_X + 18.0,
               y + 13, detail.bytes);
}

void graph_svg(struct fak_text *out, const cJSON *final_check)
{
    const cJSON *rungs = fak_json_get(final_check, "rungs");
    fak_text_printf(out,
                    "<svg class=\"graph\" viewBox=\"0 0 %d %zu\" role=\"img\">"
                    "<title>The rungs, and what each needs</title>\n",
                    WIDTH, PITCH * fak_json_size(rungs));
    FAK_EACH (rung, rungs)
        put_arcs(out, rungs, rung);
    FAK_EACH (rung, rungs)
        put_node(out, rungs, rung);
    fak_text_put(out, "</svg>\n");
}
