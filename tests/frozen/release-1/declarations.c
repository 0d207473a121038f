#include <fakrun/calls.h>
#include <fakrun/chart.h>
#include <fakrun/chat.h>
#include <fakrun/clock.h>
#include <fakrun/counters.h>
#include <fakrun/csv.h>
#include <fakrun/digest.h>
#include <fakrun/display.h>
#include <fakrun/embed.h>
#include <fakrun/file.h>
#include <fakrun/flags.h>
#include <fakrun/footprint.h>
#include <fakrun/http.h>
#include <fakrun/json.h>
#include <fakrun/lanes.h>
#include <fakrun/load.h>
#include <fakrun/memory.h>
#include <fakrun/random.h>
#include <fakrun/relay.h>
#include <fakrun/reply.h>
#include <fakrun/reuse.h>
#include <fakrun/rung.h>
#include <fakrun/server.h>
#include <fakrun/simulated.h>
#include <fakrun/span.h>
#include <fakrun/sse.h>
#include <fakrun/stats.h>
#include <fakrun/steps.h>
#include <fakrun/strain.h>
#include <fakrun/tap.h>
#include <fakrun/text.h>
#include <fakrun/url.h>
extern void *fak_alloc (size_t, size_t);
extern void *fak_resize (void *, size_t, size_t);
extern void *fak_grow (void *, size_t, size_t);
extern char *fak_copy (const char *);
extern char *fak_copy_bytes (const char *, size_t);
extern char *fak_format (const char *, ...);
extern char *fak_vformat (const char *, va_list);
extern _Bool fak_fail (char **, const char *, ...);
extern void fak_free_variable (void *);
extern void *fak_take_variable (void *);
extern void fak_text_add (struct fak_text *, const void *, size_t);
extern void fak_text_put (struct fak_text *, const char *);
extern void fak_text_printf (struct fak_text *, const char *, ...);
extern void fak_text_item (struct fak_text *, const char *, const char *, ...);
extern void fak_text_cut (struct fak_text *, size_t);
extern void fak_text_drop (struct fak_text *, size_t);
extern void fak_text_replace (struct fak_text *, const char *, const char *);
extern const char *fak_text_string (const struct fak_text *);
extern char *fak_text_take (struct fak_text *);
extern void fak_text_free (struct fak_text *);
extern _Bool fak_starts_with (const char *, const char *);
extern _Bool fak_ends_with (const char *, const char *);
extern _Bool fak_is_empty (const char *);
extern const char *fak_or (const char *, const char *);
extern _Bool fak_has_word (const char *, const char *);
extern _Bool fak_parse_number (const char *, double *);
extern size_t fak_utf8_length (const char *, size_t);
extern void fak_text_add_utf8 (struct fak_text *, uint32_t);
extern size_t fak_bom_size (const char *, size_t);
extern void fak_guess_consider (struct fak_guess *, const char *);
extern char *fak_guess_advice (struct fak_guess *, const char *);
extern cJSON *fak_json_parse (const char *, size_t, char **);
extern cJSON *fak_json_parse_lossy (const char *, size_t, char **);
extern cJSON *fak_json_from (const char *);
extern cJSON *fak_json (const char *, ...);
extern void fak_json_write (struct fak_text *, const cJSON *);
extern void fak_json_write_string (struct fak_text *, const char *, size_t);
extern char *fak_json_compact (const cJSON *);
extern char *fak_json_pretty (const cJSON *);
extern const cJSON *fak_json_get (const cJSON *, const char *);
extern const cJSON *fak_json_first (const cJSON *);
extern const cJSON *fak_json_at (const cJSON *, size_t);
extern size_t fak_json_size (const cJSON *);
extern const char *fak_json_text (const cJSON *, const char *);
extern const char *fak_json_words (const cJSON *, const char *);
extern double fak_json_number (const cJSON *, const char *, double);
extern double fak_json_number_at (const cJSON *, size_t);
extern int64_t fak_json_integer (const cJSON *, const char *, int64_t);
extern _Bool fak_json_true (const cJSON *, const char *);
extern _Bool fak_json_lists (const cJSON *, const char *);
extern _Bool fak_json_equal (const cJSON *, const cJSON *);
extern char *fak_json_spell (const cJSON *);
extern char *fak_json_join (const cJSON *, const char *);
extern const char **fak_json_argv (const cJSON *);
extern cJSON *fak_json_clone (const cJSON *);
extern void fak_json_set (cJSON *, const char *, cJSON *);
extern void fak_json_push (cJSON *, cJSON *);
extern void fak_json_push_format (cJSON *, const char *, ...);
extern void fak_json_merge (cJSON *, const cJSON *);
extern cJSON *fak_json_pick (const cJSON *, const char *const *);
extern void fak_json_count (cJSON *, const char *);
extern void fak_json_remove (cJSON *, const char *);
extern void fak_json_push_unique (cJSON *, const char *);
extern cJSON *fak_json_edit (cJSON *, const char *);
extern void fak_json_free_variable (cJSON **);
extern void fak_calls_add (struct fak_calls *, const cJSON *, _Bool);
extern cJSON *fak_call_delta (const struct fak_call *, size_t);
extern void fak_calls_free (struct fak_calls *);
extern char *fak_chart_svg (const cJSON *, const char *);
extern _Bool fak_sse_feed (struct fak_sse *, const char *, size_t);
extern _Bool fak_sse_finish (struct fak_sse *);
extern void fak_sse_free (struct fak_sse *);
extern void fak_reply_begin (struct fak_reply *);
extern _Bool fak_reply_feed (struct fak_reply *, const char *, size_t, int64_t);
extern void fak_reply_end (struct fak_reply *, enum fak_outcome, const char *, int64_t);
extern void fak_reply_free (struct fak_reply *);
extern double fak_reply_tpot_ms (const struct fak_reply *);
extern const char *fak_outcome_name (enum fak_outcome);
extern cJSON *fak_reply_evidence (const struct fak_reply *);
extern cJSON *fak_reply_transcript (const struct fak_reply *);
extern struct event_base *fak_loop_new (void);
extern struct fak_http *fak_http_new (struct event_base *);
extern struct event_base *fak_http_loop (const struct fak_http *);
extern void fak_http_free (struct fak_http *);
extern void fak_http_free_variable (struct fak_http **);
extern struct fak_transfer *fak_http_start (struct fak_http *, const struct fak_http_request *);
extern void fak_transfer_use_kernel_time (struct fak_transfer *, _Bool);
extern void fak_transfer_close_after (struct fak_transfer *);
extern void fak_transfer_pause (struct fak_transfer *);
extern void fak_transfer_resume (struct fak_transfer *);
extern void fak_transfer_cancel (struct fak_transfer *);
extern struct fak_page fak_http_get (const char *, struct fak_access, double);
extern struct fak_page fak_http_post (const char *, struct fak_access, double);
extern void fak_page_free (struct fak_page *);
extern struct fak_access fak_arm_access (const struct fak_arm *);
extern cJSON *fak_chat_body (const char *, cJSON *, int64_t, _Bool);
extern cJSON *fak_chat_prompt (const char *);
extern int64_t fak_forced_tokens (const cJSON *);
extern void fak_chat_start (struct fak_http *, const struct fak_chat *);
extern struct fak_reply fak_chat_ask (struct fak_http *, const struct fak_arm *, const cJSON *, double);
extern struct fak_page fak_models_get (const struct fak_arm *, double);
extern cJSON *fak_models_parse (const struct fak_page *);
extern const cJSON *fak_models_find (const cJSON *, const char *);
extern _Bool fak_cache_was_reset (int, const struct fak_text *);
extern int64_t fak_now_ns (void);
extern int64_t fak_thread_cpu_ns (void);
extern int64_t fak_deadline_ns (double);
extern struct timeval fak_time_until (int64_t);
extern double fak_ms (int64_t);
extern double fak_seconds (int64_t);
extern struct fak_date fak_date_now (void);
extern _Bool fak_date_not_before (const char *);
extern double fak_date_seconds (const char *);
extern cJSON *fak_counters_parse (const char *);
extern cJSON *fak_counters_read (const struct fak_arm *);
extern double fak_counters_rise (const cJSON *, const cJSON *, const char *, const char *);
extern cJSON *fak_csv_read (const char *, char, char **);
extern void fak_csv_row (struct fak_text *, const char *const *);
extern struct fak_digest fak_digest (const void *, size_t);
extern struct fak_digest fak_digest_json (const cJSON *);
extern _Bool fak_digest_file (const char *, struct fak_digest *, char **);
extern _Bool fak_digest_part (const char *, int64_t, int64_t, struct fak_digest *, char **);
extern void fak_put_plain (struct fak_text *, const char *);
extern void fak_put_markdown (struct fak_text *, const char *);
extern void fak_put_html (struct fak_text *, const char *);
extern void fak_put_shell (struct fak_text *, const char *);
extern void fak_markdown_heading (struct fak_text *, int, const char *, ...);
extern void fak_markdown_paragraph (struct fak_text *, const char *, ...);
extern void fak_markdown_table (struct fak_text *, const char *const *);
extern void fak_markdown_row (struct fak_text *, const char *const *);
extern struct fak_figure fak_figure (double);
extern char *fak_metric_title (const cJSON *);
extern char *fak_metric_reading (const cJSON *);
extern void fak_markdown_result (struct fak_text *, const cJSON *, int);
extern struct fak_figure fak_figure_of (const cJSON *, const char *);
extern _Bool fak_file_read (const char *, size_t, struct fak_text *, char **);
extern _Bool fak_file_read_text (const char *, size_t, struct fak_text *, char **);
extern cJSON *fak_file_read_json (const char *, size_t, char **);
extern _Bool fak_file_write (const char *, const void *, size_t, char **);
extern _Bool fak_file_write_json (const char *, const cJSON *, char **);
extern _Bool fak_make_parents (const char *, char **);
extern _Bool fak_write_all (int, const void *, size_t);
extern void fak_close_variable (int *);
extern cJSON *fak_flags_read (const struct fak_usage *, int, char **, int *);
extern int fak_complain (int, const char *, const char *, ...);
extern int fak_end_output (const char *, int);
extern cJSON *fak_footprint (const struct fak_arm *);
extern struct fak_load *fak_load_new (const struct fak_arm *, size_t, size_t, char **);
extern cJSON *fak_load_run (struct fak_load *, const struct fak_source *);
extern void fak_load_free_variable (struct fak_load **);
extern _Bool fak_reserve_descriptors (size_t, char **);
extern uint64_t fak_random_seed (void);
extern uint64_t fak_random_next (struct fak_random *);
extern size_t fak_random_below (struct fak_random *, size_t);
extern void fak_random_order (struct fak_random *, size_t *, size_t);
extern void fak_random_hex (struct fak_random *, char *, size_t);
extern char *fak_random_words (struct fak_random *, size_t);
extern struct fak_server *fak_server_new (struct event_base *, const char *, fak_handler (*), void *, char **);
extern void fak_server_limit (struct fak_server *, size_t, double);
extern const char *fak_server_url (const struct fak_server *);
extern void fak_server_free (struct fak_server *);
extern _Bool fak_serve (struct event_base *, const char *, const char *, fak_handler (*), void *, char **);
extern void fak_server_run (struct fak_server *, const char *);
extern const char *fak_exchange_header (const struct fak_exchange *, const char *);
extern void fak_exchange_add_header (struct fak_exchange *, const char *, const char *);
extern void fak_exchange_clear_headers (struct fak_exchange *);
extern void fak_exchange_reply (struct fak_exchange *, int, const char *, size_t);
extern void fak_exchange_json (struct fak_exchange *, int, cJSON *);
extern void fak_exchange_error (struct fak_exchange *, int, const char *, const char *, ...);
extern void fak_exchange_begin (struct fak_exchange *, int);
extern void fak_exchange_send (struct fak_exchange *, const char *, size_t);
extern _Bool fak_exchange_is_backed_up (const struct fak_exchange *);
extern void fak_exchange_end (struct fak_exchange *);
extern void fak_exchange_cut (struct fak_exchange *);
extern void fak_relay (const struct fak_upstream *, struct fak_exchange *, struct fak_text *, const struct fak_filter *);
extern struct fak_reuse *fak_reuse_begin (const struct fak_run *, const struct fak_arm *, const char *, size_t);
extern void fak_reuse_spell (const uint32_t *, size_t, uint32_t *);
extern void fak_reuse_send (struct fak_reuse *, const uint32_t *, size_t, size_t);
extern void fak_reuse_end (struct fak_reuse *);
extern cJSON *fak_reuse_judge (const struct fak_verify *, const char *, const char *const *, size_t);
extern _Bool fak_says_simulated (const cJSON *);
extern struct fak_span fak_span_check (const char *, size_t, char **);
extern _Bool fak_span_next (struct fak_span, struct fak_cursor *);
extern _Bool fak_span_enter (struct fak_span, struct fak_cursor *);
extern void fak_span_leave (struct fak_cursor *, const struct fak_cursor *);
extern struct fak_span fak_span_get (struct fak_span, const char *);
extern _Bool fak_span_is_string (struct fak_span);
extern _Bool fak_span_is_array (struct fak_span);
extern _Bool fak_span_is_object (struct fak_span);
extern _Bool fak_span_is_true (struct fak_span);
extern double fak_span_number (struct fak_span, double);
extern _Bool fak_span_equals (struct fak_span, const char *);
extern void fak_span_decode (struct fak_span, struct fak_text *);
extern size_t fak_span_line (const char *, struct fak_span);
extern char *fak_span_text (struct fak_span);
extern cJSON *fak_span_parse (struct fak_span);
extern void fak_span_write_with (struct fak_text *, struct fak_span, const char *, const char *);
extern void fak_span_set (struct fak_text *, const char *, const char *);
extern struct fak_span fak_span_of (const struct fak_text *);
extern double fak_quantile (const double *, size_t, double);
extern struct fak_estimate fak_median (const double *, size_t);
extern struct fak_estimate fak_paired_difference (const double *, const double *, size_t);
extern struct fak_estimate fak_paired_ratio (const double *, const double *, size_t);
extern struct fak_estimate fak_wilson (size_t, size_t);
extern double fak_mcnemar (size_t, size_t);
extern void fak_group_quantiles (struct fak_sample *, size_t, size_t, unsigned int, const double *, size_t, struct fak_draws *);
extern struct fak_draws *fak_series_quantiles (const double *, size_t, const double *, size_t);
extern struct fak_draws fak_group_ratio (const double *, const double *, size_t, unsigned int);
extern struct fak_draws fak_draws_divide (const struct fak_draws *, double, const struct fak_draws *);
extern struct fak_estimate fak_draws_estimate (const struct fak_draws *);
extern cJSON *fak_option_list (const struct fak_given *, const char *);
extern cJSON *fak_option_numbers (const struct fak_given *, const char *);
extern void fak_option_overlay (const struct fak_given *, const char *, cJSON *);
extern void fak_refuse_repeats (const struct fak_prepare *, const char *);
extern _Bool fak_refuse_reversed (const struct fak_prepare *, const char *);
extern cJSON *fak_pinned (const struct fak_given *, const char *const *);
extern void fak_pin (const struct fak_prepare *, const char *, cJSON *);
extern void fak_record (const struct fak_run *, const char *, cJSON *);
extern cJSON *fak_sealed_json (const struct fak_sealed *, const char *);
extern cJSON *fak_sealed_records (const struct fak_sealed *, const char *);
extern struct fak_estimate fak_median_of (const cJSON *);
extern void fak_report (const struct fak_verify *, const struct fak_metric *, struct fak_estimate);
extern void fak_plot (const struct fak_verify *, const char *, const char *, struct fak_estimate, struct fak_estimate);
extern _Bool fak_check_arms_differ (const struct fak_verify *, const cJSON *, const cJSON *);
extern void fak_hand_over (const struct fak_verify *, cJSON *);
extern void fak_emit_json (const struct fak_emit *, const char *, const cJSON *);
extern void fak_emit_report (const struct fak_emit *, const char *, cJSON *);
extern void fak_emit_markdown (const struct fak_emit *, const char *, struct fak_text *);
extern void fak_strain_start (struct fak_strain *, struct event_base *);
extern void fak_strain_stop (struct fak_strain *);
extern cJSON *fak_strain_evidence (const struct fak_strain *);
extern _Bool fak_is_client_bound (const cJSON *);
extern struct fak_tap *fak_tap_new (const struct fak_arm *, char **);
extern const char *fak_tap_url (const struct fak_tap *);
extern cJSON *fak_tap_take (struct fak_tap *);
extern void fak_tap_script (struct fak_tap *, cJSON *);
extern cJSON *fak_script_of (const char *, const char *);
extern size_t fak_tap_departures (struct fak_tap *);
extern void fak_tap_free_variable (struct fak_tap **);
extern char *fak_url_base (const char *, char **);
extern char *fak_url_beside (const char *, const char *);
extern const char *fak_url_path (const char *);
#ifndef FAK_ABI
#error FAK_ABI is gone
#endif
#ifndef FAK_AUTO
#error FAK_AUTO is gone
#endif
#ifndef FAK_AUTO_FD
#error FAK_AUTO_FD is gone
#endif
#ifndef FAK_AUTO_HTTP
#error FAK_AUTO_HTTP is gone
#endif
#ifndef FAK_AUTO_JSON
#error FAK_AUTO_JSON is gone
#endif
#ifndef FAK_AUTO_LOAD
#error FAK_AUTO_LOAD is gone
#endif
#ifndef FAK_AUTO_PAGE
#error FAK_AUTO_PAGE is gone
#endif
#ifndef FAK_AUTO_REPLY
#error FAK_AUTO_REPLY is gone
#endif
#ifndef FAK_AUTO_TAP
#error FAK_AUTO_TAP is gone
#endif
#ifndef FAK_AUTO_TEXT
#error FAK_AUTO_TEXT is gone
#endif
#ifndef FAK_BUSY_SHARE
#error FAK_BUSY_SHARE is gone
#endif
#ifndef FAK_CALLS_LIMITS
#error FAK_CALLS_LIMITS is gone
#endif
#ifndef FAK_CHART
#error FAK_CHART is gone
#endif
#ifndef FAK_CHAT_ROUTE
#error FAK_CHAT_ROUTE is gone
#endif
#ifndef FAK_COMMAND
#error FAK_COMMAND is gone
#endif
#ifndef FAK_COUNT
#error FAK_COUNT is gone
#endif
#ifndef FAK_DRAWS
#error FAK_DRAWS is gone
#endif
#ifndef FAK_EACH
#error FAK_EACH is gone
#endif
#ifndef FAK_EMBED
#error FAK_EMBED is gone
#endif
#ifndef FAK_ENTRY_POINT
#error FAK_ENTRY_POINT is gone
#endif
#ifndef FAK_EXACTLY
#error FAK_EXACTLY is gone
#endif
#ifndef FAK_EXPORT
#error FAK_EXPORT is gone
#endif
#ifndef FAK_FEWEST_BEATS
#error FAK_FEWEST_BEATS is gone
#endif
#ifndef FAK_FEWEST_FOR_INTERVAL
#error FAK_FEWEST_FOR_INTERVAL is gone
#endif
#ifndef FAK_FORMATTED
#error FAK_FORMATTED is gone
#endif
#ifndef FAK_HAS
#error FAK_HAS is gone
#endif
#ifndef FAK_JSON_MAX_DEPTH
#error FAK_JSON_MAX_DEPTH is gone
#endif
#ifndef FAK_LIST
#error FAK_LIST is gone
#endif
#ifndef FAK_MAX_GROUPS
#error FAK_MAX_GROUPS is gone
#endif
#ifndef FAK_METRIC
#error FAK_METRIC is gone
#endif
#ifndef FAK_NEVER
#error FAK_NEVER is gone
#endif
#ifndef FAK_NEVER_NULL
#error FAK_NEVER_NULL is gone
#endif
#ifndef FAK_NONE
#error FAK_NONE is gone
#endif
#ifndef FAK_NS_PER_MS
#error FAK_NS_PER_MS is gone
#endif
#ifndef FAK_NS_PER_S
#error FAK_NS_PER_S is gone
#endif
#ifndef FAK_POINT
#error FAK_POINT is gone
#endif
#ifndef FAK_PRINTF
#error FAK_PRINTF is gone
#endif
#ifndef FAK_PUSH
#error FAK_PUSH is gone
#endif
#ifndef FAK_REPLY_MAX_BYTES
#error FAK_REPLY_MAX_BYTES is gone
#endif
#ifndef FAK_REUSE_OPTIONS
#error FAK_REUSE_OPTIONS is gone
#endif
#ifndef FAK_RUNG
#error FAK_RUNG is gone
#endif
#ifndef FAK_SERVER_MAX_BODY_BYTES
#error FAK_SERVER_MAX_BODY_BYTES is gone
#endif
#ifndef FAK_SIMULATED_HEADER
#error FAK_SIMULATED_HEADER is gone
#endif
#ifndef FAK_SIMULATED_MARK
#error FAK_SIMULATED_MARK is gone
#endif
#ifndef FAK_SSE_MAX_EVENT_BYTES
#error FAK_SSE_MAX_EVENT_BYTES is gone
#endif
#ifndef FAK_TAKE
#error FAK_TAKE is gone
#endif
#ifndef FAK_WORD_COUNT
#error FAK_WORD_COUNT is gone
#endif
_Static_assert(FAK_NEITHER == 0, "");
_Static_assert(FAK_LOWER == 1, "");
_Static_assert(FAK_HIGHER == 2, "");
_Static_assert(FAK_LINES == 0, "");
_Static_assert(FAK_BARS == 1, "");
_Static_assert(FAK_LIVE == 1, "");
_Static_assert(FAK_PLAN == 2, "");
_Static_assert(FAK_SIMULATED == 3, "");
_Static_assert(FAK_FLOOR == 4, "");
_Static_assert(FAK_KERNEL == 5, "");
_Static_assert(FAK_EXIT_OK == 0, "");
_Static_assert(FAK_EXIT_FAILED == 1, "");
_Static_assert(FAK_EXIT_USAGE == 2, "");
_Static_assert(FAK_EXIT_PENDING == 3, "");
_Static_assert(FAK_OK == 0, "");
_Static_assert(FAK_REFUSED == 1, "");
_Static_assert(FAK_SERVER_ERROR == 2, "");
_Static_assert(FAK_TRUNCATED == 3, "");
_Static_assert(FAK_EMPTY == 4, "");
_Static_assert(FAK_MALFORMED == 5, "");
_Static_assert(FAK_TIMEOUT == 6, "");
_Static_assert(FAK_UNREACHABLE == 7, "");
_Static_assert(FAK_CLIENT_ERROR == 8, "");
_Static_assert(FAK_TEXT == 1, "");
_Static_assert(FAK_INT == 2, "");
_Static_assert(FAK_NUMBER == 3, "");
_Static_assert(FAK_BOOL == 4, "");
_Static_assert(FAK_TABLE == 5, "");
_Static_assert(FAK_ARM == 6, "");
_Static_assert(FAK_ARMS == 7, "");
_Static_assert(FAK_FILE == 8, "");
_Static_assert(FAK_RUNG_ID == 9, "");
_Static_assert(FAK_NO_DONE == 1, "");
_Static_assert(FAK_NO_FINISH_REASON == 2, "");
_Static_assert(FAK_NO_USAGE == 4, "");
_Static_assert(FAK_SHARED_CALL_INDEX == 8, "");
_Static_assert(FAK_BUFFERED == 16, "");
_Static_assert(FAK_SHORT == 32, "");
_Static_assert(sizeof(((struct fak_access *)0)->api_key), "");
_Static_assert(sizeof(((struct fak_access *)0)->proxy), "");
_Static_assert(sizeof(((struct fak_access *)0)->ca_file), "");
_Static_assert(sizeof(struct fak_arm) >= 112, "");
_Static_assert(offsetof(struct fak_arm, size) == 0 && sizeof(((struct fak_arm *)0)->size) == 8, "");
_Static_assert(offsetof(struct fak_arm, id) == 8 && sizeof(((struct fak_arm *)0)->id) == 8, "");
_Static_assert(offsetof(struct fak_arm, url) == 16 && sizeof(((struct fak_arm *)0)->url) == 8, "");
_Static_assert(offsetof(struct fak_arm, model) == 24 && sizeof(((struct fak_arm *)0)->model) == 8, "");
_Static_assert(offsetof(struct fak_arm, api_key) == 32 && sizeof(((struct fak_arm *)0)->api_key) == 8, "");
_Static_assert(offsetof(struct fak_arm, proxy) == 40 && sizeof(((struct fak_arm *)0)->proxy) == 8, "");
_Static_assert(offsetof(struct fak_arm, ca_file) == 48 && sizeof(((struct fak_arm *)0)->ca_file) == 8, "");
_Static_assert(offsetof(struct fak_arm, fronts) == 56 && sizeof(((struct fak_arm *)0)->fronts) == 8, "");
_Static_assert(offsetof(struct fak_arm, endpoint) == 64 && sizeof(((struct fak_arm *)0)->endpoint) == 8, "");
_Static_assert(offsetof(struct fak_arm, started) == 72 && sizeof(((struct fak_arm *)0)->started) == 1, "");
_Static_assert(offsetof(struct fak_arm, simulated) == 73 && sizeof(((struct fak_arm *)0)->simulated) == 1, "");
_Static_assert(offsetof(struct fak_arm, gpus) == 80 && sizeof(((struct fak_arm *)0)->gpus) == 8, "");
_Static_assert(offsetof(struct fak_arm, metrics_urls) == 88 && sizeof(((struct fak_arm *)0)->metrics_urls) == 8, "");
_Static_assert(offsetof(struct fak_arm, managed) == 96 && sizeof(((struct fak_arm *)0)->managed) == 1, "");
_Static_assert(offsetof(struct fak_arm, supervisor) == 104 && sizeof(((struct fak_arm *)0)->supervisor) == 8, "");
_Static_assert(sizeof(((struct fak_call *)0)->index), "");
_Static_assert(sizeof(((struct fak_call *)0)->id), "");
_Static_assert(sizeof(((struct fak_call *)0)->name), "");
_Static_assert(sizeof(((struct fak_call *)0)->arguments), "");
_Static_assert(sizeof(((struct fak_call *)0)->is_custom), "");
_Static_assert(sizeof(((struct fak_call *)0)->extra), "");
_Static_assert(sizeof(((struct fak_calls *)0)->items), "");
_Static_assert(sizeof(((struct fak_calls *)0)->count), "");
_Static_assert(sizeof(((struct fak_calls *)0)->shared_index), "");
_Static_assert(sizeof(((struct fak_calls *)0)->overflowed), "");
_Static_assert(sizeof(((struct fak_calls *)0)->bytes), "");
_Static_assert(sizeof(struct fak_chart) >= 48, "");
_Static_assert(offsetof(struct fak_chart, size) == 0 && sizeof(((struct fak_chart *)0)->size) == 8, "");
_Static_assert(offsetof(struct fak_chart, kind) == 8 && sizeof(((struct fak_chart *)0)->kind) == 4, "");
_Static_assert(offsetof(struct fak_chart, title) == 16 && sizeof(((struct fak_chart *)0)->title) == 8, "");
_Static_assert(offsetof(struct fak_chart, x_title) == 24 && sizeof(((struct fak_chart *)0)->x_title) == 8, "");
_Static_assert(offsetof(struct fak_chart, y_title) == 32 && sizeof(((struct fak_chart *)0)->y_title) == 8, "");
_Static_assert(offsetof(struct fak_chart, log_x) == 40 && sizeof(((struct fak_chart *)0)->log_x) == 1, "");
_Static_assert(offsetof(struct fak_chart, log_y) == 41 && sizeof(((struct fak_chart *)0)->log_y) == 1, "");
_Static_assert(offsetof(struct fak_chart, tight_y) == 42 && sizeof(((struct fak_chart *)0)->tight_y) == 1, "");
_Static_assert(offsetof(struct fak_chart, evidence) == 44 && sizeof(((struct fak_chart *)0)->evidence) == 4, "");
_Static_assert(sizeof(((struct fak_chat *)0)->arm), "");
_Static_assert(sizeof(((struct fak_chat *)0)->body), "");
_Static_assert(sizeof(((struct fak_chat *)0)->body_pieces), "");
_Static_assert(sizeof(((struct fak_chat *)0)->forced_tokens), "");
_Static_assert(sizeof(((struct fak_chat *)0)->timeout_s), "");
_Static_assert(sizeof(((struct fak_chat *)0)->drops_text), "");
_Static_assert(sizeof(((struct fak_chat *)0)->context), "");
_Static_assert(sizeof(((struct fak_chat *)0)->on_send), "");
_Static_assert(sizeof(((struct fak_chat *)0)->on_reply), "");
_Static_assert(sizeof(struct fak_command) >= 40, "");
_Static_assert(offsetof(struct fak_command, size) == 0 && sizeof(((struct fak_command *)0)->size) == 8, "");
_Static_assert(offsetof(struct fak_command, argv) == 8 && sizeof(((struct fak_command *)0)->argv) == 8, "");
_Static_assert(offsetof(struct fak_command, env) == 16 && sizeof(((struct fak_command *)0)->env) == 8, "");
_Static_assert(offsetof(struct fak_command, folder) == 24 && sizeof(((struct fak_command *)0)->folder) == 8, "");
_Static_assert(offsetof(struct fak_command, log) == 32 && sizeof(((struct fak_command *)0)->log) == 8, "");
_Static_assert(sizeof(((struct fak_cursor *)0)->key), "");
_Static_assert(sizeof(((struct fak_cursor *)0)->value), "");
_Static_assert(sizeof(((struct fak_date *)0)->text), "");
_Static_assert(sizeof(((struct fak_digest *)0)->hex), "");
_Static_assert(sizeof(((struct fak_draws *)0)->value), "");
_Static_assert(sizeof(((struct fak_draws *)0)->draws), "");
_Static_assert(sizeof(((struct fak_draws *)0)->n), "");
_Static_assert(sizeof(struct fak_emit) >= 56, "");
_Static_assert(offsetof(struct fak_emit, size) == 0 && sizeof(((struct fak_emit *)0)->size) == 8, "");
_Static_assert(offsetof(struct fak_emit, given) == 8 && sizeof(((struct fak_emit *)0)->given) == 8, "");
_Static_assert(offsetof(struct fak_emit, sealed) == 16 && sizeof(((struct fak_emit *)0)->sealed) == 8, "");
_Static_assert(offsetof(struct fak_emit, result) == 24 && sizeof(((struct fak_emit *)0)->result) == 8, "");
_Static_assert(offsetof(struct fak_emit, findings) == 32 && sizeof(((struct fak_emit *)0)->findings) == 8, "");
_Static_assert(offsetof(struct fak_emit, write) == 40 && sizeof(((struct fak_emit *)0)->write) == 8, "");
_Static_assert(offsetof(struct fak_emit, update_input) == 48 && sizeof(((struct fak_emit *)0)->update_input) == 8, "");
_Static_assert(sizeof(((struct fak_estimate *)0)->value), "");
_Static_assert(sizeof(((struct fak_estimate *)0)->low), "");
_Static_assert(sizeof(((struct fak_estimate *)0)->high), "");
_Static_assert(sizeof(((struct fak_estimate *)0)->n), "");
_Static_assert(sizeof(((struct fak_exchange *)0)->method), "");
_Static_assert(sizeof(((struct fak_exchange *)0)->target), "");
_Static_assert(sizeof(((struct fak_exchange *)0)->path), "");
_Static_assert(sizeof(((struct fak_exchange *)0)->headers), "");
_Static_assert(sizeof(((struct fak_exchange *)0)->body), "");
_Static_assert(sizeof(((struct fak_exchange *)0)->body_size), "");
_Static_assert(sizeof(((struct fak_exchange *)0)->context), "");
_Static_assert(sizeof(((struct fak_exchange *)0)->on_gone), "");
_Static_assert(sizeof(((struct fak_exchange *)0)->on_drained), "");
_Static_assert(sizeof(((struct fak_figure *)0)->text), "");
_Static_assert(sizeof(((struct fak_filter *)0)->state), "");
_Static_assert(sizeof(((struct fak_filter *)0)->stream), "");
_Static_assert(sizeof(((struct fak_filter *)0)->stream_end), "");
_Static_assert(sizeof(((struct fak_filter *)0)->whole), "");
_Static_assert(sizeof(((struct fak_filter *)0)->free), "");
_Static_assert(sizeof(((struct fak_flag *)0)->name), "");
_Static_assert(sizeof(((struct fak_flag *)0)->value), "");
_Static_assert(sizeof(((struct fak_flag *)0)->help), "");
_Static_assert(sizeof(((struct fak_flag *)0)->preset), "");
_Static_assert(sizeof(((struct fak_flag *)0)->required), "");
_Static_assert(sizeof(((struct fak_flag *)0)->repeats), "");
_Static_assert(sizeof(((struct fak_flag *)0)->numeric), "");
_Static_assert(sizeof(((struct fak_flag *)0)->duration), "");
_Static_assert(sizeof(((struct fak_flag *)0)->letter), "");
_Static_assert(sizeof(struct fak_given) >= 96, "");
_Static_assert(offsetof(struct fak_given, size) == 0 && sizeof(((struct fak_given *)0)->size) == 8, "");
_Static_assert(offsetof(struct fak_given, rung) == 8 && sizeof(((struct fak_given *)0)->rung) == 8, "");
_Static_assert(offsetof(struct fak_given, run_id) == 16 && sizeof(((struct fak_given *)0)->run_id) == 8, "");
_Static_assert(offsetof(struct fak_given, pins) == 24 && sizeof(((struct fak_given *)0)->pins) == 8, "");
_Static_assert(offsetof(struct fak_given, count) == 32 && sizeof(((struct fak_given *)0)->count) == 8, "");
_Static_assert(offsetof(struct fak_given, text) == 40 && sizeof(((struct fak_given *)0)->text) == 8, "");
_Static_assert(offsetof(struct fak_given, integer) == 48 && sizeof(((struct fak_given *)0)->integer) == 8, "");
_Static_assert(offsetof(struct fak_given, number) == 56 && sizeof(((struct fak_given *)0)->number) == 8, "");
_Static_assert(offsetof(struct fak_given, flag) == 64 && sizeof(((struct fak_given *)0)->flag) == 8, "");
_Static_assert(offsetof(struct fak_given, text_at) == 72 && sizeof(((struct fak_given *)0)->text_at) == 8, "");
_Static_assert(offsetof(struct fak_given, number_at) == 80 && sizeof(((struct fak_given *)0)->number_at) == 8, "");
_Static_assert(offsetof(struct fak_given, fail) == 88 && sizeof(((struct fak_given *)0)->fail) == 8, "");
_Static_assert(sizeof(((struct fak_guess *)0)->typed), "");
_Static_assert(sizeof(((struct fak_guess *)0)->best), "");
_Static_assert(sizeof(((struct fak_guess *)0)->distance), "");
_Static_assert(sizeof(((struct fak_guess *)0)->all), "");
_Static_assert(sizeof(((struct fak_http_end *)0)->outcome), "");
_Static_assert(sizeof(((struct fak_http_end *)0)->detail), "");
_Static_assert(sizeof(((struct fak_http_end *)0)->at_ns), "");
_Static_assert(sizeof(((struct fak_http_end *)0)->retries), "");
_Static_assert(sizeof(((struct fak_http_end *)0)->reused_connection), "");
_Static_assert(sizeof(((struct fak_http_end *)0)->peer_address), "");
_Static_assert(sizeof(((struct fak_http_end *)0)->peer_port), "");
_Static_assert(sizeof(((struct fak_http_request *)0)->method), "");
_Static_assert(sizeof(((struct fak_http_request *)0)->url), "");
_Static_assert(sizeof(((struct fak_http_request *)0)->headers), "");
_Static_assert(sizeof(((struct fak_http_request *)0)->body), "");
_Static_assert(sizeof(((struct fak_http_request *)0)->body_pieces), "");
_Static_assert(sizeof(((struct fak_http_request *)0)->access), "");
_Static_assert(sizeof(((struct fak_http_request *)0)->timeout_s), "");
_Static_assert(sizeof(((struct fak_http_request *)0)->sent_once), "");
_Static_assert(sizeof(((struct fak_http_request *)0)->context), "");
_Static_assert(sizeof(((struct fak_http_request *)0)->on_send), "");
_Static_assert(sizeof(((struct fak_http_request *)0)->on_header), "");
_Static_assert(sizeof(((struct fak_http_request *)0)->on_status), "");
_Static_assert(sizeof(((struct fak_http_request *)0)->on_body), "");
_Static_assert(sizeof(((struct fak_http_request *)0)->on_end), "");
_Static_assert(sizeof(struct fak_metric) >= 88, "");
_Static_assert(offsetof(struct fak_metric, size) == 0 && sizeof(((struct fak_metric *)0)->size) == 8, "");
_Static_assert(offsetof(struct fak_metric, name) == 8 && sizeof(((struct fak_metric *)0)->name) == 8, "");
_Static_assert(offsetof(struct fak_metric, labels) == 16 && sizeof(((struct fak_metric *)0)->labels) == 8, "");
_Static_assert(offsetof(struct fak_metric, value) == 24 && sizeof(((struct fak_metric *)0)->value) == 8, "");
_Static_assert(offsetof(struct fak_metric, unit) == 32 && sizeof(((struct fak_metric *)0)->unit) == 8, "");
_Static_assert(offsetof(struct fak_metric, better) == 40 && sizeof(((struct fak_metric *)0)->better) == 4, "");
_Static_assert(offsetof(struct fak_metric, has_ci95) == 44 && sizeof(((struct fak_metric *)0)->has_ci95) == 1, "");
_Static_assert(offsetof(struct fak_metric, ci95_low) == 48 && sizeof(((struct fak_metric *)0)->ci95_low) == 8, "");
_Static_assert(offsetof(struct fak_metric, ci95_high) == 56 && sizeof(((struct fak_metric *)0)->ci95_high) == 8, "");
_Static_assert(offsetof(struct fak_metric, n) == 64 && sizeof(((struct fak_metric *)0)->n) == 8, "");
_Static_assert(offsetof(struct fak_metric, headline) == 72 && sizeof(((struct fak_metric *)0)->headline) == 1, "");
_Static_assert(offsetof(struct fak_metric, evidence) == 76 && sizeof(((struct fak_metric *)0)->evidence) == 4, "");
_Static_assert(offsetof(struct fak_metric, unquotable) == 80 && sizeof(((struct fak_metric *)0)->unquotable) == 1, "");
_Static_assert(sizeof(((struct fak_mould *)0)->chunk), "");
_Static_assert(sizeof(((struct fak_mould *)0)->text_at), "");
_Static_assert(sizeof(((struct fak_mould *)0)->text_size), "");
_Static_assert(sizeof(((struct fak_mould *)0)->is_answer), "");
_Static_assert(sizeof(((struct fak_mould *)0)->casts), "");
_Static_assert(sizeof(struct fak_option) >= 72, "");
_Static_assert(offsetof(struct fak_option, name) == 0 && sizeof(((struct fak_option *)0)->name) == 8, "");
_Static_assert(offsetof(struct fak_option, type) == 8 && sizeof(((struct fak_option *)0)->type) == 4, "");
_Static_assert(offsetof(struct fak_option, preset) == 16 && sizeof(((struct fak_option *)0)->preset) == 8, "");
_Static_assert(offsetof(struct fak_option, min) == 24 && sizeof(((struct fak_option *)0)->min) == 8, "");
_Static_assert(offsetof(struct fak_option, max) == 32 && sizeof(((struct fak_option *)0)->max) == 8, "");
_Static_assert(offsetof(struct fak_option, help) == 40 && sizeof(((struct fak_option *)0)->help) == 8, "");
_Static_assert(offsetof(struct fak_option, choices) == 48 && sizeof(((struct fak_option *)0)->choices) == 8, "");
_Static_assert(offsetof(struct fak_option, optional) == 56 && sizeof(((struct fak_option *)0)->optional) == 1, "");
_Static_assert(offsetof(struct fak_option, list) == 57 && sizeof(((struct fak_option *)0)->list) == 1, "");
_Static_assert(offsetof(struct fak_option, name_only) == 58 && sizeof(((struct fak_option *)0)->name_only) == 1, "");
_Static_assert(offsetof(struct fak_option, min_count) == 60 && sizeof(((struct fak_option *)0)->min_count) == 4, "");
_Static_assert(offsetof(struct fak_option, max_count) == 64 && sizeof(((struct fak_option *)0)->max_count) == 4, "");
_Static_assert(offsetof(struct fak_option, spares_units) == 68 && sizeof(((struct fak_option *)0)->spares_units) == 1, "");
_Static_assert(sizeof(((struct fak_page *)0)->status), "");
_Static_assert(sizeof(((struct fak_page *)0)->error), "");
_Static_assert(sizeof(((struct fak_page *)0)->body), "");
_Static_assert(sizeof(((struct fak_page *)0)->simulated), "");
_Static_assert(sizeof(((struct fak_page *)0)->peer), "");
_Static_assert(sizeof(((struct fak_piece *)0)->bytes), "");
_Static_assert(sizeof(((struct fak_piece *)0)->size), "");
_Static_assert(sizeof(struct fak_point) >= 72, "");
_Static_assert(offsetof(struct fak_point, size) == 0 && sizeof(((struct fak_point *)0)->size) == 8, "");
_Static_assert(offsetof(struct fak_point, series) == 8 && sizeof(((struct fak_point *)0)->series) == 8, "");
_Static_assert(offsetof(struct fak_point, label) == 16 && sizeof(((struct fak_point *)0)->label) == 8, "");
_Static_assert(offsetof(struct fak_point, x) == 24 && sizeof(((struct fak_point *)0)->x) == 8, "");
_Static_assert(offsetof(struct fak_point, x_low) == 32 && sizeof(((struct fak_point *)0)->x_low) == 8, "");
_Static_assert(offsetof(struct fak_point, x_high) == 40 && sizeof(((struct fak_point *)0)->x_high) == 8, "");
_Static_assert(offsetof(struct fak_point, y) == 48 && sizeof(((struct fak_point *)0)->y) == 8, "");
_Static_assert(offsetof(struct fak_point, y_low) == 56 && sizeof(((struct fak_point *)0)->y_low) == 8, "");
_Static_assert(offsetof(struct fak_point, y_high) == 64 && sizeof(((struct fak_point *)0)->y_high) == 8, "");
_Static_assert(sizeof(struct fak_prepare) >= 64, "");
_Static_assert(offsetof(struct fak_prepare, size) == 0 && sizeof(((struct fak_prepare *)0)->size) == 8, "");
_Static_assert(offsetof(struct fak_prepare, given) == 8 && sizeof(((struct fak_prepare *)0)->given) == 8, "");
_Static_assert(offsetof(struct fak_prepare, pin) == 16 && sizeof(((struct fak_prepare *)0)->pin) == 8, "");
_Static_assert(offsetof(struct fak_prepare, refuse) == 24 && sizeof(((struct fak_prepare *)0)->refuse) == 8, "");
_Static_assert(offsetof(struct fak_prepare, pending) == 32 && sizeof(((struct fak_prepare *)0)->pending) == 8, "");
_Static_assert(offsetof(struct fak_prepare, will_emit) == 40 && sizeof(((struct fak_prepare *)0)->will_emit) == 8, "");
_Static_assert(offsetof(struct fak_prepare, will_take) == 48 && sizeof(((struct fak_prepare *)0)->will_take) == 8, "");
_Static_assert(offsetof(struct fak_prepare, capture) == 56 && sizeof(((struct fak_prepare *)0)->capture) == 8, "");
_Static_assert(sizeof(((struct fak_random *)0)->state), "");
_Static_assert(sizeof(((struct fak_relay_counts *)0)->in_flight), "");
_Static_assert(sizeof(((struct fak_relay_counts *)0)->failures), "");
_Static_assert(sizeof(((struct fak_reply *)0)->outcome), "");
_Static_assert(sizeof(((struct fak_reply *)0)->error), "");
_Static_assert(sizeof(((struct fak_reply *)0)->warnings), "");
_Static_assert(sizeof(((struct fak_reply *)0)->status), "");
_Static_assert(sizeof(((struct fak_reply *)0)->first_token_ns), "");
_Static_assert(sizeof(((struct fak_reply *)0)->first_answer_ns), "");
_Static_assert(sizeof(((struct fak_reply *)0)->last_token_ns), "");
_Static_assert(sizeof(((struct fak_reply *)0)->end_ns), "");
_Static_assert(sizeof(((struct fak_reply *)0)->first_choice_ns), "");
_Static_assert(sizeof(((struct fak_reply *)0)->last_choice_ns), "");
_Static_assert(sizeof(((struct fak_reply *)0)->chunk_ns), "");
_Static_assert(sizeof(((struct fak_reply *)0)->chunks), "");
_Static_assert(sizeof(((struct fak_reply *)0)->prompt_tokens), "");
_Static_assert(sizeof(((struct fak_reply *)0)->completion_tokens), "");
_Static_assert(sizeof(((struct fak_reply *)0)->cached_tokens), "");
_Static_assert(sizeof(((struct fak_reply *)0)->content), "");
_Static_assert(sizeof(((struct fak_reply *)0)->reasoning), "");
_Static_assert(sizeof(((struct fak_reply *)0)->calls), "");
_Static_assert(sizeof(((struct fak_reply *)0)->model), "");
_Static_assert(sizeof(((struct fak_reply *)0)->finish_reason), "");
_Static_assert(sizeof(((struct fak_reply *)0)->verdicts), "");
_Static_assert(sizeof(((struct fak_reply *)0)->streamed), "");
_Static_assert(sizeof(((struct fak_reply *)0)->simulated), "");
_Static_assert(sizeof(((struct fak_reply *)0)->drops_text), "");
_Static_assert(sizeof(((struct fak_reply *)0)->sent_at_ns), "");
_Static_assert(sizeof(((struct fak_reply *)0)->connect_ns), "");
_Static_assert(sizeof(((struct fak_reply *)0)->retries), "");
_Static_assert(sizeof(((struct fak_reply *)0)->reused_connection), "");
_Static_assert(sizeof(((struct fak_reply *)0)->sse), "");
_Static_assert(sizeof(((struct fak_reply *)0)->body), "");
_Static_assert(sizeof(((struct fak_reply *)0)->mould), "");
_Static_assert(sizeof(((struct fak_reply *)0)->received), "");
_Static_assert(sizeof(((struct fak_reply *)0)->blanks), "");
_Static_assert(sizeof(((struct fak_reply *)0)->now_ns), "");
_Static_assert(sizeof(((struct fak_reply *)0)->done), "");
_Static_assert(sizeof(((struct fak_request *)0)->body), "");
_Static_assert(sizeof(((struct fak_request *)0)->body_pieces), "");
_Static_assert(sizeof(((struct fak_request *)0)->forced_tokens), "");
_Static_assert(sizeof(((struct fak_request *)0)->timeout_s), "");
_Static_assert(sizeof(struct fak_run) >= 128, "");
_Static_assert(offsetof(struct fak_run, size) == 0 && sizeof(((struct fak_run *)0)->size) == 8, "");
_Static_assert(offsetof(struct fak_run, given) == 8 && sizeof(((struct fak_run *)0)->given) == 8, "");
_Static_assert(offsetof(struct fak_run, append) == 16 && sizeof(((struct fak_run *)0)->append) == 8, "");
_Static_assert(offsetof(struct fak_run, path) == 24 && sizeof(((struct fak_run *)0)->path) == 8, "");
_Static_assert(offsetof(struct fak_run, commit) == 32 && sizeof(((struct fak_run *)0)->commit) == 8, "");
_Static_assert(offsetof(struct fak_run, committed) == 40 && sizeof(((struct fak_run *)0)->committed) == 8, "");
_Static_assert(offsetof(struct fak_run, progress) == 48 && sizeof(((struct fak_run *)0)->progress) == 8, "");
_Static_assert(offsetof(struct fak_run, pending) == 56 && sizeof(((struct fak_run *)0)->pending) == 8, "");
_Static_assert(offsetof(struct fak_run, open_arm) == 64 && sizeof(((struct fak_run *)0)->open_arm) == 8, "");
_Static_assert(offsetof(struct fak_run, close_arm) == 72 && sizeof(((struct fak_run *)0)->close_arm) == 8, "");
_Static_assert(offsetof(struct fak_run, met) == 80 && sizeof(((struct fak_run *)0)->met) == 8, "");
_Static_assert(offsetof(struct fak_run, spawn) == 88 && sizeof(((struct fak_run *)0)->spawn) == 8, "");
_Static_assert(offsetof(struct fak_run, wait) == 96 && sizeof(((struct fak_run *)0)->wait) == 8, "");
_Static_assert(offsetof(struct fak_run, stop) == 104 && sizeof(((struct fak_run *)0)->stop) == 8, "");
_Static_assert(offsetof(struct fak_run, capture) == 112 && sizeof(((struct fak_run *)0)->capture) == 8, "");
_Static_assert(offsetof(struct fak_run, attempt) == 120 && sizeof(((struct fak_run *)0)->attempt) == 8, "");
_Static_assert(sizeof(struct fak_rung) >= 88, "");
_Static_assert(offsetof(struct fak_rung, size) == 0 && sizeof(((struct fak_rung *)0)->size) == 8, "");
_Static_assert(offsetof(struct fak_rung, abi) == 8 && sizeof(((struct fak_rung *)0)->abi) == 4, "");
_Static_assert(offsetof(struct fak_rung, option_size) == 12 && sizeof(((struct fak_rung *)0)->option_size) == 4, "");
_Static_assert(offsetof(struct fak_rung, name) == 16 && sizeof(((struct fak_rung *)0)->name) == 8, "");
_Static_assert(offsetof(struct fak_rung, summary) == 24 && sizeof(((struct fak_rung *)0)->summary) == 8, "");
_Static_assert(offsetof(struct fak_rung, schema) == 32 && sizeof(((struct fak_rung *)0)->schema) == 4, "");
_Static_assert(offsetof(struct fak_rung, options) == 40 && sizeof(((struct fak_rung *)0)->options) == 8, "");
_Static_assert(offsetof(struct fak_rung, prepare) == 48 && sizeof(((struct fak_rung *)0)->prepare) == 8, "");
_Static_assert(offsetof(struct fak_rung, run) == 56 && sizeof(((struct fak_rung *)0)->run) == 8, "");
_Static_assert(offsetof(struct fak_rung, verify) == 64 && sizeof(((struct fak_rung *)0)->verify) == 8, "");
_Static_assert(offsetof(struct fak_rung, emit) == 72 && sizeof(((struct fak_rung *)0)->emit) == 8, "");
_Static_assert(offsetof(struct fak_rung, version) == 80 && sizeof(((struct fak_rung *)0)->version) == 8, "");
_Static_assert(sizeof(((struct fak_sample *)0)->value), "");
_Static_assert(sizeof(((struct fak_sample *)0)->group), "");
_Static_assert(sizeof(struct fak_sealed) >= 48, "");
_Static_assert(offsetof(struct fak_sealed, size) == 0 && sizeof(((struct fak_sealed *)0)->size) == 8, "");
_Static_assert(offsetof(struct fak_sealed, schema) == 8 && sizeof(((struct fak_sealed *)0)->schema) == 4, "");
_Static_assert(offsetof(struct fak_sealed, simulated) == 12 && sizeof(((struct fak_sealed *)0)->simulated) == 1, "");
_Static_assert(offsetof(struct fak_sealed, read) == 16 && sizeof(((struct fak_sealed *)0)->read) == 8, "");
_Static_assert(offsetof(struct fak_sealed, lines) == 24 && sizeof(((struct fak_sealed *)0)->lines) == 8, "");
_Static_assert(offsetof(struct fak_sealed, unit) == 32 && sizeof(((struct fak_sealed *)0)->unit) == 8, "");
_Static_assert(offsetof(struct fak_sealed, was_simulated) == 40 && sizeof(((struct fak_sealed *)0)->was_simulated) == 8, "");
_Static_assert(sizeof(((struct fak_source *)0)->context), "");
_Static_assert(sizeof(((struct fak_source *)0)->next), "");
_Static_assert(sizeof(((struct fak_source *)0)->done), "");
_Static_assert(sizeof(((struct fak_span *)0)->at), "");
_Static_assert(sizeof(((struct fak_span *)0)->size), "");
_Static_assert(sizeof(((struct fak_sse *)0)->deliver), "");
_Static_assert(sizeof(((struct fak_sse *)0)->context), "");
_Static_assert(sizeof(((struct fak_sse *)0)->raw), "");
_Static_assert(sizeof(((struct fak_sse *)0)->data), "");
_Static_assert(sizeof(((struct fak_sse *)0)->line_start), "");
_Static_assert(sizeof(((struct fak_sse *)0)->has_data), "");
_Static_assert(sizeof(((struct fak_sse *)0)->is_error), "");
_Static_assert(sizeof(((struct fak_sse *)0)->after_cr), "");
_Static_assert(sizeof(((struct fak_sse *)0)->past_first_line), "");
_Static_assert(sizeof(((struct fak_sse_event *)0)->raw), "");
_Static_assert(sizeof(((struct fak_sse_event *)0)->data), "");
_Static_assert(sizeof(((struct fak_sse_event *)0)->is_error), "");
_Static_assert(sizeof(((struct fak_strain *)0)->wall_ns), "");
_Static_assert(sizeof(((struct fak_strain *)0)->cpu_ns), "");
_Static_assert(sizeof(((struct fak_strain *)0)->beats), "");
_Static_assert(sizeof(((struct fak_strain *)0)->late_beats), "");
_Static_assert(sizeof(((struct fak_strain *)0)->total_lag_ns), "");
_Static_assert(sizeof(((struct fak_strain *)0)->worst_lag_ns), "");
_Static_assert(sizeof(((struct fak_strain *)0)->timer), "");
_Static_assert(sizeof(((struct fak_strain *)0)->due_ns), "");
_Static_assert(sizeof(((struct fak_text *)0)->bytes), "");
_Static_assert(sizeof(((struct fak_text *)0)->size), "");
_Static_assert(sizeof(((struct fak_text *)0)->capacity), "");
_Static_assert(sizeof(((struct fak_upstream *)0)->http), "");
_Static_assert(sizeof(((struct fak_upstream *)0)->base), "");
_Static_assert(sizeof(((struct fak_upstream *)0)->access), "");
_Static_assert(sizeof(((struct fak_upstream *)0)->withholds_key), "");
_Static_assert(sizeof(((struct fak_upstream *)0)->idle_s), "");
_Static_assert(sizeof(((struct fak_upstream *)0)->counts), "");
_Static_assert(sizeof(((struct fak_usage *)0)->command), "");
_Static_assert(sizeof(((struct fak_usage *)0)->operand), "");
_Static_assert(sizeof(((struct fak_usage *)0)->operand_optional), "");
_Static_assert(sizeof(((struct fak_usage *)0)->summary), "");
_Static_assert(sizeof(((struct fak_usage *)0)->example), "");
_Static_assert(sizeof(((struct fak_usage *)0)->flags), "");
_Static_assert(sizeof(((struct fak_usage *)0)->others), "");
_Static_assert(sizeof(struct fak_verify) >= 96, "");
_Static_assert(offsetof(struct fak_verify, size) == 0 && sizeof(((struct fak_verify *)0)->size) == 8, "");
_Static_assert(offsetof(struct fak_verify, given) == 8 && sizeof(((struct fak_verify *)0)->given) == 8, "");
_Static_assert(offsetof(struct fak_verify, sealed) == 16 && sizeof(((struct fak_verify *)0)->sealed) == 8, "");
_Static_assert(offsetof(struct fak_verify, check) == 24 && sizeof(((struct fak_verify *)0)->check) == 8, "");
_Static_assert(offsetof(struct fak_verify, metric) == 32 && sizeof(((struct fak_verify *)0)->metric) == 8, "");
_Static_assert(offsetof(struct fak_verify, note) == 40 && sizeof(((struct fak_verify *)0)->note) == 8, "");
_Static_assert(offsetof(struct fak_verify, classify) == 48 && sizeof(((struct fak_verify *)0)->classify) == 8, "");
_Static_assert(offsetof(struct fak_verify, pending) == 56 && sizeof(((struct fak_verify *)0)->pending) == 8, "");
_Static_assert(offsetof(struct fak_verify, hand_over) == 64 && sizeof(((struct fak_verify *)0)->hand_over) == 8, "");
_Static_assert(offsetof(struct fak_verify, chart) == 72 && sizeof(((struct fak_verify *)0)->chart) == 8, "");
_Static_assert(offsetof(struct fak_verify, plot) == 80 && sizeof(((struct fak_verify *)0)->plot) == 8, "");
_Static_assert(offsetof(struct fak_verify, waived) == 88 && sizeof(((struct fak_verify *)0)->waived) == 8, "");
