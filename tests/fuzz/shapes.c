/* The input is a model's config.json. It is refused with a reason, or else what is stored of it
 * gives finite costs. */
#include <math.h>

#include "plugins/sessionbench/sessionbench.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const char *bytes, size_t size)
{
    FAK_AUTO char *error = NULL;
    FAK_AUTO_JSON cJSON *model = config_read(path_holding(bytes, size), &error);
    HOLDS(!model != !error);
    if (!model)
        return 0;
    FAK_AUTO char *text = fak_json_compact(model);
    FAK_AUTO_JSON cJSON *stored = fak_json_from(text);
    struct shape shape = shape_of(fak_json_get(stored, "config"));
    const struct layers *layers = &shape.layers;
    double whole = prefill_flops(&shape, 100, 0), rest = prefill_flops(&shape, 100, 50);
    HOLDS(!shape.fault.key && isfinite(whole) && whole >= rest && rest > 0);
    HOLDS(isfinite(shape.kv_bytes_per_token));
    HOLDS((shape.kv_bytes_per_token > 0) == (layers->full + layers->windowed > 0));
    HOLDS(layers->full + layers->windowed + layers->linear + layers->mamba <= layers->all);
    return 0;
}
