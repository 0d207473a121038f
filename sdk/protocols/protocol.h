/* The protocols, and what each is written with. */
#ifndef SDK_PROTOCOLS_PROTOCOL_H
#define SDK_PROTOCOLS_PROTOCOL_H

#include "fakrun/query.h"

extern const struct fak_protocol fak_chat_protocol, fak_completions_protocol, fak_messages_protocol,
    fak_responses_protocol;

#define JSON_HEADERS "Content-Type: application/json", "Accept: */*", "User-Agent: fakrun"

/* For `put_prompt`: appends each of the strings, which end with NULL, without copying it. */
void fak_wire_put(struct fak_wire *wire, const char *const *strings);
/* Appends the text of the message that starts at `first`, and returns the part after it. */
const struct fak_part *fak_wire_put_text(struct fak_wire *wire, const struct fak_part *first,
                                         const struct fak_part *end);
const char *fak_wire_keep(struct fak_wire *wire, const char *string); /* a copy that lasts */
/* A finished chat body, written again as the arm wants it. */
struct fak_wire fak_wire_adapted(const struct fak_wire *wire, const struct fak_arm *arm);
const char *fak_role_name(enum fak_role role);
void fak_field_rename(cJSON *object, const char *key, const char *name); /* in its place */

/* recorded.c. The parts of a chat's messages, with their strings in `wire`. */
struct fak_part *fak_recorded_parts(struct fak_wire *wire, const cJSON *messages, size_t *count);
void fak_recorded_fold_system(cJSON *messages);

/* decode.c. Adds one event, or a whole body. False stops reading. */
bool fak_reply_decode(struct fak_reply *reply, const struct fak_text *data, bool is_error);
/* The model's name, and the marks of a gateway and of the simulator. */
void fak_reply_read_envelope(struct fak_reply *reply, const cJSON *object);
/* The member "usage" of `holder`, under the names of any of OpenAI's APIs. */
void fak_reply_read_usage(struct fak_reply *reply, const cJSON *holder);
void fak_reply_note_choice(struct fak_reply *reply); /* an event is about the reply's content */
/* An event whose only content is `piece`, which may be NULL. */
void fak_reply_add_piece(struct fak_reply *reply, struct fak_text *text, const char *piece);
/* The same for a piece of a tool call. Any of the strings may be NULL. */
void fak_reply_add_call(struct fak_reply *reply, int64_t index, const char *id, const char *name,
                        const char *arguments);
void fak_reply_finish(struct fak_reply *reply, const char *reason); /* in chat's words */

/* For `read`. The first failure is the cause; later ones follow from it. Returns false. */
bool fak_reply_fail(struct fak_reply *reply, enum fak_outcome outcome, const char *format, ...)
    FAK_PRINTF(3);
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
void fak_reply_note_output(struct fak_reply *reply); /* both of those do this */
/* Once the stream has ended. */
void fak_reply_reconcile(struct fak_reply *reply);

#endif
