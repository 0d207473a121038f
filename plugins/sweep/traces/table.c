#include "plugins/sweep/traces/table.h"

#include <csv.h>
#include <ctype.h>

enum {
    HEADER_WITHIN_LINES = 100,
    MOST_HEADER_BYTES = 64 << 10,
    MOST_ROW_BYTES = 16 << 20,
    MOST_COLUMNS = 1024,
};

struct table {
    const struct table_reader *reader;
    struct csv_parser parser;
    struct fak_text text; /* the open row's cells, each ended by a NUL */
    size_t starts[MOST_COLUMNS];
    const char *cells[MOST_COLUMNS];
    struct table_row row;
    struct number_style style;
    struct fak_text header; /* as `text` was; empty until it is found */
    size_t line, row_bytes, columns;
    char *error;
};

static const char *past_punctuation(const char *title)
{
    while (*title && !isalnum((unsigned char)*title))
        title++;
    return title;
}

bool is_same_title(const char *a, const char *b)
{
    for (;; a++, b++) {
        a = past_punctuation(a);
        b = past_punctuation(b);
        if (!*a || tolower((unsigned char)*a) != tolower((unsigned char)*b))
            return *a == *b;
    }
}

int table_column(const struct table_row *header, const char *title)
{
    for (size_t i = 0; i < header->count; i++)
        if (is_same_title(header->cells[i], title))
            return (int)i;
    return -1;
}

const char *table_cell(const struct table_row *row, int column)
{
    return column >= 0 && (size_t)column < row->count ? row->cells[column] : "";
}

static void on_cell(void *bytes, size_t size, void *context)
{
    struct table *table = context;
    const char *cell = bytes;
    bool trims = size && !memchr(cell, '\n', size);
    while (trims && size && isspace((unsigned char)cell[size - 1]))
        size--;
    for (; trims && size && isspace((unsigned char)*cell); size--)
        cell++;
    if (table->row.count == MOST_COLUMNS || (size && memchr(cell, '\0', size))) {
        if (table->header.size && !table->error)
            fak_fail(&table->error, "%zu: this row has over %d cells, or is no text",
                     table->row.line, MOST_COLUMNS);
        return;
    }
    table->starts[table->row.count++] = table->text.size;
    fak_text_add(&table->text, size ? cell : "", size);
    fak_text_add(&table->text, "", 1);
}

/* An unquoted separator in a value would move every later cell. */
static void take_row(struct table *table)
{
    size_t used = table->row.count;
    while (!*table->cells[used - 1])
        used--;
    if (used > table->columns)
        fak_fail(&table->error,
                 "%zu: this row has %zu cells, and the header %zu; put quotes around a value that "
                 "holds a \"%c\"",
                 table->row.line, used, table->columns, table->style.separator);
    else if (table->text.size != table->header.size ||
             memcmp(table->text.bytes, table->header.bytes, table->text.size) != 0)
        table->reader->on_row(table->reader->context, &table->row, &table->error);
}

static void on_row_end(int byte, void *context)
{
    struct table *table = context;
    bool has_text = table->text.size > table->row.count && !table->error;
    for (size_t i = 0; i < table->row.count; i++)
        table->cells[i] = table->text.bytes + table->starts[i];
    if (has_text && table->header.size) {
        take_row(table);
    } else if (has_text && table->reader->is_header(table->reader->context, &table->row)) {
        fak_text_add(&table->header, table->text.bytes, table->text.size);
        table->columns = table->row.count;
    }
    fak_text_cut(&table->text, 0);
    table->row.count = table->row_bytes = 0;
}

/* Takes the bytes up to and with the next line's ending, or those that there are. */
static size_t take_piece(struct stream *stream, const char **piece, bool *ends_line)
{
    const char *start = *piece = stream->at;
    while (stream->at < stream->end && *stream->at != '\n' && *stream->at != '\r')
        stream->at++;
    *ends_line = stream->at < stream->end;
    stream->at += *ends_line;
    return (size_t)(stream->at - start);
}

/* Counts the line that `ending` has closed, unless the next byte is the rest of that ending. */
static void count_line(struct table *table, struct stream *stream, char ending)
{
    table->line += ending == '\n' || stream_peek(stream) != '\n';
}

static void try_header(struct table *table, const struct fak_text *line)
{
    for (const char *separator = ",;\t|"; *separator && !table->header.size; separator++) {
        table->style.separator = *separator;
        csv_set_delim(&table->parser, (unsigned char)*separator);
        csv_parse(&table->parser, line->bytes, line->size, on_cell, on_row_end, table);
        csv_fini(&table->parser, on_cell, on_row_end, table);
    }
}

static bool find_header(struct table *table, struct stream *stream)
{
    FAK_AUTO_TEXT struct fak_text line = {0};
    size_t last_line = table->line + HEADER_WITHIN_LINES;
    while (!table->header.size && table->line < last_line && line.size < MOST_HEADER_BYTES &&
           stream_peek(stream) >= 0) {
        const char *piece;
        bool ends_line;
        size_t size = take_piece(stream, &piece, &ends_line);
        fak_text_add(&line, piece, size);
        if (ends_line)
            count_line(table, stream, line.bytes[line.size - 1]);
        if (ends_line || stream_peek(stream) < 0) {
            try_header(table, &line);
            fak_text_cut(&line, 0);
        }
    }
    return table->header.size;
}

/* Quotes are strict, since one that is never closed would swallow the rows after it. */
static void read_rows(struct table *table, struct stream *stream)
{
    csv_set_opts(&table->parser, CSV_STRICT | CSV_STRICT_FINI);
    while (!table->error && stream_peek(stream) >= 0) {
        const char *piece;
        bool ends_line;
        size_t size = take_piece(stream, &piece, &ends_line);
        char last = piece[size - 1];
        table->row.line = table->row_bytes ? table->row.line : table->line;
        table->row_bytes += table->row_bytes || !ends_line || size > 1 ? size : 0;
        if (table->row_bytes > MOST_ROW_BYTES)
            fak_fail(&table->error, "%zu: this row is over %d MiB; is a quote never closed?",
                     table->row.line, MOST_ROW_BYTES >> 20);
        else if (csv_parse(&table->parser, piece, size, on_cell, on_row_end, table) != size &&
                 !table->error)
            fak_fail(&table->error,
                     "%zu: a quote is out of place; put the value in quotes, and double each quote "
                     "in it",
                     table->row.line);
        if (ends_line)
            count_line(table, stream, last);
    }
    if (!table->error && !stream->broken &&
        csv_fini(&table->parser, on_cell, on_row_end, table) != 0)
        fak_fail(&table->error, "%zu: a quote in this row is never closed", table->row.line);
}

static int is_space(unsigned char byte)
{
    return byte == ' ';
}

bool table_read(struct stream *stream, size_t line, const struct table_reader *reader, char **error)
{
    FAK_AUTO struct table *table = fak_alloc(1, sizeof *table);
    table->reader = reader;
    table->line = line;
    table->row.cells = table->cells;
    table->row.style = &table->style;
    csv_init(&table->parser, 0);
    csv_set_space_func(&table->parser, is_space); /* a tab may be the separator */
    if (find_header(table, stream))
        read_rows(table, stream);
    else
        fak_fail(&table->error, "%zu: expected a JSON object, in UTF-8, or a CSV header with %s",
                 line, reader->wanted);
    csv_free(&table->parser);
    fak_text_free(&table->text);
    fak_text_free(&table->header);
    FAK_AUTO char *problem = table->error;
    return !problem || fak_fail(error, "%s", problem);
}
