/* Reads [matrix] and the flags that override it, and lists the combinations. */
#include "core/manifest/matrix.h"

#include "core/manifest/document.h"
#include "core/options/keys.h"
#include "fakrun/digest.h"

#define EXCLUDE "exclude"

enum {
    MOST_COMBINATIONS = 1024,
    MOST_BEFORE_EXCLUDING = 16 * MOST_COMBINATIONS,
    LONGEST_WORD = 20, /* a value in an id */
    LONGEST_ID = 36,
};

static char *label_of(const struct node *value)
{
    FAK_AUTO_JSON cJSON *json = value->text ? NULL : node_json(value);
    return json ? fak_json_compact(json) : fak_copy(value->text);
}

static void read_flags(struct manifest *manifest, const struct manifest_request *request,
                       const cJSON *recorded)
{
    manifest->from_flags = fak_json_pick(recorded, FAK_LIST("matrix", "repeats"));
    if (request->repeats)
        fak_json_set(manifest->from_flags, "repeats", fak_json_clone(request->repeats));
    int64_t repeats = fak_json_integer(manifest->from_flags, "repeats", 0);
    if (fak_json_get(manifest->from_flags, "repeats") && (repeats < 1 || repeats > MOST_REPEATS))
        mistake(&manifest->mistakes, (struct place){0},
                "--repeats takes a whole number from 1 to %d", MOST_REPEATS);
    FAK_AUTO_JSON cJSON *named = fak_json("[]");
    FAK_EACH (flag, request->matrix) {
        const char *equals = strchr(flag->valuestring, '=');
        FAK_AUTO char *name = fak_copy_bytes(flag->valuestring, strcspn(flag->valuestring, "="));
        if (!fak_json_get(manifest->from_flags, "matrix"))
            fak_json_set(manifest->from_flags, "matrix", fak_json("{}"));
        if (!equals || !*name || fak_equal(name, EXCLUDE))
            mistake(&manifest->mistakes, (struct place){0},
                    "--matrix takes a variable and its values: NAME=A,B");
        else if (fak_json_lists(named, name))
            mistake(&manifest->mistakes, (struct place){0},
                    "--matrix names \"%s\" twice; list its values once: %s=A,B", name, name);
        else
            fak_json_set(fak_json_edit(manifest->from_flags, "matrix"), name,
                         fak_json("%s", equals + 1));
        fak_json_push_unique(named, name);
    }
}

/* A typed value is text only if the manifest's own is, or if it is not spelled as a number is. */
static void give_type(struct node *value, const struct node *example)
{
    static const enum node_kind kinds[] = {NODE_INT, NODE_NUMBER, NODE_BOOL};
    for (size_t i = 0;
         i < FAK_COUNT(kinds) && value->untyped && !(example && example->kind == NODE_TEXT); i++) {
        struct node *typed = node_read_as(value->text, kinds[i]);
        if (typed && (fak_equal(typed->text, value->text) || (example && example->text)))
            node_become(value, typed);
        else
            node_free(typed);
    }
}

/* Paths are made absolute in the flag's own text, which the run records. */
static void resolve_paths(const struct manifest *manifest, struct node *values, cJSON *flag)
{
    bool changed = false;
    EACH_NODE (value, values) {
        FAK_AUTO char *path =
            value->kind == NODE_TEXT ? manifest_callers_path(manifest, value->text) : NULL;
        if (path)
            node_become(value, node_new(NODE_TEXT, path));
        changed |= path != NULL;
    }
    FAK_AUTO char *list = label_of(values);
    if (changed)
        cJSON_SetValuestring(flag, list);
}

static void apply_flag(struct manifest *manifest, struct node *table, cJSON *flag)
{
    const struct node *written = node_get(table, flag->string),
                      *declared = node_get(node_get(manifest->root, "vars"), flag->string),
                      *is_path = node_get(declared, "path");
    const struct node *example = written ? written->first
                                 : declared && declared->kind == NODE_TABLE
                                     ? node_get(declared, "default")
                                     : declared;
    struct node *values = node_read_as(fak_or(flag->valuestring, ""), NODE_LIST);
    if (!values)
        values = node_new(NODE_LIST, NULL);
    if (is_path && is_path->number != 0 && manifest->purpose != REPLAYING)
        resolve_paths(manifest, values, flag);
    EACH_NODE (value, values)
        give_type(value, example);
    node_make_literal(values);
    node_add(table, flag->string, values);
}

