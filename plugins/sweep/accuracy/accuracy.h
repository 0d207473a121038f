#ifndef PLUGINS_SWEEP_ACCURACY_ACCURACY_H
#define PLUGINS_SWEEP_ACCURACY_ACCURACY_H

#include "fakrun/timing.h"
#include "plugins/sweep/sweep.h"

#define ARMS_FILE "evidence/arms.jsonl" /* {id, endpoint, model} */
/* Each arm is a unit: what it was asked; a timing record for each question, with
 * its number and whether it was right; and in the same order, the replies. */
#define ARM_FILE "evidence/%s/arm.json"
#define SCORES_FILE "evidence/%s/scores.jsonl"
#define ANSWERS_FILE "private/%s/replies.jsonl"

size_t arm_count(const struct fak_given *given);
const char *arm_at(const struct fak_given *given, size_t index);
enum match match_of(const struct fak_given *given);
size_t asked_count(const struct fak_given *given, const struct questions *questions);

int accuracy_run(const struct fak_run *host);
int accuracy_verify(const struct fak_verify *host);
int accuracy_rows(const struct fak_rows *host);

#endif
