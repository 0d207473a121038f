/* A vendor's rung that leans on the library: the client, JSON, statistics and the reports. */
#include <fakrun/chat.h>
#include <fakrun/display.h>
#include <fakrun/steps.h>

static const struct fak_option options[] = {
    {.name = "arm", .type = FAK_ARM, .help = "the endpoint"},
    {.name = "count", .type = FAK_INT, .preset = "8", .min = 8, .help = "requests"},
    {0},
};

static int prepare(const struct fak_prepare *host)
{
    fak_pin(host, "requests", fak_json("%g", host->given->number("count")));
    host->will_emit("vendor.json");
    host->will_emit("vendor.md");
    host->will_take(1);
    return 0;
}

static int run(const struct fak_run *host)
{
    const struct fak_arm *arm = host->open_arm(host->given->text("arm"), NULL);
    if (!arm)
        return -1;
    FAK_AUTO_HTTP struct fak_http *http = fak_http_new(NULL);
    FAK_AUTO_JSON cJSON *body = fak_chat_body(arm->model, fak_chat_prompt("Count."), 4, true);
    for (int64_t i = 0; i < host->given->integer("count"); i++) {
        FAK_AUTO_REPLY struct fak_reply reply = fak_chat_ask(http, arm, body, 60);
        host->met(arm, reply.model, reply.simulated);
        host->progress((size_t)i, (size_t)host->given->integer("count"), "%s", arm->id);
        fak_record(host, "evidence/replies.jsonl", fak_reply_evidence(&reply));
    }
    host->commit("all");
    return 0;
}

static int verify(const struct fak_verify *host)
{
    FAK_AUTO_JSON cJSON *replies = fak_sealed_records(host->sealed, "evidence/replies.jsonl");
    FAK_AUTO_JSON cJSON *tokens = fak_json("[]");
    FAK_EACH (reply, replies)
        if (fak_equal(fak_json_text(reply, "outcome"), "ok"))
            fak_json_push(tokens, fak_json_clone(fak_json_get(reply, "completion_tokens")));
    size_t answered = fak_json_size(tokens);
    host->check("all.answered", answered == (size_t)host->given->integer("count"), "%zu", answered);
    fak_report(host, FAK_METRIC(.name = "tokens", .better = FAK_HIGHER), fak_median_of(tokens));
    fak_hand_over(host, fak_json("{answered: %zu}", answered));
    return 0;
}

static int emit(const struct fak_emit *host)
{
    FAK_AUTO_TEXT struct fak_text page = {0};
    fak_markdown_heading(&page, 1, "Replies of %s", host->given->text("arm"));
    fak_emit_markdown(host, "vendor.md", &page);
    fak_emit_report(host, "vendor.json", fak_json_from(host->findings));
    return 0;
}

FAK_RUNG(.name = "vendor", .summary = "Counts the tokens of some replies", .schema = 1,
         .options = options, .prepare = prepare, .run = run, .verify = verify, .emit = emit,
         .version = "1");
