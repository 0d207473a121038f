check_PROGRAMS += bench/server bench/bare-reader
bench_server_SOURCES = bench/server.c
bench_bare_reader_SOURCES = bench/bare_reader.c
EXTRA_DIST += bench/clients.py bench/load.py

.PHONY: bench
bench: all bench/server bench/bare-reader
	FAKRUN_BUILD='$(abs_builddir)' PYTHONDONTWRITEBYTECODE=1 $(srcdir)/bench/load.py $(BENCH_FLAGS)
