/* Two invented tasks in one invented repository: a shell library with two wrong factors. */
#include "compare.h"

static const char setup[] =
    "git init -q . && cat >units.sh <<'END'\n"
    "minutes_to_seconds() { echo $(($1 * 6)); }\n"
    "kib_to_bytes() { echo $(($1 * 1000)); }\n"
    "days_to_hours() { echo $(($1 * 24)); }\n"
    "END\n"
    "git add . && git -c user.name=fixture -c user.email=fixture@invalid -c commit.gpgsign=false "
    "commit -q --no-verify -m 'Add units'\n";

static cJSON *task(int number, const char *function, int wanted, const char *statement)
{
    FAK_AUTO char *id = fak_format("invented__units-%d", number);
    FAK_AUTO char *tests =
        fak_format("#!/bin/bash\n. ./units.sh\n"
                   "expect() { if [ \"$($1 2)\" = $2 ]; then echo \"PASSED $1\"; else echo "
                   "\"FAILED $1\"; fi; }\n"
                   "echo '>>>>> Start Test Output'\nexpect %s %d\nexpect days_to_hours 48\n"
                   "echo '>>>>> End Test Output'\n",
                   function, wanted);
    return fak_json(
        "{instance_id: %s, repo: 'invented/units', version: '1', problem_statement: %s, "
        "FAIL_TO_PASS: [%s], PASS_TO_PASS: ['days_to_hours'], image: 'none', "
        "setup_script: %s, eval_script: %s, log_parser: 'parse_log_pytest', "
        "eval_type: 'pass_and_fail'}",
        id, statement, function, setup, tests);
}

void fixture_write(struct fak_text *out)
{
    FAK_AUTO_JSON cJSON *rows = fak_json(
        "[%p, %p]",
        task(1, "minutes_to_seconds", 120,
             "In units.sh, in the working folder, minutes_to_seconds 2 prints 12 and not 120."),
        task(2, "kib_to_bytes", 2048,
             "In units.sh, in the working folder, kib_to_bytes 2 prints 2000 and not 2048."));
    fak_json_write(out, rows);
}
