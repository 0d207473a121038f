lib_LIBRARIES = sdk/libfakrun.a
sdk_libfakrun_a_SOURCES = \
	sdk/arrival.c sdk/arrival.h sdk/bootstrap.c sdk/calls.c sdk/chart.c sdk/chat.c sdk/clock.c \
	sdk/counters.c sdk/csv.c sdk/digest.c sdk/display.c sdk/file.c sdk/flags.c \
	sdk/footprint.c sdk/guess.c sdk/plain.h sdk/script.c sdk/script.h \
	sdk/http.c sdk/http_get.c sdk/json_build.c sdk/json_parse.c sdk/json_tree.c sdk/json_write.c \
	sdk/load.c sdk/memory.c sdk/mould.c sdk/mould.h sdk/random.c sdk/relay.c sdk/reply.c \
	sdk/reply_record.c sdk/reuse.c sdk/server.c sdk/simulated.c sdk/span.c sdk/sse.c sdk/stats.c \
	sdk/steps.c sdk/strain.c sdk/tap.c sdk/text.c sdk/upload.c sdk/upload.h sdk/url.c
pkginclude_HEADERS = \
	sdk/fakrun/calls.h sdk/fakrun/chart.h sdk/fakrun/chat.h sdk/fakrun/clock.h \
	sdk/fakrun/counters.h sdk/fakrun/csv.h sdk/fakrun/digest.h sdk/fakrun/display.h sdk/fakrun/embed.h \
	sdk/fakrun/file.h sdk/fakrun/flags.h sdk/fakrun/http.h sdk/fakrun/json.h sdk/fakrun/load.h \
	sdk/fakrun/memory.h sdk/fakrun/random.h sdk/fakrun/relay.h sdk/fakrun/reply.h \
	sdk/fakrun/reuse.h sdk/fakrun/rung.h sdk/fakrun/server.h sdk/fakrun/simulated.h \
	sdk/fakrun/span.h sdk/fakrun/sse.h sdk/fakrun/stats.h sdk/fakrun/steps.h sdk/fakrun/strain.h \
	sdk/fakrun/footprint.h sdk/fakrun/lanes.h sdk/fakrun/tap.h sdk/fakrun/text.h sdk/fakrun/url.h

# Its paths are relative, so that the prefix can move.
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = sdk/fakrun.pc
EXTRA_DIST += sdk/fakrun.pc.in
CLEANFILES += sdk/fakrun.pc
sdk/fakrun.pc: sdk/fakrun.pc.in Makefile
	$(AM_V_GEN)$(MKDIR_P) sdk && sed -e 's|[@]VERSION@|$(VERSION)|' \
	    -e "s|@INCLUDE_FROM_PC@|$$(realpath -ms --relative-to='$(pkgconfigdir)' '$(includedir)')|" \
	    $(srcdir)/sdk/fakrun.pc.in >$@
