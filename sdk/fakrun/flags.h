/* A command line read from one table, which also writes its --help. */
#ifndef FAKRUN_FLAGS_H
#define FAKRUN_FLAGS_H /* Layer: sdk/data */

#include "fakrun/json.h"

enum fak_exit {
    FAK_EXIT_OK = 0,
    FAK_EXIT_FAILED = 1,
    FAK_EXIT_USAGE = 2,
    FAK_EXIT_PENDING = 3,
};

struct fak_flag {
    const char *name;  /* without its dashes */
    const char *value; /* what --help calls the value; NULL for a switch */
    const char *help;
    const char *preset;
    bool required;
    bool repeats;  /* read as a list */
    bool numeric;  /* read as a number, which is never negative */
    bool duration; /* such as 90s, 30m, 8h, 7d or 1h30m; read as seconds */
    char letter;   /* its short form, as in -o; 0 for none */
};

struct fak_usage {
    const char *command; /* "fakrun verify" */
    const char *operand; /* what the one operand is called, or NULL if there is none */
    bool operand_optional;
    const char *summary;
    const char *example;
    const struct fak_flag *flags; /* ends with {0} */
    const char *others; /* what one or more further operands are called; they go under "others" */
};

/* The line that `fakrun --help` shows for a program on the plugin path. fakrun finds it in the
 * file, without running that; a script has the same mark in a comment. */
#define FAK_SUMMARY_MARK "fakrun-summary: "
#define FAK_PROGRAM_SUMMARY(text)                                                                  \
    __attribute__((used)) static const char fak_program_summary[] = FAK_SUMMARY_MARK text "\n"

/* Reads argv[1…] into an object keyed by flag name, with the operand under "operand". Returns NULL
 * with the exit code after printing help or a mistake. "--a=b" and "--a_b" for "--a-b" work too. */
cJSON *fak_flags_read(const struct fak_usage *usage, int argc, char **argv, int *exit_code);

/* Prints "COMMAND: message" to standard error as plain text, and returns `exit_code`. */
int fak_complain(int exit_code, const char *command, const char *format, ...) FAK_PRINTF(3);
/* Flushes standard output, and returns `exit_code`; or complains and returns a failure, if results
 * were lost. A reader that has left loses none. */
int fak_end_output(const char *command, int exit_code);

#endif
