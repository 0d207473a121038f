/* Two engines are compared fairly only if all else is the same. This shows what is known of that.
 */
#include <ctype.h>

#include "plugins/sweep/frontier/frontier.h"

static const char *const facts[] = {"checkpoint", "hardware", "precision", "context_length",
                                    "batch_limit"};

struct fact {
    char *value; /* NULL if it is unknown */
    char *shown;
};

static const cJSON *declared_for(const struct configuration *configuration)
{
    FAK_EACH (arm, fak_json_get(fak_json_get(configuration->result, "scope"), "arms"))
        if (fak_json_get(arm, "setup"))
            return fak_json_get(arm, "setup");
    return NULL;
}

/* Engines have their own spellings of one precision. */
static char *usual_spelling(const char *precision)
{
    static const char *const spellings[][2] = {
        {"float32", "fp32"}, {"f32", "fp32"},  {"float", "fp32"},   {"float16", "fp16"},
        {"f16", "fp16"},     {"half", "fp16"}, {"bfloat16", "bf16"}};
    char *name =
        fak_copy(precision + (fak_starts_with(precision, "torch.") ? strlen("torch.") : 0));
    for (char *at = name; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    for (size_t i = 0; i < FAK_COUNT(spellings); i++) {
        if (fak_equal(name, spellings[i][0])) {
            free(name);
            return fak_copy(spellings[i][1]);
        }
    }
    return name;
}

static char *text_of(const cJSON *value, const char *name)
{
    FAK_AUTO char *text = value ? fak_json_spell(value) : NULL;
    return text && fak_equal(name, "precision") ? usual_spelling(text) : FAK_TAKE(text);
}

/* That a server ran on this machine is seen. Which of its GPUs the server used is not. */
static struct fact hardware_of(const struct configuration *configuration)
{
    const char *declared = fak_json_text(declared_for(configuration), "hardware");
    const cJSON *machine = fak_json_get(configuration->result, "hardware");
    double gpus = fak_json_number(configuration->setup, "gpus", 0);
    struct fact fact = {0};
    if (declared) {
        fact.value = fak_format("%s, %g GPUs", declared, gpus);
        fact.shown = fak_format("%s (declared)", fact.value);
    } else if (fak_json_true(fak_json_get(configuration->setup, "engine"), "is_local")) {
        fact.shown =
            fak_format("%s, %g cores (observed), %g GPUs (declared)",
                       fak_json_words(machine, "cpu"), fak_json_number(machine, "cores", 0), gpus);
        fact.value = fak_copy(fact.shown);
    }
    return fact;
}

/* The server's word holds against the manifest's. But a checkpoint's folder or file has a name of
 * its own, which says nothing against the declared one. */
static struct fact fact_of(const struct configuration *configuration, const char *name)
{
    if (fak_equal(name, "hardware"))
        return hardware_of(configuration);
    const cJSON *own = fak_json_get(declared_for(configuration), name),
                *identity = fak_json_get(configuration->result, "identity");
    FAK_AUTO char *declared = text_of(
        own ? own : fak_json_get(identity, fak_equal(name, "precision") ? "quant" : name), name);
    FAK_AUTO char *seen =
        text_of(fak_json_get(fak_json_get(configuration->setup, "engine"), name), name);
    bool is_path =
        fak_equal(name, "checkpoint") && seen &&
        (strchr("/.", *seen) || fak_starts_with(seen, "withheld-") || !strchr(seen, '/'));
    if (declared && (!seen || (is_path && !fak_equal(seen, declared))))
        return (struct fact){fak_copy(declared), fak_format("%s (declared)", declared)};
    if (declared && !fak_equal(seen, declared))
        return (struct fact){fak_copy(seen),
                             fak_format("%s (observed; declared as %s)", seen, declared)};
    return (struct fact){fak_copy(seen), seen ? fak_format("%s (observed)", seen) : NULL};
}

static const char *engine_of(const struct configuration *configuration)
{
    const char *declared = fak_json_text(declared_for(configuration), "engine"),
               *seen = fak_json_text(fak_json_get(configuration->setup, "engine"), "name");
    return declared ? declared
           : seen   ? seen
                    : fak_json_text(fak_json_get(configuration->result, "identity"), "engine");
}

static void show_setups(const struct field *field, cJSON *values)
{
    field->host->table(
        "Engines and their setups",
        FAK_LIST("configuration", "engine", facts[0], facts[1], facts[2], facts[3], facts[4]));
    for (size_t i = 0; i < field->configuration_count; i++) {
        const struct configuration *configuration = &field->configurations[i];
        FAK_AUTO_JSON cJSON *row =
            fak_json("[%s, %s]", configuration->title, fak_or(engine_of(configuration), "unknown"));
        for (size_t at = 0; at < FAK_COUNT(facts); at++) {
            struct fact fact = fact_of(configuration, facts[at]);
            fak_json_push(row, fak_json("%s", fak_or(fact.shown, "unknown")));
            fak_json_push_unique(fak_json_edit(values, facts[at]), fak_or(fact.value, ""));
            free(fact.value);
            free(fact.shown);
        }
        FAK_AUTO const char **cells = fak_json_argv(row);
        field->host->row(cells);
    }
}

bool engines_are_comparable(const struct field *field)
{
    FAK_AUTO_JSON cJSON *engines = fak_json("[]");
    FAK_AUTO_JSON cJSON *values = fak_json("{}");
    FAK_AUTO_TEXT struct fak_text faults = {0};
    bool any_declares = false;
    for (size_t i = 0; i < field->configuration_count; i++) {
        fak_json_push_unique(engines, fak_or(engine_of(&field->configurations[i]), "unknown"));
        any_declares |= declared_for(&field->configurations[i]) != NULL;
    }
    if (fak_json_size(engines) < 2 && !any_declares)
        return true;
    for (size_t at = 0; at < FAK_COUNT(facts); at++)
        fak_json_set(values, facts[at], fak_json("[]"));
    show_setups(field, values);
    FAK_EACH (fact, values)
        if (fak_json_lists(fact, "") || fak_json_size(fact) > 1)
            fak_text_item(&faults, ", ", "%s %s", fact->string,
                          fak_json_lists(fact, "") ? "is not known for each" : "differs");
    if (fak_json_size(engines) < 2)
        return true;
    if (faults.size)
        field->host->note("the comparison of these engines is not quotable: %s. An arm's setup "
                          "declares what its server does not say",
                          faults.bytes);
    else
        field->host->note(
            "the engines have the same checkpoint, hardware, precision, context and batch limit");
    return !faults.size;
}
