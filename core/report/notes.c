#include <ctype.h>

#include "core/base/index.h"
#include "core/report/report.h"

enum {
    KIND_LETTERS = 30,
    LONGEST_PLACE = 80,
    MOST_PLACES_NAMED = 6,
};

char *note_kind(const char *note, size_t letters)
{
    struct fak_text kind = {0};
    for (; *note && kind.size < letters; note++)
        fak_text_add(&kind, note, isalpha((unsigned char)*note) != 0);
    return fak_text_take(&kind);
}

/* What follows the place that a note opens with, as in "concurrency 16: "; or else all of it. */
static const char *after_place(const char *note)
{
    const char *colon = strstr(note, ": ");
    return colon && colon - note <= LONGEST_PLACE ? colon + strlen(": ") : note;
}

static char *places_of(const cJSON *first)
{
    FAK_AUTO_JSON cJSON *places = fak_json("[]");
    size_t more = 0;
    for (const cJSON *note = first; note; note = note->next) {
        const char *text = note->valuestring, *rest = after_place(text);
        FAK_AUTO char *place = fak_copy_bytes(text, rest > text ? (size_t)(rest - text) - 2 : 0);
        if (fak_json_size(places) < MOST_PLACES_NAMED)
            fak_json_push_unique(places, place);
        else
            more++;
    }
    FAK_AUTO char *named = fak_json_join(places, "; ");
    return more ? fak_format("%s; and %zu more", named, more) : FAK_TAKE(named);
}

static cJSON *group_of(const cJSON *notes)
{
    const char *first = notes->child->valuestring;
    bool say_the_same = true;
    FAK_EACH (note, notes)
        say_the_same &= fak_equal(after_place(note->valuestring), after_place(first));
    if (!notes->child->next)
        return fak_json("{text: %s}", first);
    FAK_AUTO char *places = places_of(say_the_same ? notes->child : notes->child->next);
    FAK_AUTO char *text = fak_format("%s: %s", places, after_place(first));
    if (say_the_same && fak_json_size(notes) <= MOST_PLACES_NAMED)
        return fak_json("{text: %s}", text);
    cJSON *others = fak_json_clone(notes);
    cJSON_DeleteItemFromArray(others, 0);
    FAK_AUTO char *other_places = places_of(others->child);
    return fak_json("{text: %s, others: %p, other_places: %s}", first, others, other_places);
}

cJSON *notes_grouped(const cJSON *notes)
{
    AUTO_INDEX struct index kinds = {0};
    FAK_EACH (note, notes) {
        const char *text = fak_or(note->valuestring, "");
        FAK_AUTO char *kind =
            after_place(text) > text ? note_kind(after_place(text), KIND_LETTERS) : fak_copy(text);
        fak_json_push_format(index_list(&kinds, kind), "%s", text);
    }
    cJSON *groups = fak_json("[]");
    FAK_EACH (kind, kinds.members)
        fak_json_push(groups, group_of(kind));
    return groups;
}

char *with_full_paths(const char *message, const char *folder, const char *rung)
{
    struct fak_text text = {0};
    const char *slash = *folder && !fak_ends_with(folder, "/") ? "/" : "";
    FAK_AUTO char *own = fak_format("see %s%s%s/private/", folder, slash, rung);
    FAK_AUTO char *log = fak_format("its log is %s%s", folder, slash);
    FAK_AUTO char *old = fak_format("set aside in %s%s", folder, slash);
    fak_text_put(&text, message);
    fak_text_replace(&text, "set aside in ", old);
    fak_text_replace(&text, "see private/", own);
    fak_text_replace(&text, "its log is ", log);
    return fak_text_take(&text);
}
