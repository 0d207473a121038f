#include "tools/bench/streams.h"

#define CHAT                                                                                       \
    "data: {\"id\":\"c\",\"object\":\"chat.completion.chunk\",\"created\":1,\"model\":\"m\","
#define TEXT "data: {\"id\":\"c\",\"object\":\"text_completion\",\"created\":1,\"model\":\"m\","
#define USAGE                                                                                      \
    "\"choices\":[],\"usage\":{\"prompt_tokens\":32,\"completion_tokens\":<count>}}\n\ndata: "     \
    "[DONE]\n\n"
#define EVENT(type) "event: " type "\ndata: {\"type\":\"" type "\""

static const struct wording {
    const char *route, *opening, *token, *ending;
} wordings[] = {
    {"POST /v1/chat/completions", "",
     CHAT
     "\"choices\":[{\"index\":0,\"delta\":{\"content\":\"<word>\"},\"finish_reason\":null}]}\n\n",
     CHAT "\"choices\":[{\"index\":0,\"delta\":{},\"finish_reason\":\"length\"}]}\n\n" CHAT USAGE},
    {"POST /v1/completions", "",
     TEXT "\"choices\":[{\"index\":0,\"text\":\"<word>\",\"logprobs\":null,\"finish_reason\":null}]"
          "}\n\n",
     TEXT "\"choices\":[{\"index\":0,\"text\":\"\",\"finish_reason\":\"length\"}]}\n\n" TEXT USAGE},
    {"POST /v1/messages",
     EVENT("message_start") ",\"message\":{\"model\":\"m\",\"usage\":{\"input_tokens\":32}}}\n\n",
     EVENT("content_block_delta") ",\"delta\":{\"type\":\"text_delta\",\"text\":\"<word>\"},"
                                  "\"index\":0}\n\n",
     EVENT("message_delta") ",\"delta\":{\"stop_reason\":\"max_tokens\"},"
                            "\"usage\":{\"output_tokens\":<count>}}\n\n" EVENT(
                                "message_stop") "}\n\n"},
    {"POST /v1/responses", EVENT("response.created") ",\"response\":{\"model\":\"m\"}}\n\n",
     EVENT("response.output_text.delta") ",\"content_index\":0,\"delta\":\"<word>\",\"item_id\":"
                                         "\"c\","
                                         "\"logprobs\":[],\"output_index\":0,\"sequence_number\":<"
                                         "count>}\n\n",
     EVENT("response.completed") ",\"response\":{\"status\":\"incomplete\","
                                 "\"usage\":{\"input_tokens\":32,\"output_tokens\":<count>}}}\n\n"},
};

static void add_chunk(struct stream *stream, const char *pattern, int count)
{
    static const char *const words[] = {" word", " another", " of", " these"};
    FAK_AUTO_TEXT struct fak_text event = {0};
    FAK_AUTO char *number = fak_format("%d", count);
    fak_text_put(&event, pattern);
    fak_text_replace(&event, "<word>", words[(size_t)count % FAK_COUNT(words)]);
    fak_text_replace(&event, "<count>", number);
    if (event.size)
        fak_text_printf(&stream->bytes, "%zx\r\n%s\r\n", event.size, event.bytes);
}

static struct stream written(const struct wording *wording, int tokens)
{
    struct stream stream = {.ends = fak_alloc((size_t)tokens, sizeof(size_t)), .tokens = tokens};
    fak_text_put(&stream.bytes, "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n"
                                "Transfer-Encoding: chunked\r\n\r\n");
    add_chunk(&stream, wording->opening, 0);
    for (int i = 0; i < tokens; i++) {
        add_chunk(&stream, wording->token, i + 1);
        stream.ends[i] = stream.bytes.size;
    }
    add_chunk(&stream, wording->ending, tokens);
    fak_text_put(&stream.bytes, "0\r\n\r\n");
    stream.ends[tokens - 1] = stream.bytes.size;
    return stream;
}

const struct stream *stream_for(const char *request, int tokens)
{
    static struct stream streams[FAK_COUNT(wordings)][2];
    for (size_t i = 0; i < FAK_COUNT(wordings); i++) {
        struct stream *stream = &streams[i][tokens > 1];
        if (!fak_starts_with(request, wordings[i].route))
            continue;
        if (!stream->tokens)
            *stream = written(&wordings[i], tokens);
        return stream;
    }
    return NULL;
}
