/* Progress and errors, on standard error. A terminal gets one live line; a pipe gets plain lines.
 * Secrets are masked, and no text can steer the terminal. */
#ifndef CORE_BASE_CONSOLE_H
#define CORE_BASE_CONSOLE_H

#include <stdio.h>

#include "fakrun/text.h"

void console_say(const char *format, ...) FAK_PRINTF(1);
/* Shows the lines of a log, indented. */
void console_quote(const char *lines);

/* Announces what is under way. Until the next call, the live line shows it with its time. */
void console_begin(const char *format, ...) FAK_PRINTF(1);
void console_progress(size_t done, size_t total, const char *detail);
void console_tick(void);
void console_end(void);

/* Appends text as it may be shown: masked, and on one line. */
void console_put_safe(struct fak_text *out, const char *text);
bool console_has_colour(FILE *stream);
int console_width(FILE *stream);                          /* 0 if it is no terminal */
void console_shorten(struct fak_text *line, size_t size); /* ends it with "..." if it is longer */

#endif
