/* The shapes in which data sets hold a prompt. */
#include "plugins/sweep/prompts/prompts.h"

enum {
    COLUMNS_NAMED = 16
};

static const char *const prompt_keys[] = {"prompt",   "text_input",  "text",
                                          "question", "instruction", NULL};
static const char *const conversation_keys[] = {"conversations", "conversation", NULL};
static const char *const limit_keys[] = {"output_tokens", "output_length", "max_output_tokens",
                                         NULL};

/* Those of OpenAI's chat, and those that vLLM, SGLang and llama.cpp add. */
static const char request_fields[] =
    "messages,model,max_tokens,max_completion_tokens,temperature,top_p,n,seed,stop,stream,"
    "stream_options,tools,tool_choice,parallel_tool_calls,functions,function_call,response_format,"
    "frequency_penalty,presence_penalty,logit_bias,logprobs,top_logprobs,reasoning_effort,"
    "reasoning,"
    "thinking,verbosity,user,service_tier,store,modalities,audio,prediction,prompt_cache_key,"
    "safety_identifier,web_search_options,top_k,min_p,typical_p,repetition_penalty,repeat_penalty,"
    "length_penalty,min_tokens,ignore_eos,stop_token_ids,include_stop_str_in_output,bad_words,"
    "allowed_token_ids,skip_special_tokens,spaces_between_special_tokens,truncate_prompt_tokens,"
    "prompt_logprobs,echo,best_of,use_beam_search,add_generation_prompt,continue_final_message,"
    "add_special_tokens,chat_template,chat_template_kwargs,enable_thinking,include_reasoning,"
    "thinking_token_budget,separate_reasoning,stream_reasoning,mm_processor_kwargs,"
    "structured_outputs,structural_tag,guided_json,guided_regex,guided_choice,guided_grammar,"
    "guided_decoding_backend,json_schema,grammar,regex,ebnf,cache_salt,cache_prompt,priority,"
    "lora_path,return_token_ids,kv_transfer_params,vllm_xargs,documents,nvext";

static const char *first_key(const cJSON *row, const char *const *keys)
{
    while (*keys && !fak_json_get(row, *keys))
        keys++;
    return *keys;
}

static const char *role_of(const char *speaker)
{
    static const char *const roles[][2] = {{"human", "user"},
                                           {"gpt", "assistant"},
                                           {"chatgpt", "assistant"},
                                           {"bing", "assistant"},
                                           {"bard", "assistant"},
                                           {"model", "assistant"},
                                           {"bot", "assistant"},
                                           {"user", "user"},
                                           {"assistant", "assistant"},
                                           {"system", "system"},
                                           {"function_call", "assistant"},
                                           {"observation", "tool"},
                                           {"tool", "tool"}};
    for (size_t i = 0; i < FAK_COUNT(roles); i++)
        if (fak_has_word(speaker, roles[i][0]))
            return roles[i][1];
    return NULL;
}

/* ShareGPT's {from, value}, or {role, content}. With an unknown speaker in it, it is empty. */
static cJSON *messages_of(const cJSON *entries)
{
    cJSON *messages = fak_json("[]");
    FAK_EACH (entry, entries) {
        const char *role =
            role_of(fak_or(fak_json_text(entry, "from"), fak_json_words(entry, "role")));
        const cJSON *content =
            fak_json_get(entry, fak_json_get(entry, "value") ? "value" : "content");
        if (!role) {
            cJSON_Delete(messages);
            return fak_json("[]");
        }
        fak_json_push(messages, fak_json("{role: %s, content: %p}", role, fak_json_clone(content)));
    }
    return messages;
}

/* Returns the keys that it has used. */
static cJSON *set_messages(cJSON *request, const cJSON *row, bool *is_recorded)
{
    const char *conversation = first_key(row, conversation_keys),
               *key = first_key(row, prompt_keys);
    *is_recorded = conversation && !fak_json_get(row, "messages");
    if (fak_json_get(row, "messages") || (!conversation && !fak_json_text(row, key)))
        return fak_json("[]");
    const char *input = fak_equal(key, "instruction") ? fak_json_words(row, "input") : "";
    FAK_AUTO char *text =
        fak_format("%s%s%s", fak_json_words(row, key), *input ? "\n\n" : "", input);
    cJSON *messages = conversation ? messages_of(fak_json_get(row, conversation))
                                   : fak_json("[{role: 'user', content: %s}]", text);
    cJSON *all = fak_json("[]");
    if (!fak_is_empty(fak_json_text(row, "system")))
        fak_json_push(all, fak_json("{role: 'system', content: %s}", fak_json_text(row, "system")));
    FAK_EACH (message, messages)
        fak_json_push(all, fak_json_clone(message));
    cJSON_Delete(messages);
    fak_json_set(request, "messages", all);
    return fak_json("[%s, 'system', %s]", conversation ? conversation : key,
                    fak_equal(key, "instruction") ? "input" : "");
}

