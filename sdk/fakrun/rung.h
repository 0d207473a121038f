/* The whole ABI between fakrun and a rung. A plugin includes this header and links nothing.
 *
 * Compatibility. Every struct starts with its size and only grows at the end, so a plugin built
 * against this header loads in every later fakrun. A plugin that wants a member added later asks
 * FAK_HAS first.
 *
 * Ownership. No memory changes owner. What the host returns stays valid until the step ends; what
 * the plugin passes is copied before the call returns.
 *
 * Steps. Each runs in a process of its own, so nothing survives in memory from one to the next.
 * A step returns 0, or the result of `fail`. Call the host from one thread at a time. */
#ifndef FAKRUN_RUNG_H
#define FAKRUN_RUNG_H /* Layer: sdk/base */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define FAK_EXPORT extern "C" __attribute__((visibility("default")))
#else
#define FAK_EXPORT __attribute__((visibility("default")))
#endif

#define FAK_ABI 1
#define FAK_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define FAK_HAS(table, member)                                                                     \
    ((size_t)((const char *)&(table)->member - (const char *)(table)) < (table)->size)

/* Follows a last member that leaves padding, so that a later member starts past that padding and
 * raises the size. Keep it in its place when you add one. */
#define FAK_SKIP_PADDING __extension__ size_t : 0

enum fak_type {
    FAK_TEXT = 1,
    FAK_INT,
    FAK_NUMBER,
    FAK_BOOL,
    FAK_TABLE,   /* read as JSON text */
    FAK_ARM,     /* an arm's id; the rung then needs the services behind that arm */
    FAK_ARMS,    /* a list of FAK_ARM */
    FAK_FILE,    /* an input file or folder, hashed into the seal; absolute in prepare and run */
    FAK_RUNG_ID, /* another rung, which becomes a dependency */
};

/* One row of a rung's option table, which ends with {0}. The table drives validation, defaults
 * and help. An option with no preset is required unless it is `optional`. */
struct fak_option {
    const char *name;
    enum fak_type type;
    const char *preset; /* the default as it would be typed: "200", "true", "small,stream" */
    double min, max;    /* bounds of a number; a `max` of 0 means none */
    const char *help;
    const char *choices; /* the texts allowed, separated by commas */
    bool optional;
    bool list;
    bool name_only; /* an arm that is never opened, or a file that need not exist yet */
    uint32_t min_count, max_count; /* bounds of a list's length; a `max_count` of 0 means none */
    bool spares_units; /* no unit depends on it, so a resumed run may change it and keep them */
    FAK_SKIP_PADDING;
    bool shapes_workload; /* `diff --fail-on` does not judge two runs that differ in it */
    FAK_SKIP_PADDING;
    /* Of a FAK_FILE: words, separated by commas, that name no file and are passed as they are. */
    const char *builtins;
    /* Of a list that was once a single value: one value is still stored as itself. */
    bool bare_if_single;
    /* Of a FAK_RUNG_ID: it stands for all that rung's combinations and repeats. This rung then runs
     * once, after them, even if they failed. See `gathered` in fak_sealed. */
    bool gathers;
    FAK_SKIP_PADDING;
};

/* What every step is given. Asking for an option that the table lacks ends the step. Under a matrix
 * or repeats, a step sees only its own combination, in which all but its own rung have the ids that
 * the manifest gives them. */
struct fak_given {
    size_t size;
    const char *rung;   /* this rung's id */
    const char *run_id; /* empty in prepare */
    const char
        *pins; /* JSON: identity, arms, services, rungs, repeats; prepare sees no rung's pins */

    size_t (*count)(const char *option);     /* 0 when unset, else 1 or a list's length */
    const char *(*text)(const char *option); /* NULL when unset */
    int64_t (*integer)(const char *option);  /* 0 when unset */
    double (*number)(const char *option);
    bool (*flag)(const char *option);
    const char *(*text_at)(const char *option, size_t index);
    double (*number_at)(const char *option, size_t index);

    /* The step could not do its work: the rung is an ERROR. Returns -1. */
    int (*fail)(const char *format, ...) FAK_PRINTF(1);
};

/* What `wait` and `capture` report in place of an exit code. A signal gives 128 + its number. */
enum {
    FAK_NOT_STARTED = -1,
    FAK_TIMED_OUT = -2,
};

/* prepare: find what would stop the run, and publish pins. It also runs for `fakrun plan`, so it
 * starts no server and changes nothing. */
struct fak_prepare {
    size_t size;
    const struct fak_given *given;

