/* Questions with known answers: how they are read, graded and compared. The canaries of a load and
 * the accuracy rung share this. */
#ifndef PLUGINS_SWEEP_ANSWERS_ANSWERS_H
#define PLUGINS_SWEEP_ANSWERS_ANSWERS_H

#include "fakrun/query.h"

/* questions.c. */
struct question {
    cJSON *request; /* in OpenAI's chat form */
    char *expect;
};

struct questions {
    struct question *items;
    size_t count;
    bool are_worked; /* their answers are GSM8K's: a worked solution, and a number after #### */
};

#define AUTO_QUESTIONS __attribute__((cleanup(questions_free)))

/* Free them either way. An error starts with "PATH:LINE: ". */
bool questions_read(struct questions *questions, const char *path,
                    const struct fak_protocol *protocol, char **error);
cJSON *questions_describe(const struct questions *questions); /* {count, digest} */
/* It asks at temperature 0, unless the question or `extra` says otherwise. Free its `recorded`. */
struct fak_query question_query(const struct question *question, const cJSON *extra,
                                int64_t usual_limit);
void questions_free(struct questions *questions);

/* grade.c. A reply is what fak_reply_transcript gives, so a stored one is graded the same way. */
enum match {
    CONTAINS,
    EXACT,
    LAST_NUMBER,
};

bool is_an_answer(enum fak_outcome outcome); /* else the request failed */
bool is_a_number(const char *text);
bool reply_matches(const cJSON *reply, const char *expect, enum match match);
/* Whether it calls that tool, {name, parameters}, and only with arguments that fit its schema. */
bool reply_fits_tool(const cJSON *reply, const cJSON *tool);
/* `line` has a `reply`, and the `expect` or the `tool` that it is held to. */
bool line_is_right(const cJSON *line, enum match match);
/* Whether a file of such lines has, in order, the grades of `grades`: 'r' for right, 'w' for wrong
 * and '-' for none. It reads a private file. */
bool grades_match_replies(const struct fak_verify *host, const char *file, const char *grades,
                          enum match match);

/* chance.c. Whether answers under load are worse than idle ones. docs/answers.md has the method. */
struct answer_counts {
    size_t idle, idle_wrong, loaded, loaded_wrong;
    size_t after, after_wrong; /* of the idle ones: those that came after the load */
};

struct answer_counts counts_total(const struct answer_counts *canaries, size_t count);
bool is_worse_under_load(const struct answer_counts *canaries, size_t count);
/* Whether the idle server was worse after the load than before it. */
bool is_worse_afterwards(const struct answer_counts *canaries, size_t count);
/* The same for two totals, by their first idle answers. */
bool is_worse_than_earlier(struct answer_counts earlier, struct answer_counts later);
/* Has the idle server asked again, up to `most_idle` answers in all, for as long as more answers
 * like those so far would make it so. `ask` adds one to the counts, or returns false to stop. */
void ask_until_clear(const struct answer_counts *canaries, size_t count, size_t most_idle,
                     bool (*ask)(void *context, size_t canary), void *context);
/* The least share of replies whose corruption is found 9 times in 10; NaN if no share would be. */
double detectable_error_rate(const struct answer_counts *canaries, size_t count, size_t most_idle);

#endif
