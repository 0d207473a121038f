// The one C++ file: it turns toml++'s tree into ours, and lets no exception out.
#include <algorithm>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string>
#include <toml++/toml.h>
#include <vector>

#include "core/options/node.h"

namespace
{

constexpr int max_depth = 32;
constexpr size_t max_keys = 4096;
constexpr size_t max_dots = 30000;
constexpr int64_t max_exact_integer = int64_t{1} << 53;

using owned_node = std::unique_ptr<node, decltype(&node_free)>;

place place_of(const toml::source_region &region)
{
    return {region.begin.line, region.begin.column};
}

node *convert(const toml::node &source, int depth);

node *convert_table(const toml::table &table, int depth)
{
    if (table.size() > max_keys)
        throw toml::parse_error("a table may have 4,096 keys at most", table.source());
    std::vector<const toml::key *> keys;
    for (const auto &member : table)
        keys.push_back(&member.first);
    std::sort(keys.begin(), keys.end(), [](const toml::key *a, const toml::key *b) {
        return a->source().begin < b->source().begin;
    });
    owned_node converted(node_new(NODE_TABLE, nullptr), node_free);
    for (const toml::key *key : keys) {
        node *child = convert(*table.get(key->str()), depth + 1);
        child->key_at = place_of(key->source());
        node_add(converted.get(), std::string(key->str()).c_str(), child);
    }
    return converted.release();
}

node *convert_value(const toml::node &source, int depth)
{
    if (const toml::table *table = source.as_table())
        return convert_table(*table, depth);
    if (const toml::array *array = source.as_array()) {
        owned_node list(node_new(NODE_LIST, nullptr), node_free);
        for (const toml::node &item : *array)
            node_add(list.get(), nullptr, convert(item, depth + 1));
        return list.release();
    }
    if (const auto *string = source.as_string()) {
        if (string->get().find('\0') != std::string::npos)
            throw toml::parse_error("a string may not hold \\u0000", source.source());
        return node_new(NODE_TEXT, string->get().c_str());
    }
    if (const auto *integer = source.as_integer()) {
        if (integer->get() > max_exact_integer || integer->get() < -max_exact_integer)
            throw toml::parse_error("an integer may be 2^53 at most", source.source());
        return node_scalar(NODE_INT, static_cast<double>(integer->get()));
    }
    if (const auto *number = source.as_floating_point())
        return node_scalar(NODE_NUMBER, number->get());
    if (const auto *boolean = source.as_boolean())
        return node_scalar(NODE_BOOL, boolean->get());
    return node_new(NODE_DATE, "");
}

node *convert(const toml::node &source, int depth)
{
    if (depth > max_depth)
        throw toml::parse_error("tables and lists may nest 32 deep at most", source.source());
    node *converted = convert_value(source, depth);
    converted->at = converted->key_at = place_of(source.source());
    return converted;
}

// toml++ recurses once for each part of a dotted key, before any depth can be checked.
void keep_within_stack(std::string_view text)
{
    size_t dots = 0;
    for (size_t at = 1; at < text.size(); at++)
        dots += text[at] == '.' && text[at - 1] != '.';
    if (dots > max_dots)
        throw std::length_error("a manifest may have 30,000 dots at most");
}

} // namespace

node *toml_parse(const char *text, size_t size, place *error_at, char **error)
{
    try {
        keep_within_stack({text, size});
        return convert(toml::parse(std::string_view(text, size)), 0);
    } catch (const toml::parse_error &problem) {
        *error_at = place_of(problem.source());
        *error = strndup(problem.description().data(), problem.description().size());
    } catch (const std::exception &problem) {
        *error_at = {1, 1};
        *error = strdup(problem.what());
    }
    return nullptr;
}
