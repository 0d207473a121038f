/* The protocols, and what each is written with. */
#ifndef SDK_PROTOCOLS_PROTOCOL_H
#define SDK_PROTOCOLS_PROTOCOL_H

#include "fakrun/query.h"

extern const struct fak_protocol *const fak_protocols[]; /* ends with NULL */
extern const struct fak_protocol fak_chat_protocol;

/* For `encode`: appends each of the strings, which end with NULL, without copying it. */
void fak_wire_put(struct fak_wire *wire, const char *const *strings);

/* For `decode`. The first failure is the cause; later ones follow from it. Returns false. */
bool fak_reply_fail(struct fak_reply *reply, enum fak_outcome outcome, const char *format, ...)
    FAK_PRINTF(3);
char *fak_error_message(const struct fak_text *body);
/* `text` is the reply's content or its reasoning. Adding returns whether `piece` is sure to
 * hold a token. */
bool fak_reply_keeps(const struct fak_reply *reply, const struct fak_text *text);
bool fak_reply_add_text(struct fak_reply *reply, struct fak_text *text, const char *piece);

/* tokens.c. Adding weighs the text; call this for text that is not added. */
void fak_reply_weigh(struct fak_reply *reply, const char *text, size_t size);
/* Call it once for each event that holds tokens. `answered`: some of them are answer text. */
void fak_reply_note_tokens(struct fak_reply *reply, bool answered);
/* An event that may or may not be a token: its text is empty, or only the spaces before any other.
 */
void fak_reply_note_blank(struct fak_reply *reply);
/* Once the stream has ended. */
void fak_reply_reconcile(struct fak_reply *reply);

#endif
