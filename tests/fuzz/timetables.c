/* Whatever the cells under a known header hold, they are refused with a reason, or else give times
 * in order from 0. */
#include "plugins/sweep/traces/trace.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const char *bytes, size_t size)
{
    for (const char *const *header = FAK_LIST("TIMESTAMP,ContextTokens,GeneratedTokens\n",
                                              "Timestamp;Request tokens;Response tokens\n");
         *header; header++) {
        AUTO_CORPUS struct corpus corpus = {0};
        FAK_AUTO_TEXT struct fak_text text = {0};
        FAK_AUTO char *error = NULL;
        fak_text_put(&text, *header);
        fak_text_add(&text, bytes, size);
        HOLDS(corpus_read_text(&corpus, &text, &error) == !error);
        for (size_t row = 0; !error && corpus.timetables && row < corpus.timetables->count; row++) {
            const struct arrival *arrival = &corpus.timetables->arrivals[row];
            HOLDS(row ? arrival->t >= arrival[-1].t : arrival->t == 0);
            HOLDS(arrival->in >= 1 && arrival->in <= MAX_PROMPT_TOKENS);
        }
    }
    return 0;
}
