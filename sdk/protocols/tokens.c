/* Sets what a stream showed beside what the server counted. There is no tokenizer here, but text
 * bounds its tokens: each word is at least one, and each token is at least a byte; outside
 * ASCII, two. */
#include <math.h>

#include "fakrun/stats.h"
#include "sdk/protocols/protocol.h"

enum {
    LONGEST_TOKEN_BYTES = 16,
    LONGEST_PIECE_BYTES = 8,
    CALL_TOKENS =
        1 << 20, /* a parser holds back the markup of a call, so its text bounds nothing */
    LONGEST_WAIT_IN_GAPS = 3,
};

static bool is_letter(char byte)
{
    return (unsigned)((byte | 0x20) - 'a') < 26;
}

/* A word with its space, or a piece of one. One letter over and over may be many tokens. */
static bool is_one_token(const char *text, size_t size, size_t letters)
{
    if (letters + 1 == size)
        return letters && (*text == ' ' || text[size - 1] == ' ');
    return letters == size && size <= LONGEST_PIECE_BYTES && text[0] != text[size - 1];
}

void fak_reply_weigh(struct fak_reply *reply, const char *text, size_t size)
{
    size_t words = 0, letters = 0, joined = 0, wide = 0;
    for (size_t i = 0; i < size; i++) {
        bool after_letter = i && is_letter(text[i - 1]), ends = i + 1 == size || text[i + 1] == ' ';
        words += (text[i] == ' ' && (i == 0 || text[i - 1] != ' ')) ||
                 (after_letter && ends && (text[i] == ',' || text[i] == '.'));
        letters += is_letter(text[i]);
        joined += i && text[i - 1] == ' ' && is_letter(text[i]); /* these share a token */
        wide += (unsigned char)text[i] >> 7;
    }
    reply->shown.words += (int64_t)words;
    reply->shown.bytes += (int64_t)size;
    reply->shown.most_tokens +=
        is_one_token(text, size, letters) ? 1 : (int64_t)(size - joined - wide / 2);
}

void fak_reply_note_output(struct fak_reply *reply)
{
    if (reply->first_output_ns == FAK_NONE)
        reply->first_output_ns = reply->now_ns;
    reply->last_output_ns = reply->now_ns;
}

void fak_reply_note_tokens(struct fak_reply *reply, bool answered)
{
    fak_reply_note_output(reply);
    int64_t words = reply->shown.words - reply->first_shown.words;
    if (!reply->chunks ||
        (reply->first_chunks == reply->chunks &&
         reply->now_ns - reply->last_token_ns <= FAK_BURST_GAP_NS * (words ? words : 1))) {
        reply->first_shown = reply->shown;
        reply->first_chunks++;
    }
    *FAK_PUSH(reply->chunk_ns, reply->chunks) = reply->last_token_ns = reply->last_choice_ns =
        reply->now_ns;
    if (reply->first_token_ns == FAK_NONE)
        reply->first_token_ns = reply->now_ns;
    if (answered && reply->first_answer_ns == FAK_NONE)
        reply->first_answer_ns = reply->now_ns;
}

void fak_reply_note_blank(struct fak_reply *reply)
{
    fak_reply_note_output(reply);
    *FAK_PUSH(reply->blank_ns, reply->blank_chunks) = reply->now_ns;
}

static int64_t least_tokens(const struct fak_reply *reply)
{
    return reply->shown.words > (int64_t)reply->chunks ? reply->shown.words
                                                       : (int64_t)reply->chunks;
}

/* Some servers leave reasoning out of completion_tokens, and some never send it. */
static void count_reasoning(struct fak_reply *reply)
{
    int64_t said = reply->completion_tokens, reasoning = reply->reasoning_tokens;
    if (said >= 0 && reply->prompt_tokens > 0 && reply->total_tokens > reply->prompt_tokens + said)
        reply->completion_tokens = reply->total_tokens - reply->prompt_tokens;
    else if (said >= 0 && reasoning > 0 && (reasoning > said || reply->shown.words > said + 2))
        reply->completion_tokens += reasoning;
    reply->tokens_apart = reply->completion_tokens - said;
    if (reasoning <= 0)
        reasoning = reply->tokens_apart;
    bool was_sent = reply->reasoning.size || strstr(fak_text_string(&reply->content), "<think") ||
                    least_tokens(reply) > reply->completion_tokens - reasoning + 2;
    reply->hidden_tokens = was_sent ? 0 : reasoning;
}

static int64_t longest_gap_ns(const struct fak_reply *reply, size_t from)
{
    int64_t longest = 0;
    for (size_t i = from + 1; i < reply->chunks; i++)
        if (reply->chunk_ns[i] - reply->chunk_ns[i - 1] > longest)
            longest = reply->chunk_ns[i] - reply->chunk_ns[i - 1];
    return longest;
}

