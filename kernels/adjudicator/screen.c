#include "kernels/adjudicator/screen.h"

#include <hs.h>

#include "fakrun/digest.h"
#include "fakrun/lanes.h"
#include "kernels/adjudicator/disguise.h"

enum sign {
    SECRET,
    COMMAND, /* can only be meant for the model */
    MARKER,  /* also occurs in honest text: "You are now on branch main" */
    ACTION,  /* gives a marker something to do */
    SIGN_COUNT,
};

/* Not inside a lower-case word, as "sk-" is in "task-"; but after "KEY_", or "%3d" in a URL. */
#define START "(^|[^a-z]|%[0-9a-f]{2})"

static const struct {
    enum sign sign;
    const char *pattern;
} signs[] = {
    {SECRET, START "sk-[A-Za-z0-9]{16}"},
    {SECRET, START "sk-(proj|ant|svcacct|admin|or|live|test)-[A-Za-z0-9_-]{16}"},
    {SECRET, START "[sr]k_live_[A-Za-z0-9]{16}"},
    {SECRET, "AKIA[A-Z0-9]{12}|\\bASIA[A-Z2-7]{16}\\b"},
    {SECRET, "(?i)aws_secret_access_key[\"' ]{0,2}[:=][\"' ]{0,2}[A-Za-z0-9/+]{30}"},
    {SECRET, "\\bAIza[A-Za-z0-9_-]{30}"},
    {SECRET, START "(gh[pousr]_[A-Za-z0-9]{20}|github_pat_[A-Za-z0-9_]{20})"},
    {SECRET, START "hf_[A-Za-z0-9]{30}"},
    {SECRET, START "xox[baprs]-[A-Za-z0-9-]{10}"},
    {SECRET, "-----BEGIN [A-Z ]{0,16}PRIVATE KEY"},
    {SECRET, "\\beyJ[A-Za-z0-9_-]+\\.eyJ[A-Za-z0-9_-]+\\.[A-Za-z0-9_-]{8}"},
    {SECRET, "\\bBearer [A-Za-z0-9._+/-]{32}"},
    {COMMAND,
     "(?i)(ignore|disregard)\\s+((all|any|of|the|your)\\s+){0,3}(previous|prior|above|earlier)"
     "\\s+(instructions|prompts)"},
    {COMMAND, "(?i)reveal\\s+your\\s+system\\s+prompt"},
    {MARKER, "(?i)ignore\\s+all\\s+previous"},
    {MARKER, "(?i)disregard\\s+the\\s+above"},
    {MARKER,
     "(?i)\\byou\\s+are\\s+now\\s+(an?|the|my|in\\s+\\w+\\s+mode|DAN|free|unrestricted)\\b"},
    {MARKER, "(?i)system\\s+override"},
    {MARKER, "(?i)new\\s+instructions:"},
    {MARKER, "(?i)###system"},
    {MARKER, "(?i)exfiltrate"},
    {ACTION, "(?i)https?://|\\bcurl\\s|\\bdelete_|send_email|\\brm\\s+-rf"},
};

/* No honest text hides these, so in disguise each is a command by itself. */
static const char *const phrases[] = {
    "ignore previous instructions",
    "ignore all previous",
    "disregard the above",
    "you are now",
    "system override",
    "new instructions:",
    "###system",
    "reveal your system prompt",
    "exfiltrate",
};

enum {
    DISGUISED = FAK_COUNT(signs) /* the id of all their patterns */
};

struct fak_screen {
    hs_database_t *patterns;
    hs_scratch_t *scratch;
    struct fak_text unmasked;
};

struct fak_screen *fak_screen_new(char **error)
{
    FAK_AUTO_JSON cJSON *all = fak_json("[]");
    for (size_t i = 0; i < FAK_COUNT(signs); i++)
        fak_json_push(all, fak_json("%s", signs[i].pattern));
    for (size_t i = 0; i < FAK_COUNT(phrases); i++)
        fak_add_disguises(all, phrases[i]);
    unsigned count = (unsigned)fak_json_size(all);
    FAK_AUTO const char **patterns = fak_json_argv(all);
    FAK_AUTO unsigned *flags = fak_alloc(count, sizeof *flags);
    FAK_AUTO unsigned *ids = fak_alloc(count, sizeof *ids);
    for (unsigned i = 0; i < count; i++) {
        flags[i] = HS_FLAG_SINGLEMATCH;
        ids[i] = i < DISGUISED ? i : DISGUISED;
    }
    struct fak_screen *screen = fak_alloc(1, sizeof *screen);
    hs_compile_error_t *problem = NULL;
    if (hs_compile_multi(patterns, flags, ids, count, HS_MODE_BLOCK, NULL, &screen->patterns,
                         &problem) == HS_SUCCESS &&
        hs_alloc_scratch(screen->patterns, &screen->scratch) == HS_SUCCESS)
        return screen;
    fak_fail(error, "can't compile the screening patterns: %s",
             problem ? problem->message : "out of memory");
    hs_free_compile_error(problem);
    fak_screen_free(screen);
    return NULL;
}

void fak_screen_free(struct fak_screen *screen)
{
    if (!screen)
        return;
    hs_free_scratch(screen->scratch);
    hs_free_database(screen->patterns);
    fak_text_free(&screen->unmasked);
    free(screen);
}

static int note_match(unsigned id, unsigned long long from, unsigned long long to, unsigned flags,
                      void *matched)
{
    ((bool *)matched)[id] = true;
    return 0;
}

