#include "fakrun/sse.h"

static bool is_named(const char *name, size_t size, const char *wanted)
{
    return size == strlen(wanted) && memcmp(name, wanted, size) == 0;
}

static void read_field(struct fak_sse *sse, const char *line, size_t size)
{
    const char *end = line + size, *colon = memchr(line, ':', size);
    size_t name_size = colon ? (size_t)(colon - line) : size;
    const char *value = colon ? colon + 1 : end;
    value += value < end && *value == ' ';
    bool error_field = is_named(line, name_size, "error");
    if (error_field || is_named(line, name_size, "data")) {
        if (sse->has_data)
            fak_text_put(&sse->data, "\n");
        fak_text_add(&sse->data, value, (size_t)(end - value));
        sse->has_data = true;
    }
    if (error_field ||
        (is_named(line, name_size, "event") && is_named(value, (size_t)(end - value), "error")))
        sse->is_error = true;
}

static bool dispatch(struct fak_sse *sse)
{
    struct fak_sse_event event = {&sse->raw, sse->has_data ? &sse->data : NULL, sse->is_error};
    bool go_on = sse->deliver(sse->context, &event);
    fak_text_cut(&sse->raw, 0);
    fak_text_cut(&sse->data, 0);
    sse->line_start = 0;
    sse->has_data = sse->is_error = false;
    return go_on;
}

static bool end_line(struct fak_sse *sse, size_t terminator_size)
{
    const char *line = sse->raw.bytes + sse->line_start;
    size_t size = sse->raw.size - terminator_size - sse->line_start;
    size_t mark = sse->past_first_line ? 0 : fak_bom_size(line, size);
    sse->past_first_line = true;
    sse->line_start = sse->raw.size;
    if (size == mark)
        return dispatch(sse);
    read_field(sse, line + mark, size - mark);
    return true;
}

static const char *line_end(const char *at, const char *end)
{
    const char *feed = memchr(at, '\n', (size_t)(end - at));
    const char *carriage = memchr(at, '\r', (size_t)((feed ? feed : end) - at));
    return carriage ? carriage : feed ? feed : end;
}

bool fak_sse_feed(struct fak_sse *sse, const char *bytes, size_t size)
{
    const char *at = bytes, *end = bytes + size;
    if (size && sse->after_cr && *at == '\n') { /* the rest of a CR LF that a read split */
        fak_text_add(&sse->raw, at++, 1);
        sse->line_start = sse->raw.size;
    }
    if (size)
        sse->after_cr = end[-1] == '\r';
    while (at < end) {
        const char *stop = line_end(at, end);
        size_t terminator_size = stop == end ? 0 : 1;
        terminator_size += end - stop >= 2 && stop[0] == '\r' && stop[1] == '\n';
        fak_text_add(&sse->raw, at, (size_t)(stop - at) + terminator_size);
        at = stop + terminator_size;
        if (sse->raw.size > FAK_SSE_MAX_EVENT_BYTES)
            return false;
        if (terminator_size && !end_line(sse, terminator_size))
            return false;
    }
    return true;
}

bool fak_sse_finish(struct fak_sse *sse)
{
    if (sse->raw.size > sse->line_start && !end_line(sse, 0))
        return false;
    return !sse->raw.size || dispatch(sse);
}

void fak_sse_free(struct fak_sse *sse)
{
    fak_text_free(&sse->raw);
    fak_text_free(&sse->data);
}
