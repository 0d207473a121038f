/* Allocation that does not fail: running out of memory ends the process with a message.
 *
 * Throughout the SDK, a function that returns a pointer to non-const hands over ownership, and a
 * `char **error` receives a message that the caller frees. Locals are released by FAK_AUTO and its
 * siblings when they leave scope. */
#ifndef FAKRUN_MEMORY_H
#define FAKRUN_MEMORY_H /* Layer: sdk/base */

#include <stdarg.h>
#include <stdlib.h>

#include "fakrun/rung.h"

#define FAK_COUNT(array) (sizeof(array) / sizeof(*(array)))
#define FAK_AUTO __attribute__((cleanup(fak_free_variable)))
#define FAK_NEVER_NULL __attribute__((returns_nonnull))

/* Appends a zeroed element to an array that only FAK_PUSH has grown, and points to it. */
#define FAK_PUSH(array, count)                                                                     \
    ((array) = fak_grow((array), (count), sizeof(__typeof__(*(array)))), &(array)[(count)++])

/* Yields a pointer variable's value and clears it, so that FAK_AUTO leaves the value alone. */
#define FAK_TAKE(variable) ((__typeof__(variable))fak_take_variable(&(variable)))

FAK_NEVER_NULL void *fak_alloc(size_t count, size_t size); /* zeroed */
FAK_NEVER_NULL void *fak_resize(void *memory, size_t count, size_t size);
FAK_NEVER_NULL void *fak_grow(void *array, size_t count, size_t size);
char *fak_copy(const char *string); /* NULL stays NULL */
FAK_NEVER_NULL char *fak_copy_bytes(const char *bytes, size_t size);
FAK_NEVER_NULL char *fak_format(const char *format, ...) FAK_PRINTF(1);
FAK_NEVER_NULL char *fak_vformat(const char *format, va_list arguments);

/* Sets *error, unless `error` is NULL, and returns false. */
bool fak_fail(char **error, const char *format, ...) FAK_PRINTF(2);
/* The same for a function that returns a pointer. */
#define FAK_FAIL_NULL(...) (fak_fail(__VA_ARGS__), NULL)

void fak_free_variable(void *variable);
void *fak_take_variable(void *variable);

/* Declares `name`, holding the formatted arguments of the enclosing variadic function. */
#define FAK_FORMATTED(name, format)                                                                \
    va_list name##_arguments;                                                                      \
    va_start(name##_arguments, format);                                                            \
    FAK_AUTO char *(name) = fak_vformat(format, name##_arguments);                                 \
    va_end(name##_arguments)

#endif