    /* Fixes a fact, given as JSON, before anything is measured. The final gate holds the run to
     * the pin "metrics_required", a list of metric names. `fakrun submit` queues no job with the
     * pin "will_fail", a text that says why verify is sure to fail. The pin "arms" lists the only
     * arms that later rungs may open. A pin named after an unset option, or that pin's `kind`, is
     * what `fakrun diff` takes as the option's value. */
    void (*pin)(const char *name, const char *json);
    /* An option's value is a mistake: the run exits 2 before anything starts. Returns -1. */
    int (*refuse)(const char *option, const char *format, ...) FAK_PRINTF(2);
    /* A prerequisite is absent: the rung is PENDING and does not run. */
    void (*pending)(const char *format, ...) FAK_PRINTF(1);
    void (*will_emit)(const char *file);
    void (*will_take)(double seconds);
    /* Runs a program to its end and returns its standard output and error. */
    const char *(*capture)(const char *const *argv, double timeout_s, int *exit_code);
    /* A prerequisite is absent, but the rung is to run and report that itself. No service is
     * started for it, and `without_services` tells its run step so. */
    void (*will_be_pending)(const char *format, ...) FAK_PRINTF(1);
};

/* An endpoint under test, ready for requests. */
struct fak_arm {
    size_t size;
    const char *id;
    const char *url; /* the base: append "/chat/completions" */
    const char *model;
    const char *api_key, *proxy, *ca_file; /* each NULL when there is none */
    const char *fronts;                    /* the id of the arm behind this one, or NULL */
    const char
        *endpoint; /* opaque; within a step, equal for two arms that reach one address and path */
    bool started;  /* the host started it for this rung, so it takes another upstream */
    bool simulated;
    int64_t gpus; /* its own, else those of the arm behind it; 0 when not stated */
    /* Its Prometheus pages, ended by NULL: "URL", "prefill=URL" or "decode=URL". */
    const char *const *metrics_urls;
    bool managed;       /* the engine at the end of it is a service of this run */
    int64_t supervisor; /* if `started`, the process whose descendants are the gateway; else 0 */

    /* How requests are written. The SDK's client obeys all of this; a rung that does so says which
     * `protocols` it speaks. Each list ends with NULL, and is NULL when it is empty. */
    const char *protocol;       /* "chat", "completions", "messages" or "responses" */
    const char *request_url;    /* where the model's requests go, with any query */
    const char *query;          /* the URL's, without its "?"; or NULL */
    const char *const *headers; /* "Name: value", for every request */
    const char *api_key_header; /* if set, `headers` has the key, and it is no bearer token */
    const char *const *session_headers; /* the names of those that carry a session's id */
    const char *const *omit;            /* the fields to leave out of a request */
    const char *max_tokens_field;       /* or NULL for the protocol's own */
};

struct fak_command {
    size_t size;
    const char *const *argv;
    const char *const *env; /* "NAME=value" additions, ended by NULL; may be NULL */
    const char *folder;     /* the working folder; NULL for the manifest's */
    const char *log;        /* "private/…", for standard output and error; NULL discards them */
};

/* run: measure and append raw evidence; draw no conclusion. A file's name starts with "evidence/"
 * (timings, counts, verdicts) or "private/" (prompts, replies, logs, host names, paths). */
struct fak_run {
    size_t size;
    const struct fak_given *given;

    /* Appends whole records, with secrets masked. A write that fails ends the step. */
    void (*append)(const char *file, const void *bytes, size_t size);
    /* The absolute path of a file or folder, for another program to write. */
    const char *(*path)(const char *file);
    /* Makes a finished unit of what was appended, or written to a `path` asked for, since the last
     * commit. A resumed run starts with the units that passed, so ask `committed` before measuring
     * one. A failed check named "UNIT.something" or "UNIT/something" costs that unit alone. With
     * NULL, what was written belongs to no unit, and each attempt writes it anew. */
    void (*commit)(const char *unit);
    bool (*committed)(const char *unit);
    void (*progress)(size_t done, size_t total, const char *format, ...) FAK_PRINTF(3);
    /* A prerequisite is absent: the rung is PENDING and is not verified. */
    void (*pending)(const char *format, ...) FAK_PRINTF(1);

    /* Opens an arm that an option names. A gateway with a command is started afresh, in front of
     * `upstream` when that is not NULL. Returns NULL, having called `fail`, when it can't. */
    const struct fak_arm *(*open_arm)(const char *id, const char *upstream);
    void (*close_arm)(const struct fak_arm *arm);
    /* Reports what a reply said of itself, for the host to hold against the pins. */
    void (*met)(const struct fak_arm *arm, const char *model, bool simulated);