static int by_time(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/* A blank chunk is a token if the count has room for it, the latest first. One that comes before
 * any text may only keep the connection alive, so it must also keep the stream's pace. */
static void count_blanks(struct fak_reply *reply)
{
    int64_t seen = reply->completion_tokens - reply->hidden_tokens;
    int64_t room = seen - least_tokens(reply), pace_ns = longest_gap_ns(reply, 0);
    if (reply->completion_tokens <= 0 && !reply->chunks && reply->content.size)
        room = (int64_t)reply->blank_chunks; /* nothing but spaces, and no count */
    int64_t first_ns = reply->chunks ? reply->first_token_ns : INT64_MAX;
    bool has_text = reply->chunks > 0;
    for (size_t i = reply->blank_chunks; i-- && room > 0; room--) {
        int64_t at_ns = reply->blank_ns[i];
        if (has_text && at_ns < first_ns && first_ns - at_ns > LONGEST_WAIT_IN_GAPS * pace_ns)
            break;
        first_ns = at_ns < first_ns ? at_ns : first_ns;
        *FAK_PUSH(reply->chunk_ns, reply->chunks) = at_ns;
        reply->shown.words += reply->shown.words > 0;
        reply->shown.most_tokens++;
    }
    if (!reply->chunks)
        return;
    qsort(reply->chunk_ns, reply->chunks, sizeof *reply->chunk_ns, by_time);
    if (reply->chunk_ns[0] != reply->first_token_ns)
        reply->first_shown = (struct fak_shown){0};
    reply->first_token_ns = reply->chunk_ns[0];
    reply->last_token_ns = reply->chunk_ns[reply->chunks - 1];
}

/* Text that opens the stream long before the rest, and that the count has no room for, is the
 * server's own, such as a template's "<think>". */
static void drop_preamble(struct fak_reply *reply)
{
    if (reply->chunks <= 2 || reply->completion_tokens != (int64_t)reply->chunks - 1 ||
        reply->chunk_ns[0] != reply->first_choice_ns ||
        reply->chunk_ns[1] - reply->chunk_ns[0] <= LONGEST_WAIT_IN_GAPS * longest_gap_ns(reply, 1))
        return;
    memmove(reply->chunk_ns, reply->chunk_ns + 1, --reply->chunks * sizeof *reply->chunk_ns);
    reply->first_token_ns = reply->chunk_ns[0];
    if (reply->first_answer_ns != FAK_NONE && reply->first_answer_ns < reply->first_token_ns)
        reply->first_answer_ns = reply->first_token_ns;
}

static size_t chunks_in_first_burst(const struct fak_reply *reply)
{
    size_t count = 1;
    for (size_t i = 1; i < reply->chunks; i++)
        if (reply->chunk_ns[i] - reply->chunk_ns[0] <= FAK_BURST_GAP_NS * (int64_t)i &&
            reply->chunk_ns[i] - reply->chunk_ns[i - 1] <= FAK_BURST_GAP_NS)
            count = i + 1;
    return count;
}

/* Those that came at once at the start, so that the stream does not show how long they took. If
 * they are most of the reply, and the text does not tell how many are left, that is all of them. */
static double tokens_at_first(const struct fak_reply *reply)
{
    const struct fak_shown first = reply->first_shown, all = reply->shown;
    double seen = (double)(reply->completion_tokens - reply->hidden_tokens),
           chunks = (double)reply->chunks;
    size_t burst = chunks_in_first_burst(reply);
    double by_chunks = burst >= FAK_BURST_CHUNKS && burst < reply->chunks
                           ? round(fmin(seen, (double)all.most_tokens) * (double)burst / chunks)
                           : 1;
    int64_t first_chunks = (int64_t)reply->first_chunks;
    if (seen <= chunks || reply->first_chunks == reply->chunks || burst > reply->first_chunks + 1 ||
        (first.words <= first_chunks && first.bytes <= LONGEST_TOKEN_BYTES * first_chunks))
        return by_chunks;
    double least = fmax(chunks - (double)first_chunks, (double)(all.words - first.words)),
           most = (double)(all.most_tokens - first.most_tokens);
    double by_size = round(seen * (double)(all.bytes - first.bytes) / (double)all.bytes);
    double later = fmax(least, fmin(by_size, most));
    if (2 * later < seen && most > 1.1 * least)
        return seen;
    return fmax(1, fmin(seen - later, (double)first.most_tokens));
}

static int64_t median_gap_ns(const struct fak_reply *reply)
{
    FAK_AUTO double *gaps = fak_alloc(reply->chunks, sizeof *gaps);
    for (size_t i = 1; i < reply->chunks; i++)
        gaps[i - 1] = (double)(reply->chunk_ns[i] - reply->chunk_ns[i - 1]);
    return (int64_t)fak_quantile(gaps, reply->chunks - 1, 0.5);
}

void fak_reply_reconcile(struct fak_reply *reply)
{
    count_reasoning(reply);
    drop_preamble(reply);
    if (reply->blank_chunks)
        count_blanks(reply);
    if (reply->chunks > 1)
        reply->opening_tokens = (int64_t)tokens_at_first(reply);
    if (reply->calls.count)
        reply->shown.most_tokens += CALL_TOKENS;
    if (reply->chunks > 1 && reply->completion_tokens > (int64_t)reply->chunks)
        reply->median_gap_ns = median_gap_ns(reply);
}
