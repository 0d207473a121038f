/* Sets what a stream showed beside what the server counted. There is no tokenizer here, but text
 * bounds its tokens: each word is at least one, and each token is at least a byte. */
#include <math.h>

#include "fakrun/stats.h"
#include "sdk/protocols/protocol.h"

enum {
    LONGEST_TOKEN_BYTES = 16,
    CALL_TOKENS =
        1 << 20, /* a parser holds back the markup of a call, so its text bounds nothing */
    LONGEST_WAIT_IN_GAPS = 3,
};

static bool is_letter(char byte)
{
    return (unsigned)((byte | 0x20) - 'a') < 26;
}

void fak_reply_weigh(struct fak_reply *reply, const char *text, size_t size)
{
    size_t words = 0, letters = 0, joined = 0;
    for (size_t i = 0; i < size; i++) {
        words += text[i] == ' ' && (i == 0 || text[i - 1] != ' ');
        letters += is_letter(text[i]);
        joined += i && text[i - 1] == ' ' && is_letter(text[i]); /* these share a token */
    }
    bool is_one_word = letters && letters + 1 == size && (*text == ' ' || text[size - 1] == ' ');
    reply->shown.words += (int64_t)words;
    reply->shown.bytes += (int64_t)size;
    reply->shown.most_tokens += is_one_word ? 1 : (int64_t)(size - joined);
}

void fak_reply_note_tokens(struct fak_reply *reply, bool answered)
{
    *FAK_PUSH(reply->chunk_ns, reply->chunks) = reply->last_token_ns = reply->last_choice_ns =
        reply->now_ns;
    if (reply->first_token_ns == FAK_NONE) {
        reply->first_token_ns = reply->now_ns;
        reply->first_shown = reply->shown;
    }
    if (answered && reply->first_answer_ns == FAK_NONE)
        reply->first_answer_ns = reply->now_ns;
}

void fak_reply_note_blank(struct fak_reply *reply)
{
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

static int64_t longest_gap_ns(const struct fak_reply *reply)
{
    int64_t longest = 0;
    for (size_t i = 1; i < reply->chunks; i++)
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
 * any text may only keep the connection alive, so it must also keep the stream's pace, unless the
 * count is wrong without it. */
static void count_blanks(struct fak_reply *reply)
{
    int64_t seen = reply->completion_tokens - reply->hidden_tokens;
    int64_t room = seen - least_tokens(reply), pace_ns = longest_gap_ns(reply);
    bool all_fit = room == (int64_t)reply->blank_chunks;
    if (reply->completion_tokens <= 0 && !reply->chunks && reply->content.size)
        room = (int64_t)reply->blank_chunks; /* nothing but spaces, and no count */
    int64_t first_ns = reply->chunks ? reply->first_token_ns : INT64_MAX;
    bool has_text = reply->chunks > 0;
    for (size_t i = reply->blank_chunks; i-- && room > 0; room--) {
        int64_t at_ns = reply->blank_ns[i];
        if (has_text && at_ns < first_ns && first_ns - at_ns > LONGEST_WAIT_IN_GAPS * pace_ns &&
            (!all_fit || at_ns == reply->first_choice_ns))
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
    if (burst >= FAK_BURST_CHUNKS && burst < reply->chunks)
        return round(fmin(seen, (double)all.most_tokens) * (double)burst / chunks);
    if (seen <= chunks || (first.words <= 1 && first.bytes <= LONGEST_TOKEN_BYTES))
        return 1;
    double least = fmax(chunks - 1, (double)(all.words - first.words)),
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
    if (reply->blank_chunks)
        count_blanks(reply);
    if (reply->chunks > 1)
        reply->opening_tokens = (int64_t)tokens_at_first(reply);
    if (reply->calls.count)
        reply->shown.most_tokens += CALL_TOKENS;
    if (reply->chunks > 1 && reply->completion_tokens > (int64_t)reply->chunks)
        reply->median_gap_ns = median_gap_ns(reply);
}