    /* Starts a program that ends with the step at the latest. Returns a handle or
     * FAK_NOT_STARTED. `wait` returns its exit code, or FAK_TIMED_OUT and leaves it running. */
    int (*spawn)(const struct fak_command *command);
    int (*wait)(int process, double timeout_s);
    void (*stop)(int process);
    const char *(*capture)(const char *const *argv, double timeout_s, int *exit_code);

    int64_t attempt; /* at this rung, from 1: a server may remember the prompts of earlier ones */
    bool without_services; /* prepare called `will_be_pending`, so open no arm */
    FAK_SKIP_PADDING;
    /* Tells the user at once. It is no evidence. Repeats, and all after the first few, are dropped.
     */
    void (*say)(const char *format, ...) FAK_PRINTF(1);
    /* Lists anew the pods that the arm's pages are on, or returns NULL if it names none. JSON:
     * {marks, serve}. Each pod has an opaque mark, which within a step changes only if the pod
     * stops, restarts or is replaced; `marks` is null if there is no list. `serve` is true if all
     * are ready, and as many as when the arm was opened. The arm's `metrics_urls` then become
     * theirs. */
    const char *(*find_pods)(const struct fak_arm *arm);
};

enum fak_evidence {
    FAK_LIVE = 1,
    FAK_PLAN,
    FAK_SIMULATED,
    FAK_FLOOR,
    FAK_KERNEL,
};

enum fak_better {
    FAK_NEITHER,
    FAK_LOWER,
    FAK_HIGHER,
};

struct fak_metric {
    size_t size;
    const char *name;
    const char *const *labels; /* name, value, name, value, … NULL; may be NULL */
    double value;              /* NaN is stored as null */
    const char *unit;
    enum fak_better better;
    bool has_ci95;
    double ci95_low, ci95_high;
    int64_t n;                  /* the samples behind it; 0 leaves it out */
    bool headline;              /* shown in the table that ends a run */
    enum fak_evidence evidence; /* 0 for the rung's own class */
    bool unquotable;            /* reported, but kept out of the authority draft */
    FAK_SKIP_PADDING;
    /* The one committed unit that it comes from, or NULL. If the rung fails only by checks of other
     * units, the figure can still be compared and quoted. */
    const char *measured_in;
    /* Its samples depend on each other too much for an interval, until the measurement is at least
     * this many times as long. Otherwise 0. */
    double needs_longer;
    bool is_lower_bound; /* the true value is this or more; it is not quotable */
    FAK_SKIP_PADDING;
};

enum fak_chart_kind {
    FAK_LINES,    /* each series joins its points, in order */
    FAK_BARS,     /* a bar for each point's label, as long as its y */
    FAK_TIMELINE, /* panels on one axis of time; it takes `line` and `mark` in place of `plot` */
};

struct fak_chart {
    size_t size;
    enum fak_chart_kind kind;
    const char *title, *x_title, *y_title;
    bool log_x, log_y;
    bool tight_y;               /* the y axis of lines need not reach zero */
    enum fak_evidence evidence; /* 0 for the rung's own class */
    /* Of a timeline: its start in seconds since 1970, or 0; and how long each value stands for. */
    double start_s, step_s;
};

/* The ends of a 95% interval are left equal when there is none. A point with a NaN is left out. */
struct fak_point {
    size_t size;
    const char *series, *label; /* each may be NULL */
    double x, x_low, x_high;
    double y, y_low, y_high;
    bool in_background; /* a small grey dot that no line joins */
    FAK_SKIP_PADDING;
};

/* Tables and findings name metrics instead of holding figures, so that the host can fill them in
 * from the mean of the repeats, or for each combination of a matrix. A metric is named with as many
 * of its labels as tell it from the others: "ttft", or "ttft{stat=p50,concurrency=8}". */
struct fak_column {
    const char *heading, *metric;
    bool is_share;   /* shown as a percentage */
    double met_from; /* if over 0, a cell says "met" from this value up, and else "missed" */
};

/* It has a row for each set of values that the columns' metrics have for the `labels`. A column or
 * a label that no metric has is left out, and so is a table without any. */
struct fak_metric_table {
    size_t size, column_size;
    const char *title;
    const char *const *labels;        /* label, heading, label, heading, … NULL; may be NULL */
    const struct fak_column *columns; /* ends with {0} */
};

/* A report opens with the finding of the greatest weight, and that rung's first chart of lines or
 * bars. */
