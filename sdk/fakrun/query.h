/* What to ask a model, in no wire format, and the protocols that put it into one. */
#ifndef FAKRUN_QUERY_H
#define FAKRUN_QUERY_H /* Layer: sdk/protocols */

#include "fakrun/reply.h"

#define FAK_FORCING_FIELD "ignore_eos"
#define FAK_SESSION_TOKEN_HEADER "x-session-token"
/* A member that an arm has only since it has a protocol; else NULL. */
#define FAK_ARM_KEY(arm, member) ((arm) && FAK_HAS(arm, member) ? (arm)->member : NULL)

enum fak_role {
    FAK_SYSTEM = 1,
    FAK_USER,
    FAK_ASSISTANT,
    FAK_TOOL,
};

/* A stretch of a conversation. Neighbours of one role form one message. Every string is escaped as
 * the inside of a JSON string, so it is sent without a copy. */
struct fak_part {
    enum fak_role role;
    struct fak_piece text;
    /* With an id, the part is a message of its own: an assistant's call, or the tool's result. */
    const char *call_id, *tool, *arguments;
};

/* It asks at temperature 0. All that it points to stays valid until the reply has come. */
struct fak_query {
    const struct fak_part *parts;
    size_t part_count;
    /* In place of parts: a user's own request in OpenAI's chat form, which keeps its sampling. */
    const cJSON *recorded;
    int64_t max_tokens;
    bool stream, forces_length;
    bool folds_system;   /* a system message opens the first user message, as with omit */
    bool settings_first; /* the body has its settings before its prompt */
    const cJSON *tools;  /* [{name, strict, parameters}], one of which must be called; or NULL */
    const cJSON *extra; /* more fields for the body, which replace the protocol's but not a recorded
                           request's; or NULL */
    const struct fak_wire *encoded; /* in place of all the above: a finished body */

    bool keeps_text; /* else the reply has times, counts, and only the opening of its text */
    double timeout_s;
    int64_t due_ns; /* on the monotonic clock; 0 when it has no schedule */

    /* For an arm's session headers. With 0, the request is a session of its own. */
    uint64_t session;
    const char *session_token; /* that of the session's last reply, to send back; or NULL */

    /* The client hangs up after so many chunks, and the reply is then FAK_TRUNCATED. 0 for never.
     */
    size_t aborts_after;
};

/* A request's body. */
struct fak_wire {
    const struct fak_protocol *protocol;
    struct fak_piece *pieces;
    size_t count;
    int64_t forced_tokens; /* 0 when the reply's length is the model's choice */
    char *own_text;        /* the pieces point into this, into the query, or at constants */
    int64_t max_tokens;    /* 0 when it is not known */
    cJSON *kept;           /* more strings that the pieces point into, or NULL */
    bool suits_arm;        /* the arm's omit and max_tokens_field have been applied */
};

/* A wire format. Each has a file in sdk/protocols, and a row in the table of query.c there. */
struct fak_protocol {
    const char *name, *route;
    const char *const *headers;
    const char *key_header; /* carries the bare key beside the bearer token; or NULL */
    const char *prompt_field, *limit_field;
    const char *ending; /* what ends a stream, for the message when it is missing */
    bool is_raw;        /* a prompt is only text: there is no chat template, and no tool */
    bool cannot_force;  /* it has no field that forces a reply's length */

    /* Turns the fields of a chat request into its own. NULL leaves them. */
    void (*translate)(cJSON *fields);
    /* Writes the value of `prompt_field`, and after it any other member that the parts need. */
    void (*put_prompt)(struct fak_wire *wire, const struct fak_part *parts, size_t count);
    /* Adds one event of a stream, or a whole unstreamed body, to the reply. `text` is its JSON. */
    void (*read)(struct fak_reply *reply, const cJSON *object, const struct fak_text *text);
};

extern const struct fak_protocol *const fak_protocols[];         /* ends with NULL */
const struct fak_protocol *fak_protocol_named(const char *name); /* or NULL */
/* The one that the arm speaks, or for NULL the default. */
FAK_NEVER_NULL const struct fak_protocol *fak_protocol_of(const struct fak_arm *arm);
/* The same before the arm is open, from a step's pins. */
FAK_NEVER_NULL const struct fak_protocol *fak_protocol_pinned(const struct fak_given *given,
                                                              const char *arm);
/* What a request in OpenAI's chat form has that the protocol can't carry, or NULL. */
const char *fak_protocol_lacks(const struct fak_protocol *protocol, const cJSON *recorded);

bool fak_arm_omits(const struct fak_arm *arm, const char *field);
/* Applies the arm's omit and max_tokens_field to a body in OpenAI's chat form. */
void fak_arm_adapt(const struct fak_arm *arm, cJSON *body);

#define FAK_AUTO_WIRE __attribute__((cleanup(fak_wire_free)))

struct fak_wire fak_query_encode(const struct fak_query *query, const struct fak_arm *arm);
void fak_wire_join(struct fak_wire *wire); /* copies its pieces into one */
void fak_wire_free(struct fak_wire *wire);

#endif
