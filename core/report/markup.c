#include "core/report/report.h"
#include "fakrun/display.h"

void put_markup(struct fak_text *out, const char *markup, ...)
{
    va_list arguments;
    va_start(arguments, markup);
    for (const char *slot; (slot = strchr(markup, '%')); markup = slot + 2) {
        fak_text_add(out, markup, (size_t)(slot - markup));
        if (slot[1] == 'g')
            fak_text_put(out, fak_figure(va_arg(arguments, double)).text);
        else
            fak_put_html(out, fak_or(va_arg(arguments, const char *), ""));
    }
    va_end(arguments);
    fak_text_put(out, markup);
}

const char *tone_of(const char *status)
{
    if (fak_is_one_of(status, FAK_LIST("PASS", "COMPLETE", "VERIFIED", "HOLDS")))
        return "good";
    if (fak_is_one_of(status, FAK_LIST("FAIL", "FAILED", "ERROR", "REGRESSED", "VANISHED")))
        return "bad";
    return "wary";
}