enum fak_weight {
    FAK_BACKGROUND,  /* a check or a calculation beside the main work */
    FAK_MEASUREMENT, /* of one thing */
    FAK_ANSWER,      /* a comparison or a limit: what a gateway costs, how much load fits */
    FAK_DECISION,    /* what to deploy */
};

/* The rung's result in a sentence. Each "{}" in it stands for the next of `metrics`, with its unit,
 * and each "{%}" for the same as a percentage. */
struct fak_finding {
    size_t size;
    const char *sentence;
    const char *const *metrics; /* ends with NULL; may be NULL */
    const char *subject; /* what the first of them is, for a matrix's chart: "Peak throughput" */
    enum fak_weight weight;
    FAK_SKIP_PADDING;
};

enum fak_slo {
    FAK_SLO_MET = 1,
    FAK_SLO_MET_IN_PART,
    FAK_SLO_MISSED,
    FAK_SLO_UNKNOWN,
};

/* Sealed files. `rung` is NULL for this rung's own, or the id of a dependency. A public archive
 * lacks the private ones: there, verify ends at its first read of one, so read them last. If it
 * has handed over by then, emit still runs. */
struct fak_sealed {
    size_t size;
    uint32_t schema; /* of the plugin that wrote this rung's evidence */
    bool simulated;  /* an arm that this rung opened is */

    /* A whole file with a NUL after it, or NULL when the seal has no such file. */
    const char *(*read)(const char *rung, const char *file, size_t *size);
    /* Streams a file's lines until `each` returns false. False if it did, or there is no file. */
    bool (*lines)(const char *rung, const char *file,
                  bool (*each)(void *context, const char *line, size_t size), void *context);
    /* The name of a committed unit, or NULL past the last. */
    const char *(*unit)(const char *rung, size_t index);
    /* Whether a dependency met a simulated arm. What rests on its evidence is then simulated too.
     */
    bool (*was_simulated)(const char *rung);
    /* JSON, for the options that gather: a list with an item for each combination of each rung,
     * {rung, of, matrix, status, reason, evidence, metrics, runs, scope, hardware}. The metrics are
     * the sound ones, pooled over the repeats. `runs` has the ids that `read` takes, and `scope`
     * the pins that it rests on: {identity, rung, services, arms}. */
    const char *gathered;
};

/* verify: a pure function from sealed evidence to checks and metrics. It runs again offline, years
 * later, and must then say the same. Passing takes at least one check and no failed one. */
struct fak_verify {
    size_t size;
    const struct fak_given *given;
    const struct fak_sealed *sealed;

    /* Returns `ok`. */
    bool (*check)(const char *id, bool ok, const char *detail_format, ...) FAK_PRINTF(3);
    void (*metric)(const struct fak_metric *metric);
    /* A caveat that readers see beside the figures. */
    void (*note)(const char *format, ...) FAK_PRINTF(1);
    /* FAK_LIVE unless called. A simulated arm makes the rung FAK_SIMULATED regardless. */
    void (*classify)(enum fak_evidence evidence);
    /* The failed checks describe an absent prerequisite: the rung is PENDING, not FAIL. */
    void (*pending)(const char *format, ...) FAK_PRINTF(1);
    /* Text for emit, so that it need not compute again. */
    void (*hand_over)(const char *findings);
    /* Begins a chart for report.html; `plot` adds a point to the latest. */
    void (*chart)(const struct fak_chart *chart);
    void (*plot)(const struct fak_point *point);
    /* In place of a check that would fail, but that the manifest waives. Every report shows it. */
    void (*waived)(const char *id, const char *detail_format, ...) FAK_PRINTF(2);
    /* A note on an arm. Every later rung that uses the arm shows it beside its own figures. */
    void (*caveat)(const char *arm, const char *format, ...) FAK_PRINTF(2);
    /* Begins a table for the reports; `row` adds to the latest. Each list ends with NULL. */
    void (*table)(const char *title, const char *const *headings);
    void (*row)(const char *const *cells);
    /* As `table`, for details that the terminal leaves out. */
    void (*details)(const char *title, const char *const *headings);
    /* Add to the latest timeline: a line in the panel of that title, where NaN is a gap; and a
     * stretch that is shaded across all panels, in seconds from the start. */
    void (*line)(const char *panel, const char *series, const double *values, size_t count);
    void (*mark)(const char *label, double from_s, double to_s);

