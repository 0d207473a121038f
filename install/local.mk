EXTRA_DIST += install/completion.bash install/fakrun.1.tail install/manpage.awk install/unpack-debs

completiondir = $(datadir)/bash-completion/completions
completion_DATA = install/fakrun
install/fakrun: install/completion.bash
	$(AM_V_GEN)$(MKDIR_P) install && sed 1d $(srcdir)/install/completion.bash >$@

# The manual pages are made from --help, so they can't differ from it.
PAGES = claims demo diff new pack plan plugins run rung sim submit traces verify
if HAVE_HS
PAGES += adjudicate gateway
endif
if HAVE_FYAML
PAGES += llmd llmd-import llmd-lint llmd-plan llmd-serve
endif
man1_MANS = install/fakrun.1 $(PAGES:%=install/fakrun-%.1)
CLEANFILES += $(completion_DATA) $(man1_MANS)

AS_PAGE = $(AWK) -v name=$(basename $(@F)) -v version=$(VERSION) -f $(srcdir)/install/manpage.awk
install/fakrun.1: fakrun install/manpage.awk install/fakrun.1.tail | $(plugin_PROGRAMS)
	$(AM_V_GEN)$(MKDIR_P) install && help=$$(FAKRUN_PLUGIN_PATH= ./fakrun --help) && \
	    printf '%s\n' "$$help" | $(AS_PAGE) | cat - $(srcdir)/install/fakrun.1.tail >$@
install/fakrun-%.1: fakrun install/manpage.awk $(plugin_PROGRAMS)
	$(AM_V_GEN)$(MKDIR_P) install && help=$$(./fakrun $(subst -, ,$*) --help) && \
	    printf '%s\n' "$$help" | $(AS_PAGE) >$@