/* Data sets have columns with some of those names, which hold other things. */
static bool is_request_field(const cJSON *column)
{
    if (fak_is_among(column->string, "reasoning,thinking,prediction,audio"))
        return cJSON_IsObject(column);
    if (fak_is_among(column->string, "documents,tools,functions"))
        return cJSON_IsArray(column) && (!column->child || cJSON_IsObject(column->child));
    if (fak_is_among(column->string, "priority,seed,n"))
        return !cJSON_IsString(column);
    return fak_is_among(column->string, request_fields);
}

/* A batch entry's body is a request already, so all of it is sent. So is an SDK's extra_body. */
cJSON *row_request(const cJSON *row, cJSON *unsent, bool *is_recorded)
{
    const cJSON *body = fak_json_get(row, "body");
    bool is_batch = cJSON_IsObject(body);
    row = is_batch ? body : row;
    cJSON *request = fak_json_clone(row);
    FAK_AUTO_JSON cJSON *used = set_messages(request, row, is_recorded);
    const char *limit = first_key(row, limit_keys);
    if (limit && !first_key(row, FAK_LIST("max_tokens", "max_completion_tokens"))) {
        fak_json_set(request, "max_tokens", fak_json_clone(fak_json_get(row, limit)));
        fak_json_push_unique(used, limit);
    }
    if (cJSON_IsObject(fak_json_get(row, "extra_body"))) {
        fak_json_merge(request, fak_json_get(row, "extra_body"));
        fak_json_push_unique(used, "extra_body");
    }
    FAK_EACH (column, row) {
        bool was_used = fak_json_lists(used, column->string);
        if (!was_used && (is_batch || is_request_field(column)))
            continue;
        fak_json_remove(request, column->string);
        if (!was_used && fak_json_size(unsent) < COLUMNS_NAMED)
            fak_json_push_unique(unsent, column->string);
    }
    return request;
}

/* The key that a column's title stands for, or NULL. */
static char *key_for(const char *title)
{
    FAK_AUTO char *keys = fak_format("%s,system,input,conversations", request_fields);
    for (const char *const *key = prompt_keys; *key; key++)
        if (is_same_title(title, *key))
            return fak_copy(*key);
    for (const char *const *key = limit_keys; *key; key++)
        if (is_same_title(title, *key))
            return fak_copy(*key);
    for (char *rest = keys, *key; (key = strsep(&rest, ","));)
        if (is_same_title(title, key))
            return fak_copy(key);
    return NULL;
}

/* A header that has a separator within a title was cut at another. */
cJSON *row_titles(const struct table_row *header)
{
    FAK_AUTO_JSON cJSON *titles = fak_json("[]");
    bool has_prompt = false;
    for (size_t i = 0; i < header->count; i++) {
        FAK_AUTO char *key = strpbrk(header->cells[i], ",;\t|") ? NULL : key_for(header->cells[i]);
        has_prompt |=
            fak_is_one_of(key, prompt_keys) || fak_is_among(key, "messages,conversations");
        fak_json_push(titles, fak_json("%s", key ? key : header->cells[i]));
    }
    return has_prompt ? FAK_TAKE(titles) : NULL;
}

static cJSON *value_of(const char *key, const char *cell, struct number_style *style,
                       const char **problem)
{
    bool is_limit = fak_is_one_of(key, limit_keys) || fak_ends_with(key, "_tokens");
    bool is_field = fak_equal(key, "conversations") ||
                    (fak_is_among(key, request_fields) &&
                     !fak_is_among(key, "model,user,stop,reasoning,thinking,prediction"));
    double number;
    if (strcasecmp(cell, "true") == 0 || strcasecmp(cell, "false") == 0)
        return is_field ? fak_json("%i", strcasecmp(cell, "true") == 0) : fak_json("%s", cell);
    const char *digits = cell + (*cell == '-');
    if ((is_field || fak_is_one_of(key, limit_keys)) && *digits >= '0' && *digits <= '9') {
        *problem = cell_number(digits, style, is_limit, &number);
        return *problem ? NULL : fak_json("%g", digits > cell ? -number : number);
    }
    cJSON *json = is_field || (fak_equal(key, "stop") && *cell == '[') ? fak_json_from(cell) : NULL;
    return json ? json : fak_json("%s", cell);
}

static bool is_utf8(const char *text)
{
    for (size_t left = strlen(text), size; left; left -= size, text += size)
        if (!(size = fak_utf8_length(text, left)))
            return false;
    return true;
}

cJSON *row_of_table(const cJSON *titles, const struct table_row *row, char **error)
{
    FAK_AUTO_JSON cJSON *object = fak_json("{}");
    int column = 0;
    FAK_EACH (title, titles) {
        const char *cell = table_cell(row, column++), *key = title->valuestring, *problem = NULL;
        if (!is_utf8(cell))
            return FAK_FAIL_NULL(error, "%zu: this is not UTF-8; save the file as CSV UTF-8",
                                 row->line);
        cJSON *value = *cell && *key ? value_of(key, cell, row->style, &problem) : NULL;
        if (problem)
            return FAK_FAIL_NULL(error, "%zu: %s \"%.40s\" %s", row->line, key, cell, problem);
        if (value)
            fak_json_set(object, key, value);
    }
    return FAK_TAKE(object);
}
