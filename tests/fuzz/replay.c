/* TARGET ROUNDS FILE...: gives a target each file, and then so many seeded mutations of each. */
#include "fakrun/random.h"
#include "tests/fuzz/fuzz.h"

/* In a block of exactly their size, so that a sanitizer sees a read past the end. */
static void try_bytes(const struct fak_text *text)
{
    FAK_AUTO char *exact = fak_alloc(text->size + !text->size, 1);
    memcpy(exact, fak_text_string(text), text->size);
    LLVMFuzzerTestOneInput(exact, text->size);
}

/* Replaces a short stretch with a byte, with nothing, or with another stretch. */
static void mutate(struct fak_text *text, struct fak_random *random)
{
    const char *old = fak_text_string(text);
    size_t at = fak_random_below(random, text->size + 1),
           from = fak_random_below(random, text->size + 1);
    size_t dropped = fak_random_below(random, 4), copied = fak_random_below(random, 24);
    struct fak_text changed = {0};
    fak_text_add(&changed, old, at);
    if (copied % 3 == 0)
        fak_text_add(&changed, &(char){(char)fak_random_below(random, 256)}, 1);
    else if (copied % 3 == 1 && from + copied <= text->size)
        fak_text_add(&changed, old + from, copied);
    if (at + dropped < text->size)
        fak_text_add(&changed, old + at + dropped, text->size - at - dropped);
    fak_text_free(text);
    *text = changed;
}

int main(int argc, char **argv)
{
    HOLDS(argc > 2);
    struct fak_random random = {1};
    for (int i = 2; i < argc; i++) {
        FAK_AUTO_TEXT struct fak_text original = {0};
        HOLDS(fak_file_read(argv[i], 1 << 20, &original, NULL));
        printf("%s\n", argv[i]);
        fflush(stdout);
        try_bytes(&original);
        for (long round = strtol(argv[1], NULL, 10); round > 0; round--) {
            FAK_AUTO_TEXT struct fak_text text = {0};
            fak_text_add(&text, original.bytes, original.size);
            for (long edits = round % 3; edits >= 0; edits--)
                mutate(&text, &random);
            try_bytes(&text);
        }
    }
    return 0;
}
