/* Streams the rows of a CSV file, as people save it: with commas, semicolons, tabs or bars, and
 * with a title above the header. */
#ifndef PLUGINS_SWEEP_TRACES_TABLE_H
#define PLUGINS_SWEEP_TRACES_TABLE_H

#include "plugins/sweep/traces/cells.h"
#include "plugins/sweep/traces/stream.h"

struct table_row {
    const char *const *cells; /* without the spaces around them, unless they have several lines */
    size_t count, line;
    struct number_style *style; /* the file's, with its separator */
};

struct table_reader {
    void *context;
    const char *wanted; /* the columns that a header must have, for the message if none does */
    /* Gets each of the first lines under each separator, until it returns true. */
    bool (*is_header)(void *context, const struct table_row *row);
    /* Gets each later row that is not empty, and no repeat of the header. An error starts with
     * "LINE: ". */
    bool (*on_row)(void *context, const struct table_row *row, char **error);
};

/* `line` is that of the stream's next byte. An error starts with "LINE: ". */
bool table_read(struct stream *stream, size_t line, const struct table_reader *reader,
                char **error);
/* Whether two titles are the same but for letter case, spaces and punctuation. */
bool is_same_title(const char *a, const char *b);
/* The column with that title, or -1. */
int table_column(const struct table_row *header, const char *title);
const char *table_cell(const struct table_row *row, int column); /* "" if it has none */

#endif
