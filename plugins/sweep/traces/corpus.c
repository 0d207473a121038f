/* The traces of files and folders, taken together. */
#include <dirent.h>
#include <fnmatch.h>
#include <math.h>
#include <sys/stat.h>

#include "fakrun/digest.h"
#include "plugins/sweep/traces/trace.h"

bool corpus_read_text(struct corpus *corpus, const struct fak_text *text, char **error)
{
    return formats_read(corpus, "the generated traces", text, error);
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static bool has_ending(const char *name, const char *endings)
{
    FAK_AUTO char *pattern = fak_format("*.@(%s)", endings);
    return fnmatch(pattern, name, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static bool is_table_name(const char *name)
{
    return has_ending(name, "csv|tsv|csv.gz|csv.zst");
}

static bool is_json_name(const char *name)
{
    return has_ending(name, "json|jsonl|ndjson|gz|zst|zstd") && !is_table_name(name);
}

/* A CSV file beside JSON traces is taken to be their index or summary. */
static bool read_folder(struct corpus *corpus, const char *path, bool (*is_wanted)(const char *),
                        char **error)
{
    struct dirent **entries;
    int count = scandir(path, &entries, is_visible, alphasort);
    if (count < 0)
        return formats_read(corpus, path, NULL, error);
    bool ok = true;
    for (int i = 0; i < count; i++) {
        FAK_AUTO char *inside = fak_format("%s/%s", path, entries[i]->d_name);
        struct stat file;
        if (ok && (is_wanted(inside) || (lstat(inside, &file) == 0 && S_ISDIR(file.st_mode))))
            ok = read_folder(corpus, inside, is_wanted, error);
        free(entries[i]);
    }
    free(entries);
    return ok;
}

bool corpus_read(struct corpus *corpus, const char *path, char **error)
{
    size_t before = corpus->count + corpus->too_long;
    struct stat file;
    bool is_folder = stat(path, &file) == 0 && S_ISDIR(file.st_mode);
    return read_folder(corpus, path, is_json_name, error) &&
           (!is_folder || corpus->count + corpus->too_long > before ||
            read_folder(corpus, path, is_table_name, error));
}

static void add_digest(struct fak_text *shape, struct fak_digest digest)
{
    fak_text_put(shape, digest.hex);
}

cJSON *corpus_summary(const struct corpus *corpus)
{
    size_t requests = 0, in = 0, out = 0, blocks = 0, shared = 0, sessions = 0;
    FAK_AUTO_TEXT struct fak_text shape = {0};
    for (const struct trace *trace = corpus->traces;
         trace && trace < corpus->traces + corpus->count; trace++) {
        requests += trace->turn_count;
        sessions += !trace->open_loop ? 1 : trace->agents < trace->turn_count ? trace->agents : 0;
        for (const struct turn *turn = trace->turns; turn < trace->turns + trace->turn_count;
             turn++) {
            const struct prompt *prompt = &trace->prompts[turn->prompt];
            in += turn->in;
            out += turn->out;
            blocks += prompt->blocks;
            shared += prompt->shared;
            double facts[] = {turn->t, turn->end, turn->in, turn->out, turn->after, turn->joins};
            fak_text_add(&shape, facts, sizeof facts);
            fak_text_add(&shape, prompt, sizeof *prompt);
            if (trace->open_loop && turn->delay_s > 0)
                fak_text_add(&shape, &turn->delay_s, sizeof turn->delay_s);
            if (turn->text)
                add_digest(&shape, fak_digest_json(trace->texts[turn->text - 1].request));
        }
    }
    for (size_t i = 0; i < corpus->timetable_count; i++) {
        const struct timetable *timetable = &corpus->timetables[i];
        requests += timetable->count;
        for (size_t row = 0; row < timetable->count; row++) {
            in += timetable->arrivals[row].in;
            out += timetable->arrivals[row].out;
        }
        add_digest(&shape,
                   fak_digest(timetable->arrivals, timetable->count * sizeof(struct arrival)));
    }
    return fak_json(
        "{traces: %zu, sessions: %zu, requests: %zu, input_tokens: %zu, output_tokens: %zu, "
        "blocks: %zu, hit_blocks: %zu, too_long: %zu, orphans: %zu, failed?: %g, without_output?: "
        "%g, digest: %s}",
        corpus->count + corpus->timetable_count, sessions, requests, in, out, blocks, shared,
        corpus->too_long, corpus->orphans, corpus->failed ? (double)corpus->failed : NAN,
        corpus->without_output ? (double)corpus->without_output : NAN,
        fak_digest(shape.bytes, shape.size).hex);
}

double corpus_span_s(const struct corpus *corpus)
{
    double span_s = 0;
    for (size_t i = 0; i < corpus->count; i++) {
        const struct trace *trace = &corpus->traces[i];
        span_s += trace->open_loop ? trace->turns[trace->turn_count - 1].t - trace->turns->t : 0;
    }
    for (size_t i = 0; i < corpus->timetable_count; i++)
        span_s += corpus->timetables[i].arrivals[corpus->timetables[i].count - 1].t;
    return span_s;
}

struct turn *trace_add_turn(struct trace *trace)
{
    struct turn *turn = FAK_PUSH(trace->turns, trace->turn_count);
    turn->after = turn->joins = turn->first_follower = turn->next_follower = NOBODY;
    return turn;
}

bool has_user_message(const cJSON *messages)
{
    FAK_EACH (message, cJSON_IsArray(messages) ? messages : NULL)
        if (fak_equal(fak_json_text(message, "role"), "user") && fak_json_get(message, "content"))
            return true;
    return false;
}

void trace_give_text(struct trace *trace, struct turn *turn, cJSON *request, bool is_whole)
{
    *FAK_PUSH(trace->texts, trace->text_count) = (struct own_text){request, is_whole};
    turn->text = (uint32_t)trace->text_count;
}

void trace_follow(struct trace *trace, uint32_t turn, uint32_t after)
{
    trace->turns[turn].after = after;
    trace->turns[turn].waits++;
    trace->turns[turn].next_follower = trace->turns[after].first_follower;
    trace->turns[after].first_follower = turn;
}

void trace_free(struct trace *trace)
{
    for (size_t i = 0; i < trace->text_count; i++)
        cJSON_Delete(trace->texts[i].request);
    free(trace->texts);
    free(trace->prompts);
    free(trace->turns);
}

void corpus_free(struct corpus *corpus)
{
    for (size_t i = 0; i < corpus->count; i++)
        trace_free(&corpus->traces[i]);
    for (size_t i = 0; i < corpus->timetable_count; i++)
        free(corpus->timetables[i].arrivals);
    free(corpus->traces);
    free(corpus->timetables);
}
