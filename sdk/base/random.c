#include "fakrun/random.h"

#include "fakrun/text.h"

#include <stdlib.h>
#include <unistd.h>

const char *const fak_words[FAK_WORD_COUNT] = {
    "river",   "garden", "window",  "button",  "turtle",  "pencil", "bridge", "candle",
    "forest",  "silver", "winter",  "doctor",  "kitchen", "island", "market", "castle",
    "coffee",  "engine", "flower",  "guitar",  "harbor",  "whale",  "ladder", "mirror",
    "ocean",   "planet", "rabbit",  "school",  "tiger",   "valley", "wheel",  "bottle",
    "camera",  "desert", "eagle",   "farmer",  "horse",   "lemon",  "monkey", "needle",
    "piano",   "rocket", "shadow",  "thunder", "village", "basket", "cheese", "dragon",
    "feather", "hammer", "lion",    "museum",  "pepper",  "queen",  "sugar",  "train",
    "bread",   "cloud",  "diamond", "temple",  "storm",   "apple",  "stone",  "summer",
};

uint64_t fak_random_seed(void)
{
    uint64_t seed;
    if (getentropy(&seed, sizeof seed) != 0)
        abort();
    return seed >> 11;
}

uint64_t fak_random_next(struct fak_random *random)
{
    uint64_t mixed = random->state += UINT64_C(0x9E3779B97F4A7C15);
    mixed = (mixed ^ (mixed >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
    mixed = (mixed ^ (mixed >> 27)) * UINT64_C(0x94D049BB133111EB);
    return mixed ^ (mixed >> 31);
}

size_t fak_random_below(struct fak_random *random, size_t bound)
{
    return (size_t)(fak_random_next(random) % bound);
}

void fak_random_order(struct fak_random *random, size_t *order, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t other = fak_random_below(random, i + 1);
        order[i] = other == i ? i : order[other];
        order[other] = i;
    }
}

void fak_random_hex(struct fak_random *random, char *digits, size_t count)
{
    for (size_t i = 0; i < count; i++)
        digits[i] = "0123456789abcdef"[fak_random_below(random, 16)];
    digits[count] = '\0';
}

char *fak_random_words(struct fak_random *random, size_t count)
{
    struct fak_text words = {0};
    while (count--)
        fak_text_item(&words, " ", "%s", fak_words[fak_random_below(random, FAK_WORD_COUNT)]);
    return fak_text_take(&words);
}
