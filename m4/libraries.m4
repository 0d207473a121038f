# FAK_REQUIRE(PREFIX, MODULE, DEBIAN-PACKAGE)
AC_DEFUN([FAK_REQUIRE],
[PKG_CHECK_MODULES([$1], [$2], [],
   [AC_MSG_ERROR([$2 is missing. On Debian it is in $3, which ./bootstrap installs.])])])

# FAK_OPTIONAL(PREFIX, MODULE, DEBIAN-PACKAGE, WHAT-NEEDS-IT) sets the conditional HAVE_PREFIX.
AC_DEFUN([FAK_OPTIONAL],
[PKG_CHECK_MODULES([$1], [$2], [fak_found=yes],
   [fak_found=no
    fak_left_out="$fak_left_out
  $4, for want of $2 (on Debian: $3)"])
 AM_CONDITIONAL([HAVE_$1], [test "$fak_found" = yes])])

AC_DEFUN([FAK_REPORT_LEFT_OUT],
[AS_IF([test -n "$fak_left_out"], [AC_MSG_WARN([left out:$fak_left_out])])])
