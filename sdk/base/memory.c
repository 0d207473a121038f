#include "fakrun/memory.h"

#include <stdio.h>
#include <string.h>

static void *or_die(void *memory)
{
    if (!memory) {
        fputs("fakrun: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *fak_alloc(size_t count, size_t size)
{
    return or_die(calloc(count ? count : 1, size));
}

void *fak_resize(void *memory, size_t count, size_t size)
{
    return or_die(reallocarray(memory, count ? count : 1, size));
}

/* The capacity is implied: it doubles whenever the count reaches a power of two. */
void *fak_grow(void *array, size_t count, size_t size)
{
    if ((count & (count - 1)) == 0)
        array = fak_resize(array, count * 2, size);
    memset((char *)array + count * size, 0, size);
    return array;
}

char *fak_copy(const char *string)
{
    return string ? fak_copy_bytes(string, strlen(string)) : NULL;
}

char *fak_copy_bytes(const char *bytes, size_t size)
{
    char *copy = fak_resize(NULL, size + 1, 1);
    if (size)
        memcpy(copy, bytes, size);
    copy[size] = '\0';
    return copy;
}

char *fak_vformat(const char *format, va_list arguments)
{
    char *string = NULL;
    return or_die(vasprintf(&string, format, arguments) < 0 ? NULL : string);
}

char *fak_format(const char *format, ...)
{
    FAK_FORMATTED(string, format);
    return FAK_TAKE(string);
}

bool fak_fail(char **error, const char *format, ...)
{
    FAK_FORMATTED(message, format);
    if (error) {
        free(*error);
        *error = FAK_TAKE(message);
    }
    return false;
}

void fak_free_variable(void *variable)
{
    free(fak_take_variable(variable));
}

void *fak_take_variable(void *variable)
{
    void *value;
    memcpy(&value, variable, sizeof value);
    memset(variable, 0, sizeof value);
    return value;
}