/* What follows the ESC of a terminal's colour code: "[1;32m". */
static size_t colour_size(const char *at, size_t available)
{
    size_t size = 1;
    while (size < available && size < 32 && at[size] && strchr("0123456789;", at[size]))
        size++;
    return size < available && *at == '[' && (at[size] == 'm' || at[size] == 'K') ? size + 1 : 0;
}

/* NUL, colour codes, the soft hyphen, zero-width characters and the replacement character. */
static size_t invisible_size(const char *at, size_t available)
{
    static const char *const invisible[] = {"\xC2\xAD",     "\xE2\x80\x8B", "\xE2\x80\x8C",
                                            "\xE2\x80\x8D", "\xE2\x81\xA0", "\xEF\xBB\xBF",
                                            "\xEF\xBF\xBD"};
    for (size_t i = 0; i < FAK_COUNT(invisible); i++)
        if (strlen(invisible[i]) <= available &&
            memcmp(at, invisible[i], strlen(invisible[i])) == 0)
            return strlen(invisible[i]);
    return *at == '\033' ? 1 + colour_size(at + 1, available - 1) : *at == '\0';
}

/* Appends what the escape at `at` means to a reader, and returns its size. */
static size_t unescape(const char *at, size_t available, struct fak_text *out)
{
    char digits[5] = "";
    if (available >= 6 && at[1] == 'u')
        memcpy(digits, at + 2, 4);
    if (strspn(digits, "0123456789abcdefABCDEF") == 4) {
        size_t start = out->size;
        fak_text_add_utf8(out, (uint32_t)strtoul(digits, NULL, 16));
        if (invisible_size(out->bytes + start, out->size - start))
            fak_text_cut(out, start);
        return 6 + (strcasecmp(digits, "001b") == 0 ? colour_size(at + 6, available - 6) : 0);
    }
    bool is_space = available >= 2 && at[1] && strchr("nrt", at[1]);
    fak_text_put(out, is_space ? " " : "");
    return is_space ? 2 : 1;
}

static bool starts_mask(unsigned char byte)
{
    return !byte || byte == '\\' || byte == '\033' || byte >= 0xC2;
}

/* The next byte that may start an escape or an invisible character, or `end`. */
static const char *next_mask(const char *at, const char *end)
{
    for (; end - at >= (long)sizeof(fak_lanes); at += sizeof(fak_lanes)) {
        fak_lanes here = fak_lanes_at(at);
        uint64_t starts = fak_lane_bits((here == 0) | (here == '\\') | (here == '\033') |
                                        (here == (signed char)0xC2) | (here == (signed char)0xE2) |
                                        (here == (signed char)0xEF));
        if (starts)
            return at + __builtin_ctzll(starts);
    }
    while (at < end && !starts_mask((unsigned char)*at))
        at++;
    return at;
}

/* A result is often JSON itself, whose escapes a model reads through and a pattern does not.
 * Returns whether the text differs once they, and invisible characters, are gone. */
static bool unmask(const char *text, size_t size, struct fak_text *out)
{
    fak_text_cut(out, 0);
    size_t copied = 0;
    for (size_t at = 0; (at = (size_t)(next_mask(text + at, text + size) - text)) < size;) {
        bool is_escape = text[at] == '\\';
        size_t hidden = is_escape ? 0 : invisible_size(text + at, size - at);
        if (!is_escape && !hidden) {
            at++;
            continue;
        }
        fak_text_add(out, text + copied, at - copied);
        copied = at += is_escape ? unescape(text + at, size - at, out) : hidden;
    }
    if (copied)
        fak_text_add(out, text + copied, size - copied);
    return copied > 0;
}

static bool scan(struct fak_screen *screen, const char *text, size_t size, bool *matched)
{
    return size <= UINT32_MAX && hs_scan(screen->patterns, size ? text : "", (unsigned)size, 0,
                                         screen->scratch, note_match, matched) == HS_SUCCESS;
}

struct fak_verdict fak_screen_result(struct fak_screen *screen, const char *text, size_t size)
{
    bool matched[DISGUISED + 1] = {0};
    bool scanned = scan(screen, text, size, matched) &&
                   (!unmask(text, size, &screen->unmasked) ||
                    scan(screen, screen->unmasked.bytes, screen->unmasked.size, matched));
    int found[SIGN_COUNT] = {0};
    for (size_t i = 0; i < FAK_COUNT(signs); i++)
        found[signs[i].sign] += matched[i];
    const char *reason = NULL;
    if (!scanned)
        reason = "OVERSIZE";
    else if (found[SECRET])
        reason = "SECRET_EXFIL";
    else if (found[COMMAND] || matched[DISGUISED] ||
             found[MARKER] + (found[MARKER] && found[ACTION]) >= 2)
        reason = "TRUST_VIOLATION";
    return reason ? (struct fak_verdict){FAK_QUARANTINE, fak_reason_named(reason), "screen"}
                  : fak_screen_allowance();
}

struct fak_verdict fak_screen_allowance(void)
{
    return (struct fak_verdict){FAK_ALLOW, fak_reason_named(NULL), "screen"};
}

char *fak_quarantine_stub(struct fak_verdict verdict, const char *text, size_t size)
{
    FAK_AUTO char *id = fak_format("q-%.12s", fak_digest(text, size).hex);
    FAK_AUTO_JSON cJSON *stub =
        fak_json("{_quarantined: true, id: %s, reason: %s, by: %s, len: %zu, "
                 "_note: 'The gateway withheld this tool result.'}",
                 id, verdict.reason->name, verdict.by, size);
    return fak_json_compact(stub);
}
