/* The keys and secret variables that this process knows, and must keep out of all it writes. */
#ifndef CORE_BASE_SECRETS_H
#define CORE_BASE_SECRETS_H

#include "fakrun/json.h"

/* The shortest secret that is searched for. A key such as "test" or "1" would match ordinary
 * content, which in data would change the results. */
enum secret_floor {
    SECRET_IN_LOGS = 4,
    SECRET_IN_DATA = 8,
};

void secrets_add(const char *secret); /* NULL and "" are ignored */
/* Whether a header or a parameter of a URL looks as if it held a credential, by its name. */
bool is_credential_name(const char *name);
const cJSON *secrets_list(void);
void secrets_forget(void);
/* Replaces each with "***", also where JSON has escaped it. Returns whether there was any. */
bool secrets_mask(struct fak_text *text, enum secret_floor floor);
/* The same for a file or for whole records. In JSON and in lines of JSON it spares the numbers,
 * whose digits may match a secret by chance. */
bool secrets_mask_data(struct fak_text *text);
/* The same for each string in a tree. Its keys are ours, and masking one would change its meaning.
 */
void secrets_mask_json(cJSON *json);
/* How many bytes at the end of `text` could be the start of a secret that the next read ends. */
size_t secrets_unfinished(const struct fak_text *text);

#endif