static void check_variable(struct mistakes *mistakes, const struct node *variable)
{
    FAK_AUTO_JSON cJSON *seen = fak_json("[]");
    size_t count = 0;
    if (variable->kind != NODE_LIST || !variable->first)
        mistake(mistakes, variable->key_at,
                "the matrix needs a list of values for \"%s\", such as %s", variable->key,
                variable->key_at.line ? "[8, 32]" : "8,32");
    EACH_NODE (value, variable->kind == NODE_LIST ? variable : NULL) {
        FAK_AUTO char *label = label_of(value);
        if (++count > MOST_BEFORE_EXCLUDING)
            return;
        if (value->kind == NODE_UNKNOWN)
            mistake(mistakes, variable->key_at,
                    "a value of \"%s\" rests on a variable that is not set: %s", variable->key,
                    label);
        else if (count <= MOST_COMBINATIONS && fak_json_lists(seen, label))
            mistake(mistakes, variable->key_at,
                    "the matrix lists %s twice for \"%s\"; remove one, or use repeats", label,
                    variable->key);
        fak_json_push(seen, fak_json("%s", label));
    }
}

/* `wanted` is one value, or a list of which any will do. */
static bool is_wanted(const struct node *wanted, const char *label)
{
    FAK_AUTO char *whole = label_of(wanted);
    bool found = fak_equal(whole, label);
    EACH_NODE (item, wanted->kind == NODE_LIST ? wanted : NULL)
        found |= is_wanted(item, label);
    return found;
}

/* `key` is that of the table: "exclude" or "when". */
static void check_condition(struct manifest *manifest, const struct node *table,
                            const struct node *condition, const char *key)
{
    FAK_AUTO_JSON cJSON *variables = node_json(table);
    EACH_NODE (wanted, condition) {
        const struct node *variable = node_get(table, wanted->key);
        bool occurs =
            fak_json_get(fak_json_get(manifest->from_flags, "matrix"), wanted->key) != NULL;
        EACH_NODE (value, occurs ? NULL : variable) {
            FAK_AUTO char *label = label_of(value);
            occurs |= is_wanted(wanted, label);
        }
        FAK_AUTO char *advice = advice_among(wanted->key, variables, "add it under [matrix]");
        if (!variable)
            mistake(&manifest->mistakes, wanted->key_at,
                    "\"%s\" names \"%s\", which the matrix lacks; %s", key, wanted->key, advice);
        else if (!occurs)
            mistake(&manifest->mistakes, wanted->at,
                    "\"%s\" has a value that \"%s\" never takes; correct it, or remove it", key,
                    wanted->key);
    }
}

static bool is_condition(const struct node *node)
{
    return node && node->kind == NODE_TABLE && node->first;
}

static void check_exclusions(struct manifest *manifest, const struct node *table,
                             const struct node *exclusions)
{
    bool is_list = !exclusions || exclusions->kind == NODE_LIST;
    EACH_NODE (exclusion, exclusions)
        if ((is_list &= is_condition(exclusion)))
            check_condition(manifest, table, exclusion, EXCLUDE);
    if (!is_list)
        mistake(&manifest->mistakes, exclusions->key_at,
                "write \"" EXCLUDE "\" as a list of tables, such as [{ a = 1, b = 2 }]");
}

static void check_overrides(struct manifest *manifest, const struct node *table)
{
    const struct node *overrides = node_get(manifest->root, "override");
    bool is_list = !overrides || overrides->kind == NODE_LIST;
    EACH_NODE (override, overrides) {
        if (!(is_list &= is_condition(node_get(override, "when"))))
            continue;
        check_condition(manifest, table, node_get(override, "when"), "when");
        EACH_NODE (section, override)
            if (!fak_is_one_of(section->key,
                               FAK_LIST("when", "vars", "identity", "service", "arm", "rung")))
                mistake(&manifest->mistakes, section->key_at,
                        "an override can't change \"%s\"; it takes vars, identity, service, arm "
                        "and rung",
                        section->key);
            else if (!fak_equal(section->key, "when"))
                document_apply_section(manifest->root, section, false, &manifest->mistakes);
    }
    if (!is_list)
        mistake(&manifest->mistakes, overrides->key_at,
                "write each as [[override]], with a line such as when = { a = 1 }");
}

static bool meets(const cJSON *labels, const struct node *condition)
{
    EACH_NODE (wanted, condition)
        if (!is_wanted(wanted, fak_json_text(labels, wanted->key)))
            return false;
    return true;
}

static bool is_excluded(const struct node *exclusions, const cJSON *labels)
{
    EACH_NODE (exclusion, exclusions)
        if (meets(labels, exclusion))
            return true;
    return false;
}

void matrix_override(struct manifest *manifest, const struct combination *combination)
{
    EACH_NODE (override, node_get(manifest->root, "override")) {
        bool applies = meets(combination->labels, node_get(override, "when"));
        EACH_NODE (section, override)
            if (applies && !fak_equal(section->key, "when"))
                document_apply_section(manifest->root, section, true, &manifest->mistakes);
    }
}

