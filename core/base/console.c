#include "core/base/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "core/base/secrets.h"
#include "fakrun/clock.h"
#include "fakrun/display.h"

#define REDRAW_NS (100 * FAK_NS_PER_MS)
#define PLAIN_LINE_NS (10 * FAK_NS_PER_S)

enum {
    BAR_WIDTH = 10
};

static struct {
    struct fak_text activity, detail;
    size_t done, total, done_at_first;
    int64_t began_ns, shown_ns, stage_began_ns, progressed_ns;
    bool on_screen;
} live;

static bool is_terminal(FILE *stream)
{
    return isatty(fileno(stream)) && !fak_equal(getenv("TERM"), "dumb");
}

bool console_has_colour(FILE *stream)
{
    return is_terminal(stream) && fak_is_empty(getenv("NO_COLOR"));
}

void console_put_safe(struct fak_text *out, const char *text)
{
    FAK_AUTO_TEXT struct fak_text masked = {0};
    fak_text_put(&masked, text);
    secrets_mask(&masked, SECRET_IN_LOGS);
    fak_put_plain(out, masked.bytes);
}

static void erase_live_line(void)
{
    if (live.on_screen)
        fputs("\r\033[K", stderr);
    live.on_screen = false;
}

void console_say(const char *format, ...)
{
    FAK_FORMATTED(message, format);
    FAK_AUTO_TEXT struct fak_text line = {0};
    console_put_safe(&line, message);
    erase_live_line();
    fprintf(stderr, "%s\n", fak_text_string(&line));
}

void console_quote(const char *lines)
{
    FAK_AUTO char *copy = fak_copy(lines);
    for (char *rest = copy, *line; (line = strsep(&rest, "\r\n"));)
        if (*line)
            console_say("  | %s", line);
}

void console_end(void)
{
    erase_live_line();
    fak_text_free(&live.activity);
    fak_text_free(&live.detail);
    live.done = live.total = live.done_at_first = 0;
}

void console_begin(const char *format, ...)
{
    FAK_FORMATTED(activity, format);
    console_end();
    console_put_safe(&live.activity, activity);
    live.began_ns = live.shown_ns = fak_now_ns();
    if (!is_terminal(stderr))
        console_say("%s", activity);
}

void console_progress(size_t done, size_t total, const char *detail)
{
    fak_text_cut(&live.detail, 0);
    console_put_safe(&live.detail, detail);
    done = done < total ? done : total;
    live.progressed_ns = fak_now_ns();
    if (total != live.total || done < live.done) {
        live.stage_began_ns = live.progressed_ns;
        live.done_at_first = done;
    }
    live.done = done;
    live.total = total;
}

int console_width(FILE *stream)
{
    struct winsize window = {0};
    if (!is_terminal(stream))
        return 0;
    return ioctl(fileno(stream), TIOCGWINSZ, &window) == 0 && window.ws_col ? window.ws_col : 80;
}

void console_shorten(struct fak_text *line, size_t size)
{
    if (line->size <= size)
        return;
    size -= size > strlen("...") ? strlen("...") : size;
    while (size && (line->bytes[size] & 0xC0) == 0x80)
        size--;
    fak_text_cut(line, size);
    fak_text_put(line, "...");
}

static void draw_live_line(struct fak_text *line)
{
    console_shorten(line, (size_t)console_width(stderr) - 1);
    fprintf(stderr, "\r%s\033[K", line->bytes);
    live.on_screen = true;
}

static void put_duration(struct fak_text *line, double seconds)
{
    if (seconds < 100)
        fak_text_printf(line, "%.0f s", seconds);
    else if (seconds < 6000)
        fak_text_printf(line, "%.0f min", seconds / 60);
    else
        fak_text_printf(line, "%.1f h", seconds / 3600);
}

/* Of the stage that is being counted, at its pace so far. */
static void put_time_left(struct fak_text *line, int64_t now_ns)
{
    double took_s = fak_seconds(live.progressed_ns - live.stage_began_ns);
    if (live.done == live.done_at_first || took_s < 1)
        return;
    double left_s =
        took_s * (double)(live.total - live.done) / (double)(live.done - live.done_at_first) -
        fak_seconds(now_ns - live.progressed_ns);
    if (left_s < 1)
        return;
    fak_text_put(line, ", about ");
    put_duration(line, left_s);
    fak_text_put(line, " left");
}

void console_tick(void)
{
    bool terminal = is_terminal(stderr);
    int64_t now_ns = fak_now_ns();
    if (!live.activity.size || now_ns - live.shown_ns < (terminal ? REDRAW_NS : PLAIN_LINE_NS))
        return;
    live.shown_ns = now_ns;
    FAK_AUTO_TEXT struct fak_text line = {0};
    fak_text_printf(&line, "%s (", live.activity.bytes);
    put_duration(&line, fak_seconds(now_ns - live.began_ns));
    fak_text_put(&line, live.total || live.detail.size ? "):" : ")");
    if (live.total && terminal)
        fak_text_printf(&line, " [%-*.*s]", BAR_WIDTH, (int)(BAR_WIDTH * live.done / live.total),
                        "==========");
    if (live.total) {
        fak_text_printf(&line, " %zu%%", 100 * live.done / live.total);
        put_time_left(&line, now_ns);
    }
    if (live.detail.size)
        fak_text_printf(&line, "%s %s", live.total ? ";" : "", live.detail.bytes);
    if (terminal)
        draw_live_line(&line);
    else
        fprintf(stderr, "%s\n", line.bytes);
}
