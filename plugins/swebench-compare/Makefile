# Builds this rung outside fakrun's tree, against the installed SDK alone, as a vendor would.
CFLAGS ?= -O2 -g -Wall

swebench-compare.so: $(wildcard *.c) compare.h grade_fixture.py
	$(CC) -D_GNU_SOURCE -I. $(CFLAGS) $$(pkg-config --cflags fakrun) -shared -o $@ $(filter %.c,$^) \
	    $(LDFLAGS) $$(pkg-config --libs fakrun)
