/* Mooncake traces, and aiperf's forms of them: each document is a request, and a file is one trace.
 * A later turn of a session gives only its new input, and waits for the reply before it. */
#include "plugins/sweep/traces/formats.h"

#define MOONCAKE_BLOCK_TOKENS 512

static cJSON *request_of(const cJSON *row)
{
    const cJSON *payload = fak_json_get(row, "payload");
    const char *text = fak_or(fak_json_text(row, "text_input"), fak_json_words(payload, "prompt"));
    cJSON *request = cJSON_IsObject(payload) ? fak_json_clone(payload)
                                             : fak_json_pick(row, FAK_LIST("messages", "tools"));
    if (*text)
        fak_json_set(request, "messages", fak_json("[{role: 'user', content: %s}]", text));
    fak_json_remove(request, "prompt");
    return request;
}

static bool read_input(struct reading *reading, const cJSON *row, struct turn *turn)
{
    const char *given = NULL;
    for (const char *const *key = FAK_LIST("input_length", "text_input", "messages", "payload");
         *key; key++) {
        if (given && fak_json_get(row, *key))
            return fak_fail(reading->error, "%zu: it has both \"%s\" and \"%s\"; keep one",
                            document_line(row), given, *key);
        given = fak_json_get(row, *key) ? *key : given;
    }
    const char *out = fak_json_get(row, "output_tokens") && !fak_json_get(row, "output_length")
                          ? "output_tokens"
                          : "output_length";
    const cJSON *payload = fak_json_get(row, "payload");
    int64_t usual_out = reading->corpus->usual_out;
    reading->corpus->without_output += !fak_json_get(row, out) &&
                                       !fak_json_get(payload, "max_tokens") &&
                                       !fak_json_get(payload, "max_completion_tokens");
    if (!given || fak_equal(given, "input_length"))
        return read_tokens(reading, row, "input_length", -1, &turn->in) &&
               read_tokens(reading, row, out, usual_out, &turn->out) &&
               read_blocks(reading, row, "input_length", false, turn);
    cJSON *request = request_of(row);
    trace_give_text(&reading->trace, turn, request, !fak_equal(given, "text_input"));
    if (!has_user_message(fak_json_get(request, "messages")))
        return refuse(reading, row, given, "a text, or a chat with a user's message in it");
    usual_out = fak_json_integer(request, "max_tokens", usual_out);
    usual_out = fak_json_integer(request, "max_completion_tokens", usual_out);
    return read_tokens(reading, row, out, usual_out, &turn->out) &&
           read_blocks(reading, row, NULL, false, turn);
}

/* Once a session has outgrown the context, its later turns are left out too. */
static bool continue_session(struct reading *reading, const cJSON *row, struct agent *agent,
                             struct turn *turn)
{
    turn->agent = agent->number;
    if (agent->has_rows && agent->has_text != (turn->text != 0))
        return fak_fail(reading->error,
                        "%zu: this session has rows with \"input_length\" and rows with text; give "
                        "all its rows the same kind",
                        document_line(row));
    turn->end = agent->has_rows ? turn->t : 0;
    turn->t = agent->t = agent->has_rows ? agent->t : turn->t;
    turn->in += turn->text ? 0 : agent->tokens;
    agent->has_rows = true;
    agent->has_text = turn->text;
    agent->is_too_long |= !fits_context(reading->corpus, turn->in, turn->out);
    if (agent->is_too_long) {
        reading->corpus->too_long++;
        reading->trace.turn_count--;
        return true;
    }
    agent->tokens = turn->in + turn->out;
    return turn->in <= MAX_PROMPT_TOKENS ||
           fak_fail(reading->error,
                    "%zu: this session grows past 16,000,000 tokens. A later turn's "
                    "\"input_length\" is only its new tokens",
                    document_line(row));
}

bool mooncake_read(struct reading *reading, const cJSON *document)
{
    struct trace *trace = &reading->trace;
    const cJSON *id = fak_json_get(document, "session_id");
    id = fak_equal(cJSON_GetStringValue(id), "") ? NULL : id;
    if (!read_id(reading, document, "session_id"))
        return false;
    trace->open_loop = reading->waits_for_replies = true;
    trace->block_tokens = MOONCAKE_BLOCK_TOKENS;
    bool is_timed = fak_json_get(document, "timestamp");
    reading->has_times |= is_timed && !trace->agents;
    struct agent alone = {id ? 0 : trace->agents++}, *agent = id ? agent_of(reading, id) : &alone;
    reading->corpus->counts_tokens |= agent->has_rows || !fak_json_get(document, "hash_ids");
    if (is_timed && !reading->has_times)
        return fak_fail(reading->error,
                        "%zu: it has a \"timestamp\", and the first row has none; give one to the "
                        "first row of each session, or to no row",
                        document_line(document));
    struct turn *turn = trace_add_turn(trace);
    return read_input(reading, document, turn) &&
           read_seconds(reading, document, "timestamp", 1000,
                        reading->has_times && !agent->has_rows, &turn->t) &&
           read_seconds(reading, document, "delay", 1000, false, &turn->delay_s) &&
           continue_session(reading, document, agent, turn);
}
