/* An HTTP response has the same parts and the same end however reads cut it. */
#include "sdk/net/response.h"
#include "tests/fuzz/fuzz.h"

static void on_header(void *seen, const char *name, const char *value)
{
    HOLDS(!strpbrk(name, "\r\n") && !strpbrk(value, "\r\n"));
    fak_text_printf(seen, "%s=%s\n", name, value);
}

static void on_status(void *seen, int status)
{
    HOLDS(status >= 200 && status <= 999);
    fak_text_printf(seen, "%d\n", status);
}

static bool on_body(void *seen, const char *bytes, size_t size, int64_t now_ns)
{
    HOLDS(size > 0);
    fak_text_add(seen, bytes, size);
    return true;
}

static struct fak_text parts_of(const char *bytes, size_t size, size_t step)
{
    struct fak_text seen = {0};
    struct fak_http_request request = {
        .context = &seen, .on_header = on_header, .on_status = on_status, .on_body = on_body};
    struct response response = {&request};
    size_t at = 0;
    while (at < size && response.state < RESPONSE_COMPLETE) {
        size_t given = size - at < step ? size - at : step;
        size_t taken = fak_response_read(&response, bytes + at, given, 1);
        HOLDS(taken > 0 && taken <= given);
        at += taken;
    }
    fak_text_printf(&seen, "\n%d %d %zu", response.state, response.keeps_connection, at);
    fak_text_free(&response.line);
    return seen;
}

int LLVMFuzzerTestOneInput(const char *bytes, size_t size)
{
    FAK_AUTO_TEXT struct fak_text at_once = parts_of(bytes, size, size);
    FAK_AUTO_TEXT struct fak_text in_pieces = parts_of(bytes, size, 1 + size % 7);
    HOLDS(at_once.size == in_pieces.size &&
          memcmp(at_once.bytes, in_pieces.bytes, at_once.size) == 0);
    return 0;
}
