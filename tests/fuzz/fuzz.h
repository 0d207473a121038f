/* A target takes any bytes, and aborts when a property of its parser does not hold. It links with
 * libFuzzer to search, or with replay.c to run in the tests. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fakrun/file.h"

#define HOLDS(property)                                                                            \
    do {                                                                                           \
        if (!(property)) {                                                                         \
            fprintf(stderr, "%s:%d: does not hold: %s\n", __FILE__, __LINE__, #property);          \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

int LLVMFuzzerTestOneInput(const char *bytes, size_t size);

/* For a parser that takes a path. It holds the bytes until the next call. */
static inline const char *path_holding(const char *bytes, size_t size)
{
    static int fd = -1;
    static char path[32];
    if (fd < 0)
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd = memfd_create("input", 0));
    HOLDS(ftruncate(fd, 0) == 0 && pwrite(fd, bytes, size, 0) == (ssize_t)size);
    return path;
}

#endif