    /* How report.html and the terminal present the rung. */
    void (*metric_table)(const struct fak_metric_table *table);
    /* Of several, the first is used whose metrics all have a value. */
    void (*finding)(const struct fak_finding *finding);
    /* A row of "What was measured". The host adds the arms' models, servers and GPUs. */
    void (*setting)(const char *name, const char *value_format, ...) FAK_PRINTF(2);
    /* Whether the server met the user's `limits`. It is no check: a valid run may miss them. */
    void (*slo)(enum fak_slo outcome, const char *limits, const char *detail_format, ...)
        FAK_PRINTF(3);
};

/* rows: list raw records for `fakrun export`. It is as pure as verify, and is no part of a run. */
struct fak_rows {
    size_t size;
    const struct fak_verify *verify; /* to read the evidence with; what it is told is dropped */
    const char *kind;                /* "requests" or "timeline"; list none of any other */
    void (*row)(const char *json);   /* an object of texts, numbers, booleans and nulls */
};

/* emit: write the rung's own reports, the same bytes for the same evidence. */
struct fak_emit {
    size_t size;
    const struct fak_given *given;
    const struct fak_sealed *sealed;
    const char *result;   /* JSON, as in result.json */
    const char *findings; /* what verify handed over, or NULL */

    void (*write)(const char *file, const void *bytes, size_t size);
    /* Replaces the input file that a FAK_FILE option names, such as a baseline. It takes effect
     * only in the run itself, and only if the rung passed. */
    void (*update_input)(const char *option, const void *bytes, size_t size);
};

struct fak_rung {
    size_t size;
    uint32_t abi;
    uint32_t option_size;
    const char *name;    /* the file is NAME.so */
    const char *summary; /* what it measures, for --help and the report */
    uint32_t schema;     /* of the evidence; verify reads this one and every older one */
    const struct fak_option *options;
    int (*prepare)(const struct fak_prepare *host); /* may be NULL */
    int (*run)(const struct fak_run *host);
    int (*verify)(const struct fak_verify *host);
    int (*emit)(const struct fak_emit *host); /* may be NULL */
    const char *version; /* change it when verify's or emit's output changes; may be NULL */
    /* Every version that it has had, separated by commas; a run that names another fails to verify.
     * With NULL, any other version counts as an earlier one. */
    const char *versions;
    /* The protocols that it speaks, separated by commas, or "*" for all. With NULL it speaks chat,
     * and is given no arm that has headers, a query, or another key that it might ignore. */
    const char *protocols;
    /* Its prepare reads nothing of the services, so one call serves all the combinations of a
     * matrix that differ only in those. */
    bool prepare_ignores_services;
    FAK_SKIP_PADDING;
    int (*rows)(const struct fak_rows *host); /* may be NULL */
    const char *example; /* the flags of a typical `fakrun rung NAME`, for --help; may be NULL */
};

#define FAK_ENTRY_POINT "fak_rung_entry"

/* Defines the plugin's descriptor from designated initialisers; write it once, at file scope. */
#define FAK_RUNG(...)                                                                              \
    FAK_EXPORT const struct fak_rung *fak_rung_entry(void);                                        \
    static const struct fak_rung fak_this_rung = {.size = sizeof(struct fak_rung),                 \
                                                  .abi = FAK_ABI,                                  \
                                                  .option_size = sizeof(struct fak_option),        \
                                                  __VA_ARGS__};                                    \
    const struct fak_rung *fak_rung_entry(void)                                                    \
    {                                                                                              \
        return &fak_this_rung;                                                                     \
    }                                                                                              \
    struct fak_rung

/* Shorthands for C: host->metric(FAK_METRIC(.name = "ttft", .labels = FAK_LIST("case", c))). */
#define FAK_METRIC(...) (&(struct fak_metric){.size = sizeof(struct fak_metric), __VA_ARGS__})
#define FAK_CHART(...) (&(struct fak_chart){.size = sizeof(struct fak_chart), __VA_ARGS__})
#define FAK_POINT(...) (&(struct fak_point){.size = sizeof(struct fak_point), __VA_ARGS__})
#define FAK_FINDING(...) (&(struct fak_finding){.size = sizeof(struct fak_finding), __VA_ARGS__})
#define FAK_METRIC_TABLE(...)                                                                      \
    (&(struct fak_metric_table){sizeof(struct fak_metric_table), sizeof(struct fak_column),        \
                                __VA_ARGS__})
#define FAK_COLUMNS(...) ((const struct fak_column[]){__VA_ARGS__, {0}})
#define FAK_COMMAND(...) (&(struct fak_command){.size = sizeof(struct fak_command), __VA_ARGS__})
#define FAK_LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

#endif
