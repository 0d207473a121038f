#include "fakrun/flags.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fakrun/display.h"

int fak_complain(int exit_code, const char *command, const char *format, ...)
{
    FAK_FORMATTED(message, format);
    FAK_AUTO_TEXT struct fak_text line = {0};
    fak_put_plain(&line, message);
    fprintf(stderr, "%s: %s\n", command, fak_text_string(&line));
    return exit_code;
}

int fak_end_output(const char *command, int exit_code)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return exit_code;
    struct stat output;
    if (fstat(STDOUT_FILENO, &output) == 0 &&
        (S_ISFIFO(output.st_mode) || S_ISSOCK(output.st_mode)))
        return exit_code;
    clearerr(stdout);
    return fak_complain(exit_code ? exit_code : FAK_EXIT_FAILED, command,
                        "can't write the results to standard output; is its disk full?");
}

static void print_help(const struct fak_usage *usage)
{
    printf("Usage: %s", usage->command);
    if (usage->operand)
        printf(usage->operand_optional ? " [%s]" : " %s", usage->operand);
    if (usage->others)
        printf(" %s...", usage->others);
    printf(" [OPTION]...\n\n%s\n\n", usage->summary);
    for (const struct fak_flag *flag = usage->flags; flag->name; flag++) {
        FAK_AUTO char *form = fak_format("--%s %s", flag->name, fak_or(flag->value, ""));
        printf("  %-27s %s", form, fak_or(flag->help, ""));
        if (!fak_is_empty(flag->preset))
            printf(" (default %s)", flag->preset);
        puts(flag->required ? " (required)" : "");
    }
    if (usage->example)
        printf("\nExample: %s\n", usage->example);
}

static const struct fak_flag *find_flag(const struct fak_usage *usage, const char *word,
                                        char **error)
{
    FAK_AUTO_TEXT struct fak_text name = {0};
    const char *start = word + strspn(word, "-");
    fak_text_add(&name, start, strcspn(start, "="));
    fak_text_replace(&name, "_", "-");
    for (const struct fak_flag *flag = usage->flags; flag->name; flag++)
        if (fak_equal(flag->name, name.bytes) || (name.size == 1 && *name.bytes == flag->letter))
            return flag;
    struct fak_guess guess = {.typed = name.bytes};
    for (const struct fak_flag *flag = usage->flags; flag->name; flag++)
        fak_guess_consider(&guess, flag->name);
    fak_text_free(&guess.all);
    if (guess.best)
        return FAK_FAIL_NULL(error, "there is no option --%s; did you mean --%s?", name.bytes,
                             guess.best);
    return FAK_FAIL_NULL(error, "there is no option --%s; --help lists them", name.bytes);
}

static bool parse_duration(const char *text, double *seconds)
{
    static const char units[] = "smhdw";
    static const double unit_s[] = {1, 60, 3600, 86400, 604800};
    if (fak_parse_number(text, seconds))
        return *seconds >= 0;
    *seconds = 0;
    do {
        size_t digits = strspn(text, "0123456789.");
        FAK_AUTO char *part = fak_copy_bytes(text, digits);
        const char *unit = text[digits] ? strchr(units, text[digits]) : NULL;
        double number;
        if (!unit || !fak_parse_number(part, &number))
            return false;
        *seconds += number * unit_s[unit - units];
        text += digits + 1;
    } while (*text);
    return true;
}

static bool store(cJSON *values, const struct fak_flag *flag, const char *value, char **error)
{
    double number = 0;
    if (flag->numeric && (!fak_parse_number(value, &number) || number < 0))
        return fak_fail(error, "--%s takes a number from 0 up, such as 2.5, not \"%s\"", flag->name,
                        value);
    if (flag->duration && !parse_duration(value, &number))
        return fak_fail(error, "--%s takes a time such as 90s, 30m, 8h or 7d, not \"%s\"",
                        flag->name, value);
    cJSON *item = flag->numeric || flag->duration ? fak_json("%g", number) : fak_json("%s", value);
    if (!flag->repeats)
        fak_json_set(values, flag->name, item);
    else if (fak_json_get(values, flag->name))
        fak_json_push(fak_json_edit(values, flag->name), item);
    else
        fak_json_set(values, flag->name, fak_json("[%p]", item));
    return true;
}

