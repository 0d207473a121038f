/* Screens a tool's result for credentials and for instructions aimed at the model. */
#ifndef KERNELS_ADJUDICATOR_SCREEN_H
#define KERNELS_ADJUDICATOR_SCREEN_H

#include "kernels/adjudicator/verdict.h"

/* Compiled patterns and the space to scan with them, for one thread. */
struct fak_screen;

struct fak_screen *fak_screen_new(char **error);
void fak_screen_free(struct fak_screen *screen);

/* FAK_ALLOW or FAK_QUARANTINE. The text may hold NULs. */
struct fak_verdict fak_screen_result(struct fak_screen *screen, const char *text, size_t size);
struct fak_verdict fak_screen_allowance(void); /* what that gives for every result that passes */

/* The text that stands in for a quarantined result. The same result always gets the same stub, so
 * the engine's prefix cache survives from turn to turn. */
char *fak_quarantine_stub(struct fak_verdict verdict, const char *text, size_t size);

#endif
