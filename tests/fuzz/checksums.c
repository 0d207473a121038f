/* A list is refused with a reason, or else survives being written; so does any file's name. */
#include "core/base/tree.h"
#include "tests/fuzz/fuzz.h"

static void write_and_read(const cJSON *listing)
{
    FAK_AUTO char *written = checksums_write(listing);
    FAK_AUTO_JSON cJSON *again = checksums_read(&(struct fak_text){written, strlen(written)}, NULL);
    HOLDS(again);
    const cJSON *other = again->child;
    FAK_EACH (file, listing) {
        HOLDS(other && fak_equal(file->valuestring, other->valuestring));
        HOLDS(fak_equal(file->string, other->string) || fak_starts_with(file->string, "./"));
        other = other->next;
    }
    HOLDS(!other);
}

int LLVMFuzzerTestOneInput(const char *bytes, size_t size)
{
    FAK_AUTO_TEXT struct fak_text text = {0};
    FAK_AUTO char *error = NULL;
    fak_text_add(&text, bytes, size);
    FAK_AUTO_JSON cJSON *listing = checksums_read(&text, &error);
    HOLDS(!listing != !error);
    if (listing)
        write_and_read(listing);
    FAK_AUTO char *hash = fak_format("%064d", 0);
    FAK_AUTO_JSON cJSON *one = fak_json("{}");
    cJSON_AddStringToObject(one, fak_or(text.bytes, "a"), hash);
    write_and_read(one);
    return 0;
}
