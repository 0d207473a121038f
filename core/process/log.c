/* A child's output, kept so that its end can be shown. */
#include <errno.h>
#include <fcntl.h>
#include <regex.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/process/process.h"
#include "fakrun/file.h"

enum {
    TAIL_BYTES = 4096,
    TAIL_LINES = 20,
};

int log_open(const char *path, char **error)
{
    if (path && !fak_make_parents(path, error))
        return -1;
    int fd = path ? open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666)
                  : memfd_create("log", MFD_CLOEXEC);
    if (fd < 0)
        fak_fail(error, "%s: can't write it: %s", fak_or(path, "a log"), strerror(errno));
    return fd;
}

char *log_read(int log_fd, size_t last_bytes)
{
    struct stat file;
    size_t total = fstat(log_fd, &file) == 0 ? (size_t)file.st_size : 0;
    size_t size = total < last_bytes ? total : last_bytes;
    char *text = fak_alloc(size + 1, 1);
    ssize_t got = pread(log_fd, text, size, (off_t)(total - size));
    for (ssize_t i = 0; i < got; i++)
        if (!text[i])
            text[i] = ' ';
    return text;
}

char *log_tail(int log_fd)
{
    FAK_AUTO char *text = log_read(log_fd, TAIL_BYTES);
    const char *start = text + strlen(text);
    for (int lines = 0; start > text && (start[-1] != '\n' || lines++ < TAIL_LINES);)
        start--;
    return fak_copy(start);
}

static void remove_matches(char *text, const char *expression)
{
    regex_t pattern;
    regmatch_t match;
    if (regcomp(&pattern, expression, REG_EXTENDED) != 0)
        return;
    while (regexec(&pattern, text, 1, &match, 0) == 0 && match.rm_eo > match.rm_so)
        memmove(text + match.rm_so, text + match.rm_eo, strlen(text + match.rm_eo) + 1);
    regfree(&pattern);
}

char *log_latest(int log_fd)
{
    static const char colours[] = "\033\\[[0-9;?]*[A-Za-z]";
    /* As in "(Worker pid=12) INFO 01-31 12:00:00 [loader.py:88] ". */
    static const char opening[] = "^( +|\\([^)]*pid=[0-9]+\\)|(INFO|DEBUG):? "
                                  "|[0-9]+-[0-9-]+[ T][0-9:.,]+|\\[[^] ]+:[0-9]+])";
    static const char warning[] = "^(WARNING|W[0-9]{4} ).*";
    FAK_AUTO char *text = log_read(log_fd, TAIL_BYTES);
    remove_matches(text, colours);
    for (char *end = text + strlen(text); end > text;) {
        char *line = end;
        while (line > text && !strchr("\r\n", line[-1]))
            line--;
        FAK_AUTO char *words = fak_copy_bytes(line, (size_t)(end - line));
        remove_matches(words, opening);
        remove_matches(words, warning);
        if (*words)
            return FAK_TAKE(words);
        end = line > text ? line - 1 : text;
    }
    return fak_copy("");
}
