/* A file of the user's own requests or conversations. What is changed in them is counted, for the
 * notes. */
#ifndef PLUGINS_SWEEP_PROMPTS_PROMPTS_H
#define PLUGINS_SWEEP_PROMPTS_PROMPTS_H

#include "fakrun/query.h"
#include "plugins/sweep/traces/table.h"
#include "plugins/sweep/traces/trace.h"

struct prompts {
    /* Set before reading. */
    const cJSON *extra_body;
    const struct fak_protocol *protocol;
    struct corpus *sessions; /* if set, each row becomes a session of this, and no request */
    int64_t usual_limit;

    cJSON *requests;
    cJSON *models;     /* the first few that they name */
    cJSON *own_fields; /* those of extra_body for which one has another value */
    cJSON *unsent;     /* the first few columns that are no request fields */
    size_t count, answers_dropped, left_out, limits_from_answers;
};

/* With a `text`, `path` only names it. Free the prompts either way. */
bool prompts_read(struct prompts *prompts, const char *path, const struct fak_text *text,
                  char **error);
cJSON *prompts_describe(const struct prompts *prompts);
void prompts_free(struct prompts *prompts);
/* Makes a request's limits on its reply whole numbers. An error starts with "LINE: ". */
bool row_read_limits(cJSON *request, size_t line, char **error);

/* rows.c. A row as a chat request, with only the fields that a request has. The other columns are
 * added to `unsent`. `*is_recorded`: it is a conversation of a data set, with its answers. */
cJSON *row_request(const cJSON *row, cJSON *unsent, bool *is_recorded);
cJSON *row_titles(const struct table_row *header); /* NULL if that has no prompt's column */
/* A row of a table as the object that JSON would have. An error starts with "LINE: ". */
cJSON *row_of_table(const cJSON *titles, const struct table_row *row, char **error);

/* conversations.c. [{messages, answer_words}]: each turn's new messages, and the length of its
 * recorded answer, which is absent if it has none. */
cJSON *conversation_turns(const cJSON *messages);
/* Adds a session of those turns, each with the fields of `request`. */
void conversation_add(struct corpus *corpus, const cJSON *request, const cJSON *turns,
                      int64_t usual_limit);

#endif