static char *short_hash(const char *text)
{
    return fak_format("%.8s", fak_digest(text, strlen(text)).hex);
}

static char *word_for(const char *label)
{
    FAK_AUTO_TEXT struct fak_text word = {0};
    fak_text_put(&word, label);
    double number;
    if (fak_parse_number(label, &number))
        fak_text_replace(&word, ".", "p");
    bool fits = is_plain_name(fak_text_string(&word)) && word.size <= LONGEST_WORD &&
                !strstr(word.bytes, "--") && !fak_ends_with(word.bytes, "-");
    return fits ? fak_text_take(&word) : short_hash(label);
}

char *combination_id(const cJSON *labels)
{
    FAK_AUTO_TEXT struct fak_text id = {0};
    FAK_EACH (label, labels) {
        FAK_AUTO char *word = word_for(fak_or(label->valuestring, ""));
        fak_text_item(&id, "--", "%s", word);
    }
    return id.size > LONGEST_ID ? short_hash(id.bytes) : fak_copy(id.bytes);
}

/* The last variable changes fastest. */
static struct combination combination_at(const struct node *table, size_t number, size_t total)
{
    struct combination combination = {.values = node_new(NODE_TABLE, NULL),
                                      .labels = fak_json("{}")};
    EACH_NODE (variable, table) {
        size_t count = 0;
        EACH_NODE (value, variable)
            count++;
        total /= count ? count : 1;
        const struct node *value = variable->first;
        for (size_t skipped = number / total; skipped; skipped--)
            value = value->next;
        number %= total;
        FAK_AUTO char *label = label_of(value);
        node_add(combination.values, variable->key, node_clone(value));
        combination.values->last->key_at = variable->key_at;
        fak_json_set(combination.labels, variable->key, fak_json("%s", label));
    }
    combination.id = combination_id(combination.labels);
    return combination;
}

static void combination_free(struct combination *combination)
{
    free(combination->id);
    node_free(combination->values);
    cJSON_Delete(combination->labels);
    cJSON_Delete(combination->pins);
}

static void combine(struct matrix *matrix, struct mistakes *mistakes, const struct node *table,
                    const struct node *exclusions)
{
    double total = 1;
    EACH_NODE (variable, table) {
        double count = 0;
        EACH_NODE (value, variable)
            count++;
        total *= count;
    }
    for (size_t i = 0;
         total <= MOST_BEFORE_EXCLUDING && i < (size_t)total && matrix->count <= MOST_COMBINATIONS;
         i++) {
        struct combination combination = combination_at(table, i, (size_t)total);
        if (is_excluded(exclusions, combination.labels))
            combination_free(&combination);
        else
            *FAK_PUSH(matrix->combinations, matrix->count) = combination;
    }
    if (total > MOST_BEFORE_EXCLUDING || matrix->count > MOST_COMBINATIONS)
        mistake(mistakes, table->at,
                "the matrix has %.0f combinations, and may have %d at most; give fewer values",
                total, MOST_COMBINATIONS);
    else if (!matrix->count)
        mistake(mistakes, table->at, "\"" EXCLUDE "\" leaves no combination; exclude fewer");
}

bool matrix_read(struct matrix *matrix, struct manifest *manifest,
                 const struct manifest_request *request, const cJSON *recorded)
{
    size_t before = manifest->mistakes.count;
    const struct node *written = node_get(manifest->root, "matrix");
    read_flags(manifest, request, recorded);
    if (written && written->kind != NODE_TABLE) {
        mistake(&manifest->mistakes, written->key_at, "\"matrix\" must be a table: write [matrix]");
        return false;
    }
    struct node *whole = written ? node_clone(written) : node_new(NODE_TABLE, NULL),
                *table = node_new(NODE_TABLE, NULL);
    if (written)
        variables_expand_node(manifest, request->settings, recorded, whole);
    table->at = whole->at;
    EACH_NODE (variable, whole)
        if (!fak_equal(variable->key, EXCLUDE))
            node_add(table, variable->key, node_clone(variable));
    FAK_EACH (flag, fak_json_get(manifest->from_flags, "matrix"))
        if (flag->string)
            apply_flag(manifest, table, (cJSON *)flag);
    EACH_NODE (variable, table)
        check_variable(&manifest->mistakes, variable);
    check_exclusions(manifest, table, node_get(whole, EXCLUDE));
    check_overrides(manifest, table);
    if (manifest->mistakes.count == before)
        combine(matrix, &manifest->mistakes, table, node_get(whole, EXCLUDE));
    node_free(whole);
    node_free(table);
    return matrix->count && manifest->mistakes.count == before;
}

void matrix_free(struct matrix *matrix)
{
    for (size_t i = 0; i < matrix->count; i++)
        combination_free(&matrix->combinations[i]);
    free(matrix->combinations);
}
