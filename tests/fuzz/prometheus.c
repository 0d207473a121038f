/* A page's counters are finite, and a page given twice counts twice, but for its GPUs. */
#include <math.h>

#include "fakrun/counters.h"
#include "sdk/client/prometheus.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const char *bytes, size_t size)
{
    FAK_AUTO char *page = fak_copy_bytes(bytes, size);
    FAK_AUTO char *doubled = fak_format("%s\n%s", page, page);
    FAK_AUTO_JSON cJSON *once = fak_counters_parse(page);
    FAK_AUTO_JSON cJSON *twice = fak_counters_parse(doubled);
    FAK_EACH (counter, once) {
        double value = cJSON_GetNumberValue(counter);
        HOLDS(isfinite(value));
        HOLDS(fabs(fak_json_number(twice, counter->string, NAN) - 2 * value) <= value * 1e-9);
    }
    FAK_AUTO_JSON cJSON *ranks = fak_ranks_parse(page);
    FAK_EACH (rank, ranks)
        FAK_EACH (field, rank)
            HOLDS(isfinite(cJSON_GetNumberValue(field)));
    FAK_AUTO_JSON cJSON *meter = fak_meter_parse(page);
    FAK_AUTO_JSON cJSON *again = fak_meter_parse(doubled);
    HOLDS(fak_json_equal(meter, again));
    return 0;
}
