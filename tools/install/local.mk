EXTRA_DIST += tools/install/completion.bash tools/install/fakrun.1.tail \
	tools/install/manpage.awk tools/install/unpack-debs

completiondir = $(datadir)/bash-completion/completions
completion_DATA = tools/install/fakrun
tools/install/fakrun: tools/install/completion.bash
	$(AM_V_GEN)$(MKDIR_P) $(@D) && sed 1d $(srcdir)/tools/install/completion.bash >$@

# The manual pages are made from --help, so they can't differ from it.
PAGES = claims demo diff export fetch new pack plan plugins run rung sim submit traces verify
if HAVE_HS
PAGES += adjudicate gateway
endif
if HAVE_FYAML
PAGES += llmd llmd-import llmd-lint llmd-plan llmd-serve
endif
man1_MANS = tools/install/fakrun.1 $(PAGES:%=tools/install/fakrun-%.1)
CLEANFILES += $(completion_DATA) $(man1_MANS)

AS_PAGE = $(AWK) -v name=$(basename $(@F)) -v version=$(VERSION) \
	-f $(srcdir)/tools/install/manpage.awk
tools/install/fakrun.1: fakrun tools/install/manpage.awk tools/install/fakrun.1.tail \
	| $(plugin_PROGRAMS)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && help=$$(FAKRUN_PLUGIN_PATH= ./fakrun --help) && \
	    printf '%s\n' "$$help" | $(AS_PAGE) | cat - $(srcdir)/tools/install/fakrun.1.tail >$@
tools/install/fakrun-%.1: fakrun tools/install/manpage.awk $(plugin_PROGRAMS)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && help=$$(./fakrun $(subst -, ,$*) --help) && \
	    printf '%s\n' "$$help" | $(AS_PAGE) >$@
