/* The traces of files and folders, taken together. */
#include <dirent.h>
#include <fnmatch.h>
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

static bool is_trace_name(const char *name)
{
    return fnmatch("*.@(json|jsonl|ndjson|gz|zst|zstd)", name, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

bool corpus_read(struct corpus *corpus, const char *path, char **error)
{
    struct dirent **entries;
    int count = scandir(path, &entries, is_visible, alphasort);
    if (count < 0)
        return formats_read(corpus, path, NULL, error);
    bool ok = true;
    for (int i = 0; i < count; i++) {
        FAK_AUTO char *inside = fak_format("%s/%s", path, entries[i]->d_name);
        struct stat file;
        if (ok && (is_trace_name(inside) || (lstat(inside, &file) == 0 && S_ISDIR(file.st_mode))))
            ok = corpus_read(corpus, inside, error);
        free(entries[i]);
    }
    free(entries);
    return ok;
}

cJSON *corpus_summary(const struct corpus *corpus)
{
    size_t requests = 0, in = 0, out = 0, blocks = 0, shared = 0, sessions = 0;
    FAK_AUTO_TEXT struct fak_text shape = {0};
    for (const struct trace *trace = corpus->traces;
         trace && trace < corpus->traces + corpus->count; trace++) {
        requests += trace->turn_count;
        sessions += !trace->open_loop;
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
        }
    }
    return fak_json(
        "{traces: %zu, sessions: %zu, requests: %zu, input_tokens: %zu, output_tokens: %zu, "
        "blocks: %zu, hit_blocks: %zu, too_long: %zu, orphans: %zu, digest: %s}",
        corpus->count, sessions, requests, in, out, blocks, shared, corpus->too_long,
        corpus->orphans, fak_digest(shape.bytes, shape.size).hex);
}

void corpus_free(struct corpus *corpus)
{
    for (size_t i = 0; i < corpus->count; i++) {
        free(corpus->traces[i].prompts);
        free(corpus->traces[i].turns);
    }
    free(corpus->traces);
}
