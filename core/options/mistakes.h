/* A manifest's mistakes, collected so that all of them can be shown at once. */
#ifndef CORE_OPTIONS_MISTAKES_H
#define CORE_OPTIONS_MISTAKES_H

#include "core/options/node.h"
#include "fakrun/json.h"

#define MOST_MISTAKES 200 /* any more are dropped */

struct mistakes {
    const char *file;
    bool typed;      /* made from a command line, so places in the text would mean nothing */
    bool quiet;      /* they are counted, and not printed */
    bool lines_lost; /* lines with bad syntax were skipped, so what seems missing may not be */
    struct mistake *items;
    size_t count;
};

void mistake(struct mistakes *mistakes, struct place at, const char *format, ...) FAK_PRINTF(3);
/* Prints them in the file's order and forgets them. Returns whether there was any. */
bool mistakes_report(struct mistakes *mistakes);

/* Advice for a name that is none of `names`: an array of strings, or an object's keys. */
char *advice_among(const char *typed, const cJSON *names, const char *otherwise);

#endif
