#include "core/report/report.h"
#include "fakrun/display.h"

void put_markup(struct fak_text *out, const char *markup, ...)
{
    va_list arguments;
    va_start(arguments, markup);
    for (const char *slot; (slot = strstr(markup, "%s")); markup = slot + 2) {
        fak_text_add(out, markup, (size_t)(slot - markup));
        fak_put_html(out, fak_or(va_arg(arguments, const char *), ""));
    }
    va_end(arguments);
    fak_text_put(out, markup);
}

const char *tone_of(const char *status)
{
    for (const char *const *good = FAK_LIST("PASS", "COMPLETE", "VERIFIED", "HOLDS"); *good; good++)
        if (fak_equal(status, *good))
            return "good";
    for (const char *const *bad = FAK_LIST("FAIL", "FAILED", "ERROR", "REGRESSED", "VANISHED");
         *bad; bad++)
        if (fak_equal(status, *bad))
            return "bad";
    return "wary";
}