/* Reads the flag at argv[*at], and moves past its value. */
static bool read_flag(const struct fak_usage *usage, char **argv, int *at, cJSON *values,
                      char **error)
{
    const struct fak_flag *flag = find_flag(usage, argv[*at], error);
    const char *equals = strchr(argv[*at], '='), *next = argv[*at + 1];
    if (!flag)
        return false;
    if (flag->value && !equals && (!next || fak_starts_with(next, "--")))
        return fak_fail(error, "--%s needs a value: --%s %s", flag->name, flag->name, flag->value);
    if (flag->value)
        return store(values, flag, equals ? equals + 1 : argv[++*at], error);
    const char *state = equals ? equals + 1 : "true";
    if (!equals && (fak_equal(next, "true") || fak_equal(next, "false")))
        state = argv[++*at];
    if (!fak_equal(state, "true") && !fak_equal(state, "false"))
        return fak_fail(error, "--%s is a switch: give no value, true or false", flag->name);
    fak_json_set(values, flag->name, fak_json("%i", fak_equal(state, "true")));
    return true;
}

static bool read_words(const struct fak_usage *usage, int argc, char **argv, cJSON *values,
                       char **error)
{
    bool flags_ended = false;
    for (int at = 1; at < argc; at++) {
        if (!flags_ended && fak_equal(argv[at], "--")) {
            flags_ended = true;
        } else if (!flags_ended && argv[at][0] == '-' && argv[at][1]) {
            if (!read_flag(usage, argv, &at, values, error))
                return false;
        } else if (usage->operand && !fak_json_get(values, "operand")) {
            fak_json_set(values, "operand", fak_json("%s", argv[at]));
        } else if (usage->others) {
            store(values, &(struct fak_flag){"others", .repeats = true}, argv[at], error);
        } else {
            return fak_fail(error, "unexpected argument \"%s\"; see --help", argv[at]);
        }
    }
    return true;
}

static bool complete(const struct fak_usage *usage, cJSON *values, char **error)
{
    if (usage->operand && !usage->operand_optional && !fak_json_get(values, "operand"))
        return fak_fail(error, "%s is missing; for example: %s", usage->operand, usage->example);
    if (usage->others && !fak_json_get(values, "others"))
        return fak_fail(error, "%s is missing; for example: %s", usage->others, usage->example);
    for (const struct fak_flag *flag = usage->flags; flag->name; flag++) {
        if (fak_json_get(values, flag->name))
            continue;
        if (flag->required)
            return fak_fail(error, "--%s %s is missing: %s", flag->name, fak_or(flag->value, ""),
                            fak_or(flag->help, "see --help"));
        if (flag->preset && !store(values, flag, flag->preset, error))
            return false;
    }
    return true;
}

cJSON *fak_flags_read(const struct fak_usage *usage, int argc, char **argv, int *exit_code)
{
    *exit_code = FAK_EXIT_OK;
    for (int at = 1; at < argc; at++) {
        if (fak_equal(argv[at], "--help") || fak_equal(argv[at], "-h")) {
            print_help(usage);
            *exit_code = fak_end_output(usage->command, FAK_EXIT_OK);
            return NULL;
        }
    }
    FAK_AUTO_JSON cJSON *values = fak_json("{}");
    FAK_AUTO char *error = NULL;
    if (read_words(usage, argc, argv, values, &error) && complete(usage, values, &error))
        return FAK_TAKE(values);
    *exit_code = fak_complain(FAK_EXIT_USAGE, usage->command, "%s", error);
    return NULL;
}
