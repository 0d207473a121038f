#include "core/options/mistakes.h"

#include "core/base/console.h"

struct mistake {
    struct place at;
    char *message;
};

static bool comes_after(struct place a, struct place b)
{
    return a.line != b.line ? a.line > b.line : a.column > b.column;
}

void mistake(struct mistakes *mistakes, struct place at, const char *format, ...)
{
    if (mistakes->count == MOST_MISTAKES)
        return;
    FAK_FORMATTED(message, format);
    for (size_t i = 0; i < mistakes->count; i++)
        if (mistakes->items[i].at.line == at.line && fak_equal(mistakes->items[i].message, message))
            return;
    struct mistake *slot = FAK_PUSH(mistakes->items, mistakes->count);
    for (; slot > mistakes->items && comes_after(slot[-1].at, at); slot--)
        *slot = slot[-1];
    *slot = (struct mistake){at, FAK_TAKE(message)};
}

bool mistakes_report(struct mistakes *mistakes)
{
    bool any = mistakes->count > 0;
    for (size_t i = 0; i < mistakes->count; i++) {
        const struct mistake *item = &mistakes->items[i];
        if (!mistakes->quiet && item->at.line && !mistakes->typed)
            console_say("%s:%u:%u: %s", mistakes->file, item->at.line, item->at.column,
                        item->message);
        else if (!mistakes->quiet)
            console_say("%s: %s", mistakes->file, item->message);
        free(item->message);
    }
    if (mistakes->count == MOST_MISTAKES && !mistakes->quiet)
        console_say("%s: only the first %d mistakes are shown", mistakes->file, MOST_MISTAKES);
    free(FAK_TAKE(mistakes->items));
    mistakes->count = 0;
    return any;
}

char *advice_among(const char *typed, const cJSON *names, const char *otherwise)
{
    struct fak_guess guess = {.typed = typed};
    FAK_EACH (name, names)
        fak_guess_consider(&guess, cJSON_IsArray(names) ? name->valuestring : name->string);
    return fak_guess_advice(&guess, otherwise);
}
