lib_LIBRARIES = sdk/libfakrun.a
sdk_libfakrun_a_SOURCES = \
	sdk/base/clock.c sdk/base/memory.c sdk/base/random.c sdk/base/suggest.c sdk/base/text.c \
	sdk/data/csv.c sdk/data/digest.c sdk/data/display.c sdk/data/file.c sdk/data/flags.c \
	sdk/data/json_build.c sdk/data/json_parse.c sdk/data/json_tree.c sdk/data/json_write.c \
	sdk/data/plain.h sdk/data/span.c \
	sdk/stats/batches.c sdk/stats/batches.h sdk/stats/resample.c sdk/stats/series.c \
	sdk/stats/resample.h sdk/stats/stats.c \
	sdk/net/arrival.c sdk/net/arrival.h sdk/net/http.c sdk/net/http_get.c sdk/net/server.c \
	sdk/net/connections.c sdk/net/connections.h sdk/net/curl_transport.c sdk/net/plain_transport.c \
	sdk/net/request.c sdk/net/request.h sdk/net/response.c sdk/net/response.h sdk/net/transport.h \
	sdk/net/loop.c sdk/net/loop.h sdk/net/cluster.c sdk/net/sse.c sdk/net/upload.c sdk/net/upload.h \
	sdk/protocols/calls.c sdk/protocols/chat.c sdk/protocols/chunk_template.c \
	sdk/protocols/chunk_template.h sdk/protocols/engine.c sdk/protocols/protocol.h \
	sdk/protocols/completions.c sdk/protocols/decode.c sdk/protocols/messages.c \
	sdk/protocols/recorded.c sdk/protocols/responses.c sdk/protocols/wire.c \
	sdk/protocols/query.c sdk/protocols/reply.c sdk/protocols/simulated.c \
	sdk/protocols/tokens.c sdk/protocols/url.c \
	sdk/client/client_health.c sdk/client/counters.c sdk/client/exchange.c sdk/client/exchange.h \
	sdk/client/figures.c sdk/client/load.c sdk/client/refusal.c sdk/client/relay.c \
	sdk/client/script.c sdk/client/script.h sdk/client/tap.c sdk/client/timing.c sdk/client/unfinished.c \
	sdk/client/gauges.c sdk/client/nvml.c sdk/client/nvml.h sdk/client/prometheus.c \
	sdk/client/prometheus.h sdk/client/sampler.c \
	sdk/compat/chat_client.c sdk/compat/series_draws.c \
	sdk/rung/chart.c sdk/rung/drawing.c sdk/rung/drawing.h sdk/rung/timeline.c \
	sdk/rung/footprint.c sdk/rung/reuse.c sdk/rung/steps.c
pkginclude_HEADERS = \
	sdk/fakrun/calls.h sdk/fakrun/chart.h sdk/fakrun/chat.h sdk/fakrun/clock.h sdk/fakrun/cluster.h \
	sdk/fakrun/counters.h sdk/fakrun/csv.h sdk/fakrun/digest.h sdk/fakrun/display.h sdk/fakrun/embed.h \
	sdk/fakrun/file.h sdk/fakrun/flags.h sdk/fakrun/http.h sdk/fakrun/json.h sdk/fakrun/load.h \
	sdk/fakrun/memory.h sdk/fakrun/random.h sdk/fakrun/relay.h sdk/fakrun/reply.h \
	sdk/fakrun/reuse.h sdk/fakrun/rung.h sdk/fakrun/server.h sdk/fakrun/simulated.h \
	sdk/fakrun/span.h sdk/fakrun/sse.h sdk/fakrun/stats.h sdk/fakrun/steps.h sdk/fakrun/strain.h \
	sdk/fakrun/footprint.h sdk/fakrun/lanes.h sdk/fakrun/tap.h sdk/fakrun/text.h sdk/fakrun/url.h \
	sdk/fakrun/query.h sdk/fakrun/sampler.h sdk/fakrun/series.h sdk/fakrun/timing.h sdk/fakrun/transfer.h

# Its paths are relative, so that the prefix can move.
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = sdk/fakrun.pc
EXTRA_DIST += sdk/fakrun.pc.in
CLEANFILES += sdk/fakrun.pc
sdk/fakrun.pc: sdk/fakrun.pc.in Makefile
	$(AM_V_GEN)$(MKDIR_P) sdk && sed -e 's|[@]VERSION@|$(VERSION)|' \
	    -e "s|@INCLUDE_FROM_PC@|$$(realpath -ms --relative-to='$(pkgconfigdir)' '$(includedir)')|" \
	    $(srcdir)/sdk/fakrun.pc.in >$@
