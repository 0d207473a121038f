/* A user's text is refused with a reason, or else any stretch of it is the inside of a JSON string.
 */
#include "fakrun/json.h"
#include "plugins/sweep/text/pool.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const char *bytes, size_t size)
{
    struct fak_text text = {0};
    struct pool pool;
    FAK_AUTO char *error = NULL;
    fak_text_add(&text, bytes, size);
    HOLDS(pool_init(&pool, &text, &error) == !error);
    if (!error) {
        size_t first = size % pool.count, count = pool_span(&pool, first, (double)size);
        struct fak_piece piece = pool_piece(&pool, first, count);
        FAK_AUTO char *quoted = fak_format("\"%.*s\"", (int)piece.size, piece.bytes);
        FAK_AUTO_JSON cJSON *string = fak_json_from(quoted);
        HOLDS(string && strlen(string->valuestring) ==
                            pool.units[first + count].plain_at - pool.units[first].plain_at);
    }
    pool_free(&pool);
    return 0;
}
